//! What every stored value shares: its header, names, counts and histograms.

use std::{collections::HashMap, sync::Arc};

use super::{
    Side, Track,
    bits::{BitReader, BitWriter, fold, unfold, width},
};
use crate::traffic::{Bucket, Counts, Histogram, Outcome};

/// The version of the formats that this program writes, and the latest that it reads.
pub const VERSION: u8 = 1;

/// Why stored bytes cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// A later release wrote them.
    #[error("it has format version {0}")]
    Newer(u8),
    /// They are not what was written.
    #[error("it is cut short or altered")]
    Damaged,
}

pub(super) struct Encoder<'a> {
    pub(super) out: BitWriter,
    names: HashMap<&'a str, u64, foldhash::fast::RandomState>,
}

pub(super) struct Decoder<'a> {
    pub(super) from: BitReader<'a>,
    names: Vec<Arc<str>>,
    /// How many names have been passed over. A value's names are either all read or all skipped.
    skipped: u64,
}

/// A value: the version, a letter for its kind, what `body` writes, and a checksum of all that.
pub(super) fn encode<'a>(kind: u8, body: impl FnOnce(&mut Encoder<'a>)) -> Vec<u8> {
    let mut encoder = Encoder { out: BitWriter::default(), names: HashMap::default() };
    encoder.out.bits(u16::from_le_bytes([VERSION, kind]).into(), 16);
    body(&mut encoder);
    let mut bytes = encoder.out.finish();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(super) fn decode<T>(
    kind: u8,
    bytes: &[u8],
    body: impl FnOnce(&mut Decoder<'_>) -> Option<T>,
) -> Result<T, FormatError> {
    match (bytes, bytes.split_last_chunk()) {
        // Versions stay below the printable characters, so that text in the wrong place is not taken for one.
        ([version @ ..b' ', ..], _) if *version > VERSION => Err(FormatError::Newer(*version)),
        (_, Some((all @ [VERSION, found, rest @ ..], sum))) if *found == kind => {
            let mut decoder = Decoder { from: BitReader::new(rest), names: Vec::new(), skipped: 0 };
            let value = (crc32fast::hash(all).to_le_bytes() == *sum).then(|| body(&mut decoder)).flatten();
            value.filter(|_| decoder.from.left().is_some()).ok_or(FormatError::Damaged)
        }
        _ => Err(FormatError::Damaged),
    }
}

impl<'a> Encoder<'a> {
    pub(super) fn len(&mut self, len: usize) {
        self.out.number(len as u64, 3);
    }

    pub(super) fn bucket(&mut self, bucket: Bucket) {
        self.out.number(bucket.0, 29);
    }

    /// A name is spelled once, and is a number from then on.
    pub(super) fn name(&mut self, name: &'a str) {
        let next = self.names.len() as u64;
        let index = *self.names.entry(name).or_insert(next);
        self.out.bits(index, width(next));
        if index == next {
            self.len(name.len());
            name.bytes().for_each(|byte| self.out.bits(byte.into(), 8));
        }
    }

    pub(super) fn track(&mut self, track: &'a Track) {
        self.out.bits(track.side as u64 | u64::from(track.inferred) << 2, 3);
        self.name(&track.name);
        self.name(&track.peer);
    }

    pub(super) fn counts(&mut self, counts: &Counts) {
        Outcome::ALL.into_iter().for_each(|outcome| self.out.number(counts[outcome], 0));
    }

    pub(super) fn bins(&mut self, first: usize, len: usize) {
        self.len(len);
        self.out.bits(first as u64, 8);
    }

    /// Each bin as its distance from the one before.
    pub(super) fn histogram(&mut self, histogram: &Histogram) {
        let ((first, counts), mut previous) = (histogram.run(), 0);
        self.bins(first, counts.len());
        for count in counts {
            self.out.number(fold(*count, previous), width(previous >> 1));
            previous = *count;
        }
    }
}

impl Decoder<'_> {
    /// A number of things that each take at least a bit.
    pub(super) fn len(&mut self) -> Option<usize> {
        let len = usize::try_from(self.from.number(3)).ok()?;
        (len <= self.from.left()?).then_some(len)
    }

    /// No clock shows a later one, and times made from it cannot overflow.
    pub(super) fn bucket(&mut self) -> Option<Bucket> {
        Some(Bucket(self.from.number(29))).filter(|bucket| bucket.0 < 1 << 40)
    }

    pub(super) fn name(&mut self) -> Option<Arc<str>> {
        let index = self.from.bits(width(self.names.len() as u64)) as usize;
        if index == self.names.len() {
            let bytes: Vec<u8> = (0..self.len()?).map(|_| self.from.bits(8) as u8).collect();
            self.names.push(str::from_utf8(&bytes).ok()?.into());
        }
        self.names.get(index).cloned()
    }

    pub(super) fn skip_name(&mut self) -> Option<()> {
        let index = self.from.bits(width(self.skipped));
        if index == self.skipped {
            let len = self.len()?;
            self.from.skip(len * 8);
            self.skipped += 1;
        }
        (index < self.skipped).then_some(())
    }

    pub(super) fn track(&mut self) -> Option<Track> {
        Some(Track { side: self.side()?, inferred: self.from.bits(1) == 1, name: self.name()?, peer: self.name()? })
    }

    /// Passes over all of a track but its side.
    pub(super) fn side_of_track(&mut self) -> Option<Side> {
        let side = self.side()?;
        self.from.skip(1);
        self.skip_name().and_then(|()| self.skip_name()).and(Some(side))
    }

    fn side(&mut self) -> Option<Side> {
        [Side::Inbound, Side::Outbound, Side::Rules].get(self.from.bits(2) as usize).copied()
    }

    pub(super) fn counts(&mut self) -> Counts {
        let mut counts = Counts::default();
        Outcome::ALL.into_iter().for_each(|outcome| counts[outcome] = self.from.number(0));
        counts
    }

    /// The first bin, and how many there are.
    pub(super) fn bins(&mut self) -> Option<(usize, usize)> {
        let (len, first) = (self.len()?, self.from.bits(8) as usize);
        (first + len <= Histogram::BINS).then_some((first, len))
    }

    pub(super) fn histogram(&mut self) -> Option<Histogram> {
        let (first, len) = self.bins()?;
        let mut counts = vec![0; len];
        self.add_bins(&mut counts);
        Some(Histogram::from_bins(first, counts))
    }

    pub(super) fn add_histogram(&mut self, sums: &mut [u64; Histogram::BINS]) -> Option<()> {
        self.bins().map(|(first, len)| self.add_bins(&mut sums[first..first + len]))
    }

    fn add_bins(&mut self, sums: &mut [u64]) {
        let mut previous = 0;
        for sum in sums {
            previous = unfold(self.from.number(width(previous >> 1)), previous);
            *sum = sum.saturating_add(previous);
        }
    }
}
