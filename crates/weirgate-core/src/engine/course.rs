//! The rules that a request must pass, and asking each in turn.

use std::{borrow::Borrow, sync::Arc, time::Duration};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    Call, Permit, Refusal,
    budget::Claim,
    index::{Index, Places},
    live::{Live, State},
    tab::Tab,
};
use crate::{Moment, rules::Kind};

/// The rules that have a say on a request, in the order in which they are asked. Many requests can share one.
#[derive(Default)]
pub struct Course {
    pub(super) steps: SmallVec<[Step; 3]>,
}

/// One thread's tabs, by their rule's address and the caller's name and proof. It must not outlive those rules.
pub(crate) type Tabs = HashMap<(usize, Box<str>, bool), Arc<Tab>>;

pub(super) struct Step {
    pub(super) live: Arc<Live>,
    /// With a strict limit, the tab holds room in the budget. With a breaker, it counts successes.
    pub(super) tab: Option<Arc<Tab>>,
    is_breaker: bool,
}

type Claims<'a> = SmallVec<[(u32, Claim<'a>); 4]>;

impl Index {
    /// The places of the rules that have a say on the request.
    pub(crate) fn concerned(&self, call: &Call<'_>) -> Places {
        let mut found = Places::new();
        self.find(call, &mut found);
        found.retain(|place| {
            let live = &self.rules[*place as usize];
            match live.rule.kind {
                Kind::Whitelist => true,
                Kind::Route => false,
                _ => live.callers.as_ref().is_none_or(|callers| call.caller.is_among(callers)),
            }
        });
        found
    }

    /// The course through the rules at `places`. With `tabs`, it is for one thread, and for this call's caller alone.
    pub(crate) fn course(&self, places: &[u32], call: &Call<'_>, mut tabs: Option<&mut Tabs>) -> Course {
        let step = |place: &u32| {
            let live = Arc::clone(&self.rules[*place as usize]);
            let holder = match &live.state {
                State::Circuit(_) => Some(("", false)),
                State::Budget(budget) if budget.gives_tabs() => Some((call.caller.label(), call.caller.inferred)),
                _ => None,
            };
            let tab = tabs.as_mut().zip(holder).map(|(tabs, (caller, inferred))| {
                Arc::clone(tabs.entry((Arc::as_ptr(&live).addr(), caller.into(), inferred)).or_default())
            });
            Step { is_breaker: live.breaker().is_some(), live, tab }
        };
        Course { steps: places.iter().map(step).collect() }
    }
}

impl<C: Borrow<Course>> Permit<C> {
    /// Asks the rules. A request that one refuses spends nothing of the others: budgets stay locked until all have
    /// agreed, tabs get their room back, and dropping the permit returns a breaker's probe.
    #[inline]
    pub(crate) fn ask(&mut self, call: &Call<'_>) -> Result<(), Refusal> {
        let now = self.admitted;
        for (step, at) in self.course.borrow().steps.iter().zip(0..) {
            if !step.is_breaker && step.tab.as_ref().is_some_and(|tab| tab.take(now)) {
                continue;
            }
            match step.live.breaker().map(|(breaker, circuit)| circuit.admit(breaker, now)) {
                Some(Ok(pass)) => self.holds.push((at, pass)),
                Some(Err(wait)) => step.live.object(wait)?,
                None if matches!(step.live.state, State::None) => step.live.object(None)?,
                None => return self.ask_budgets(at, call),
            }
        }
        Ok(())
    }

    /// Goes on from the first budget that needs its lock. Only budgets come after it.
    #[inline(never)]
    fn ask_budgets(&mut self, first: u32, call: &Call<'_>) -> Result<(), Refusal> {
        let (steps, now) = (&self.course.borrow().steps, self.admitted);
        let mut claims = Claims::new();
        let mut on_tabs: SmallVec<[&Tab; 8]> = steps[..first as usize]
            .iter()
            .filter(|step| !step.is_breaker)
            .filter_map(|step| step.tab.as_deref())
            .collect();
        for (step, at) in steps.iter().zip(0..).skip(first as usize) {
            match step.tab.as_deref().filter(|tab| at > first && tab.take(now)) {
                Some(tab) => on_tabs.push(tab),
                None => match step.claim(call, now) {
                    Ok(claim) => claims.extend(claim.map(|claim| (at, claim))),
                    Err(wait) => {
                        step.live.object(wait).inspect_err(|_| on_tabs.iter().for_each(|tab| tab.hand_back()))?
                    }
                },
            }
        }
        for (at, claim) in &mut claims {
            claim.spend(steps[*at as usize].tab.as_ref(), now, |key| self.holds.push((*at, key)));
        }
        Ok(())
    }
}

impl Step {
    #[inline]
    fn claim(&self, call: &Call<'_>, now: Moment) -> Result<Option<Claim<'_>>, Option<Duration>> {
        self.live.budget().map(|budget| budget.claim(call, now)).transpose()
    }
}
