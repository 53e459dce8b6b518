use http::{HeaderMap, Method, Response, StatusCode, header::CONTENT_LENGTH};
use http_body::Body;
use weirgate_core::{engine::Verdict, gate::Passage, traffic::Outcome};

use super::{ResponseBody, grpc};
use crate::{clock, outbound::Lease};

/// A permitted request. However it is dropped, it is counted exactly once.
pub(crate) struct Ticket {
    passage: Passage,
    is_counted: bool,
    status: Option<StatusCode>,
    /// The bytes that the response has promised and not yet sent. A server stops polling once it has them all.
    owed: Option<u64>,
    /// At first, whether the request is gRPC. From the head on, whether its status is still to come.
    grpc: bool,
    is_head: bool,
    /// Set while the app's code runs. If it still is when the ticket is dropped, that code panicked.
    in_app: bool,
    /// The instance that an outbound call went to.
    pub(crate) lease: Option<Lease>,
}

impl Ticket {
    #[inline]
    pub(crate) fn new(passage: Passage, verb: &Method, grpc: bool) -> Self {
        Self {
            passage,
            is_counted: false,
            status: None,
            owed: None,
            grpc,
            is_head: verb == Method::HEAD,
            in_app: false,
            lease: None,
        }
    }

    /// Runs the app's code. A panic in it is a failure, even one that an outer layer catches.
    #[inline]
    pub(crate) fn enter<T>(&mut self, app: impl FnOnce() -> T) -> T {
        self.in_app = true;
        let result = app();
        self.in_app = false;
        result
    }

    /// Goes on into the response's body, if the head does not settle it.
    #[inline]
    pub(crate) fn watch<B: Body>(mut self, response: Response<B>) -> Response<ResponseBody<B>> {
        self.head(&response);
        response.map(|body| ResponseBody::watched(body, self))
    }

    #[inline]
    fn head<B: Body>(&mut self, response: &Response<B>) {
        let status = response.status();
        if self.lease.is_some()
            && (self.grpc || status.is_server_error())
            && response.headers().contains_key("weirgate-rule")
        {
            // The instance is obeying a rule, which says nothing of its health.
            self.lease = None;
        }
        self.passage.answered(clock::now());
        self.status = Some(status);
        if self.grpc {
            if let Some(code) = grpc::status(response.headers()) {
                return self.finish(Verdict::Grpc(code));
            }
            self.grpc = status == StatusCode::OK && grpc::needs_trailers(response.headers());
        }
        if !self.grpc {
            let declared = || response.headers().get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok();
            self.owed = response.body().size_hint().exact().or_else(declared);
        }
        if self.is_head || matches!(status.as_u16(), 100..200 | 204 | 304) {
            self.finish(Verdict::Status(status));
        } else if self.owed == Some(0) || response.body().is_end_stream() {
            self.end();
        }
    }

    #[inline]
    pub(super) fn data(&mut self, len: usize) {
        self.owed = self.owed.map(|owed| owed.saturating_sub(len as u64));
        if self.owed == Some(0) {
            self.end();
        }
    }

    pub(super) fn trailers(&mut self, trailers: &HeaderMap) {
        match grpc::status(trailers).filter(|_| self.grpc) {
            Some(code) => self.finish(Verdict::Grpc(code)),
            None => self.end(),
        }
    }

    /// The body has no more to give.
    #[inline]
    pub(super) fn end(&mut self) {
        let is_whole = !self.grpc && self.owed.is_none_or(|owed| owed == 0);
        self.finish(self.status.filter(|_| is_whole).map_or(Verdict::Broken, Verdict::Status));
    }

    #[inline]
    pub(crate) fn finish(&mut self, verdict: Verdict) {
        if std::mem::replace(&mut self.is_counted, true) {
            return;
        }
        let routed = self.status.is_some_and(|status| !Verdict::Status(status).is_unrouted()) && !verdict.is_unrouted();
        self.passage.finish(verdict, routed, clock::now);
        if let Some(lease) = self.lease.take() {
            lease.finish(verdict);
        }
    }

    #[cold]
    fn abandon(&mut self) {
        let failure = self.status.map(Verdict::Status).filter(|verdict| verdict.outcome() == Outcome::Failed);
        self.finish(if self.in_app { Verdict::Broken } else { failure.unwrap_or(Verdict::Cancelled) });
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if !self.is_counted {
            self.abandon();
        }
    }
}
