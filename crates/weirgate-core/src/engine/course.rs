//! The rules that a request must pass, and asking each in turn.

use std::{borrow::Borrow, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    Call, Permit, Refusal,
    breaker::{Circuit, Plain},
    budget::Claim,
    index::{Index, Places},
    live::{Live, State},
    permit::Hold,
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
    pub(super) gear: Gear,
}

/// What a request that passes needs of a rule, close at hand.
pub(super) enum Gear {
    Objection,
    Breaker { circuit: Arc<Circuit>, plain: Plain },
    Budget,
}

type Claims<'a> = SmallVec<[(usize, Claim<'a>); 4]>;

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
            let gear = match live.breaker() {
                Some((rule, circuit)) => Gear::Breaker { circuit: Arc::clone(circuit), plain: Plain::of(rule) },
                None if live.budget().is_some() => Gear::Budget,
                None => Gear::Objection,
            };
            Step { live, tab, gear }
        };
        Course { steps: places.iter().map(step).collect() }
    }
}

impl<C: Borrow<Course>> Permit<C> {
    /// Asks the rules. A request that one refuses spends nothing of the others: budgets stay locked until all have
    /// agreed, tabs get their room back, and dropping the permit returns a breaker's probe.
    #[inline(always)]
    pub(crate) fn ask(&mut self, call: &Call<'_>) -> Result<(), Refusal> {
        let now = self.admitted;
        for (at, step) in self.course.borrow().steps.iter().enumerate() {
            match &step.gear {
                Gear::Budget if step.tab.as_ref().is_some_and(|tab| tab.take(now)) => {}
                Gear::Budget => return self.ask_budgets(at, call),
                Gear::Breaker { circuit, .. } => match circuit.wave_through(now) {
                    Some(pass) => self.holds.push(Hold::new(at, pass)),
                    None => self.holds.extend(step.ask_breaker(now)?.map(|pass| Hold::new(at, pass))),
                },
                Gear::Objection => step.live.object(None)?,
            }
        }
        Ok(())
    }

    /// Goes on from the first budget that needs its lock. Only budgets come after it.
    #[inline(never)]
    fn ask_budgets(&mut self, first: usize, call: &Call<'_>) -> Result<(), Refusal> {
        let (steps, now) = (&self.course.borrow().steps, self.admitted);
        let (mut claims, mut on_tabs) = (Claims::new(), SmallVec::<[&Tab; 8]>::new());
        for (at, step) in steps.iter().enumerate() {
            let Some(budget) = matches!(step.gear, Gear::Budget).then(|| step.live.budget()).flatten() else {
                continue;
            };
            match step.tab.as_deref().filter(|tab| at < first || (at > first && tab.take(now))) {
                Some(tab) => on_tabs.push(tab),
                None => match budget.claim(call, now) {
                    // Nobody is left to refuse.
                    Ok(mut claim) if at + 1 == steps.len() => {
                        claim.spend(step.tab.as_ref(), now, |key| self.holds.push(Hold::new(at, key)))
                    }
                    Ok(claim) => claims.push((at, claim)),
                    Err(wait) => {
                        step.live.object(wait).inspect_err(|_| on_tabs.iter().for_each(|tab| tab.hand_back()))?
                    }
                },
            }
        }
        for (at, claim) in &mut claims {
            claim.spend(steps[*at].tab.as_ref(), now, |key| self.holds.push(Hold::new(*at, key)));
        }
        Ok(())
    }
}

impl Step {
    /// The pass, unless a breaker in shadow mode would have refused.
    #[inline(never)]
    fn ask_breaker(&self, now: Moment) -> Result<Option<u64>, Refusal> {
        let pass = self.live.breaker().map(|(rule, circuit)| circuit.admit(rule, now)).transpose();
        pass.or_else(|wait| self.live.object(wait).map(|()| None))
    }
}
