//! The way that requests take: the [`engine`](crate::engine) and the [`meter`](crate::meter) in one step.
//!
//! Naming a route and finding its rules give the same answers for all requests of one shape from one caller. So each
//! thread keeps those answers as a plan, and most requests cost one pass over the path and one look-up.

mod chunks;
mod lane;
mod shape;
mod words;

use std::{borrow::Borrow, cell::RefCell, sync::Arc};

use thread_local::ThreadLocal;

use self::lane::Lane;
use crate::{
    Moment,
    engine::{Call, Course, Engine, Permit, Refusal, Verdict},
    meter::{Counters, Ending, Meter, Newcomer, Target},
    traffic::{Link, Outcome},
};

/// Admits and counts the requests of one direction.
pub struct Gate {
    engine: Arc<Engine>,
    meter: Meter,
    lanes: ThreadLocal<RefCell<Lane>>,
}

/// A request, with all that its name on charts comes from.
pub struct Visit<'a> {
    /// What rules see of it.
    pub call: Call<'a>,
    /// The template by which the app's router chose a handler.
    pub matched: Option<&'a str>,
    /// Whether it is gRPC.
    pub grpc: bool,
    /// Where it goes, if this service makes it.
    pub callee: Option<&'a str>,
}

/// An admitted request. It is counted by [`Passage::finish`].
pub struct Passage {
    permit: Permit<Shared>,
    newcomer: Option<Box<Newcomer>>,
}

struct Plan {
    /// None for a series that is not yet regular.
    counters: Option<Arc<Counters>>,
    course: Course,
}

#[derive(Clone)]
struct Shared(Arc<Plan>);

impl Gate {
    /// A gate with a meter of its own.
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, meter: Meter::default(), lanes: ThreadLocal::new() }
    }

    /// Where its requests are counted.
    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// Decides on a request, and makes its passage in `place`, where it can stay. A refusal is counted at once.
    #[inline(always)]
    pub fn enter(&self, visit: &Visit<'_>, now: Moment, place: &mut Option<Passage>) -> Result<(), Refusal> {
        let (plan, newcomer) = self.lanes.get().unwrap_or_else(|| self.first_lane()).borrow_mut().plan(self, visit);
        let passage = place.insert(Passage { permit: Permit::new(plan, now), newcomer });
        let Err(refusal) = passage.permit.ask(&visit.call) else { return Ok(()) };
        passage.record(refusal.outcome(), false);
        *place = None;
        Err(refusal)
    }

    #[cold]
    fn first_lane(&self) -> &RefCell<Lane> {
        self.lanes.get_or_default()
    }

    /// Counts a request that is refused with no rule asked.
    pub fn turn_away(&self, visit: &Visit<'_>, outcome: Outcome) {
        let tally = self.meter.tally(visit.call.verb(), visit.target(), visit.link(), visit.peer());
        tally.record(Ending { outcome, latency: None, routed: false });
    }
}

impl Visit<'_> {
    #[inline(always)]
    fn target(&self) -> Target<'_> {
        match self.matched {
            // A gRPC service in a router is matched as `/package.Service/{*rest}`.
            Some(template) if !(self.grpc && has_rest(template)) => Target::Matched(template),
            _ if self.grpc => Target::Method(self.call.path()),
            _ => Target::Path(self.call.path()),
        }
    }

    #[inline]
    fn link(&self) -> Link {
        match self.callee {
            Some(_) => Link::Callee,
            None if self.call.caller().inferred => Link::InferredCaller,
            None => Link::Caller,
        }
    }

    #[inline]
    fn peer(&self) -> &str {
        self.callee.unwrap_or(self.call.caller().label())
    }
}

#[inline(never)]
fn has_rest(template: &str) -> bool {
    template.contains("{*")
}

impl Passage {
    /// Notes that the response's head has come.
    #[inline]
    pub fn answered(&mut self, now: Moment) {
        self.permit.answered(now);
    }

    /// Ends the request and counts it, so it is called once. `routed` is as in [`Ending`].
    #[inline(always)]
    pub fn finish(&mut self, verdict: Verdict, routed: bool, clock: impl Fn() -> Moment) {
        self.record(verdict.outcome(), routed);
        self.permit.finish(verdict, clock);
    }

    #[inline(always)]
    fn record(&mut self, outcome: Outcome, routed: bool) {
        match &self.permit.course().0.counters {
            Some(counters) => counters.add(outcome, self.permit.latency_nanos().map(|nanos| nanos / 1000)),
            None => self.record_newcomer(outcome, routed),
        }
    }

    #[cold]
    fn record_newcomer(&mut self, outcome: Outcome, routed: bool) {
        if let Some(newcomer) = self.newcomer.take() {
            newcomer.record(Ending { outcome, latency: self.permit.latency(), routed });
        }
    }
}

impl Borrow<Course> for Shared {
    #[inline]
    fn borrow(&self) -> &Course {
        &self.0.course
    }
}
