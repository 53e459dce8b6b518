//! The engine's two answers.

use std::{fmt, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode};
use smallvec::SmallVec;

use super::live::{Live, State};
use crate::{Moment, traffic::Outcome};

/// Leave for a request to go on. Dropping it frees what it holds, and tells breakers nothing about the app.
pub struct Permit {
    admitted: Moment,
    answered: Option<Moment>,
    /// Each with a breaker's pass or a concurrency rule's key.
    holds: SmallVec<[(Arc<Live>, u64); 2]>,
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

impl Permit {
    #[inline]
    pub(super) fn new(admitted: Moment) -> Self {
        Self { admitted, answered: None, holds: SmallVec::new() }
    }

    #[inline]
    pub(super) fn hold(&mut self, rule: &Arc<Live>, token: u64) {
        self.holds.push((Arc::clone(rule), token));
    }

    /// Notes that the response's head has come.
    #[inline]
    pub fn answered(&mut self, now: Moment) {
        self.answered = Some(now);
        for (rule, pass) in &self.holds {
            if let State::Circuit(circuit) = &rule.state {
                circuit.answered(*pass, now);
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
        while let Some((rule, token)) = self.holds.pop() {
            if let Some((breaker, circuit)) = rule.breaker() {
                let now = self.answered.filter(|_| verdict.outcome() == Outcome::Ok).unwrap_or_else(&clock);
                circuit.finish(breaker, token, verdict, (self.admitted, self.answered), now);
            } else if let State::Budget(budget) = &rule.state {
                budget.release(token);
            }
        }
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        let admitted = self.admitted;
        self.finish(Verdict::Cancelled, || admitted);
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
