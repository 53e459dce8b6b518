//! Decides whether a request may go on.
//!
//! ```
//! use std::time::SystemTime;
//! use weirgate_core::{Moment, Name, document, engine::{Caller, Call, Engine}};
//!
//! let rules = document::read_file("rules.toml", b"rules.cap = { kind = 'limit', limit = '1/4s' }")?;
//! let engine = Engine::new(Name::default_namespace());
//! engine.load(&[&rules], SystemTime::UNIX_EPOCH);
//!
//! let request = http::Request::get("/search").body(())?;
//! let call = Call::new(&request, Caller::default());
//! assert!(engine.admit(&call, Moment(0)).is_ok());
//! assert_eq!(engine.admit(&call, Moment(1)).err().unwrap().rule(), "cap");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod breaker;
mod budget;
mod call;
mod course;
mod explain;
mod fleet;
mod index;
mod live;
mod permit;
mod readings;
mod tab;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
    time::SystemTime,
};

use arc_swap::ArcSwap;
pub use breaker::BreakerState;
pub use call::{Call, Caller};
pub use course::Course;
pub(crate) use course::Tabs;
pub(crate) use explain::{Allowance, Fairness};
pub use fleet::Demand;
use foldhash::HashMap;
use ipnet::IpNet;
use parking_lot::Mutex;
pub use permit::{Permit, Refusal, Verdict};

use self::{index::Index, live::Live};
use crate::{
    Moment, Name,
    rules::{RuleSet, Template},
    traffic::RuleTally,
};

/// The rules in force on one node, and all that they remember.
pub struct Engine {
    home: Name,
    compiled: ArcSwap<Compiled>,
    /// Counts the loads.
    generation: AtomicU64,
    fleet_size: AtomicUsize,
    /// Rules that a load replaced. Requests under way can still count against them, so they are kept until none does.
    retired: Mutex<Vec<Arc<Live>>>,
}

/// What one rule has done since it was first loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleStatus {
    /// What it has refused, or would have.
    pub tally: RuleTally,
    /// Its state, if it is a breaker.
    pub breaker: Option<BreakerState>,
    /// Keys whose spending it forgot, to stay within its memory.
    pub forgotten_keys: u64,
}

#[derive(Default)]
pub(crate) struct Compiled {
    inbound: Index,
    by_callee: HashMap<String, Index>,
}

impl Engine {
    /// An engine with no rules, for a service in the namespace `home`.
    pub fn new(home: Name) -> Self {
        Self {
            home,
            compiled: ArcSwap::default(),
            generation: AtomicU64::new(1),
            fleet_size: AtomicUsize::new(1),
            retired: Mutex::default(),
        }
    }

    /// Puts in force the rules of all `sources` that apply at `now`, and tells when the first of them ends.
    ///
    /// A rule keeps its state (a spent budget, an open breaker) for as long as its source has one of that id and kind.
    pub fn load(&self, sources: &[&RuleSet], now: SystemTime) -> Option<SystemTime> {
        let mut retired = self.retired.lock();
        let old = self.compiled.load_full();
        let earlier: HashMap<_, _> = old.rules().map(|live| ((live.source, live.id.as_str()), live)).collect();
        let mut by_callee: HashMap<Option<String>, Vec<Arc<Live>>> = HashMap::default();
        for (source, rules) in sources.iter().enumerate() {
            for (id, rule) in rules.iter().filter(|(_, rule)| rule.applies_at(now)) {
                let live = match earlier.get(&(source, id.as_str())) {
                    Some(live) if live.rule == *rule => Arc::clone(live),
                    earlier => Arc::new(Live::new(source, id, rule, &self.home, earlier.map(|live| &***live))),
                };
                live.budget().inspect(|budget| budget.assume_one_of(self.fleet_size.load(Ordering::Relaxed)));
                let callee = rule.callee.as_deref().map(|name| self.home.shorten(name).to_owned());
                by_callee.entry(callee).or_default().push(live);
            }
        }
        let compiled = Compiled {
            inbound: Index::new(by_callee.remove(&None).unwrap_or_default()),
            by_callee: by_callee.into_iter().filter_map(|(callee, rules)| Some((callee?, Index::new(rules)))).collect(),
        };
        let kept: foldhash::HashSet<_> = compiled.rules().map(Arc::as_ptr).collect();
        retired.extend(old.rules().filter(|live| !kept.contains(&Arc::as_ptr(live))).cloned());
        let next_end = compiled.rules().filter_map(|live| live.rule.until).min();
        self.compiled.store(Arc::new(compiled));
        self.generation.fetch_add(1, Ordering::Release);
        next_end
    }

    /// Decides on a request to this service. A [`Gate`](crate::gate::Gate) decides the same, faster, and counts it too.
    pub fn admit(&self, call: &Call<'_>, now: Moment) -> Result<Permit, Refusal> {
        let index = &self.compiled.load().inbound;
        let mut permit = Permit::new(index.course(&index.concerned(call), call, None), now);
        permit.ask(call).map(|()| permit)
    }

    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(crate) fn compiled(&self) -> Arc<Compiled> {
        self.compiled.load_full()
    }

    /// The templates that name routes: those of inbound rules, or those of rules on callees.
    pub fn templates(&self, outbound: bool) -> Vec<Template> {
        let compiled = self.compiled.load();
        let rules = compiled.rules().filter(|live| live.rule.callee.is_some() == outbound);
        rules.filter_map(|live| live.rule.declared().cloned()).collect()
    }

    /// Closes the breakers on inbound requests, for an app that has just come back.
    pub fn reset_breakers(&self) {
        self.compiled
            .load()
            .inbound
            .rules
            .iter()
            .filter_map(|live| live.breaker())
            .for_each(|(_, state)| state.reset());
    }

    /// What each rule has refused, or would have, since the last call.
    pub fn take_tallies(&self) -> Vec<RuleTally> {
        let mut tallies = BTreeMap::<String, (u64, u64)>::new();
        let mut take = |live: &Live| {
            let (refused, shadowed) = live.refusals.take_new();
            if refused + shadowed > 0 {
                let sum = tallies.entry(live.id.clone()).or_default();
                *sum = (sum.0 + refused, sum.1 + shadowed);
            }
        };
        self.retired.lock().retain(|live| {
            let in_use = Arc::strong_count(live) > 1;
            take(live);
            in_use
        });
        self.compiled.load().rules().for_each(|live| take(live));
        tallies.into_iter().map(|(rule, (refused, shadowed))| RuleTally { rule, refused, shadowed }).collect()
    }

    /// Each rule in force.
    pub fn statuses(&self, now: Moment) -> Vec<RuleStatus> {
        self.compiled.load().rules().map(|live| live.status(now)).collect()
    }
}

impl Compiled {
    /// The rules on requests to this service, or on those that it makes to `callee`.
    pub(crate) fn index(&self, callee: Option<&str>) -> Option<&Index> {
        callee.map_or(Some(&self.inbound), |callee| self.by_callee.get(callee))
    }

    pub(crate) fn routes(&self) -> impl Iterator<Item = &Template> {
        self.rules().filter_map(|live| live.rule.route.as_ref())
    }

    pub(crate) fn networks(&self) -> impl Iterator<Item = &IpNet> {
        self.rules().filter_map(|live| live.callers.as_ref()).flat_map(|callers| callers.networks())
    }

    fn rules(&self) -> impl Iterator<Item = &Arc<Live>> {
        self.by_callee.values().chain([&self.inbound]).flat_map(|index| &index.rules)
    }
}
