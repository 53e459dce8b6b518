use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{Side, Track};
use crate::traffic::{Counts, Histogram, Outcome};

/// A question about one service's traffic. In each filter, an empty list lets everything through.
#[derive(Clone, Debug)]
pub struct Query {
    /// The range starts with the bucket that holds this time.
    pub from: SystemTime,
    /// The range ends with the last bucket that starts before this time. With none, it has no end.
    pub until: Option<SystemTime>,
    /// Cuts the range at multiples of this since the Unix epoch. It is rounded up to whole buckets.
    pub step: Option<Duration>,
    /// The kinds of track to count. Each has its own points.
    pub sides: Vec<Side>,
    /// What else gets its own points.
    pub by: Grouping,
    /// Only these routes or rules.
    pub names: Vec<String>,
    /// Only these callers or callees, in any letter case.
    pub peers: Vec<String>,
    /// Only these outcomes. Latency is not kept by outcome, so the points then have none.
    pub outcomes: Vec<Outcome>,
    /// Only the instances whose ids start with one of these.
    pub instances: Vec<String>,
}

/// The ways in which a [`Query`] tells traffic apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grouping {
    /// By route or rule.
    pub name: bool,
    /// By caller or callee.
    pub peer: bool,
    /// By instance.
    pub instance: bool,
}

/// The traffic of one group in one step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    /// The group. What the query does not group by is empty.
    pub track: Track,
    /// The instance, if the query groups by it.
    pub instance: Option<Arc<str>>,
    /// The Unix seconds that it covers: its step within the range, widened to whole hours where only rollups are left.
    pub span: Range<u64>,
    /// How the requests ended.
    pub counts: Counts,
    /// The latencies of every minute that the span touches.
    pub latency: Histogram,
    /// The most requests in one bucket. Unknown where only rollups are left and they keep no peak for such a group.
    pub peak: Option<u64>,
}

impl Query {
    /// All requests received since `from`, by route and caller.
    pub fn since(from: SystemTime) -> Self {
        Self {
            from,
            until: None,
            step: None,
            sides: vec![Side::Inbound],
            by: Grouping { name: true, peer: true, instance: false },
            names: Vec::new(),
            peers: Vec::new(),
            outcomes: Vec::new(),
            instances: Vec::new(),
        }
    }

    /// Whether it must be answered from each instance's own counts.
    pub fn is_per_instance(&self) -> bool {
        self.by.instance || !self.instances.is_empty()
    }

    /// Whether it tells no routes, rules or peers apart.
    pub fn is_for_totals(&self) -> bool {
        !self.by.name && !self.by.peer && self.names.is_empty() && self.peers.is_empty()
    }

    /// Whether a track passes the filters.
    pub fn wants(&self, track: &Track) -> bool {
        let name = self.names.is_empty() || self.names.iter().any(|name| *name == *track.name);
        let peer = self.peers.is_empty() || self.peers.iter().any(|peer| peer.eq_ignore_ascii_case(&track.peer));
        self.sides.contains(&track.side) && name && peer
    }

    /// Whether an instance passes the filters.
    pub fn wants_instance(&self, id: &str) -> bool {
        self.instances.is_empty() || self.instances.iter().any(|start| id.starts_with(start))
    }
}

impl Point {
    /// Requests a second, over its span.
    pub fn rate(&self) -> f64 {
        self.counts.total() as f64 / (self.span.end - self.span.start).max(1) as f64
    }
}
