//! What is known of one service when it is judged.

use std::{collections::BTreeMap, sync::Arc};

use weirgate_core::{
    history::Point,
    rules::{Alert, RuleSet},
    traffic::{Counts, Histogram},
};
use weirgate_store::registry::Listing;

/// What is usual is taken from this many steps of this many seconds, the last ones before the window.
pub(super) const USUAL_STEPS: u64 = 3;
pub(super) const USUAL_STEP: u64 = 300;

/// Requests by route and caller, over some seconds.
#[derive(Default)]
pub(super) struct Flow {
    pub(super) seconds: f64,
    pub(super) pairs: BTreeMap<(Arc<str>, Arc<str>), Sum>,
}

/// Some requests.
#[derive(Clone, Default)]
pub(super) struct Sum {
    pub(super) counts: Counts,
    pub(super) latency: Histogram,
    /// A bit for each step that had any.
    steps: u8,
}

/// The part of a [`Flow`] that an alert covers.
pub(super) struct View<'a> {
    pub(super) seconds: f64,
    pub(super) pairs: Vec<(&'a str, &'a str, &'a Sum)>,
}

pub(super) struct Evidence<'a> {
    pub(super) recent: View<'a>,
    pub(super) usual: View<'a>,
    /// None for a service that the registry does not know.
    pub(super) listings: Option<&'a [Listing]>,
    /// The service's stored rules, if a breaker is not closed.
    pub(super) rules: &'a RuleSet,
    /// When each caller was first seen, in Unix seconds, if there may be a new one.
    pub(super) first_seen: &'a BTreeMap<Arc<str>, u64>,
    /// The Unix second at which the window starts.
    pub(super) start: u64,
    pub(super) now: u64,
}

impl Flow {
    pub(super) fn new(points: Vec<Point>, seconds: u64) -> Self {
        let mut pairs = BTreeMap::<_, Sum>::new();
        for Point { track, span, counts, latency, .. } in points {
            let steps = 1 << (span.start / USUAL_STEP % USUAL_STEPS);
            pairs.entry((track.name, track.peer)).or_default().add(&Sum { counts, latency, steps });
        }
        Self { seconds: seconds as f64, pairs }
    }

    pub(super) fn view<'a>(flow: Option<&'a Self>, alert: &Alert) -> View<'a> {
        let pairs = flow.iter().flat_map(|flow| &flow.pairs).map(|((route, caller), sum)| (&**route, &**caller, sum));
        View {
            seconds: flow.map_or(alert.window.as_secs_f64(), |flow| flow.seconds),
            pairs: pairs.filter(|(route, caller, _)| alert.covers(route, caller)).collect(),
        }
    }
}

impl<'a> View<'a> {
    /// All requests, or one route's.
    pub(super) fn sum(&self, route: Option<&str>) -> Sum {
        let first = route.map_or(0, |route| self.pairs.partition_point(|pair| pair.0 < route));
        let mut sum = Sum::default();
        self.pairs[first..]
            .iter()
            .take_while(|pair| route.is_none_or(|route| pair.0 == route))
            .for_each(|pair| sum.add(pair.2));
        sum
    }

    pub(super) fn routes(&self) -> impl Iterator<Item = &'a str> {
        self.pairs.chunk_by(|a, b| a.0 == b.0).map(|pairs| pairs[0].0)
    }

    /// Each caller's requests, without their latency.
    pub(super) fn callers(&self) -> BTreeMap<&'a str, Sum> {
        let mut callers = BTreeMap::<_, Sum>::new();
        for (_, caller, Sum { counts, steps, .. }) in &self.pairs {
            callers.entry(*caller).or_default().add(&Sum { counts: *counts, steps: *steps, ..Sum::default() });
        }
        callers
    }

    pub(super) fn of_caller(&self, caller: &str) -> Self {
        Self { seconds: self.seconds, pairs: self.pairs.iter().copied().filter(|pair| pair.1 == caller).collect() }
    }
}

impl Sum {
    pub(super) fn requests(&self) -> u64 {
        self.counts.total()
    }

    /// Whether each step of the usual time had some.
    pub(super) fn is_steady(&self) -> bool {
        u64::from(self.steps.count_ones()) == USUAL_STEPS
    }

    pub(super) fn p99(&self) -> Option<f64> {
        self.latency.quantile(0.99).map(|time| time.as_secs_f64())
    }

    pub(super) fn slower_than(&self, seconds: f64) -> u64 {
        let is_slow = |bin: usize| (Histogram::bounds(bin).start + Histogram::bounds(bin).end) as f64 / 2e6 > seconds;
        self.latency.bins().filter(|(bin, _)| is_slow(*bin)).map(|(_, count)| count).sum()
    }

    fn add(&mut self, other: &Self) {
        self.counts += &other.counts;
        self.latency.merge(&other.latency);
        self.steps |= other.steps;
    }
}
