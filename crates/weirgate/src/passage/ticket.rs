use std::{cell::RefCell, mem};

use http::{HeaderMap, Method, Response, StatusCode, header::CONTENT_LENGTH};
use http_body::Body;
use weirgate_core::{
    Moment,
    engine::{Refusal, Verdict},
    gate::{Gate, Passage, Visit},
    traffic::Outcome,
};

use super::{ResponseBody, grpc};
use crate::{
    clock,
    outbound::Lease,
    reused::{self, Shelf},
};

thread_local! {
    static UNUSED: Shelf<Progress> = const { RefCell::new(Vec::new()) };
}

/// A permitted request. However it is dropped, it is counted exactly once, and from then on it is empty.
#[derive(Default)]
pub(crate) struct Ticket(Option<Box<Progress>>);

#[derive(Default)]
struct Progress {
    passage: Option<Passage>,
    status: Option<StatusCode>,
    /// The bytes that the response has promised and not yet sent. A server stops polling once it has them all.
    owed: Option<u64>,
    /// At first, whether the request is gRPC. From the head on, whether its status is still to come.
    grpc: bool,
    is_head: bool,
    /// Set while the app's code runs. If it still is when the ticket is dropped, that code panicked.
    in_app: bool,
    /// The instance that an outbound call went to.
    lease: Option<Lease>,
}

impl Ticket {
    /// Asks the gate.
    #[inline(always)]
    pub(crate) fn ask(gate: &Gate, visit: &Visit<'_>, now: Moment) -> Result<Self, Refusal> {
        let mut progress = reused::take(&UNUSED);
        if let Err(refusal) = gate.enter(visit, now, &mut progress.passage) {
            reused::put_back(&UNUSED, progress);
            return Err(refusal);
        }
        (progress.status, progress.owed, progress.in_app) = (None, None, false);
        (progress.grpc, progress.is_head) = (visit.grpc, matches!(*visit.call.verb(), Method::HEAD));
        Ok(Self(Some(progress)))
    }

    /// Notes the instance that the call goes to, and returns the one that it went to before.
    #[inline]
    pub(crate) fn swap_lease(&mut self, lease: Option<Lease>) -> Option<Lease> {
        mem::replace(&mut self.0.as_mut()?.lease, lease)
    }

    /// Runs the app's code. A panic in it is a failure, even one that an outer layer catches.
    #[inline(always)]
    pub(crate) fn enter<T>(&mut self, app: impl FnOnce() -> T) -> T {
        self.set_in_app(true);
        let result = app();
        self.set_in_app(false);
        result
    }

    /// Goes on into the response's body, if the head does not settle it.
    #[inline(always)]
    pub(crate) fn watch<B: Body>(mut self, response: Response<B>) -> Response<ResponseBody<B>> {
        if let Some(verdict) = self.0.as_mut().and_then(|progress| progress.head(&response)) {
            self.finish(verdict);
        }
        response.map(|body| ResponseBody::watched(body, self))
    }

    #[inline]
    pub(super) fn data(&mut self, len: usize) {
        if let Some(Progress { owed: Some(owed), .. }) = self.0.as_deref_mut() {
            *owed = owed.saturating_sub(len as u64);
            if *owed == 0 {
                self.end();
            }
        }
    }

    pub(super) fn trailers(&mut self, trailers: &HeaderMap) {
        match grpc::status(trailers).filter(|_| self.0.as_ref().is_some_and(|progress| progress.grpc)) {
            Some(code) => self.finish(Verdict::Grpc(code)),
            None => self.end(),
        }
    }

    /// The body has no more to give.
    #[inline(always)]
    pub(super) fn end(&mut self) {
        if let Some(progress) = &self.0 {
            self.finish(progress.at_end());
        }
    }

    #[inline]
    pub(crate) fn finish(&mut self, verdict: Verdict) {
        let Some(mut progress) = self.0.take() else { return };
        let is_routed = |verdict: Verdict| !verdict.is_unrouted();
        let routed = progress.status.map(Verdict::Status).is_some_and(is_routed) && is_routed(verdict);
        progress.passage.iter_mut().for_each(|passage| passage.finish(verdict, routed, clock::now));
        progress.passage = None;
        if let Some(lease) = progress.lease.take() {
            lease.finish(verdict);
        }
        reused::put_back(&UNUSED, progress);
    }

    #[inline]
    pub(super) fn is_counted(&self) -> bool {
        self.0.is_none()
    }

    #[inline(always)]
    fn set_in_app(&mut self, in_app: bool) {
        self.0.iter_mut().for_each(|progress| progress.in_app = in_app);
    }

    #[cold]
    fn abandon(&mut self) {
        let Some(progress) = &self.0 else { return };
        let failure = progress.status.map(Verdict::Status).filter(|verdict| verdict.outcome() == Outcome::Failed);
        self.finish(if progress.in_app { Verdict::Broken } else { failure.unwrap_or(Verdict::Cancelled) });
    }
}

impl Progress {
    /// Takes in the response's head, and gives the verdict if that settles it.
    #[inline(always)]
    fn head<B: Body>(&mut self, response: &Response<B>) -> Option<Verdict> {
        let status = response.status();
        if self.lease.is_some()
            && (self.grpc || status.is_server_error())
            && response.headers().contains_key("weirgate-rule")
        {
            // The instance is obeying a rule, which says nothing of its health.
            self.lease = None;
        }
        self.passage.as_mut()?.answered(clock::now());
        self.status = Some(status);
        if self.grpc {
            if let Some(code) = grpc::status(response.headers()) {
                return Some(Verdict::Grpc(code));
            }
            self.grpc = status == StatusCode::OK && grpc::needs_trailers(response.headers());
        }
        let exact = if self.grpc { None } else { response.body().size_hint().exact() };
        let declared = || response.headers().get(CONTENT_LENGTH).filter(|_| !self.grpc)?.to_str().ok()?.parse().ok();
        self.owed = exact.or_else(declared);
        if self.is_head || matches!(status.as_u16(), 100..200 | 204 | 304) {
            return Some(Verdict::Status(status));
        }
        (self.owed == Some(0) || (exact.is_none() && response.body().is_end_stream())).then(|| self.at_end())
    }

    #[inline]
    fn at_end(&self) -> Verdict {
        let is_whole = !self.grpc && self.owed.is_none_or(|owed| owed == 0);
        self.status.filter(|_| is_whole).map_or(Verdict::Broken, Verdict::Status)
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        if !self.is_counted() {
            self.abandon();
        }
    }
}
