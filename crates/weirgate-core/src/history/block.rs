use std::{collections::BTreeMap, ops::Range};

use super::{FormatError, Hour, Record, Track, column, format};
use crate::traffic::{Bucket, Counts, Histogram, Outcome};

pub(super) const BUCKETS: usize = (Window::SECONDS / Bucket::SECONDS) as usize;
pub(super) const BUCKETS_A_MINUTE: usize = (60 / Bucket::SECONDS) as usize;
const MINUTES: usize = BUCKETS / BUCKETS_A_MINUTE;

/// A quarter of an hour, numbered from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window(pub u64);

/// A service's traffic in one [`Window`], bucket by bucket. Offsets into it count buckets from its start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    window: Window,
    nodes: Vec<u64>,
    lanes: BTreeMap<Track, Lane>,
}

/// One track's part of a [`Block`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lane {
    /// For each outcome, a count per bucket. Empty where all would be zero.
    outcomes: [Vec<u64>; Outcome::ALL.len()],
    /// Per bucket. Empty in one node's own block.
    busiest: Vec<u64>,
    first_bin: usize,
    /// For each bin from `first_bin`, a count per minute.
    latency: Vec<[u64; MINUTES]>,
}

impl Window {
    /// The length of every window.
    pub const SECONDS: u64 = 900;

    /// The window that holds `bucket`.
    pub fn of(bucket: Bucket) -> Self {
        Self(bucket.0 / BUCKETS as u64)
    }

    /// The Unix seconds that it covers.
    pub fn span(self) -> Range<u64> {
        self.0 * Self::SECONDS..(self.0 + 1) * Self::SECONDS
    }

    /// The hour that holds it.
    pub fn hour(self) -> Hour {
        Hour::at(self.span().start)
    }
}

impl Block {
    /// A block with no traffic.
    pub fn new(window: Window) -> Self {
        Self { window, nodes: vec![0; BUCKETS], lanes: BTreeMap::new() }
    }

    /// Its window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// For each bucket, how many nodes had traffic.
    pub fn nodes(&self) -> &[u64] {
        &self.nodes
    }

    /// Each track that had traffic, in order.
    pub fn lanes(&self) -> impl Iterator<Item = (&Track, &Lane)> {
        self.lanes.iter()
    }

    /// Adds the counts and latencies of a record of this window.
    pub fn add(&mut self, record: &Record) {
        let at = record.bucket.0 as usize % BUCKETS;
        for (track, counts, latency) in &record.rows {
            match self.lanes.get_mut(track) {
                Some(lane) => lane.add(at, counts, latency),
                None => self.lanes.entry(track.clone()).or_default().add(at, counts, latency),
            }
        }
    }

    /// Adds a record to this block and to `own`, its node's block, and keeps the figures about nodes.
    pub fn add_from_node(&mut self, record: &Record, own: &mut Block) {
        self.add(record);
        own.add(record);
        let at = record.bucket.0 as usize % BUCKETS;
        self.nodes[at] += u64::from(std::mem::replace(&mut own.nodes[at], 1) == 0);
        for (track, ..) in &record.rows {
            if let (Some(lane), Some(own)) = (self.lanes.get_mut(track), own.lanes.get(track)) {
                lane.busiest.resize(BUCKETS, 0);
                lane.busiest[at] = lane.busiest[at].max(own.total(at));
            }
        }
    }

    /// Adds the counts and latencies of another block of this window.
    pub fn merge(&mut self, other: &Block) {
        for (track, theirs) in &other.lanes {
            let lane = self.lanes.entry(track.clone()).or_default();
            for at in 0..BUCKETS {
                let mut counts = Counts::default();
                Outcome::ALL.into_iter().for_each(|o| counts[o] = theirs.counts(o).get(at).copied().unwrap_or(0));
                let latency = (at % BUCKETS_A_MINUTE == 0).then(|| theirs.latency(at..at + 1));
                lane.add(at, &counts, &latency.unwrap_or_default());
            }
        }
    }

