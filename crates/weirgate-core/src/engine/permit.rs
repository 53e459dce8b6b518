//! The engine's two answers.

use std::{borrow::Borrow, fmt, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use smallvec::SmallVec;

use super::{Course, course::Gear, live::Live};
use crate::{Moment, traffic::Outcome};

/// A pass or a key has this many bits. The rest number the steps, of which no rule set has as many.
pub(super) const TOKEN_BITS: u32 = 48;
const UNANSWERED: Moment = Moment(u64::MAX);

/// Leave for a request to go on. Dropping it frees what it holds, and tells breakers nothing about the app.
pub struct Permit<C: Borrow<Course> = Course> {
    pub(super) course: C,
    pub(super) admitted: Moment,
    answered: Moment,
    pub(super) holds: SmallVec<[Hold; 2]>,
}

/// A step of the course, with a breaker's pass or a concurrency rule's key. A permit is moved often, so it is packed.
#[derive(Clone, Copy)]
pub(super) struct Hold(u64);

/// How a permitted request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The app answered with this HTTP status.
    Status(StatusCode),
    /// The app answered with this gRPC code.
    Grpc(u8),
    /// The app returned an error, or gave up in mid-answer.
    Broken,
    /// The caller left.
    Cancelled,
}

/// A rule's no.
pub struct Refusal {
    pub(super) rule: Arc<Live>,
    pub(super) retry_after: Option<Duration>,
}

impl<C: Borrow<Course>> Permit<C> {
    #[inline]
    pub(crate) fn new(course: C, admitted: Moment) -> Self {
        Self { course, admitted, answered: UNANSWERED, holds: SmallVec::new() }
    }

    #[inline]
    pub(crate) fn course(&self) -> &C {
        &self.course
    }

    /// Notes that the response's head has come.
    #[inline]
    pub fn answered(&mut self, now: Moment) {
        self.answered = now;
        for hold in &self.holds {
            if let Gear::Breaker { circuit, .. } = &self.course.borrow().steps[hold.step()].gear {
                circuit.answered(hold.token(), now);
            }
        }
    }

    /// The time to the response's head, if it has come.
    pub fn latency(&self) -> Option<Duration> {
        self.latency_nanos().map(Duration::from_nanos)
    }

    #[inline]
    pub(crate) fn latency_nanos(&self) -> Option<u64> {
        (self.answered != UNANSWERED).then(|| self.answered.0.saturating_sub(self.admitted.0))
    }

    /// Ends the request. The clock is read only where the time of the head will not do.
    #[inline(always)]
    pub fn finish(&mut self, verdict: Verdict, clock: impl Fn() -> Moment) {
        let latency = self.latency_nanos();
        while let Some(hold) = self.holds.pop() {
            let step = &self.course.borrow().steps[hold.step()];
            if let Gear::Breaker { circuit, plain } = &step.gear
                && latency.is_some_and(|nanos| plain.covers(verdict, nanos))
                && step.tab.as_ref().is_some_and(|tab| circuit.succeeded(hold.token(), tab, self.answered))
            {
                continue;
            }
            self.release(hold, verdict, &clock);
        }
    }

    #[inline(never)]
    fn release(&self, hold: Hold, verdict: Verdict, clock: &dyn Fn() -> Moment) {
        let step = &self.course.borrow().steps[hold.step()];
        if let Some((breaker, circuit)) = step.live.breaker() {
            let answered = Some(self.answered).filter(|answered| *answered != UNANSWERED);
            let now = answered.filter(|_| verdict.outcome() == Outcome::Ok).unwrap_or_else(clock);
            let mark = circuit.mark(breaker, verdict, (self.admitted, answered), now);
            circuit.finish(breaker, hold.token(), mark, step.tab.as_ref(), now);
        } else if let Some(budget) = step.live.budget() {
            budget.release(hold.token());
        }
    }

    #[cold]
    fn cancel(&mut self) {
        let admitted = self.admitted;
        self.finish(Verdict::Cancelled, || admitted);
    }
}

impl<C: Borrow<Course>> Drop for Permit<C> {
    #[inline]
    fn drop(&mut self) {
        if !self.holds.is_empty() {
            self.cancel();
        }
    }
}

impl Hold {
    #[inline]
    pub(super) fn new(step: usize, token: u64) -> Self {
        Self((step as u64) << TOKEN_BITS | token)
    }

    #[inline]
    fn step(self) -> usize {
        (self.0 >> TOKEN_BITS) as usize
    }

    #[inline]
    fn token(self) -> u64 {
        self.0 & ((1 << TOKEN_BITS) - 1)
    }
}

impl Verdict {
    /// Failures are 5xx, and the gRPC codes UNKNOWN, DEADLINE_EXCEEDED, UNIMPLEMENTED, INTERNAL, UNAVAILABLE and
    /// DATA_LOSS.
    #[inline]
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Status(status) if status.as_u16() >= 500 => Outcome::Failed,
            Self::Grpc(2 | 4 | 12..=15) | Self::Broken => Outcome::Failed,
            Self::Grpc(1) | Self::Cancelled => Outcome::Cancelled,
            Self::Status(_) | Self::Grpc(_) => Outcome::Ok,
        }
    }

    /// Whether the app said that it has no such route.
    #[inline]
    pub fn is_unrouted(self) -> bool {
        match self {
            Self::Status(status) => matches!(status.as_u16(), 404 | 405 | 501),
            other => other == Self::Grpc(12),
        }
    }
}

impl Refusal {
    /// The id of the rule that refused.
    pub fn rule(&self) -> &str {
        &self.rule.id
    }

    /// `Limited`, `Denied` or `Degraded`.
    pub fn outcome(&self) -> Outcome {
        self.rule.outcome
    }

    /// When the same request could pass, if that is known.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// What the caller gets.
    pub fn response(&self, grpc: bool) -> Response<Bytes> {
        self.response_in(HeaderMap::with_capacity(6), grpc)
    }

    /// The same, in the memory of `headers`, such as those of the refused request.
    pub fn response_in(&self, headers: HeaderMap, grpc: bool) -> Response<Bytes> {
        self.rule.problem.respond(headers, grpc, self.retry_after)
    }
}

impl fmt::Debug for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refusal").field("rule", &self.rule()).field("retry_after", &self.retry_after).finish()
    }
}
