//! Tells a hung app, which fails nothing because it answers nothing, from callers that are merely impatient.

use std::{
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use crate::{Moment, rules::Breaker};

/// Without `slower_than`: how long a caller must have waited for its giving up to count.
const FAIR_WAIT: Duration = Duration::from_secs(1);
/// Without `slower_than`: how long a crowd may wait on. It is longer than long polls last.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// So soon after an answer the app is plainly alive, and nothing is noted. That spares busy threads a shared write.
const LIVELY_NANOS: u64 = 100_000;
const NEVER: u64 = u64::MAX;

/// The time since the app last answered anything, and who has been waiting in it.
pub(super) struct Silence {
    last_answer: AtomicU64,
    waiting: AtomicU32,
    /// When enough were waiting to open the breaker, had they all failed.
    crowded_since: AtomicU64,
}

impl Silence {
    #[inline]
    pub(super) fn is_lively(&self, now: Moment) -> bool {
        let last = self.last_answer.load(Relaxed);
        last > 0 && (1..LIVELY_NANOS).contains(&now.0.abs_diff(last))
    }

    /// Adds a waiting request. Returns false if the app is hung.
    pub(super) fn join(&self, rule: &Breaker, now: Moment) -> bool {
        let before = self.waiting.fetch_add(1, Relaxed);
        // Beside `slow_rate`, `slower_than` marks a slow answer and not a hang, so it takes a rate's worth of them.
        let crowd = rule.consecutive_failures.filter(|_| rule.slow_rate.is_none()).unwrap_or(rule.min_requests);
        if before.saturating_add(1) == crowd {
            self.crowded_since.store(now.0, Relaxed);
        }
        before < crowd || now <= Moment(self.crowded_since.load(Relaxed)) + rule.slower_than.unwrap_or(LONGEST_WAIT)
    }

    /// Removes a request that ended with no answer.
    pub(super) fn leave(&self) {
        let _ = self.waiting.try_update(Relaxed, Relaxed, |waiting| waiting.checked_sub(1));
    }

    /// The app has answered.
    #[inline]
    pub(super) fn end(&self, now: Moment) {
        if self.waiting.load(Relaxed) > 0 || now.0 >= self.last_answer.load(Relaxed).saturating_add(LIVELY_NANOS / 2) {
            self.last_answer.store(now.0, Relaxed);
            self.forget();
        }
    }

    #[inline]
    pub(super) fn forget(&self) {
        self.crowded_since.store(NEVER, Relaxed);
        self.waiting.store(0, Relaxed);
    }

    /// Whether a caller that gives up `now` had a fair wait, in all of which the app answered nobody.
    pub(super) fn outlasted(&self, rule: &Breaker, admitted: Moment, now: Moment) -> bool {
        now >= admitted + rule.slower_than.unwrap_or(FAIR_WAIT) && self.last_answer.load(Relaxed) <= admitted.0
    }
}

impl Default for Silence {
    fn default() -> Self {
        Self { last_answer: AtomicU64::new(0), waiting: AtomicU32::new(0), crowded_since: AtomicU64::new(NEVER) }
    }
}