    /// Its stored form.
    pub fn encode(&self) -> Vec<u8> {
        format::encode(b'b', |to| {
            to.bucket(Bucket(self.window.0 * BUCKETS as u64));
            column::write(&mut to.out, &self.nodes);
            to.len(self.lanes.len());
            for (track, lane) in &self.lanes {
                to.track(track);
                for counts in &lane.outcomes {
                    to.out.bits((!counts.is_empty()).into(), 1);
                    if !counts.is_empty() {
                        column::write(&mut to.out, counts);
                    }
                }
                to.bins(lane.first_bin, lane.latency.len());
                lane.latency.iter().for_each(|minutes| column::write(&mut to.out, minutes));
            }
            // Last, so that a chart can stop before it.
            for lane in self.lanes.values() {
                to.out.bits((!lane.busiest.is_empty()).into(), 1);
                if !lane.busiest.is_empty() {
                    let excess = lane.shares(&self.nodes).map(|(at, share)| lane.busiest[at].wrapping_sub(share));
                    column::write(&mut to.out, &excess.collect::<Vec<_>>());
                }
            }
        })
    }

    /// Reads its stored form.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        Self::read(bytes, true)
    }

    /// Reads all but the busiest node's counts, which is quicker.
    pub fn decode_totals(bytes: &[u8]) -> Result<Self, FormatError> {
        Self::read(bytes, false)
    }

    fn read(bytes: &[u8], with_busiest: bool) -> Result<Self, FormatError> {
        format::decode(b'b', bytes, |from| {
            let mut block = Self::new(Window::of(from.bucket()?));
            column::read(&mut from.from, &mut block.nodes)?;
            for _ in 0..from.len()? {
                let (track, mut lane) = (from.track()?, Lane::default());
                for counts in &mut lane.outcomes {
                    if from.from.bits(1) == 1 {
                        *counts = vec![0; BUCKETS];
                        column::read(&mut from.from, counts)?;
                    }
                }
                let (first_bin, bins) = from.bins()?;
                (lane.first_bin, lane.latency) = (first_bin, vec![[0; MINUTES]; bins]);
                lane.latency.iter_mut().try_for_each(|minutes| column::read(&mut from.from, minutes))?;
                block.lanes.insert(track, lane);
            }
            for lane in block.lanes.values_mut().filter(|_| with_busiest) {
                if from.from.bits(1) == 1 {
                    let shares: Vec<_> = lane.shares(&block.nodes).collect();
                    let mut excess = vec![0; shares.len()];
                    column::read(&mut from.from, &mut excess)?;
                    lane.busiest = (0..BUCKETS).map(|at| lane.total(at)).collect();
                    for ((at, share), excess) in shares.into_iter().zip(excess) {
                        lane.busiest[at] = share.wrapping_add(excess);
                    }
                }
            }
            Some(block)
        })
    }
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

    fn add(&mut self, at: usize, counts: &Counts, latency: &Histogram) {
        for outcome in Outcome::ALL.into_iter().filter(|outcome| counts[*outcome] > 0) {
            let column = &mut self.outcomes[outcome as usize];
            column.resize(BUCKETS, 0);
            column[at] = column[at].saturating_add(counts[outcome]);
        }
        let (first, counts) = latency.run();
        if counts.is_empty() {
            return;
        } else if self.latency.is_empty() {
            self.first_bin = first;
        } else if first < self.first_bin {
            self.latency.splice(..0, std::iter::repeat_n([0; MINUTES], self.first_bin - first));
            self.first_bin = first;
        }
        let skipped = first - self.first_bin;
        self.latency.resize(self.latency.len().max(skipped + counts.len()), [0; MINUTES]);
        for (minutes, count) in self.latency[skipped..].iter_mut().zip(counts) {
            minutes[at / BUCKETS_A_MINUTE] = minutes[at / BUCKETS_A_MINUTE].saturating_add(*count);
        }
    }

    /// The buckets whose total leaves the busiest node's count open, each with the least that it can be.
    fn shares(&self, nodes: &[u64]) -> impl Iterator<Item = (usize, u64)> {
        let totals = (0..BUCKETS).map(|at| (at, self.total(at)));
        totals.filter(|(_, total)| *total > 1).map(|(at, total)| (at, total.div_ceil(nodes[at].max(1))))
    }
}

pub(super) fn sum(counts: &[u64]) -> u64 {
    // Wide, because a chain of saturating additions is several times slower.
    counts.iter().map(|count| u128::from(*count)).sum::<u128>().try_into().unwrap_or(u64::MAX)
}

/// Adds a lane's column, which may be empty, to `totals`.
pub(super) fn add_column(totals: &mut [u64; BUCKETS], column: &[u64]) {
    totals.iter_mut().zip(column).for_each(|(total, count)| *total = total.saturating_add(*count));
}
