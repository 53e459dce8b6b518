use super::{Bucket, Counts, Histogram};

/// All that one node counted in one bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// When the requests ended.
    pub bucket: Bucket,
    /// A row for each series that had traffic, in the order of their series.
    pub rows: Vec<Row>,
    /// An entry for each rule that refused something or would have, in the order of their ids.
    pub rules: Vec<RuleTally>,
}

/// The traffic of one series.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Whose traffic it is.
    pub series: Series,
    /// How the requests ended.
    pub counts: Counts,
    /// The time to the response's head, for the requests that got one from the app.
    pub latency: Histogram,
}

/// A route and the service at the other end of its requests. Both names come from the network.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    /// What the peer is to this service.
    pub link: Link,
    /// Such as `GET /orders/{id}`, or [`Series::OVERFLOW`].
    pub route: String,
    /// A name, [`Series::UNKNOWN`] or [`Series::OVERFLOW`].
    pub peer: String,
}

/// What the peer of a [`Series`] is to the service that counted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Link {
    /// It called us.
    Caller,
    /// It called us, and only its address suggests its name.
    InferredCaller,
    /// We called it.
    Callee,
}

/// What one rule did in a bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleTally {
    /// The rule's id.
    pub rule: String,
    /// Requests that it refused.
    pub refused: u64,
    /// Requests that it would have refused, were it not in shadow mode.
    pub shadowed: u64,
}

impl Series {
    /// The caller of a request that proves no name.
    pub const UNKNOWN: &str = "unknown";
    /// The route or peer of requests past the cap on distinct ones.
    pub const OVERFLOW: &str = "(other)";
}
