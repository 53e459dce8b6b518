//! Rules, as operators write them. The [`engine`](crate::engine) enforces them.

mod alert;
mod breaker;
mod callers;
mod fallback;
mod fields;
mod per;
mod read;
mod sharing;
mod template;

use std::time::SystemTime;

pub use alert::{Alert, Condition, Level, Severity};
pub use breaker::Breaker;
pub use callers::Callers;
pub use fallback::Fallback;
pub use per::Per;
use serde_json::Value;
pub(crate) use sharing::{Priorities, Scope};
pub(crate) use template::Segment;
pub use template::Template;

use crate::{document::Document, quantity::Rate};

/// A service's rules, by id.
pub type RuleSet = Document<Rule>;

/// One rule. It is read through [`Entry`](crate::document::Entry), and equal to another that means the same.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(crate) kind: Kind,
    pub(crate) route: Option<Template>,
    pub(crate) callers: Option<Callers>,
    /// Set for a rule on the calls that this service makes.
    pub(crate) callee: Option<String>,
    pub(crate) mode: Mode,
    pub(crate) until: Option<SystemTime>,
    /// The fields that were given, each in its usual spelling.
    spelled: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Limit { rate: Rate, burst: Option<u32>, per: Per, scope: Scope, fair: bool, priority: Priorities },
    Concurrency { max_in_flight: u32, per: Per },
    Whitelist,
    Block,
    Breaker(Box<Breaker>, Option<Fallback>),
    Degrade(Option<Fallback>),
    Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Enforce,
    Shadow,
    Off,
}

impl Rule {
    /// When it ends.
    pub fn until(&self) -> Option<SystemTime> {
        self.until
    }

    pub(crate) fn applies_at(&self, now: SystemTime) -> bool {
        self.mode != Mode::Off && self.until.is_none_or(|end| now < end)
    }

    /// The template that this rule gives routes as a name. A rule on all that is under a prefix does not merge their
    /// charts, unless naming is its one purpose.
    pub(crate) fn declared(&self) -> Option<&Template> {
        self.route.as_ref().filter(|route| matches!(self.kind, Kind::Route) || !route.segments.contains(&Segment::Rest))
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.spelled == other.spelled
    }
}
