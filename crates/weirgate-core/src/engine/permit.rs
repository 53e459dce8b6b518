//! The engine's two answers.

use std::{borrow::Borrow, fmt, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode};
use smallvec::SmallVec;

use super::{Course, live::Live};
use crate::{Moment, traffic::Outcome};

/// Leave for a request to go on. Dropping it frees what it holds, and tells breakers nothing about the app.
pub struct Permit<C: Borrow<Course> = Course> {
    pub(super) course: C,
    pub(super) admitted: Moment,
    answered: Option<Moment>,
    /// Steps of the course, each with a breaker's pass or a concurrency rule's key.
    pub(super) holds: SmallVec<[(u32, u64); 2]>,
}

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
        Self { course, admitted, answered: None, holds: SmallVec::new() }
    }

    #[inline]
    pub(crate) fn course(&self) -> &C {
        &self.course
    }

    /// Notes that the response's head has come.
    #[inline]
    pub fn answered(&mut self, now: Moment) {
        self.answered = Some(now);
        for &(at, pass) in &self.holds {
            if let Some((_, circuit)) = self.course.borrow().steps[at as usize].live.breaker() {
                circuit.answered(pass, now);
            }
        }
    }

    /// The time to the response's head, if it has come.
    #[inline]
    pub fn latency(&self) -> Option<Duration> {
        self.answered.map(|answered| answered.since(self.admitted))
    }

    /// Ends the request. The clock is read only where the time of the head will not do.
    #[inline]
    pub fn finish(&mut self, verdict: Verdict, clock: impl Fn() -> Moment) {
        while let Some((at, token)) = self.holds.pop() {
            let step = &self.course.borrow().steps[at as usize];
            if let Some((breaker, circuit)) = step.live.breaker() {
                let now = self.answered.filter(|_| verdict.outcome() == Outcome::Ok).unwrap_or_else(&clock);
                let mark = circuit.mark(breaker, verdict, (self.admitted, self.answered), now);
                circuit.finish(breaker, token, mark, step.tab.as_ref(), now);
            } else if let Some(budget) = step.live.budget() {
                budget.release(token);
            }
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
        self.rule.problem.respond(grpc, self.retry_after)
    }
}

impl fmt::Debug for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refusal").field("rule", &self.rule()).field("retry_after", &self.retry_after).finish()
    }
}
