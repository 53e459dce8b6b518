//! What rules would do, told from the traffic that there has been.
//!
//! [`backtest()`] tries draft rules on a service's [`Past`], and [`suggest()`] drafts some from it. [`impact()`] tells
//! who depends on a service, and [`explain()`] what becomes of one request. All four ask the
//! [`engine`](crate::engine) which rules a request meets.

mod backtest;
mod bounds;
mod explain;
mod findings;
mod impact;
mod label;
mod past;
mod promote;
mod reach;
mod suggest;
mod unknown;

pub use backtest::backtest;
pub use explain::{Effect, Explanation, Meeting, Question, explain};
pub use findings::{Backtest, Refused, Share, Spell, Trial};
pub use impact::{Dependent, Impact, Unused, UnusedKind, User, dependents, impact};
pub use past::{Past, TooMuch};
pub use promote::promote;
pub use suggest::{Headroom, Suggestion, Suggestions, suggest};
pub use unknown::{Cause, Unknown};

use crate::{document::Entry, rules::Rule, traffic::Bucket};

/// The start of a bucket in Unix milliseconds, in which every finding gives its times.
fn millis(bucket: u64) -> u64 {
    bucket.saturating_mul(Bucket::SECONDS * 1000)
}

/// A rule's `kind` and `mode`, as they are written.
fn kind_and_mode(rule: &Rule) -> (String, String) {
    let fields = rule.to_value();
    let word = |field: &str| fields[field].as_str().unwrap_or("enforce").to_owned();
    (word("kind"), word("mode"))
}
