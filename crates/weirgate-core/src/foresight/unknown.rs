//! What history cannot tell.

use serde::Serialize;

/// Something that widens a rule's range, or that the range takes for granted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Unknown {
    /// Which thing.
    pub cause: Cause,
    /// The same in a sentence.
    pub text: String,
}

/// The kinds of [`Unknown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The rule is off, or has ended.
    Idle,
    /// Callers' addresses.
    Network,
    /// The values of a route's parameters.
    Route,
    /// The routes and callers in the overflow row.
    Overflow,
    /// Addresses, headers and query values that a budget is kept for.
    Key,
    /// How long requests were in flight.
    InFlight,
    /// The order and the statuses of failures.
    Failures,
    /// When requests came within a bucket.
    Arrivals,
    /// When slow requests began.
    Slow,
    /// Each node's share of a fleet limit.
    Fleet,
    /// Restarts within a long period.
    Restarts,
    /// Which of several rules would have refused a request.
    Overlap,
    /// What callers would have sent, had they not been refused at the time.
    RefusedThen,
}

impl From<Cause> for Unknown {
    fn from(cause: Cause) -> Self {
        let text = match cause {
            Cause::Idle => "it is off or has ended, so it was not tried",
            Cause::Network => "history keeps no addresses, so any request may or may not be from a listed network",
            Cause::Route => "history keeps a route's name and not its paths, of which a rule matches only some",
            Cause::Overflow => "the row (other) stands for routes or callers whose names were not kept",
            Cause::Key => "history does not keep this key: the range runs from one for each request to one for all",
            Cause::InFlight => {
                "history does not keep what was in flight: the range holds if none outlasted the slowest response head"
            }
            Cause::Failures => {
                "history keeps neither the order nor the statuses of failures, so it may not have opened"
            }
            Cause::Arrivals => {
                "steady traffic is taken to be spread over its 4-second buckets; the worst case has it in bursts"
            }
            Cause::Slow => "requests count when they end, and over 1% of these took more than a second",
            Cause::Fleet => "history does not keep which node was busy, so steady traffic is taken to have stayed put",
            Cause::Restarts => "a node that restarts has a fresh budget, so frequent restarts would refuse less",
            Cause::Overlap => "another rule may refuse some of the same requests, which then spend nothing of this one",
            Cause::RefusedThen => {
                "some of these were refused at the time; they count as offered, and so do any retries that this caused"
            }
        };
        Self { cause, text: text.to_owned() }
    }
}
