//! What a node counts: the vocabulary that the meter, the store and every query share.

mod bucket;
mod histogram;
mod outcome;
mod report;

pub use bucket::Bucket;
pub use histogram::Histogram;
pub use outcome::{Counts, Outcome};
pub use report::{Link, Report, Row, RuleTally, Series};
