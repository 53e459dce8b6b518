//! What one key has spent, and whether it may spend more.

use std::{sync::Arc, time::Duration};

use super::{
    crowd::{Crowd, Supply},
    pacer::Pacer,
    window::{GROUPS, Window},
};
use crate::{Moment, engine::tab::Tab, quantity::Rate};

/// A tab gets this part of the room that is left, so that many threads can have one.
const TAB_PART: u32 = 64;
const LARGEST_TAB: u16 = 4096;

pub(in crate::engine) enum Measure {
    /// With how long a group of requests is.
    Strict(Rate, Duration),
    Paced(Pacer),
    InFlight(u32),
}

/// Each measure uses its own fields.
#[derive(Default)]
pub(super) struct Account {
    window: Window,
    /// The open tabs, each with its caller. All that they take belongs to the window's newest group.
    tabs: Vec<(Arc<Tab>, u64)>,
    /// The room that they were given.
    lent: u32,
    rested: Moment,
    last_spent: Moment,
    pub(super) in_flight: u32,
    pub(super) was_refused: bool,
    /// The requests, admitted or not, since the fleet was last told.
    pub(super) asked: u32,
    /// Who has been asking, if the limit is fair.
    pub(super) crowd: Option<Box<Crowd>>,
}

impl Measure {
    pub(in crate::engine) fn rate(rate: Rate, burst: Option<u32>) -> Self {
        Self::in_groups(rate, burst, GROUPS)
    }

    /// A share of a fleet limit. It is counted more finely, since its losses add to those of dividing the limit.
    pub(super) fn share(rate: Rate, burst: Option<u32>) -> Self {
        Self::in_groups(rate, burst, 4 * GROUPS)
    }

    fn in_groups(rate: Rate, burst: Option<u32>, groups: u32) -> Self {
        burst.and_then(|burst| Pacer::new(rate, burst)).map_or(Self::Strict(rate, rate.period / groups), Self::Paced)
    }
}

impl Account {
    /// An account that will not allocate again.
    pub(super) fn with_room() -> Self {
        Self { window: Window::with_room(), ..Self::default() }
    }

    /// Finds whether `caller` has room for a request, or how long it would have to wait.
    #[inline]
    pub(super) fn check(&mut self, measure: &Measure, caller: u64, now: Moment) -> Result<(), Option<Duration>> {
        let verdict = match measure {
            Measure::Strict(rate, _) => {
                let room = self.room(*rate, now);
                let kept = self.kept_from(caller, Supply { rate: *rate, room, burst: None }, now);
                if room > kept { Ok(()) } else { Err(self.window.wait(*rate, kept, now)) }
            }
            Measure::Paced(pacer) => {
                // What was spent under a slower rate comes back at this one.
                self.rested = self.rested.min(self.last_spent + pacer.refill);
                let kept =
                    if self.crowd.is_some() { self.kept_from(caller, pacer.supply(self.rested, now), now) } else { 0 };
                pacer.ask(self.rested.max(now) + pacer.interval * kept, now).map(drop).map_err(Some)
            }
            Measure::InFlight(most) => (self.in_flight < *most).then_some(()).ok_or(None),
        };
        if verdict.is_err() {
            self.was_refused = true;
            self.asked = self.asked.saturating_add(1);
            self.crowd.iter_mut().for_each(|crowd| crowd.refused(caller, now));
        }
        verdict
    }

    /// Spends the room that [`check`](Self::check) found. While much is left, some goes on `tab` for the next requests.
    #[inline]
    pub(super) fn spend(&mut self, measure: &Measure, caller: u64, tab: Option<&Arc<Tab>>, now: Moment) {
        self.note(caller, 1, now);
        match measure {
            Measure::Strict(rate, group) => {
                self.window.spend(*group, 1, now);
                let room = rate.count.saturating_sub(self.window.total()).saturating_sub(self.lent);
                let size = u16::try_from(room / TAB_PART).unwrap_or(u16::MAX).min(LARGEST_TAB);
                let is_calm =
                    !is_scarce(room, *rate) && !self.crowd.as_ref().is_some_and(|crowd| crowd.is_pressed(now));
                if let Some(tab) = tab.filter(|_| size > 0 && is_calm) {
                    self.lent += u32::from(size);
                    if tab.grant(size, self.window.closes()) {
                        self.tabs.push((Arc::clone(tab), caller));
                    }
                }
            }
            Measure::Paced(pacer) => {
                self.rested = pacer.ask(self.rested, now).unwrap_or(self.rested);
                self.last_spent = self.last_spent.max(now);
            }
            Measure::InFlight(_) => self.in_flight += 1,
        }
    }

    /// How much forgetting the account would give back.
    pub(super) fn owed(&mut self, measure: &Measure, now: Moment) -> u64 {
        match measure {
            Measure::Strict(rate, _) => {
                self.close_tabs();
                self.window.spent(rate.period, now).into()
            }
            Measure::Paced(_) => self.rested.0.saturating_sub(now.0),
            Measure::InFlight(_) => self.in_flight.into(),
        }
    }

    /// The admitted requests that will still count at `then`.
    pub(super) fn held(&self, period: Duration, then: Moment) -> u32 {
        self.window.counting_at(period, then)
    }

    /// Takes back the room on all tabs, and counts what they took.
    pub(super) fn close_tabs(&mut self) {
        while let Some((tab, caller)) = self.tabs.pop() {
            if let (taken @ 1.., last) = tab.close() {
                self.window.add_to_newest(taken, last);
                self.note(caller, taken, last);
            }
        }
        self.lent = 0;
    }

    /// The room in a strict limit. It is exact wherever it is scarce.
    #[inline]
    fn room(&mut self, rate: Rate, now: Moment) -> u32 {
        if self.lent > 0 {
            let room = rate.count.saturating_sub(self.window.total()).saturating_sub(self.lent);
            if now >= self.window.closes() || is_scarce(room, rate) {
                self.close_tabs();
            } else {
                return room;
            }
        }
        rate.count.saturating_sub(self.window.spent(rate.period, now))
    }

    #[inline]
    fn kept_from(&mut self, caller: u64, supply: Supply, now: Moment) -> u32 {
        self.crowd.as_mut().map_or(0, |crowd| crowd.kept_from(caller, supply, now))
    }

    #[inline]
    fn note(&mut self, caller: u64, admitted: u32, now: Moment) {
        self.asked = self.asked.saturating_add(admitted);
        self.crowd.iter_mut().for_each(|crowd| crowd.admitted(caller, admitted, now));
    }
}

fn is_scarce(room: u32, rate: Rate) -> bool {
    room <= rate.count / 4
}
