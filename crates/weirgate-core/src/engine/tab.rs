//! What one thread may do under one rule without taking the rule's lock.
//!
//! The rule opens a tab for a short time, under its lock, and can close it at any moment to learn exactly what was
//! done. So threads share no memory while all goes well, and a decision that matters still sees every request.

use std::sync::atomic::{
    AtomicI32, AtomicU32, AtomicU64,
    Ordering::{AcqRel, Relaxed, Release},
};

use crate::Moment;

/// So far below zero that a request which is handed back does not reopen the tab.
const CLOSED: i32 = i32::MIN / 2;

/// It has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Tab {
    until: AtomicU64,
    last_used: AtomicU64,
    left: AtomicI32,
    /// Read and written under the rule's lock. Above zero while the tab is open.
    granted: AtomicU32,
}

impl Tab {
    /// Puts one request on the tab, if it has room. Only one thread at a time can count on it to be exact.
    #[inline]
    pub(super) fn take(&self, now: Moment) -> bool {
        if now.0 >= self.until.load(Relaxed) || self.left.load(Relaxed) <= 0 {
            return false;
        }
        self.last_used.store(now.0.max(self.last_used.load(Relaxed)), Relaxed);
        self.left.fetch_sub(1, Release) > 0
    }

    /// Takes a request off again.
    pub(super) fn hand_back(&self) {
        self.left.fetch_add(1, Relaxed);
    }

    /// Makes room for `count` more requests, and tells whether the tab was closed until now.
    pub(super) fn grant(&self, count: u16, until: Moment) -> bool {
        let before = self.granted.load(Relaxed);
        self.granted.store(before.saturating_add(count.into()), Relaxed);
        self.until.store(until.0, Relaxed);
        match before {
            0 => self.left.store(count.into(), Relaxed),
            _ => drop(self.left.fetch_add(count.into(), Relaxed)),
        }
        before == 0
    }

    /// Tells how many requests it took, and when it took the last.
    pub(super) fn close(&self) -> (u32, Moment) {
        let left = self.left.swap(CLOSED, AcqRel).max(0).unsigned_abs();
        (self.granted.swap(0, Relaxed).saturating_sub(left), Moment(self.last_used.load(Relaxed)))
    }
}
