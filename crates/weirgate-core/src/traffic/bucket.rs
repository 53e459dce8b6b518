use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Four seconds of the wall clock, numbered from the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bucket(pub u64);

impl Bucket {
    /// The length of every bucket.
    pub const SECONDS: u64 = 4;

    /// The bucket that holds `time`.
    pub fn at(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / Self::SECONDS)
    }

    /// Its first instant.
    pub fn start(self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(self.0 * Self::SECONDS)
    }

    /// The bucket after it.
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
