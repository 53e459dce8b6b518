//! Asks each of a request's rules in turn.

use smallvec::SmallVec;

use super::{
    Call, Permit, Refusal,
    index::{Index, Places},
    live::State,
};
use crate::{Moment, rules::Kind};

/// A request that one rule refuses spends nothing of the others: budgets stay locked until all have agreed, and a
/// permit that is dropped gives its probes back.
#[inline]
pub(super) fn admit(index: &Index, call: &Call<'_>, now: Moment) -> Result<Permit, Refusal> {
    let mut found = Places::new();
    index.find(call, &mut found);
    let mut permit = Permit::new(now);
    let mut claims = SmallVec::<[_; 4]>::new();
    for (&place, asked) in found.iter().zip(1..) {
        let live = &index.rules[place as usize];
        let spared = live.callers.as_ref().is_some_and(|callers| !call.caller.is_among(callers));
        match (&live.rule.kind, &live.state) {
            (Kind::Whitelist, _) => live.object(None)?,
            _ if spared => {}
            (Kind::Block | Kind::Degrade(_), _) => live.object(None)?,
            (Kind::Breaker(breaker, _), State::Circuit(circuit)) => match circuit.admit(breaker, now) {
                Ok(pass) => permit.hold(live, pass),
                Err(wait) => live.object(wait)?,
            },
            (_, State::Budget(budget)) => match budget.claim(call, now) {
                // Nobody is left to refuse.
                Ok(mut claim) if asked == found.len() => claim.spend(now, |key| permit.hold(live, key)),
                Ok(claim) => claims.push((live, claim)),
                Err(wait) => live.object(wait)?,
            },
            _ => {}
        }
    }
    for (live, claim) in &mut claims {
        claim.spend(now, |key| permit.hold(live, key));
    }
    Ok(permit)
}
