//! A rule in force, with its state.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use http::StatusCode;

use super::{Refusal, RuleStatus, breaker::Circuit, budget::Budget};
use crate::{
    Moment, Name, Problem,
    rules::{Breaker, Callers, Kind, Mode, Per, Rule},
    traffic::{Outcome, RuleTally},
};

pub(super) struct Live {
    pub(super) source: usize,
    pub(super) id: String,
    pub(super) rule: Rule,
    pub(super) callers: Option<Callers>,
    pub(super) state: State,
    pub(super) outcome: Outcome,
    pub(super) problem: Problem,
    pub(super) refusals: Arc<Refusals>,
}

pub(super) enum State {
    None,
    Budget(Budget),
    Circuit(Arc<Circuit>),
}

#[derive(Default)]
pub(super) struct Refusals {
    refused: AtomicU64,
    shadowed: AtomicU64,
    /// The two counts as [`Refusals::take_new`] last saw them.
    taken: [AtomicU64; 2],
}

impl Live {
    /// Takes over what it can of the state of the rule's `earlier` version.
    pub(super) fn new(source: usize, id: &str, rule: &Rule, home: &Name, earlier: Option<&Self>) -> Self {
        let budget = Budget::new(&rule.kind, home, earlier.and_then(Self::budget)).map_or(State::None, State::Budget);
        let (state, outcome, cause) = match &rule.kind {
            Kind::Limit { rate, .. } => (budget, Outcome::Limited, format!("over the limit of {rate}")),
            Kind::Concurrency { max_in_flight: most, .. } => {
                (budget, Outcome::Limited, format!("over the limit of {most} at once"))
            }
            Kind::Breaker(..) => {
                let circuit = earlier.and_then(Self::breaker).map(|(_, circuit)| Arc::clone(circuit));
                (State::Circuit(circuit.unwrap_or_default()), Outcome::Degraded, "the breaker is open".into())
            }
            Kind::Whitelist => (State::None, Outcome::Denied, "the caller is not on the whitelist".into()),
            Kind::Block => (State::None, Outcome::Denied, "the caller is blocked".into()),
            Kind::Degrade(_) | Kind::Route => (State::None, Outcome::Degraded, "the route is switched off".into()),
        };
        let status = match outcome {
            Outcome::Limited => StatusCode::TOO_MANY_REQUESTS,
            Outcome::Denied => StatusCode::FORBIDDEN,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let mut problem = Problem::of_rule(status, &format!("refused by rule {id}: {cause}"), Some(id));
        if let Kind::Degrade(Some(fallback)) | Kind::Breaker(_, Some(fallback)) = &rule.kind {
            problem = problem.with_fallback(fallback);
        }
        Self {
            source,
            id: id.to_owned(),
            rule: rule.clone(),
            callers: rule.callers.as_ref().map(|callers| callers.seen_from(home)),
            state,
            outcome,
            problem,
            refusals: earlier.map(|live| Arc::clone(&live.refusals)).unwrap_or_default(),
        }
    }

    /// Rules are asked in this order. Budgets are also locked in it, and an edit that keeps a budget's state keeps its
    /// place, so requests under two versions of the rules cannot deadlock.
    pub(super) fn order(&self) -> (u8, usize, &str) {
        let stage = match (&self.rule.kind, &self.state) {
            (_, State::Budget(budget)) if budget.per == Per::Node => 5,
            (_, State::Budget(_)) => 4,
            (Kind::Breaker(..), _) => 3,
            (Kind::Degrade(_), _) => 2,
            (Kind::Whitelist, _) => 1,
            _ => 0,
        };
        (stage, self.source, &self.id)
    }

    #[inline]
    pub(super) fn breaker(&self) -> Option<(&Breaker, &Arc<Circuit>)> {
        match (&self.rule.kind, &self.state) {
            (Kind::Breaker(breaker, _), State::Circuit(circuit)) => Some((breaker, circuit)),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn budget(&self) -> Option<&Budget> {
        if let State::Budget(budget) = &self.state { Some(budget) } else { None }
    }

    /// Counts a request that this rule is against, and refuses it unless the rule is in shadow mode.
    pub(super) fn object(self: &Arc<Self>, retry_after: Option<Duration>) -> Result<(), Refusal> {
        if self.rule.mode == Mode::Shadow {
            self.refusals.shadowed.fetch_add(1, Relaxed);
            return Ok(());
        }
        self.refusals.refused.fetch_add(1, Relaxed);
        Err(Refusal { rule: Arc::clone(self), retry_after })
    }

    pub(super) fn status(&self, now: Moment) -> RuleStatus {
        let Refusals { refused, shadowed, .. } = &*self.refusals;
        RuleStatus {
            tally: RuleTally {
                rule: self.id.clone(),
                refused: refused.load(Relaxed),
                shadowed: shadowed.load(Relaxed),
            },
            breaker: self.breaker().map(|(breaker, circuit)| circuit.state(breaker, now)),
            forgotten_keys: self.budget().map_or(0, Budget::forgotten),
        }
    }
}

impl Refusals {
    /// The requests refused, and those that would have been, since the last call.
    pub(super) fn take_new(&self) -> (u64, u64) {
        let new = |count: &AtomicU64, taken: &AtomicU64| {
            let count = count.load(Relaxed);
            count.saturating_sub(taken.fetch_max(count, Relaxed))
        };
        (new(&self.refused, &self.taken[0]), new(&self.shadowed, &self.taken[1]))
    }
}
