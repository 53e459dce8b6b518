use std::sync::{
    OnceLock,
    atomic::{
        AtomicBool, AtomicU32, AtomicU64,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use super::Ending;
use crate::traffic::{Counts, Histogram, Outcome};

/// One thread's counts for one series. They are atomic because a request can end on another thread, and because a
/// bucket closes without stopping anyone.
#[repr(C)]
pub(crate) struct Counters {
    is_touched: AtomicBool,
    /// The usual request is `ok` and has a latency. It is counted here alone, with one addition.
    ok: Bins,
    others: [AtomicU64; Outcome::ALL.len()],
    others_latency: OnceLock<Box<Bins>>,
}

type Bins = [AtomicU32; Histogram::BINS];

/// Counts at rest.
#[derive(Clone, Default)]
pub(super) struct Sums {
    pub(super) counts: Counts,
    pub(super) latency: Histogram,
}

impl Counters {
    pub(super) fn new() -> Self {
        Self { is_touched: false.into(), ok: bins(), others: Default::default(), others_latency: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn add(&self, outcome: Outcome, micros: Option<u64>) {
        match (outcome, micros) {
            (Outcome::Ok, Some(micros)) => _ = self.ok[Histogram::bin(micros)].fetch_add(1, Relaxed),
            _ => self.add_other(outcome, micros),
        }
        self.is_touched.store(true, Release);
    }

    fn add_other(&self, outcome: Outcome, micros: Option<u64>) {
        if let Some(micros) = micros {
            self.others_latency.get_or_init(|| Box::new(bins()))[Histogram::bin(micros)].fetch_add(1, Relaxed);
        }
        self.others[outcome as usize].fetch_add(1, Release);
    }

    /// Takes all that it holds, if that is anything.
    pub(super) fn drain(&self) -> Option<Sums> {
        if !self.is_touched.swap(false, Acquire) {
            return None;
        }
        let mut sums = Sums::default();
        let drain = |bins: &Bins, latency: &mut Histogram| {
            let used = bins.iter().enumerate().filter(|(_, count)| count.load(Relaxed) > 0);
            used.for_each(|(bin, count)| latency.add(bin, count.swap(0, Relaxed).into()));
        };
        drain(&self.ok, &mut sums.latency);
        sums.counts[Outcome::Ok] = sums.latency.total();
        for (outcome, count) in Outcome::ALL.into_iter().zip(&self.others) {
            sums.counts[outcome] += count.swap(0, Acquire);
        }
        if sums.counts.total() == 0 {
            return None;
        }
        self.others_latency.get().inspect(|bins| drain(bins, &mut sums.latency));
        Some(sums)
    }
}

fn bins() -> Bins {
    [const { AtomicU32::new(0) }; _]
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
