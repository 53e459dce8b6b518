use std::ops::Range;

use super::block::{BUCKETS, BUCKETS_A_MINUTE, MINUTES};
use crate::traffic::{Counts, Histogram, Outcome};

/// One track's part of a [`Block`](super::Block).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lane {
    /// For each outcome, a count per bucket. Empty where all would be zero.
    pub(super) outcomes: [Vec<u64>; Outcome::ALL.len()],
    /// Per bucket. Empty in one node's own block.
    pub(super) busiest: Vec<u64>,
    pub(super) first_bin: usize,
    /// For each bin from `first_bin`, a count per minute.
    pub(super) latency: Vec<[u64; MINUTES]>,
}

impl Lane {
    /// The count in each bucket for one outcome. Empty if there were none.
    pub fn counts(&self, outcome: Outcome) -> &[u64] {
        &self.outcomes[outcome as usize]
    }

    /// The requests of one bucket.
    pub fn total(&self, at: usize) -> u64 {
        self.outcomes.iter().filter_map(|counts| counts.get(at)).fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// For each bucket, the most requests that any one node had.
    pub fn busiest(&self) -> &[u64] {
        &self.busiest
    }

    /// The latencies of every minute that these buckets touch.
    pub fn latency(&self, buckets: Range<usize>) -> Histogram {
        let minutes = buckets.start / BUCKETS_A_MINUTE..buckets.end.div_ceil(BUCKETS_A_MINUTE);
        let counts = self.latency.iter().map(|bin| sum(&bin[minutes.clone()]));
        Histogram::from_bins(self.first_bin, counts.collect())
    }

    pub(super) fn add(&mut self, at: usize, counts: &Counts, latency: &Histogram) {
        for outcome in Outcome::ALL.into_iter().filter(|outcome| counts[*outcome] > 0) {
            let column = &mut self.outcomes[outcome as usize];
            column.resize(BUCKETS, 0);
            column[at] = column[at].saturating_add(counts[outcome]);
        }
        let (first, counts) = latency.run();
        for (minutes, count) in self.bins(first, counts.len()).iter_mut().zip(counts) {
            minutes[at / BUCKETS_A_MINUTE] = minutes[at / BUCKETS_A_MINUTE].saturating_add(*count);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (mine, theirs) in self.outcomes.iter_mut().zip(&other.outcomes).filter(|(_, theirs)| !theirs.is_empty()) {
            mine.resize(BUCKETS, 0);
            add_column(mine, theirs);
        }
        let bins = self.bins(other.first_bin, other.latency.len());
        add_column(bins.as_flattened_mut(), other.latency.as_flattened());
    }

    /// Makes room for `len` bins from `first`.
    fn bins(&mut self, first: usize, len: usize) -> &mut [[u64; MINUTES]] {
        if len == 0 {
            return &mut [];
        } else if self.latency.is_empty() {
            self.first_bin = first;
        } else if first < self.first_bin {
            self.latency.splice(..0, std::iter::repeat_n([0; MINUTES], self.first_bin - first));
            self.first_bin = first;
        }
        let skipped = first - self.first_bin;
        self.latency.resize(self.latency.len().max(skipped + len), [0; MINUTES]);
        &mut self.latency[skipped..]
    }

    /// The buckets whose total leaves the busiest node's count open, each with the least that it can be.
    pub(super) fn shares(&self, nodes: &[u64]) -> impl Iterator<Item = (usize, u64)> {
        let totals = (0..BUCKETS).map(|at| (at, self.total(at)));
        totals.filter(|(_, total)| *total > 1).map(|(at, total)| (at, total.div_ceil(nodes[at].max(1))))
    }
}

pub(super) fn sum(counts: &[u64]) -> u64 {
    // Wide, because a chain of saturating additions is several times slower.
    counts.iter().map(|count| u128::from(*count)).sum::<u128>().try_into().unwrap_or(u64::MAX)
}

/// Adds a lane's column, which may be empty, to `totals`.
pub(super) fn add_column(totals: &mut [u64], column: &[u64]) {
    totals.iter_mut().zip(column).for_each(|(total, count)| *total = total.saturating_add(*count));
}
