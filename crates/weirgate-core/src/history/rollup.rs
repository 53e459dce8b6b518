use std::{collections::BTreeMap, ops::Range, sync::Arc};

use super::{
    Block, FormatError, Record, Track, Window,
    block::BUCKETS,
    format::{self, Decoder},
    lane::add_column,
};
use crate::traffic::{Bucket, Counts, Histogram, Outcome};

const WINDOWS: u64 = Hour::SECONDS / Window::SECONDS;

/// An hour, numbered from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hour(pub u64);

/// A service's traffic in one [`Hour`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rollup {
    pub(super) hour: Hour,
    /// A bit for each window that had traffic.
    windows: u64,
    /// In the order of their tracks.
    pub(super) rows: Vec<(Track, Summary)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Summary {
    pub(super) counts: Counts,
    pub(super) latency: Histogram,
    /// Peaks do not add up, so there is one for each group that the track can be in: see [`peak_index`].
    pub(super) peaks: [u64; 4],
}

impl Hour {
    /// The length of every hour.
    pub const SECONDS: u64 = 3600;

    /// The hour that holds a Unix second.
    pub fn at(second: u64) -> Self {
        Self(second / Self::SECONDS)
    }

    /// The Unix seconds that it covers.
    pub fn span(self) -> Range<u64> {
        self.0 * Self::SECONDS..(self.0 + 1) * Self::SECONDS
    }

    /// Its windows.
    pub fn windows(self) -> impl Iterator<Item = Window> {
        (self.0 * WINDOWS..(self.0 + 1) * WINDOWS).map(Window)
    }
}

impl Rollup {
    /// A rollup with no traffic.
    pub fn new(hour: Hour) -> Self {
        Self { hour, windows: 0, rows: Vec::new() }
    }

    /// Whether a window of this hour had traffic, and so was given a block.
    pub fn has(&self, window: Window) -> bool {
        self.windows >> (window.0 % WINDOWS) & 1 == 1
    }

    /// Adds records of one window. `block` is that window's, and already holds them.
    pub fn add<'a>(&mut self, records: impl IntoIterator<Item = &'a Record>, block: &Block) {
        self.windows |= 1 << (block.window().0 % WINDOWS);
        let mut rows: BTreeMap<Track, Summary> = self.rows.drain(..).collect();
        for (track, counts, latency) in records.into_iter().flat_map(|record| &record.rows) {
            let summary = rows.entry(track.clone()).or_default();
            summary.counts += counts;
            summary.latency.merge(latency);
        }
        let blank = Arc::from("");
        for (by_name, by_peer) in [(false, false), (false, true), (true, false), (true, true)] {
            let mut groups: BTreeMap<Track, [u64; BUCKETS]> = BTreeMap::new();
            for (track, lane) in block.lanes() {
                let totals = groups.entry(track.reduced(by_name, by_peer, &blank)).or_insert([0; BUCKETS]);
                Outcome::ALL.into_iter().for_each(|outcome| add_column(totals, lane.counts(outcome)));
            }
            for (track, summary) in &mut rows {
                let totals = groups.get(&track.reduced(by_name, by_peer, &blank)).into_iter().flatten();
                let peak = &mut summary.peaks[peak_index(by_name, by_peer)];
                *peak = totals.fold(*peak, |peak, total| peak.max(*total));
            }
        }
        self.rows = rows.into_iter().collect();
    }

    /// The same hour with one row for each side: all that an overview needs, at a fraction of the size.
    pub fn totals(&self) -> Self {
        let (blank, mut rows) = (Arc::from(""), BTreeMap::<Track, Summary>::new());
        for (track, summary) in &self.rows {
            let total = rows.entry(track.reduced(false, false, &blank)).or_default();
            total.counts += &summary.counts;
            total.latency.merge(&summary.latency);
            total.peaks = [total.peaks[0].max(summary.peaks[peak_index(false, false)]); 4];
        }
        Self { rows: rows.into_iter().collect(), ..*self }
    }

    /// Its stored form.
    pub fn encode(&self) -> Vec<u8> {
        format::encode(b'h', |to| {
            to.bucket(Bucket(self.hour.span().start / Bucket::SECONDS));
            to.out.bits(self.windows, WINDOWS as u32);
            to.len(self.rows.len());
            for (track, summary) in &self.rows {
                to.track(track);
                to.counts(&summary.counts);
                to.histogram(&summary.latency);
                summary.peaks.iter().for_each(|peak| to.out.number(*peak, 8));
            }
        })
    }

    /// Reads its stored form.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        format::decode(b'h', bytes, |from| {
            let start = Self::start(from)?;
            let rows = (0..from.len()?).map(|_| {
                let (track, counts, latency) = (from.track()?, from.counts(), from.histogram()?);
                Some((track, Summary { counts, latency, peaks: [(); 4].map(|()| from.from.number(8)) }))
            });
            Some(Self { rows: rows.collect::<Option<_>>()?, ..start })
        })
    }

    /// Reads only which windows had traffic.
    pub fn decode_windows(bytes: &[u8]) -> Result<Self, FormatError> {
        format::decode(b'h', bytes, Self::start)
    }

    fn start(from: &mut Decoder<'_>) -> Option<Self> {
        let hour = Window::of(from.bucket()?).hour();
        Some(Self { hour, windows: from.from.bits(WINDOWS as u32), rows: Vec::new() })
    }
}

/// Which of a summary's peaks is that of the tracks that share its side and, if asked, its name and its peer.
pub(super) fn peak_index(by_name: bool, by_peer: bool) -> usize {
    usize::from(by_name) * 2 + usize::from(by_peer)
}
