use std::sync::atomic::{
    AtomicU32, AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
};

use super::Ending;
use crate::traffic::{Counts, Histogram, Outcome};

/// One thread's counts for one series. They are atomic because a request can end on another thread, and because a
/// bucket closes without stopping anyone.
#[repr(C)]
pub(crate) struct Counters {
    outcomes: [AtomicU64; Outcome::ALL.len()],
    latency: [AtomicU32; Histogram::BINS],
}

/// Counts at rest.
#[derive(Clone, Default)]
pub(super) struct Sums {
    pub(super) counts: Counts,
    pub(super) latency: Histogram,
}

impl Counters {
    pub(super) fn new() -> Self {
        Self { outcomes: Default::default(), latency: [const { AtomicU32::new(0) }; _] }
    }

    #[inline]
    pub(crate) fn add(&self, outcome: Outcome, micros: Option<u64>) {
        if let Some(micros) = micros {
            self.latency[Histogram::bin(micros)].fetch_add(1, Relaxed);
        }
        self.outcomes[outcome as usize].fetch_add(1, Release);
    }

    /// Takes all that it holds, if that is anything.
    pub(super) fn drain(&self) -> Option<Sums> {
        let mut sums = Sums::default();
        for (outcome, count) in
            Outcome::ALL.into_iter().zip(&self.outcomes).filter(|(_, count)| count.load(Relaxed) > 0)
        {
            sums.counts[outcome] = count.swap(0, Acquire);
        }
        if sums.counts.total() == 0 {
            return None;
        }
        for (bin, count) in self.latency.iter().enumerate().filter(|(_, count)| count.load(Relaxed) > 0) {
            sums.latency.add(bin, count.swap(0, Relaxed).into());
        }
        Some(sums)
    }
}

impl Sums {
    pub(super) fn add(&mut self, ending: Ending) {
        self.counts[ending.outcome] += 1;
        if let Some(micros) = ending.micros() {
            self.latency.add(Histogram::bin(micros), 1);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.counts += &other.counts;
        self.latency.merge(&other.latency);
    }
}

impl Ending {
    #[inline]
    pub(super) fn micros(self) -> Option<u64> {
        self.latency.map(|latency| u64::try_from(latency.as_micros()).unwrap_or(u64::MAX))
    }
}
