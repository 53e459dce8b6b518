//! A service's history in the form that trying rules on it needs.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    history::{Block, Lane, Side, Track, Window},
    traffic::{Bucket, Counts, Histogram, Outcome},
};

const LONGEST: u64 = 32 * 86_400 / Bucket::SECONDS;
const MOST_BYTES: usize = 512 << 20;
pub(super) const BUCKETS_A_MINUTE: usize = (60 / Bucket::SECONDS) as usize;

/// A stretch of one service's history, bucket by bucket. Its size grows with the buckets that had traffic.
#[derive(Debug)]
pub struct Past {
    wanted: Range<u64>,
    /// The bucket that offsets count from. It starts a window.
    pub(super) origin: u64,
    pub(super) trails: BTreeMap<Track, Trail>,
    /// For each offset.
    pub(super) fleet: Vec<Fleet>,
    bytes: usize,
}

/// A range that holds more than can be tried at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the range holds more than 32 days or {} MiB of history; take a shorter one", MOST_BYTES >> 20)]
pub struct TooMuch;

/// One route and peer.
#[derive(Debug, Default)]
pub(super) struct Trail {
    /// The buckets that had traffic, in order. There is at least one.
    pub(super) cells: Vec<Cell>,
    /// The minutes that had answers, each by its first offset.
    pub(super) minutes: Vec<(u32, Histogram)>,
    pub(super) counts: Counts,
    pub(super) latency: Histogram,
    /// The most that one node had in a bucket.
    pub(super) peak: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub(super) at: u32,
    pub(super) total: u32,
    pub(super) busiest: u32,
    /// The requests that a breaker may take for failures. Those that one kept from the app might have been.
    pub(super) bad: u32,
}

/// The service's nodes in one bucket.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fleet {
    /// Those that had traffic in it.
    pub(super) nodes: u32,
    /// Those that had any in its window.
    pub(super) crowd: u32,
    /// The requests that they received, and the least and the most that the busiest one can have.
    pub(super) received: u64,
    pub(super) busiest: (u64, u64),
}

impl Past {
    /// An empty history, which will keep the buckets that touch these Unix seconds.
    pub fn new(seconds: Range<u64>) -> Self {
        let wanted = seconds.start / Bucket::SECONDS..seconds.end.div_ceil(Bucket::SECONDS);
        Self { wanted, origin: 0, trails: BTreeMap::new(), fleet: Vec::new(), bytes: 0 }
    }

    /// Adds a block that is later than all so far.
    pub fn add(&mut self, block: &Block) -> Result<(), TooMuch> {
        let (start, len) = (block.window().span().start / Bucket::SECONDS, Window::SECONDS / Bucket::SECONDS);
        if self.fleet.is_empty() {
            self.origin = start;
        }
        let offset = start.checked_sub(self.origin).filter(|offset| *offset < LONGEST).ok_or(TooMuch)? as usize;
        let within = |bucket: u64| (bucket.clamp(start, start + len) - start) as usize;
        let buckets = within(self.wanted.start)..within(self.wanted.end);

        let crowd = narrow(block.nodes().iter().copied().fold(block.crowd(), u64::max));
        self.fleet.resize(offset, Fleet::default());
        self.fleet.extend(block.nodes().iter().enumerate().map(|(at, nodes)| Fleet {
            nodes: narrow(*nodes),
            crowd,
            received: block.received(at),
            busiest: block.busiest(at).map_or((0, u64::MAX), |count| (count.start, count.end - 1)),
        }));
        for (track, lane) in block.lanes().filter(|(track, _)| track.side != Side::Rules) {
            if buckets.clone().any(|at| lane.total(at) > 0) {
                self.bytes += self.trails.entry(track.clone()).or_default().add(lane, offset, buckets.clone());
            }
        }
        if self.bytes > MOST_BYTES { Err(TooMuch) } else { Ok(()) }
    }

    /// The buckets from the first that had traffic to the last.
    pub(super) fn span(&self) -> Option<Range<u64>> {
        let spans = self.trails.values().map(|trail| trail.span(self.origin));
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

impl Trail {
    pub(super) fn span(&self, origin: u64) -> Range<u64> {
        let bucket = |cell: Option<&Cell>| origin + cell.map_or(0, |cell| u64::from(cell.at));
        bucket(self.cells.first())..bucket(self.cells.last()) + 1
    }

    /// Returns the bytes that this takes.
    fn add(&mut self, lane: &Lane, offset: usize, buckets: Range<usize>) -> usize {
        let mut bytes = 0;
        for at in buckets.clone() {
            let mut counts = Counts::default();
            Outcome::ALL.into_iter().for_each(|o| counts[o] = lane.counts(o).get(at).copied().unwrap_or(0));
            let total = narrow(counts.total());
            if total > 0 {
                let bad = [Outcome::Failed, Outcome::Cancelled, Outcome::Degraded].map(|o| narrow(counts[o]));
                let busiest = lane.busiest().get(at).map_or(total, |count| narrow(*count).clamp(1, total));
                let bad = bad.into_iter().fold(0, u32::saturating_add);
                self.cells.push(Cell { at: (offset + at) as u32, total, busiest, bad });
                self.counts += &counts;
                self.peak = self.peak.max(busiest);
                bytes += size_of::<Cell>();
            }
        }
        for at in (buckets.start / BUCKETS_A_MINUTE * BUCKETS_A_MINUTE..buckets.end).step_by(BUCKETS_A_MINUTE) {
            let latency = lane.latency(at..at + 1);
            if latency.total() > 0 {
                bytes += size_of::<Histogram>() + size_of_val(latency.run().1);
                self.latency.merge(&latency);
                self.minutes.push(((offset + at) as u32, latency));
            }
        }
        bytes
    }
}

fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
