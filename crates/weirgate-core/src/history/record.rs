use std::sync::Arc;

use super::{FormatError, Side, Track, format};
use crate::traffic::{Bucket, Counts, Histogram, Outcome, Report};

/// What one instance sends for one bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// When the requests ended.
    pub bucket: Bucket,
    /// The instance's id.
    pub instance: Arc<str>,
    pub(super) rows: Vec<(Track, Counts, Histogram)>,
}

impl Record {
    /// The record of an instance's report.
    pub fn new(instance: Arc<str>, report: Report) -> Self {
        let rules = report.rules.into_iter().map(|tally| {
            let mut counts = Counts::default();
            (counts[Outcome::Denied], counts[Outcome::Ok]) = (tally.refused, tally.shadowed);
            let track = Track { side: Side::Rules, name: tally.rule.into(), peer: "".into(), inferred: false };
            (track, counts, Histogram::default())
        });
        let rows = report.rows.into_iter().map(|row| (row.series.into(), row.counts, row.latency));
        let rows = rows.chain(rules).filter(|(_, counts, latency)| counts.total() > 0 || latency.total() > 0);
        Self { bucket: report.bucket, instance, rows: rows.collect() }
    }

    /// Whether it has nothing to tell.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The requests that it counts, received and made.
    pub fn requests(&self) -> u64 {
        let rows = self.rows.iter().filter(|(track, ..)| track.side != Side::Rules);
        rows.fold(0, |sum, (_, counts, _)| sum.saturating_add(counts.total()))
    }

    /// Its stored form.
    pub fn encode(&self) -> Vec<u8> {
        format::encode(b'r', |to| {
            to.bucket(self.bucket);
            to.name(&self.instance);
            to.len(self.rows.len());
            for (track, counts, latency) in &self.rows {
                to.track(track);
                to.counts(counts);
                to.histogram(latency);
            }
        })
    }

    /// Reads its stored form.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        format::decode(b'r', bytes, |from| {
            let (bucket, instance) = (from.bucket()?, from.name()?);
            let rows = (0..from.len()?).map(|_| Some((from.track()?, from.counts(), from.histogram()?)));
            Some(Self { bucket, instance, rows: rows.collect::<Option<_>>()? })
        })
    }

    /// Reads it as one row for each side and with no names, which is quicker.
    pub fn decode_totals(bytes: &[u8]) -> Result<Self, FormatError> {
        format::decode(b'r', bytes, |from| {
            let (bucket, blank) = (from.bucket()?, Arc::<str>::from(""));
            from.skip_name()?;
            let mut sums = [(); 3].map(|()| (None, Counts::default(), [0_u64; Histogram::BINS]));
            for _ in 0..from.len()? {
                let side = from.side_of_track()?;
                let (found, counts, bins) = &mut sums[side as usize];
                *found = Some(side);
                *counts += &from.counts();
                from.add_histogram(bins)?;
            }
            let rows = sums.into_iter().filter_map(|(side, counts, bins)| {
                let track = Track { side: side?, name: blank.clone(), peer: blank.clone(), inferred: false };
                Some((track, counts, Histogram::from_bins(0, bins.to_vec())))
            });
            Some(Self { bucket, rows: rows.collect(), instance: blank })
        })
    }
}
