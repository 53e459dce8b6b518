//! How the app has done lately, as a closed breaker sees it.

use std::sync::Arc;

use crate::{Moment, engine::tab::Tab, quantity::Percent, rules::Breaker};

/// The window slides in steps of a tenth.
const SLICES: usize = 10;

#[derive(Clone, Copy)]
pub(in crate::engine) struct Mark {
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
    /// The tabs that are counting successes for the newest slice.
    tabs: Vec<Arc<Tab>>,
    /// When the window next changes, by gaining a slice or losing one.
    tabs_close: Moment,
}

#[derive(Clone, Copy, Default)]
struct Slice {
    opened: Moment,
    requests: u64,
    failed: u64,
    slow: u64,
}

impl Mark {
    #[inline]
    pub(super) fn is_good(self) -> bool {
        !self.failed && !self.slow
    }
}

impl Record {
    /// Tells whether the breaker must now open. If no success could change that, `tab` counts the next ones.
    pub(super) fn add(&mut self, rule: &Breaker, mark: Mark, tab: Option<&Arc<Tab>>, now: Moment) -> bool {
        if !mark.is_good() || now >= self.tabs_close {
            self.close_tabs();
        }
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
        if !mark.is_good() {
            self.marred_until = self.marred_until.max(now + rule.window);
        }
        // Since a tab was opened, there have been only successes.
        let too_bad =
            if now < self.marred_until && self.tabs.is_empty() { self.is_too_bad(rule, now) } else { Some(false) };
        if let Some(tab) = tab.filter(|_| mark.is_good() && too_bad == Some(false)) {
            let ends = self.slices.iter().map(|slice| slice.opened + rule.window).filter(|end| now < *end);
            self.tabs_close = ends.fold(self.newest_closes, Moment::min);
            if tab.grant(u16::MAX, self.tabs_close) {
                self.tabs.push(Arc::clone(tab));
            }
        }
        too_bad == Some(true)
    }

    fn close_tabs(&mut self) {
        for (successes, _) in self.tabs.drain(..).map(|tab| tab.close()).filter(|(successes, _)| *successes > 0) {
            self.slices[self.newest].requests += u64::from(successes);
            self.failures_in_a_row = 0;
        }
    }

    /// None if it is not, but there have been too few requests for the rates to count.
    fn is_too_bad(&self, rule: &Breaker, now: Moment) -> Option<bool> {
        let recent = self.slices.iter().filter(|slice| now < slice.opened + rule.window);
        let (requests, failed, slow) =
            recent.fold((0, 0, 0), |sum, slice| (sum.0 + slice.requests, sum.1 + slice.failed, sum.2 + slice.slow));
        if rule.consecutive_failures.is_some_and(|most| self.failures_in_a_row >= most) {
            return Some(true);
        }
        let reached = |rate: Option<Percent>, bad: u64| rate.is_some_and(|rate| rate.reached_by(bad, requests));
        (requests >= rule.min_requests.into())
            .then(|| reached(rule.failure_rate, failed) || reached(rule.slow_rate, slow))
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.close_tabs();
    }
}
