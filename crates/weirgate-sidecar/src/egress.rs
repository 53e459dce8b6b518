//! The egress port: the app's own calls, passed through the node's outbound layer.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    convert::Infallible,
    error::Error,
    io,
    net::SocketAddr,
    pin::Pin,
    rc::Rc,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{
    Method, Request, Response, StatusCode, Uri,
    header::{HOST, PROXY_AUTHORIZATION, UPGRADE, VIA},
    uri::{Authority, PathAndQuery},
};
use http_body::{Body, SizeHint};
use http_body_util::{BodyExt, Empty, Full, combinators::UnsyncBoxBody};
use send_wrapper::SendWrapper;
use tower::{Layer, Service, ServiceExt, service_fn};
use weirgate::{CallError, Node, Problem};

use crate::{
    BoxError, Target, fields,
    forward::{Download, Errand, Fault},
    message::{NextFrame, http1::Spelling},
    net::{Dialer, Socket, Wire},
    server::{Client, Incoming},
    upstream::{self, Upstream},
};

/// A call that has been through this many sidecars is going in circles.
const MOST_HOPS: usize = 16;
/// The pools are looked over for unused ones when there are this many, and again whenever their number has doubled.
const FEW_POOLS: usize = 64;

type AnyBody = UnsyncBoxBody<Bytes, BoxError>;
type AnyResponse = Response<AnyBody>;

/// One worker's way out.
pub(crate) struct Egress {
    address: SocketAddr,
    node: Node,
    pooling: upstream::Settings,
    pools: RefCell<HashMap<Authority, Rc<Upstream>>>,
    most_pools: Cell<usize>,
}

/// What each try at a call needs, beside its request.
struct Call {
    egress: Rc<Egress>,
    client: Rc<Client>,
    spelling: Spelling,
    expects_continue: bool,
}

/// The layer asks for a body that could go to another thread, though here it never does.
struct Local<B>(SendWrapper<B>);

/// Carries a CONNECT's socket up through the layer.
#[derive(Clone)]
struct Opened(Arc<Mutex<Option<Socket>>>);

