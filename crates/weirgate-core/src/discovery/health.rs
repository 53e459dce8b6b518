use std::{
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use crate::Moment;

const FAILURES_IN_A_ROW: u32 = 5;
/// Each ejection with no success between is twice as long as the last, from the first figure to the second.
const EJECTION: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));

/// What one caller has seen of an instance.
#[derive(Debug, Default)]
pub struct Health {
    in_flight: AtomicU32,
    failures: AtomicU32,
    ejections: AtomicU32,
    ejected_until: AtomicU64,
}

impl Health {
    /// Notes a call that begins.
    #[inline]
    pub fn begin(&self) {
        self.in_flight.fetch_add(1, Relaxed);
    }

    /// Notes a call that has ended, however it did.
    #[inline]
    pub fn end(&self) {
        self.in_flight.fetch_sub(1, Relaxed);
    }

    /// Notes a good answer.
    #[inline]
    pub fn succeeded(&self) {
        if self.failures.load(Relaxed) | self.ejections.load(Relaxed) > 0 {
            self.failures.store(0, Relaxed);
            self.ejections.store(0, Relaxed);
        }
    }

    /// Takes the instance out of turn for a while.
    pub fn eject(&self, now: Moment) {
        if !self.is_ejected(now) {
            let span = EJECTION.0 * (1 << self.ejections.fetch_add(1, Relaxed).min(8));
            self.ejected_until.store((now + span.min(EJECTION.1)).0, Relaxed);
        }
    }

    /// Notes a failure, and tells whether there have been too many.
    pub(super) fn failed(&self) -> bool {
        self.failures.fetch_add(1, Relaxed) >= FAILURES_IN_A_ROW - 1
    }

    #[inline]
    pub(super) fn is_ejected(&self, now: Moment) -> bool {
        now.0 < self.ejected_until.load(Relaxed)
    }

    #[inline]
    pub(super) fn in_flight(&self) -> u32 {
        self.in_flight.load(Relaxed)
    }
}
