use std::collections::BTreeMap;

use super::{FormatError, Record, Track, format};
use crate::traffic::Bucket;

/// The first and the last bucket in which each of a service's tracks had traffic.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sightings(BTreeMap<Track, (Bucket, Bucket)>);

impl Sightings {
    /// The most tracks that are kept. Beyond it, those not seen for longest go.
    pub const MOST: usize = 50_000;

    /// Each track, with its first and its last bucket.
    pub fn iter(&self) -> impl Iterator<Item = (&Track, Bucket, Bucket)> {
        self.0.iter().map(|(track, (first, last))| (track, *first, *last))
    }

    /// Notes the tracks of a record.
    pub fn add(&mut self, record: &Record) {
        for (track, ..) in &record.rows {
            let (first, last) = self.0.entry(track.clone()).or_insert((record.bucket, record.bucket));
            (*first, *last) = (record.bucket.min(*first), record.bucket.max(*last));
        }
    }

    /// Forgets the tracks last seen before `oldest`, and any beyond [`MOST`](Self::MOST).
    pub fn forget_before(&mut self, oldest: Bucket) {
        self.0.retain(|_, (_, last)| *last >= oldest);
        if self.0.len() > Self::MOST {
            let mut all: Vec<_> = std::mem::take(&mut self.0).into_iter().collect();
            all.sort_by_key(|(_, (_, last))| std::cmp::Reverse(*last));
            self.0.extend(all.into_iter().take(Self::MOST));
        }
    }

    /// Its stored form.
    pub fn encode(&self) -> Vec<u8> {
        format::encode(b's', |to| {
            to.len(self.0.len());
            for (track, first, last) in self.iter() {
                to.track(track);
                to.bucket(first);
                to.bucket(last);
            }
        })
    }

    /// Reads its stored form.
    pub fn decode(bytes: &[u8]) -> Result<Self, FormatError> {
        format::decode(b's', bytes, |from| {
            let entries = (0..from.len()?).map(|_| Some((from.track()?, (from.bucket()?, from.bucket()?))));
            entries.collect::<Option<_>>().map(Self)
        })
    }
}
