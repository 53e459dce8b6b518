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
    header::{CONTENT_TYPE, UPGRADE},
};
use tokio::time::Instant;
use weirgate::Problem;

pub(crate) use self::{
    download::{Channel, Download, Flow},
    fault::Fault,
    head::Origin,
    upload::{Remainder, Upload},
};
use self::{head::Has, upload::Source};
use crate::{
    Protocol, Timeouts,
    alarm::Alarm,
    message::http1::{Outbox, Spelling},
    server::{Client, Incoming},
    upstream::{Outgoing, Upstream},
};

/// Forwards one connection's requests.
pub(crate) struct Forwarder {
    pub(crate) client: Rc<Client>,
    pub(crate) origin: Origin,
    pub(crate) upstream: Rc<Upstream>,
}

/// A request that is ready to leave. An HTTP/1 head is written out at once, so that its wait holds little.
pub(crate) struct Errand {
    asked: Asked,
    form: Form,
    upload: Option<Rc<Source>>,
}

enum Form {
    Http1(Outgoing),
    Http2(Option<Box<Request<Upload>>>),
    Unsendable(&'static str),
}

/// What must be remembered of a request to pass on its response.
struct Asked {
    version: Version,
    /// gRPC or gRPC-Web.
    is_grpc: bool,
    /// gRPC itself, which needs HTTP/2.
    is_native_grpc: bool,
    upgrade: Option<HeaderValue>,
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
    /// Sends `request` to the app. When no response comes, the answer is one that says why.
    pub(crate) fn forward(
        self: Rc<Self>,
        mut request: Request<Incoming>,
    ) -> impl Future<Output = Result<Response<Download>, Infallible>> {
        let has = Has::of(request.headers());
        self.origin.stamp(&mut request, has);
        let mut errand = match head::count_hop(&mut request) {
            true => Ok(Errand::prepare(request, has, &self.client, &self.upstream)),
            false => Err(request.method() == Method::OPTIONS),
        };
        async move {
            let errand = match &mut errand {
                Ok(errand) => errand,
                Err(is_options) => return Ok(last_hop(*is_options)),
            };
            Ok(errand.run(&self.client, &self.upstream).await.unwrap_or_else(|fault| {
                if self.upstream.warnings.allows() {
                    let upstream = &self.upstream.dialer.target;
                    tracing::warn!(%upstream, status = fault.status().as_u16(), "{fault}");
                }
                explain(&fault, errand.asked.is_grpc)
            }))
        }
    }
}

impl Errand {
    pub(crate) fn new(request: Request<Incoming>, client: &Rc<Client>, upstream: &Upstream) -> Self {
        let has = Has::of(request.headers());
        Self::prepare(request, has, client, upstream)
    }

    #[inline]
    fn prepare(mut request: Request<Incoming>, has: Has, client: &Rc<Client>, upstream: &Upstream) -> Self {
        let (spelling, expects) = (std::mem::take(&mut request.body_mut().spelling), request.body().expects_continue);
        Self::translate(request.map(|body| Upload::new(body, client)), has, &spelling, expects, upstream)
    }

    #[inline]
    fn translate(mut request: Request<Upload>, has: Has, spelling: &Spelling, expects: bool, to: &Upstream) -> Self {
        let is_grpc = has.content_type && weirgate::is_grpc(request.headers());
        let is_web = |content_type: &HeaderValue| content_type.as_bytes().get("application/grpc".len()) == Some(&b'-');
        let asked = Asked {
            version: request.version(),
            is_grpc,
            is_native_grpc: is_grpc && !request.headers().get(CONTENT_TYPE).is_some_and(is_web),
            upgrade: has.upgrade.then(|| request.headers()[UPGRADE].clone()),
        };
        let is_http2 = match to.settings.protocol {
            Protocol::Auto => asked.is_native_grpc,
            Protocol::Http1 => false,
            Protocol::Http2 => true,
        };
        let upload = request.body().source.clone();
        let form = if is_http2 && !has.upgrade {
            head::to_http2(&mut request, &to.dialer.target)
                .map_or_else(Form::Unsendable, |()| Form::Http2(Some(request.into())))
        } else {
            let (framing, may_share) = head::to_http1(&mut request, &to.dialer.target, has);
            let ((head, upload), mut outbox) = (request.into_parts(), Outbox::new());
            let (is_idempotent, is_head) = (head.method.is_idempotent(), head.method == Method::HEAD);
            outbox.request(head, spelling, framing);
            Form::Http1(Outgoing { outbox, upload, expects, is_idempotent, is_head, may_share })
        };
        Self { asked, form, upload }
    }

