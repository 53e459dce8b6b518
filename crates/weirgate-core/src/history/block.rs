use std::{collections::BTreeMap, ops::Range, sync::Arc};

use super::{FormatError, Hour, Lane, Record, Side, Track, column, format};
use crate::traffic::{Bucket, Histogram};

pub(super) const BUCKETS: usize = (Window::SECONDS / Bucket::SECONDS) as usize;
pub(super) const BUCKETS_A_MINUTE: usize = (60 / Bucket::SECONDS) as usize;
pub(super) const MINUTES: usize = BUCKETS / BUCKETS_A_MINUTE;

/// A quarter of an hour, numbered from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window(pub u64);

/// A service's traffic in one [`Window`], bucket by bucket. Offsets into it count buckets from its start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    window: Window,
    nodes: Vec<u64>,
    /// The nodes that had traffic at any time. Zero in one node's own block, whose `busiest` is empty.
    crowd: u64,
    /// For each bucket, the most that one node received, as its bin in a histogram: that takes a fifth of the bits.
    busiest: Vec<u64>,
    lanes: BTreeMap<Track, Lane>,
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
        Self { window, nodes: vec![0; BUCKETS], crowd: 0, busiest: Vec::new(), lanes: BTreeMap::new() }
    }

    /// Its window.
    pub fn window(&self) -> Window {
        self.window
    }

    /// For each bucket, how many nodes had traffic.
    pub fn nodes(&self) -> &[u64] {
        &self.nodes
    }

    /// How many nodes had traffic at any time in the window.
    pub fn crowd(&self) -> u64 {
        self.crowd
    }

    /// The requests that the service received in one bucket.
    pub fn received(&self, at: usize) -> u64 {
        let inbound = self.lanes.iter().take_while(|(track, _)| track.side == Side::Inbound);
        inbound.fold(0, |sum, (_, lane)| sum.saturating_add(lane.total(at)))
    }

    /// The most requests that any one node received in a bucket, to an eighth. One node's own block does not keep it.
    pub fn busiest(&self, at: usize) -> Option<Range<u64>> {
        self.busiest.get(at).map(|bin| Histogram::bounds((*bin as usize).min(Histogram::BINS - 1)))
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
        self.crowd += u64::from(own.lanes.is_empty());
        self.add(record);
        own.add(record);
        let at = record.bucket.0 as usize % BUCKETS;
        self.busiest.resize(BUCKETS, 0);
        self.busiest[at] = self.busiest[at].max(Histogram::bin(own.received(at)) as u64);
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
        other.lanes.iter().for_each(|(track, theirs)| self.lanes.entry(track.clone()).or_default().merge(theirs));
    }

    /// The same window with one lane for each side, or for each peer: all that an overview or a topology needs, at a
    /// fraction of the size.
    pub fn outline(&self, by_peer: bool) -> Self {
        let (blank, mut totals) = (Arc::from(""), Self::new(self.window));
        for (track, lane) in &self.lanes {
            totals.lanes.entry(track.reduced(false, by_peer, &blank)).or_default().merge(lane);
        }
        totals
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
            if !self.busiest.is_empty() {
                to.out.number(self.crowd, 8);
                column::write(&mut to.out, &self.busiest);
            }
        })
    }

    /// Reads its stored form.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        Self::read(bytes, true)
    }

    /// Reads all but the busiest node's counts, which is quicker.
    pub fn decode_counts(bytes: &[u8]) -> Result<Self, FormatError> {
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
            if with_busiest && from.from.left()? >= 8 {
                (block.crowd, block.busiest) = (from.from.number(8), vec![0; BUCKETS]);
                column::read(&mut from.from, &mut block.busiest)?;
            }
            Some(block)
        })
    }
}
