//! Counts requests by route and peer.
//!
//! Each thread has its own counters for the series that it has served, so counting takes no lock and allocates
//! nothing. A series' first few requests go to the shared roster instead, which is where routes are learned and where
//! their number is capped.

mod counters;
mod folds;
mod naming;
mod roster;

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use foldhash::HashMap;
use http::Method;
pub use naming::Target;
use parking_lot::Mutex;
use thread_local::ThreadLocal;

pub(crate) use self::{counters::Counters, naming::Origin};
use self::{naming::Naming, roster::Roster};
use crate::{
    rules::Template,
    traffic::{Link, Outcome, Row, Series},
};

/// The counts of one node, in one direction.
#[derive(Default)]
pub struct Meter(Arc<Shared>);

/// One request's place in the meter. [`Tally::record`] counts it.
pub struct Tally(Place);

/// How a request ended, for [`Tally::record`].
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    /// The column that it counts in.
    pub outcome: Outcome,
    /// The time to the response's head, if the app sent one.
    pub latency: Option<Duration>,
    /// Whether the app showed that it has this route. Only such requests teach the meter, so a scanner cannot.
    pub routed: bool,
}

#[derive(Default)]
struct Shared {
    lanes: ThreadLocal<RefCell<Lane>>,
    roster: Mutex<Roster>,
    /// A copy of the roster's, which lanes can read without its lock.
    generation: AtomicU64,
}

/// What one thread knows. It starts again whenever the roster's generation changes.
#[derive(Default)]
#[repr(align(128))]
struct Lane {
    generation: u64,
    naming: Arc<Naming>,
    counters: HashMap<Box<str>, Arc<Counters>>,
    key: String,
}

enum Place {
    Known(Arc<Counters>),
    New(Box<Newcomer>),
}

/// A request of a series that its thread has no counters for.
pub(crate) struct Newcomer {
    meter: Arc<Shared>,
    key: Box<str>,
    series: Series,
    origin: Origin,
}

impl Meter {
    /// Names a request's route, and finds its counters.
    #[inline]
    pub fn tally(&self, verb: &Method, target: Target<'_>, link: Link, peer: &str) -> Tally {
        self.tally_and(verb, target, link, peer, |_, _| ())
    }

    /// The same, and if there are counters, tells `known` the route's name and where that came from.
    #[inline]
    pub(crate) fn tally_and(
        &self,
        verb: &Method,
        target: Target<'_>,
        link: Link,
        peer: &str,
        known: impl FnOnce(&str, Origin),
    ) -> Tally {
        let lane = &mut *self.0.lanes.get_or_default().borrow_mut();
        if lane.generation != self.0.generation.load(Ordering::Relaxed) {
            lane.restart(&self.0.roster.lock());
        }
        lane.key.clear();
        let origin = lane.naming.write(verb, target, &mut lane.key);
        let route_len = lane.key.len();
        lane.key.push(char::from(link as u8));
        lane.key.push_str(peer);
        Tally(match lane.counters.get(lane.key.as_str()) {
            Some(counters) => {
                known(&lane.key[..route_len], origin);
                Place::Known(Arc::clone(counters))
            }
            None => {
                let series = Series { link, route: lane.key[..route_len].to_owned(), peer: peer.to_owned() };
                Place::New(Box::new(Newcomer {
                    meter: Arc::clone(&self.0),
                    key: lane.key.as_str().into(),
                    series,
                    origin,
                }))
            }
        })
    }

    /// Changes whenever routes get new names, or counters are no longer read.
    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.0.generation.load(Ordering::Relaxed)
    }

    /// Calls `visit` with each segment that has a bearing on how paths are named.
    pub(crate) fn words(&self, visit: &mut impl FnMut(&str)) {
        let naming = Arc::clone(&self.0.roster.lock().naming);
        naming.declared.templates.iter().flat_map(Template::words).for_each(&mut *visit);
        naming.folds.words(visit);
    }

    /// Names routes by these templates from now on.
    pub fn declare(&self, templates: Vec<Template>) {
        self.0.change(|roster| roster.declare(templates));
    }

    /// Ends a bucket: returns all that was recorded since the last call, in the order of the series.
    pub fn close(&self) -> Vec<Row> {
        self.0.change(Roster::close)
    }

    /// All that each series has recorded. One that is silent for an hour is dropped, and starts again from zero.
    pub fn totals(&self) -> Vec<Row> {
        self.0.change(Roster::totals)
    }
}

impl Tally {
    /// Counts the request.
    #[inline]
    pub fn record(self, ending: Ending) {
        match self.0 {
            Place::Known(counters) => counters.add(ending.outcome, ending.micros()),
            Place::New(newcomer) => newcomer.record(ending),
        }
    }

    /// One of the two.
    pub(crate) fn into_parts(self) -> (Option<Arc<Counters>>, Option<Box<Newcomer>>) {
        match self.0 {
            Place::Known(counters) => (Some(counters), None),
            Place::New(newcomer) => (None, Some(newcomer)),
        }
    }
}

impl Newcomer {
    #[cold]
    pub(crate) fn record(self, ending: Ending) {
        let lane = &mut *self.meter.lanes.get_or_default().borrow_mut();
        let counters = self.meter.change(|roster| {
            let regular = roster.record(self.series, self.origin, ending);
            if lane.generation != roster.generation {
                lane.restart(roster);
            }
            regular
                .filter(|_| !lane.counters.contains_key(&self.key))
                .map(|series| roster.counters(series, self.origin))
        });
        lane.counters.extend(counters.map(|counters| (self.key, counters)));
    }
}

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut Roster) -> T) -> T {
        let mut roster = self.roster.lock();
        let result = change(&mut roster);
        self.generation.store(roster.generation, Ordering::Relaxed);
        result
    }
}

impl Lane {
    #[cold]
    fn restart(&mut self, roster: &Roster) {
        self.generation = roster.generation;
        self.naming = Arc::clone(&roster.naming);
        self.counters.clear();
    }
}
