use std::{ops::Range, time::Duration};

/// Each doubling of the latency is cut into `1 << STEP_BITS` bins of equal width.
const STEP_BITS: u32 = 3;

/// Latencies, in bins of microseconds that are at most an eighth as wide as their lower bound.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    /// The bin of `counts[0]`. The first and the last count are never zero.
    first: usize,
    counts: Vec<u64>,
}

impl Histogram {
    /// The number of bins. The last one also takes everything from 71 minutes up.
    pub const BINS: usize = ((u32::BITS - STEP_BITS + 1) << STEP_BITS) as usize;

    /// The bin that holds a latency of `micros`.
    #[inline]
    pub fn bin(micros: u64) -> usize {
        let micros = u32::try_from(micros).unwrap_or(u32::MAX);
        let shift = (micros | 1 << STEP_BITS).ilog2() - STEP_BITS;
        ((shift << STEP_BITS) + (micros >> shift)) as usize
    }

    /// The microseconds that `bin` holds.
    pub fn bounds(bin: usize) -> Range<u64> {
        let shift = (bin >> STEP_BITS).saturating_sub(1);
        let step = (bin - (shift << STEP_BITS)) as u64;
        step << shift..(step + 1) << shift
    }

    /// The histogram with these counts in the bins from `first` on.
    pub(crate) fn from_bins(first: usize, mut counts: Vec<u64>) -> Self {
        let Some(skipped) = counts.iter().position(|count| *count > 0) else { return Self::default() };
        counts.truncate(counts.iter().rposition(|count| *count > 0).map_or(0, |last| last + 1));
        counts.drain(..skipped);
        Self { first: first + skipped, counts }
    }

    /// The first bin that is not empty, and the counts from it to the last.
    pub(crate) fn run(&self) -> (usize, &[u64]) {
        (self.first, &self.counts)
    }

    /// Adds `count` latencies to `bin`, which is below [`BINS`](Self::BINS).
    pub fn add(&mut self, bin: usize, count: u64) {
        if count == 0 {
            return;
        }
        if self.counts.is_empty() {
            self.first = bin;
        } else if bin < self.first {
            self.counts.splice(..0, std::iter::repeat_n(0, self.first - bin));
            self.first = bin;
        }
        let index = bin - self.first;
        if index >= self.counts.len() {
            self.counts.resize(index + 1, 0);
        }
        self.counts[index] = self.counts[index].saturating_add(count);
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        let [head, .., tail] = other.counts[..] else {
            return other.bins().for_each(|(bin, count)| self.add(bin, count));
        };
        // Adding both ends first makes room for all between them.
        let last = other.counts.len() - 1;
        self.add(other.first, head);
        self.add(other.first + last, tail);
        for (mine, theirs) in self.counts[other.first + 1 - self.first..].iter_mut().zip(&other.counts[1..last]) {
            *mine = mine.saturating_add(*theirs);
        }
    }

    /// Each bin that is not empty, with its count, from the fastest.
    pub fn bins(&self) -> impl Iterator<Item = (usize, u64)> + '_ {
        (self.first..).zip(self.counts.iter().copied()).filter(|(_, count)| *count > 0)
    }

    /// How many latencies it holds.
    pub fn total(&self) -> u64 {
        self.counts.iter().fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// The latency that the share `quantile` (0 to 1) did not exceed: the middle of its bin, so within 6.25% or 1 µs.
    pub fn quantile(&self, quantile: f64) -> Option<Duration> {
        let rank = ((self.total() as f64 * quantile).ceil() as u64).max(1);
        let mut seen = 0_u64;
        let (bin, _) = self.bins().find(|(_, count)| {
            seen = seen.saturating_add(*count);
            seen >= rank
        })?;
        let Range { start, end } = Self::bounds(bin);
        Some(Duration::from_nanos((start + end) * 500))
    }
}
