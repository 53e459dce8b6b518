use std::time::Duration;

use serde::{Deserialize, Serialize};
use weirgate_core::{
    discovery::Instance,
    engine::{BreakerState, RuleStatus},
};

use super::catalog::MEMORY;

const TOMBSTONE: Duration = Duration::from_secs(600);

/// An instance and where it stands. Times here are Unix milliseconds of the store's clock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The instance.
    #[serde(flatten)]
    pub instance: Instance,
    /// Where it stands.
    pub status: Status,
    /// Since when.
    pub since: u64,
    /// When it first registered.
    pub started: u64,
    /// How many milliseconds it may go without a heartbeat. An instance that runs no node has none, and never expires.
    pub ttl: Option<u64>,
}

/// Where an instance stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It takes calls.
    Active,
    /// Its app has failed its health check.
    Unhealthy,
    /// It shut down, or was removed.
    Left,
    /// A later run of it took its name or its address.
    Replaced,
    /// Its heartbeats stopped.
    Expired,
}

/// A [`Record`], with the latest of its heartbeats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Listing {
    /// The record.
    #[serde(flatten)]
    pub record: Record,
    /// When that heartbeat came.
    pub last_heartbeat: Option<u64>,
    /// How many it has sent.
    pub heartbeats: u64,
    /// The revision of its rules that it runs.
    pub revision: Option<u64>,
    /// Its breakers that were not closed.
    pub breakers: Breakers,
}

/// The ids of a node's breakers that are not closed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakers {
    /// Those that refuse everything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<String>,
    /// Those that let only their probes through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub half_open: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Beat {
    pub(super) at: u64,
    pub(super) count: u64,
    pub(super) revision: u64,
    #[serde(flatten)]
    pub(super) breakers: Breakers,
}

impl Breakers {
    /// The most ids of each state that a heartbeat carries.
    pub const MOST: usize = 200;

    /// Those among a node's rules.
    pub fn among(rules: &[RuleStatus]) -> Self {
        let ids = |state: BreakerState| {
            let found = rules.iter().filter(|rule| rule.breaker == Some(state));
            found.take(Self::MOST).map(|rule| rule.tally.rule.clone()).collect()
        };
        Self { open: ids(BreakerState::Open), half_open: ids(BreakerState::HalfOpen) }
    }

    /// The ids of both states.
    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.open.iter().chain(&self.half_open)
    }
}

impl Record {
    /// When it last gave a sign of life.
    pub(super) fn heard(&self, beat: Option<&Beat>) -> u64 {
        beat.map_or(self.since, |beat| beat.at.max(self.since))
    }

    /// When it expires, if it is active and stays silent.
    pub(super) fn deadline(&self, beat: Option<&Beat>) -> Option<u64> {
        self.ttl.filter(|_| self.status == Status::Active).map(|ttl| self.heard(beat).saturating_add(ttl))
    }

    /// Whether it ended long enough ago to be removed. To a follower, a record that is merely missing is one that the
    /// store has lost, and it puts back one that runs no node. So those stay for much longer.
    pub(super) fn is_stale(&self, now: u64) -> bool {
        let kept = if self.ttl.is_some() { TOMBSTONE } else { MEMORY };
        self.status != Status::Active && now >= self.since.saturating_add(kept.as_millis() as u64)
    }

    pub(super) fn becoming(&self, status: Status, since: u64) -> Self {
        Self { status, since, ..self.clone() }
    }
}

impl Status {
    /// Its word in tables and JSON.
    pub fn name(self) -> &'static str {
        ["active", "unhealthy", "left", "replaced", "expired"][self as usize]
    }
}
