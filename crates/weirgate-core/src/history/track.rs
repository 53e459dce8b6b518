use std::sync::Arc;

use crate::traffic::{Link, Series};

/// One thing whose history is kept: a route with its peer, or a rule.
///
/// A rule's refusals count as [`Denied`](crate::traffic::Outcome::Denied). What it let pass only because it is in
/// shadow mode counts as [`Ok`](crate::traffic::Outcome::Ok).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Track {
    /// What kind of thing it is.
    pub side: Side,
    /// The route, or the rule's id.
    pub name: Arc<str>,
    /// The caller or the callee. Empty for a rule.
    pub peer: Arc<str>,
    /// Whether only its address suggests the caller's name.
    pub inferred: bool,
}

/// The kinds of [`Track`]. Their counts are never added together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    /// Requests that the service received.
    Inbound,
    /// Requests that it made.
    Outbound,
    /// What its rules refused.
    Rules,
}

impl Track {
    /// The series that it follows, unless it follows a rule.
    pub fn series(&self) -> Option<Series> {
        let link = match self.side {
            Side::Inbound if self.inferred => Link::InferredCaller,
            Side::Inbound => Link::Caller,
            Side::Outbound => Link::Callee,
            Side::Rules => return None,
        };
        Some(Series { link, route: self.name.to_string(), peer: self.peer.to_string() })
    }

    /// The track of all that differ from this one only in what is not kept. That part becomes `blank`.
    pub(super) fn reduced(&self, keep_name: bool, keep_peer: bool, blank: &Arc<str>) -> Self {
        Self {
            side: self.side,
            name: if keep_name { &self.name } else { blank }.clone(),
            peer: if keep_peer { &self.peer } else { blank }.clone(),
            inferred: keep_peer && self.inferred,
        }
    }
}

impl From<Series> for Track {
    fn from(Series { link, route, peer }: Series) -> Self {
        let side = if link == Link::Callee { Side::Outbound } else { Side::Inbound };
        Self { side, name: route.into(), peer: peer.into(), inferred: link == Link::InferredCaller }
    }
}
