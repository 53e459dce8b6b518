//! The egress port: the app's own calls, passed through the node's outbound layer.

use std::{
    convert::Infallible,
    error::Error,
    io,
    net::SocketAddr,
    rc::Rc,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use http::{
    HeaderValue, Method, Request, Response, StatusCode,
    header::{CONTENT_LENGTH, HOST, PROXY_AUTHORIZATION, TRANSFER_ENCODING, UPGRADE, VIA},
};
use http_body::Body;
use http_body_util::{BodyExt, Empty, Full, combinators::UnsyncBoxBody};
use hyper::body::Incoming;
use tower::{Layer, ServiceExt, service_fn};
use weirgate::{CallError, ClientSettings, Node, Problem};

use crate::{
    BoxError, Target, Timeouts,
    fields::{self, Hop},
    net::{Dialer, Socket, Wire},
    server::Client,
};

/// A call that has been through this many sidecars is going in circles.
const MOST_HOPS: usize = 16;

type AnyResponse = Response<UnsyncBoxBody<Bytes, BoxError>>;

/// One worker's way out.
pub(crate) struct Egress {
    address: SocketAddr,
    node: Node,
    calls: weirgate::Client,
    connect_timeout: Duration,
}

/// Carries a CONNECT's socket up through the layer.
#[derive(Clone)]
struct Opened(Arc<Mutex<Option<Socket>>>);

impl Egress {
    pub(crate) fn new(address: SocketAddr, node: Node, timeouts: Timeouts) -> Self {
        let settings = ClientSettings {
            connect_timeout: timeouts.connect,
            timeout: timeouts.response,
            idle_timeout: timeouts.pool,
            ..ClientSettings::default()
        };
        Self { address, calls: node.client(settings), node, connect_timeout: timeouts.connect }
    }

    pub(crate) async fn answer(
        self: Rc<Self>,
        client: Rc<Client>,
        request: Request<Incoming>,
    ) -> Result<AnyResponse, Infallible> {
        let is_grpc = weirgate::is_grpc(request.headers());
        let result = if self.is_loop(&request) {
            let detail = "the call leads back to the egress port; name its destination in the URL or the Host header";
            Err(Problem::new(StatusCode::LOOP_DETECTED, detail))
        } else if request.method() == Method::CONNECT {
            self.tunnel(&client, request).await
        } else {
            self.call(&client, request, is_grpc).await
        };
        Ok(result.unwrap_or_else(|problem| problem.response(is_grpc).map(Full::new).map(boxed)))
    }

    fn is_loop(&self, request: &Request<Incoming>) -> bool {
        let host = || request.headers().get(HOST)?.to_str().ok();
        let destination = request.uri().authority().map(|authority| authority.as_str()).or_else(host);
        destination.and_then(|text| text.parse::<Target>().ok()).is_some_and(|target| target.leads_to(self.address))
            || fields::items(request.headers().get_all(VIA)).filter(|hop| hop.ends_with(b" weirgate")).count()
                >= MOST_HOPS
    }

    async fn call(
        &self,
        client: &Client,
        mut request: Request<Incoming>,
        is_grpc: bool,
    ) -> Result<AnyResponse, Problem> {
        let host = request.uri().authority().filter(|_| !is_grpc).map(fields::host_of);
        let (via, has_body) = (fields::via(request.version()), !request.body().is_end_stream());
        let headers = request.headers_mut();
        host.map(|host| headers.insert(HOST, host));
        headers.remove(UPGRADE);
        headers.remove(PROXY_AUTHORIZATION);
        fields::append(headers, VIA, via);
        if has_body && !headers.contains_key(CONTENT_LENGTH) {
            headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        let held_by_body = Arc::new(());
        let upload = Arc::downgrade(&held_by_body);
        let hold = move |error| {
            let _held = &held_by_body;
            error
        };
        let result = self.calls.request(request.map(|body| body.map_err(hold))).await;
        if has_body && upload.strong_count() > 0 {
            client.end_after_response();
        }
        let mut response = result.map_err(explain)?;
        if Hop::take(response.headers_mut()).coded || response.status().is_informational() {
            let detail = "the response switches protocol, or has a transfer coding other than chunked";
            return Err(Problem::new(StatusCode::BAD_GATEWAY, detail));
        }
        Ok(response.map(boxed))
    }

    async fn tunnel(&self, client: &Client, request: Request<Incoming>) -> Result<AnyResponse, Problem> {
        let timeout = self.connect_timeout;
        let open = service_fn(move |request: Request<Empty<Bytes>>| async move {
            let target = request.uri().authority().map_or("", |authority| authority.as_str());
            let dialer = Dialer { target: format!("http://{target}").parse()?, tls: None, timeout };
            let mut response = Response::new(Empty::<Bytes>::new());
            response.extensions_mut().insert(Opened(Arc::new(Some(dialer.dial(None).await?).into())));
            Ok::<_, BoxError>(response)
        });
        let opening = self.node.outbound().layer(open).oneshot(request.map(|_| Empty::new()));
        let mut response = opening.await.map_err(explain)?;
        match response.extensions_mut().remove().and_then(|Opened(socket)| socket.lock().ok()?.take()) {
            Some(socket) => client.tunnel_to(Wire::new(socket).into()),
            // What follows was meant for the tunnel, even if a rule's fallback has just said 200.
            None => client.end_after_response(),
        }
        Ok(response.map(boxed))
    }
}

fn boxed(body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> UnsyncBoxBody<Bytes, BoxError> {
    body.map_err(Into::into).boxed_unsync()
}

fn explain(error: CallError) -> Problem {
    let causes = || std::iter::successors(error.source(), |&cause| cause.source());
    let is_late = causes()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::TimedOut);
    let status = match error {
        CallError::NoInstance(_) => StatusCode::SERVICE_UNAVAILABLE,
        CallError::Destination(_) => StatusCode::BAD_REQUEST,
        _ if is_late => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::BAD_GATEWAY,
    };
    Problem::new(status, causes().skip(1).fold(error.to_string(), |detail, cause| format!("{detail}: {cause}")))
}