impl Egress {
    pub(crate) fn new(address: SocketAddr, node: Node, pooling: upstream::Settings) -> Self {
        Self { address, node, pooling, pools: RefCell::default(), most_pools: FEW_POOLS.into() }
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
            self.call(client, request).await
        };
        Ok(result.unwrap_or_else(|problem| problem.response(is_grpc).map(Full::new).map(boxed)))
    }

    fn is_loop(&self, request: &Request<Incoming>) -> bool {
        let host = || request.headers().get(HOST)?.to_str().ok();
        let destination = request.uri().authority().map(|authority| authority.as_str()).or_else(host);
        let has_our_port = |text: &&str| match text.rsplit_once(':').map(|(_, port)| port.parse::<u16>()) {
            Some(Ok(port)) => self.address.port() == port,
            _ => self.address.port() == 80,
        };
        let target = destination.filter(has_our_port).and_then(|text| text.parse::<Target>().ok());
        target.is_some_and(|target| target.leads_to(self.address))
            || fields::items(request.headers().get_all(VIA)).filter(|hop| hop.ends_with(b" weirgate")).count()
                >= MOST_HOPS
    }

    async fn call(self: Rc<Self>, client: Rc<Client>, mut request: Request<Incoming>) -> Result<AnyResponse, Problem> {
        let (host, via) = (request.uri().authority().map(fields::host_of), fields::via(request.version()));
        let headers = request.headers_mut();
        host.map(|host| headers.insert(HOST, host));
        headers.remove(UPGRADE);
        headers.remove(PROXY_AUTHORIZATION);
        fields::append(headers, VIA, via);
        let (layer, body) = (self.node.outbound(), request.body_mut());
        let (spelling, expects_continue) = (std::mem::take(&mut body.spelling), body.expects_continue);
        let call = SendWrapper::new(Rc::new(Call { egress: self, client, spelling, expects_continue }));
        let send = service_fn(move |request| SendWrapper::new(Box::pin(Rc::clone(&call).send(request))));
        let request =
            request.map(|body| if body.is_end_stream() { AnyBody::default() } else { boxed(Local::new(body)) });
        Ok(layer.layer(send).call(request).await.map_err(explain)?.map(boxed))
    }

    fn pool(&self, authority: &Authority) -> Result<Rc<Upstream>, BoxError> {
        let mut pools = self.pools.borrow_mut();
        if let Some(pool) = pools.get(authority) {
            return Ok(pool.clone());
        }
        if pools.len() >= self.most_pools.get() {
            pools.retain(|_, pool| Rc::strong_count(pool) > 1 || pool.is_in_use());
            self.most_pools.set(FEW_POOLS.max(2 * pools.len()));
        }
        let pool = Rc::new(Upstream::new(dialer(authority.as_str(), self.pooling)?.into(), self.pooling));
        pools.insert(authority.clone(), pool.clone());
        Ok(pool)
    }

    async fn tunnel(&self, client: &Client, request: Request<Incoming>) -> Result<AnyResponse, Problem> {
        let pooling = self.pooling;
        let open = service_fn(move |request: Request<Empty<Bytes>>| async move {
            let dialer = dialer(request.uri().authority().map_or("", Authority::as_str), pooling)?;
            let socket = dialer.dial(None).await.map_err(|error| setback(Fault::Connect(error)))?;
            let mut response = Response::new(Empty::<Bytes>::new());
            response.extensions_mut().insert(Opened(Arc::new(Some(socket).into())));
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

impl Call {
    /// One try, at the address that the layer has put in the URL.
    async fn send(self: Rc<Self>, mut request: Request<AnyBody>) -> Result<Response<Local<Download>>, BoxError> {
        if request.uri().scheme_str() == Some("https") {
            return Err("the egress port makes no TLS connection; send CONNECT, as https_proxy has clients do".into());
        }
        let upstream = self.egress.pool(request.uri().authority().ok_or("the call names no host")?)?;
        // The callee is to see the name that was called, which is in `Host`.
        let path = request.uri().path_and_query().cloned();
        *request.uri_mut() = Uri::from(path.unwrap_or(PathAndQuery::from_static("/")));
        let request = request.map(|body| Incoming::boxed(body, self.spelling.clone(), self.expects_continue));
        let mut errand = Errand::new(request, &self.client, &upstream);
        Ok(errand.run(&self.client, &upstream).await.map_err(setback)?.map(Local::new))
    }
}

impl<B> Local<B> {
    fn new(body: B) -> Self {
        Self(SendWrapper::new(body))
    }
}

impl<B: Body<Data = Bytes> + Unpin> Body for Local<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame<B::Error>> {
        Pin::new(&mut *self.0).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

fn dialer(authority: &str, pooling: upstream::Settings) -> Result<Dialer, BoxError> {
    // As a flag's value, a port alone would mean loopback.
    if authority.bytes().all(|byte| byte == b':' || byte.is_ascii_digit()) {
        return Err(format!("{authority:?} names no host").into());
    }
    Ok(Dialer { target: format!("http://{authority}").parse()?, tls: None, timeout: pooling.timeouts.connect })
}

fn boxed(body: impl Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> AnyBody {
    body.map_err(Into::into).boxed_unsync()
}

/// A refused connection is how the layer learns that nothing was sent, so that any request may go to another instance.
fn setback(fault: Fault) -> BoxError {
    let kind = if matches!(fault, Fault::Connect(_)) { io::ErrorKind::ConnectionRefused } else { io::ErrorKind::Other };
    io::Error::new(kind, fault).into()
}

fn explain(error: CallError) -> Problem {
    let fault = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref::<Fault>());
    let status = match error {
        CallError::NoInstance(_) => StatusCode::SERVICE_UNAVAILABLE,
        CallError::Destination(_) => StatusCode::BAD_REQUEST,
        _ => fault.map_or(StatusCode::BAD_GATEWAY, Fault::status),
    };
    Problem::new(status, error.to_string())
}
