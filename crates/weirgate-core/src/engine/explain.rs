//! What the engine tells those who reason about rules without sending requests: which rules a request meets, and what
//! each limit promises.

use std::time::Duration;

use super::{
    Call, Engine,
    budget::GROUPS,
    fleet::{self, Need},
};
use crate::quantity::Rate;

/// What a limit promises of one budget, however its requests arrive.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowance {
    /// It refuses a request only if it has admitted this many within `memory`.
    pub(crate) count: u32,
    pub(crate) memory: Duration,
    pub(crate) rate: Rate,
    burst: Option<u32>,
}

/// Shares of an [`Allowance`]'s count. The rest can be held back for light callers while a heavy one is refused.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fairness {
    /// What has been admitted when refusals begin.
    pub(crate) begins: f64,
    /// And when they go on.
    pub(crate) goes_on: f64,
    /// The same while the callers send steadily.
    pub(crate) steady: f64,
}

impl Engine {
    /// Gives `each` the place in the order of asking, and the id, of each whitelist that is against a request and each
    /// other rule that is about it. It spends nothing.
    pub(crate) fn concerned(&self, callee: Option<&str>, call: &Call<'_>, mut each: impl FnMut(u32, &str)) {
        let compiled = self.compiled.load();
        if let Some(index) = compiled.index(callee) {
            index.concerned(call).into_iter().for_each(|place| each(place, &index.rules[place as usize].id));
        }
    }
}

impl Allowance {
    /// How far from a fleet limit its nodes' shares can add up to, once they have settled.
    pub(crate) const FLEET_ERROR: f64 = 0.05;
    /// The buckets that those shares take to settle.
    pub(crate) const FLEET_LAG: usize = 3;

    pub(crate) fn new(rate: Rate, burst: Option<u32>) -> Self {
        match burst.zip(rate.period.checked_div(rate.count)) {
            Some((count, interval)) => Self { count, memory: interval * count, rate, burst },
            None => Self { count: rate.count, memory: rate.period + rate.period / GROUPS, rate, burst: None },
        }
    }

    /// What a fair limit leaves to several callers. A paced one keeps its room within its burst, once that has been
    /// spent. One that `has_priorities` keeps all that the favoured callers have lately asked for.
    pub(crate) fn fairness(&self, has_priorities: bool) -> Fairness {
        let (begins, goes_on) = if self.burst.is_some() { (1.0, 0.25) } else { (0.85, 0.85) };
        match has_priorities {
            true => Fairness { begins, goes_on: 0.25, steady: 0.7 },
            false => Fairness { begins, goes_on, steady: 0.9 },
        }
    }

    /// The `count` of a fleet limit on a node that has had no demand, while another has had `per_second` and has
    /// `held` admitted within the period. No share is smaller.
    pub(crate) fn least_share(&self, nodes: usize, per_second: f32, held: u32) -> u32 {
        let share = fleet::share(self.rate, &[(0, Need { per_second, held, seconds: 0 })], nodes, 1).saturating_sub(1);
        (u64::from(self.count) * u64::from(share) / u64::from(self.rate.count.max(1))) as u32
    }

    /// The most that it admits in any `span`.
    pub(crate) fn most(&self, span: Duration) -> u64 {
        let (count, period) = (u128::from(self.rate.count), self.rate.period.as_nanos());
        let most = match self.burst {
            Some(burst) => u128::from(burst) + span.as_nanos() / (period / count).max(1),
            None => count * span.as_nanos().div_ceil(period),
        };
        most.try_into().unwrap_or(u64::MAX)
    }
}
