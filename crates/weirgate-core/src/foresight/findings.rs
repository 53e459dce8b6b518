//! What a backtest finds.

use std::{fmt, ops::AddAssign};

use serde::Serialize;

use super::Unknown;

/// What draft rules would have refused. Times are Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Backtest {
    /// The start of the first bucket that had traffic, if any had.
    pub from: Option<u64>,
    /// The end of the last.
    pub until: Option<u64>,
    /// The requests that the service received. With a rule on its own calls, also those that it made.
    pub requests: u64,
    /// By all the rules together.
    #[serde(flatten)]
    pub refused: Refused,
    /// The length of each of the rules' `times`.
    pub step_ms: u64,
    /// In the order of their ids.
    pub rules: Vec<Trial>,
}

/// What one rule would have refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Trial {
    /// Its id.
    pub rule: String,
    /// Its kind.
    pub kind: String,
    /// Its mode. One in shadow mode is tried as if it were enforced.
    pub mode: String,
    /// The requests that it would have counted or been against.
    pub requests: u64,
    /// How many of them it would have refused.
    #[serde(flatten)]
    pub refused: Refused,
    /// The most if requests and failures fell as badly as they can within their buckets.
    pub refused_worst: u64,
    /// Whose, or for a rule on calls to whom: the 50 that lose most.
    pub callers: Vec<Share>,
    /// On which routes: the 50 that lose most.
    pub routes: Vec<Share>,
    /// When: the steps that may have had refusals. A limit's can stand up to a period from their time.
    pub times: Vec<Spell>,
    /// What history cannot tell about it.
    pub unknowns: Vec<Unknown>,
}

/// A count of refusals that lies between two bounds. It is exact if they are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Refused {
    /// No fewer than this.
    #[serde(rename = "refused_min")]
    pub min: u64,
    /// No more than this.
    #[serde(rename = "refused_max")]
    pub max: u64,
}

/// One caller's or route's part of a rule's refusals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Share {
    /// The caller or the route.
    pub name: String,
    /// Its part of the rule's `requests`.
    pub requests: u64,
    /// How many of them would have been refused.
    #[serde(flatten)]
    pub refused: Refused,
}

/// One step's part of a rule's refusals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Spell {
    /// When it starts.
    pub at: u64,
    /// How many.
    #[serde(flatten)]
    pub refused: Refused,
}

impl AddAssign for Refused {
    fn add_assign(&mut self, other: Self) {
        (self.min, self.max) = (self.min + other.min, self.max + other.max);
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max { write!(f, "{}", self.min) } else { write!(f, "{} to {}", self.min, self.max) }
    }
}
