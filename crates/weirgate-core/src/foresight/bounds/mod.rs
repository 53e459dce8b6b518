//! The fewest and the most requests that one budget or breaker can have refused.
//!
//! History has counts by the bucket and not each arrival, so there is no one run to replay. The bounds follow from what
//! the engine promises of every run, its [`Allowance`].

mod breaker;
mod least;
mod load;
mod most;
mod steady;

use std::time::Duration;

pub(super) use breaker::slow_counts;
pub(super) use load::{Load, lookback, span_sums};

use self::most::Room;
use super::{
    Cause,
    past::{Past, Trail},
};
use crate::{
    engine::Allowance,
    history::{Track, Window},
    rules::{Kind, Per, Rule, Scope},
    traffic::Histogram,
};

/// A row of history that a rule is about: all of it, unless there is a doubt.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub(super) number: usize,
    pub(super) track: &'a Track,
    pub(super) trail: &'a Trail,
    pub(super) doubt: Option<Cause>,
}

/// Refusals by the bucket. Each list is empty if it has none, and bounds only its running total.
#[derive(Default)]
pub(super) struct Bounds {
    pub(super) least: Vec<u64>,
    pub(super) most: Vec<u64>,
    /// The buckets in which a request can have been refused.
    pub(super) hot: Vec<bool>,
    pub(super) worst: u64,
    pub(super) causes: Vec<Cause>,
}

/// Bounds what `rule` refuses of the rows that share one of its budgets, or its breaker.
pub(super) fn bounds(rule: &Rule, members: &[Member<'_>], past: &Past) -> Bounds {
    let is_keyed = |per: &Per| !matches!(per, Per::Node | Per::Caller);
    match &rule.kind {
        Kind::Limit { rate, burst, per, scope, fair, priority } => {
            let allowance = Allowance::new(*rate, *burst);
            let is_fleet = *scope == Scope::Fleet && past.fleet.iter().any(|fleet| fleet.crowd > 1);
            let fair = (*fair && has_several_callers(members)).then(|| allowance.fairness(!priority.is_empty()));
            let room =
                Room { count: allowance.count, memory: allowance.memory, fair, fleet: is_fleet.then_some(allowance) };
            let mut bounds = most::bounds(&room, members, past);
            if !bounds.hot.is_empty() {
                if !is_keyed(per) || rate.count == 0 {
                    bounds.least = least::refusals(&allowance, is_fleet && rate.count > 0, members, past);
                }
                let is_slow = latency(members).quantile(0.99).is_some_and(|p99| p99 > Duration::from_secs(1));
                let causes = [
                    (is_keyed(per), Cause::Key),
                    (is_fleet, Cause::Fleet),
                    (is_slow, Cause::Slow),
                    (rate.period.as_secs() > Window::SECONDS, Cause::Restarts),
                ];
                bounds.causes.extend(causes.into_iter().filter_map(|(holds, cause)| holds.then_some(cause)));
            }
            bounds
        }
        Kind::Concurrency { max_in_flight, per } => {
            let slowest = latency(members).bins().last().map(|(bin, _)| Histogram::bounds(bin).end);
            // With no answer at all, a request can have taken any time.
            let (count, memory) = slowest.map_or((0, 0), |micros| (*max_in_flight, micros));
            let room = Room { count, memory: Duration::from_micros(memory), fair: None, fleet: None };
            let mut bounds = most::bounds(&room, members, past);
            if *max_in_flight == 0 {
                bounds.least = Load::at_least(members, past).total;
            } else {
                bounds.causes.extend([Cause::InFlight].into_iter().chain(is_keyed(per).then_some(Cause::Key)));
            }
            bounds
        }
        Kind::Breaker(breaker, _) => breaker::bounds(breaker, members, past),
        _ => Bounds::default(),
    }
}

pub(super) fn has_several_callers(members: &[Member<'_>]) -> bool {
    members
        .windows(2)
        .any(|pair| (&pair[0].track.peer, pair[0].track.inferred) != (&pair[1].track.peer, pair[1].track.inferred))
}

pub(super) fn latency(members: &[Member<'_>]) -> Histogram {
    let mut all = Histogram::default();
    members.iter().for_each(|member| all.merge(&member.trail.latency));
    all
}
