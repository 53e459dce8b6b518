//! Traffic history: sending it, sealing it and querying it.
//!
//! A node's [`Outbox`] puts records into its service's inbox. About once a minute one of the service's nodes seals
//! them: in one compare-and-swap they leave the inbox and enter the blocks and rollups. A query reads both.

mod export;
mod import;
mod layout;
mod outbox;
mod read;
mod replay;
mod seal;
#[cfg(all(test, feature = "sqlite"))]
mod simulation;

use std::time::Duration;

pub(crate) use layout::off_thread;
pub use outbox::Outbox;
use weirgate_core::ServiceId;
pub use weirgate_core::history::{Grouping, Point, Query, Side, Track};

use crate::Store;

/// How long history is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// For counts by the bucket. Two days by default.
    pub detail: Duration,
    /// For hourly rollups, and for when each route and caller was seen. 30 days by default, and never less than
    /// `detail`.
    pub rollups: Duration,
}

/// One service's history.
#[derive(Clone, Debug)]
pub struct Traffic {
    store: Store,
    service: ServiceId,
}

impl Retention {
    /// How long each instance's own counts can be queried.
    pub const PER_INSTANCE: Duration = Duration::from_secs(15 * 60);
    /// The longest that anything is kept, whatever is asked for.
    pub const LONGEST: Duration = Duration::from_secs(3660 * 86_400);

    fn detail_seconds(&self) -> u64 {
        self.detail.min(Self::LONGEST).as_secs()
    }

    fn rollup_seconds(&self) -> u64 {
        self.rollups.min(Self::LONGEST).as_secs().max(self.detail_seconds())
    }

    /// How long a hash that is not about one hour is kept after its last write: as long as any rollup.
    fn keep(&self) -> Option<Duration> {
        Some(Duration::from_secs(self.rollup_seconds() + 3600))
    }
}

impl Default for Retention {
    fn default() -> Self {
        Self { detail: Duration::from_secs(2 * 86_400), rollups: Duration::from_secs(30 * 86_400) }
    }
}

impl Store {
    /// A service's history.
    pub fn traffic(&self, service: &ServiceId) -> Traffic {
        Traffic { store: self.clone(), service: service.clone() }
    }
}