    /// Gets the app's response. A fault of the client's is answered here, so any that is returned is the app's.
    pub(crate) async fn run(&mut self, client: &Rc<Client>, upstream: &Upstream) -> Result<Response<Download>, Fault> {
        let (upload, is_grpc) = (self.upload.take(), self.asked.is_grpc);
        let fault = {
            let mut patience = Patience::new(&upstream.settings.timeouts, upload.as_deref(), client.alarm.take());
            let mut exchange = pin!(self.exchange(Some(client), upstream));
            let result = poll_fn(|cx| match exchange.as_mut().poll(cx) {
                // A gRPC stream may rightly be silent for days, and a call brings its own deadline.
                Poll::Pending if !is_grpc => patience.poll(cx).map(Err),
                polled => polled,
            });
            let result = result.await;
            client.alarm.set(patience.alarm);
            match result {
                Ok(response) => return Ok(response),
                Err(fault) => fault,
            }
        };
        let fault = if upload.is_some_and(|upload| upload.is_broken.get()) {
            // If the client has left, its connection drops this future now, and it counts as cancelled.
            tokio::task::yield_now().await;
            Fault::Malformed("its body is cut short or wrongly framed")
        } else {
            fault
        };
        if !fault.status().is_client_error() {
            return Err(fault);
        }
        client.end_after_response();
        Ok(explain(&fault, is_grpc))
    }

    async fn exchange(
        &mut self,
        client: Option<&Rc<Client>>,
        upstream: &Upstream,
    ) -> Result<Response<Download>, Fault> {
        let mut response = match &mut self.form {
            Form::Http1(outgoing) => upstream.http1.send(outgoing, client).await?,
            Form::Http2(request) => {
                Box::pin(upstream.http2.send(request.take().expect("an errand is run once"))).await?
            }
            Form::Unsendable(cause) => return Err(Fault::Malformed(cause)),
        };
        let translated = download::translate(&mut response, &self.asked);
        translated.inspect_err(|_| client.into_iter().for_each(|client| client.forget_response())).map(|()| response)
    }
}

/// Asks the app for `path`, on nobody's behalf.
pub(crate) async fn get(upstream: &Upstream, path: http::uri::PathAndQuery) -> Result<Response<Download>, Fault> {
    let mut request = Request::new(Upload::default());
    *request.uri_mut() = path.into();
    // This has the upstream's own authority filled in as the host.
    *request.version_mut() = Version::HTTP_10;
    request.headers_mut().insert(http::header::USER_AGENT, HeaderValue::from_static("weirgate-health"));
    Errand::translate(request, Has::default(), &Spelling::default(), false, upstream).exchange(None, upstream).await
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
    response.map(Download::Whole)
}

fn last_hop(is_options: bool) -> Response<Download> {
    let refusal = || Problem::new(StatusCode::FORBIDDEN, "Max-Forwards is 0, and the sidecar echoes no request");
    if is_options { Response::new(Bytes::new()) } else { refusal().response(false) }.map(Download::Whole)
}

impl<'a> Patience<'a> {
    fn new(timeouts: &'a Timeouts, upload: Option<&'a Source>, alarm: Alarm) -> Self {
        let began = Instant::now();
        Self { timeouts, upload, began, next_look: began + timeouts.response.min(timeouts.stall), alarm }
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
