//! How the app has done lately, as a closed breaker sees it.

use crate::{Moment, quantity::Percent, rules::Breaker};

/// The window slides in steps of a tenth.
const SLICES: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) failed: bool,
    pub(super) slow: bool,
}

#[derive(Default)]
pub(super) struct Record {
    slices: [Slice; SLICES],
    newest: usize,
    newest_closes: Moment,
    /// Until then, the window may hold a failed or slow request. Afterwards there is nothing to add up.
    marred_until: Moment,
    failures_in_a_row: u32,
}

#[derive(Clone, Copy, Default)]
struct Slice {
    opened: Moment,
    requests: u64,
    failed: u64,
    slow: u64,
}

impl Record {
    /// Tells whether the breaker must now open.
    #[inline]
    pub(super) fn add(&mut self, rule: &Breaker, mark: Mark, now: Moment) -> bool {
        if now >= self.newest_closes {
            self.newest = (self.newest + 1) % SLICES;
            self.slices[self.newest] = Slice { opened: now, ..Slice::default() };
            self.newest_closes = now + rule.window / SLICES as u32;
        }
        let slice = &mut self.slices[self.newest];
        slice.requests += 1;
        slice.failed += u64::from(mark.failed);
        slice.slow += u64::from(mark.slow);
        self.failures_in_a_row = if mark.failed { self.failures_in_a_row.saturating_add(1) } else { 0 };
        if mark.failed || mark.slow {
            self.marred_until = self.marred_until.max(now + rule.window);
        }
        now < self.marred_until && self.is_too_bad(rule, now)
    }

    fn is_too_bad(&self, rule: &Breaker, now: Moment) -> bool {
        let recent = self.slices.iter().filter(|slice| now < slice.opened + rule.window);
        let (requests, failed, slow) =
            recent.fold((0, 0, 0), |sum, slice| (sum.0 + slice.requests, sum.1 + slice.failed, sum.2 + slice.slow));
        let reached = |rate: Option<Percent>, bad: u64| {
            requests >= rule.min_requests.into() && rate.is_some_and(|rate| rate.reached_by(bad, requests))
        };
        reached(rule.failure_rate, failed)
            || reached(rule.slow_rate, slow)
            || rule.consecutive_failures.is_some_and(|most| self.failures_in_a_row >= most)
    }
}
