//! Passing a request to an app, and its response back.

mod download;
mod fault;
mod head;
mod upload;

use std::{
    convert::Infallible,
    future::poll_fn,
    pin::pin,
    rc::Rc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{
    HeaderValue, Method, Request, Response, StatusCode, Version,
    header::{CONTENT_TYPE, EXPECT, UPGRADE},
};
use hyper::body::Incoming;
use tokio::time::Instant;
use weirgate::Problem;

pub(crate) use self::{download::Download, fault::Fault, head::Origin, upload::Upload};
use self::{head::Has, upload::Source};
use crate::{Protocol, Timeouts, alarm::Alarm, server::Client, upstream::Upstream};

/// Forwards one connection's requests.
pub(crate) struct Forwarder {
    pub(crate) client: Rc<Client>,
    pub(crate) origin: Origin,
}

/// What must be remembered of a request to pass on its response.
#[derive(Default)]
struct Asked {
    version: Version,
    /// gRPC or gRPC-Web.
    is_grpc: bool,
    /// gRPC itself, which needs HTTP/2.
    is_native_grpc: bool,
    upgrade: Option<HeaderValue>,
    has: Has,
}

/// Times the wait for a response's head. The clock runs against whichever side the request's body is waiting for.
struct Patience<'a> {
    timeouts: &'a Timeouts,
    upload: Option<&'a Source>,
    began: Instant,
    next_look: Instant,
    alarm: Alarm,
}

impl Forwarder {
    /// Sends `request` to `upstream`. When no response comes, the answer is one that says why.
    pub(crate) fn forward(
        self: Rc<Self>,
        upstream: Rc<Upstream>,
        request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<Download>, Infallible>> {
        let mut request = request.map(|body| Upload::new(body, &self.client));
        let has = Has::of(request.headers());
        let is_grpc = has.content_type && weirgate::is_grpc(request.headers());
        let is_web = |content_type: &HeaderValue| content_type.as_bytes().get("application/grpc".len()) == Some(&b'-');
        let asked = Asked {
            version: request.version(),
            is_grpc,
            is_native_grpc: is_grpc && !request.headers().get(CONTENT_TYPE).is_some_and(is_web),
            upgrade: has.upgrade.then(|| request.headers()[UPGRADE].clone()),
            has,
        };
        self.origin.stamp(&mut request, has);
        async move {
            if !head::count_hop(&mut request) {
                return Ok(last_hop(request.method()));
            }
            let upload = request.body().source.clone();
            let mut switched = None;
            let result = {
                let mut patience = Patience::new(&upstream.settings.timeouts, upload.as_deref());
                let mut exchange = pin!(exchange(&upstream, request, &asked, &mut switched));
                poll_fn(|cx| match exchange.as_mut().poll(cx) {
                    // A gRPC stream may rightly be silent for days, and a call brings its own deadline.
                    Poll::Pending if !asked.is_grpc => patience.poll(cx).map(Err),
                    polled => polled,
                })
                .await
            };
            let fault = match result {
                Ok(response) => {
                    switched.into_iter().for_each(|app| self.client.tunnel_to(app));
                    if upload.is_some_and(|upload| upload.is_held()) && !response.status().is_success() {
                        self.client.end_after_response();
                    }
                    return Ok(response);
                }
                Err(_) if upload.as_ref().is_some_and(|upload| upload.is_broken.get()) => {
                    // If the client has left, its connection drops this future now, and it counts as cancelled.
                    tokio::task::yield_now().await;
                    Fault::Malformed("its body is cut short or wrongly framed")
                }
                Err(fault) => fault,
            };
            if fault.status().is_client_error() {
                self.client.end_after_response();
            } else if upstream.warnings.allows() {
                tracing::warn!(upstream = %upstream.dialer.target, status = fault.status().as_u16(), "{fault}");
            }
            Ok(explain(&fault, asked.is_grpc))
        }
    }
}

/// Asks the app for `path`, on nobody's behalf.
pub(crate) async fn get(upstream: &Upstream, path: http::uri::PathAndQuery) -> Result<Response<Download>, Fault> {
    let mut request = Request::new(Upload::default());
    *request.uri_mut() = path.into();
    // This has the upstream's own authority filled in as the host.
    *request.version_mut() = Version::HTTP_10;
    request.headers_mut().insert(http::header::USER_AGENT, HeaderValue::from_static("weirgate-health"));
    exchange(upstream, request, &Asked::default(), &mut None).await
}

async fn exchange(
    upstream: &Upstream,
    mut request: Request<Upload>,
    asked: &Asked,
    switched: &mut Option<Box<crate::net::Wire>>,
) -> Result<Response<Download>, Fault> {
    let is_http2 = match upstream.settings.protocol {
        Protocol::Auto => asked.is_native_grpc,
        Protocol::Http1 => false,
        Protocol::Http2 => true,
    };
    if is_http2 && asked.upgrade.is_none() {
        head::to_http2(&mut request, &upstream.dialer.target)?;
        let (response, stream) = Box::pin(upstream.http2.send(request)).await?;
        return download::relay(response, Some(stream), asked);
    }
    let expects = |value: &HeaderValue| value.as_bytes().eq_ignore_ascii_case(b"100-continue");
    if asked.has.expect && asked.version == Version::HTTP_11 && request.headers().get(EXPECT).is_some_and(expects) {
        Upload::await_continue(&mut request);
    }
    head::to_http1(&mut request, &upstream.dialer.target, asked.has);
    download::relay(upstream.http1.send(request, asked.has.upgrade.then_some(switched)).await?, None, asked)
}

fn explain(fault: &Fault, is_grpc: bool) -> Response<Download> {
    let mut response = Problem::new(fault.status(), fault.to_string()).response(is_grpc);
    if is_grpc && let Some(reason) = fault.reset() {
        // The status that gRPC's HTTP/2 protocol has a client make of this reset.
        let status: u16 = match reason {
            h2::Reason::CANCEL => 1,
            h2::Reason::INADEQUATE_SECURITY => 7,
            h2::Reason::ENHANCE_YOUR_CALM => 8,
            h2::Reason::REFUSED_STREAM => 14,
            _ => 13,
        };
        response.headers_mut().insert("grpc-status", status.into());
    }
    response.map(Download::Own)
}

fn last_hop(method: &Method) -> Response<Download> {
    match *method {
        Method::OPTIONS => Response::new(Bytes::new()),
        _ => {
            Problem::new(StatusCode::FORBIDDEN, "Max-Forwards is 0, and the sidecar echoes no request").response(false)
        }
    }
    .map(Download::Own)
}

impl<'a> Patience<'a> {
    fn new(timeouts: &'a Timeouts, upload: Option<&'a Source>) -> Self {
        let began = Instant::now();
        Self {
            timeouts,
            upload,
            began,
            next_look: began + timeouts.response.min(timeouts.stall),
            alarm: Alarm::default(),
        }
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Fault> {
        let Timeouts { response, stall, .. } = *self.timeouts;
        loop {
            ready!(self.alarm.poll_until(cx, self.next_look));
            let (due, fault) = match self.upload {
                Some(upload) if upload.awaits_client.get() => (upload.moved.get() + stall, Fault::ClientSilent(stall)),
                upload => {
                    (upload.map_or(self.began, |upload| upload.moved.get()) + response, Fault::AppSilent(response))
                }
            };
            let now = Instant::now();
            if due <= now {
                return Poll::Ready(fault);
            }
            self.next_look = due.min(now + response.min(stall));
        }
    }
}
