//! One thread's plans.

use std::{
    hash::{BuildHasher, Hasher},
    sync::Arc,
};

use foldhash::{HashMap, fast::RandomState};
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::{Gate, Plan, Shared, Visit, shape::Shaper};
use crate::{
    engine::{Compiled, Tabs},
    meter::{Newcomer, Origin, Target},
};

/// A lane with more plans or shapes than this starts again. The meter has at most 20,000 series.
const MOST: usize = 50_000;

/// It starts again whenever the rules or the names of routes change.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Lane {
    /// Of the engine, which counts from 1, and of the meter.
    generations: (u64, u64),
    rules: Arc<Compiled>,
    shaper: Shaper,
    hasher: RandomState,
    by_shape: HashTable<Shortcut>,
    /// By the address of their counters, their caller and the places of their rules. Several shapes can share one.
    plans: HashMap<Box<[u8]>, Shared>,
    plan_key: Vec<u8>,
    tabs: Tabs,
}

/// A shape and its plan. With a short shape, all that is read of it is in one cache line.
#[repr(C, align(64))]
struct Shortcut {
    plan: Shared,
    shape: SmallVec<[u64; 14]>,
}

impl Lane {
    /// The plan for a request, and what counts the request if the plan does not.
    #[inline(always)]
    pub(super) fn plan(&mut self, gate: &Gate, visit: &Visit<'_>) -> (Shared, Option<Box<Newcomer>>) {
        let generations = (gate.engine.generation(), gate.meter.generation());
        if self.generations != generations {
            self.restart(gate, generations);
        }
        let find = |shape| self.by_shape.find(hash(&self.hasher, shape), |known| known.is(shape));
        match self.shaper.shape(visit).and_then(find) {
            Some(known) => (known.plan.clone(), None),
            None => self.work_out(gate, visit),
        }
    }

    /// Names the route and finds the rules. Nothing is allocated if the plan is known under another shape, or has none.
    #[inline(never)]
    fn work_out(&mut self, gate: &Gate, visit: &Visit<'_>) -> (Shared, Option<Box<Newcomer>>) {
        if self.plans.len().max(self.by_shape.len()) >= MOST {
            self.restart(gate, self.generations);
        }
        let (Visit { call, callee, .. }, target) = (visit, visit.target());
        let mut named_by = Origin::Template;
        let tally = gate.meter.tally_and(call.verb(), target, visit.link(), visit.peer(), |route, origin| {
            named_by = origin;
            if origin == Origin::Path {
                self.shaper.learn(route);
            }
        });
        let (counters, newcomer) = tally.into_parts();

        let index = self.rules.index(*callee);
        let places = index.map(|index| index.concerned(call)).unwrap_or_default();
        self.plan_key.clear();
        self.plan_key.extend(counters.as_ref().map_or(0, |counters| Arc::as_ptr(counters).addr()).to_ne_bytes());
        self.plan_key.extend(places.iter().flat_map(|place| place.to_ne_bytes()));
        self.plan_key.extend([u8::MAX, u8::MAX, u8::MAX, u8::MAX, visit.link() as u8]);
        self.plan_key.extend(visit.peer().as_bytes());
        let plan = self.plans.get(&*self.plan_key).cloned().unwrap_or_else(|| {
            let course = index.map(|index| index.course(&places, call, Some(&mut self.tabs))).unwrap_or_default();
            let plan = Shared(Arc::new(Plan { counters, course }));
            self.plans.insert(self.plan_key.as_slice().into(), plan.clone());
            plan
        });

        // A gRPC call's shape is its whole path, of which only real methods have few.
        let has_few = !matches!(target, Target::Method(_)) || named_by == Origin::Method;
        if newcomer.is_none()
            && has_few
            && let Some(shape) = self.shaper.shape(visit)
        {
            let hash = |shape: &[u64]| hash(&self.hasher, shape);
            let entry = self.by_shape.entry(hash(shape), |known| known.is(shape), |known| hash(&known.shape));
            entry.insert(Shortcut { plan: plan.clone(), shape: shape.into() });
        }
        (plan, newcomer)
    }

    #[cold]
    fn restart(&mut self, gate: &Gate, generations: (u64, u64)) {
        self.by_shape.clear();
        self.plans.clear();
        self.tabs.clear();
        (self.generations, self.rules) = (generations, gate.engine.compiled());
        self.shaper.restart(&self.rules, &gate.meter);
    }
}

impl Shortcut {
    /// A call of `memcmp` would have to wait for the chunks to be written.
    #[inline(always)]
    fn is(&self, shape: &[u64]) -> bool {
        self.shape.len() == shape.len() && self.shape.iter().zip(shape).all(|(own, other)| own == other)
    }
}

#[inline(always)]
fn hash(seed: &RandomState, shape: &[u64]) -> u64 {
    let mut hasher = seed.build_hasher();
    let (pairs, odd) = shape.as_chunks();
    pairs.iter().for_each(|[low, high]: &[u64; 2]| hasher.write_u128(u128::from(*high) << 64 | u128::from(*low)));
    odd.iter().for_each(|chunk| hasher.write_u64(*chunk));
    hasher.finish()
}
