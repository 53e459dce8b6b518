//! Fair refusal: once a shared limit is reached, room is kept for the lighter callers, and the heaviest goes without.
//!
//! The limit is divided by priority and then evenly, and what a caller does not need goes to the others. A caller whose
//! part covers its demand is *light*. Each caller may take room only while more is left than is kept from it.

use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::window::{GROUPS, Window};
use crate::{Moment, quantity::Rate};

/// Any more callers count as one.
const MOST_CALLERS: usize = 1024;
const OTHERS: u64 = 0;
/// A caller that is silent for this long, and for four periods, has no room kept for it.
const MEMORY: Duration = Duration::from_secs(60);
/// The most that is kept for light callers beyond their demand, and for new ones before the limit is reached.
const HEADROOM: f32 = 0.1;
const FORESIGHT: f32 = 0.15;

/// The callers of one budget.
#[derive(Default)]
pub(super) struct Crowd {
    members: IndexMap<u64, Member, RandomState>,
    period: Duration,
    group: Duration,
    pressed_until: Moment,
    next_review: Moment,
    /// The room that the last request left. If there is more now, the parts are out of date.
    room: u32,
    for_light: u32,
    for_heavy: u32,
}

/// What there is to share.
#[derive(Clone, Copy)]
pub(super) struct Supply {
    pub(super) rate: Rate,
    pub(super) room: u32,
    /// The most room that a paced limit ever has.
    pub(super) burst: Option<u32>,
}

struct Member {
    priority: i32,
    admitted: Window,
    refused: Window,
    /// The first and the last request of its present run, in which it was never silent for a period.
    run: (Moment, Moment),
    /// Its requests in a period, lately, and until when that figure stands against a lower one.
    peak: (u32, Moment),
    demand: u32,
    /// Whether its demand is a forecast.
    is_starting: bool,
    is_light: bool,
    /// How many more requests its part has room for.
    credit: u32,
    /// How much of the kept room is for it.
    kept: u32,
}

impl Crowd {
    /// Notes a caller, and tells the key that it goes by.
    #[inline]
    pub(super) fn join(&mut self, caller: u64, priority: i32, now: Moment) -> u64 {
        match self.members.get_mut(&caller) {
            Some(member) => {
                member.priority = priority;
                caller
            }
            None => self.welcome(caller, priority, now),
        }
    }

    /// How much of the room `caller` must leave to the others.
    #[inline]
    pub(super) fn kept_from(&mut self, caller: u64, supply: Supply, now: Moment) -> u32 {
        let Supply { rate, room, burst } = supply;
        let was_freed = burst.is_none() && room > self.room;
        if self.period != rate.period {
            (self.period, self.group) = (rate.period, rate.period / GROUPS);
        }
        self.room = room;
        if room == 0 {
            self.next_review = if self.is_pressed(now) { self.next_review } else { now };
            self.pressed_until = now + rate.period + rate.period / 2;
        }
        let is_near = burst.is_none() && room as f32 <= rate.count as f32 * FORESIGHT;
        if self.members.len() == 1 || !(is_near || self.is_pressed(now)) {
            self.next_review = now;
            return 0;
        }
        if was_freed || now >= self.next_review {
            self.review(supply, now);
        }
        // A paced limit has little room at any one time, and the heavy must be able to reach it.
        let most = |eighths: u64| burst.map_or(u32::MAX, |burst| (u64::from(burst) * eighths / 8) as u32);
        match self.members.get(&caller).filter(|member| member.credit > 0) {
            Some(member) if member.is_light => 0,
            Some(_) => self.for_light.min(most(4)),
            None => self.for_light.min(most(4)).saturating_add(self.for_heavy).min(most(6)),
        }
    }

    #[inline]
    pub(super) fn admitted(&mut self, caller: u64, count: u32, now: Moment) {
        self.room = self.room.saturating_sub(count);
        let Some(member) = self.members.get_mut(&caller) else { return };
        member.seen(self.period, now);
        member.admitted.spend(self.group, count, now);
        member.credit = member.credit.saturating_sub(count);
        let used = member.kept.min(count);
        member.kept -= used;
        let kept = if member.is_light { &mut self.for_light } else { &mut self.for_heavy };
        *kept = kept.saturating_sub(used);
    }

    pub(super) fn refused(&mut self, caller: u64, now: Moment) {
        if let Some(member) = self.members.get_mut(&caller) {
            member.seen(self.period, now);
            member.refused.spend(self.group, 1, now);
        }
    }

    /// Whether the limit has been reached lately.
    #[inline]
    pub(super) fn is_pressed(&self, now: Moment) -> bool {
        now < self.pressed_until
    }

    #[cold]
    fn welcome(&mut self, caller: u64, priority: i32, now: Moment) -> u64 {
        if self.members.len() >= MOST_CALLERS && now >= self.next_review {
            self.forget_the_silent(now);
        }
        let (caller, priority) = if self.members.len() < MOST_CALLERS { (caller, priority) } else { (OTHERS, 0) };
        self.members.entry(caller).or_insert_with(|| {
            self.next_review = now;
            Member {
                priority,
                admitted: Window::with_room(),
                refused: Window::default(),
                run: (now, now),
                peak: (0, now),
                demand: 0,
                is_starting: false,
                is_light: true,
                credit: 0,
                kept: 0,
            }
        });
        caller
    }

    fn forget_the_silent(&mut self, now: Moment) {
        let memory = MEMORY.max(self.period * 4);
        self.members.retain(|_, member| now < member.run.1 + memory);
    }

    /// Divides the limit anew.
    fn review(&mut self, Supply { rate, .. }: Supply, now: Moment) {
        self.next_review = now + self.group;
        self.forget_the_silent(now);
        let heaviest = self.members.values().max_by_key(|member| member.admitted.total());
        let surge = heaviest.map_or(now, |member| member.run.0);
        let asked: u64 = self.members.values_mut().map(|member| u64::from(member.weigh(rate.period, surge, now))).sum();
        if asked > rate.count.into() && self.is_pressed(now) {
            self.pressed_until = now + rate.period + rate.period / 2;
        }
        let is_pressed = self.is_pressed(now);
        self.members.sort_unstable_by(|_, a, _, b| b.priority.cmp(&a.priority).then(a.demand.cmp(&b.demand)));

        let is_flood = |member: &Member| member.run.0 == surge && member.is_starting && member.demand > rate.count;
        let foresees = self.members.values().any(is_flood);

        let (mut left, mut equals, mut headroom, mut is_crush) = (rate.count, 0, 0_u32, false);
        (self.for_light, self.for_heavy) = (0, 0);
        for place in 0..self.members.len() {
            if equals == 0 {
                let priority = self.members[place].priority;
                equals = self.members[place..].values().take_while(|other| other.priority == priority).count() as u32;
            }
            let member = &mut self.members[place];
            // With less than one request each, all compete for one, so that the lightest do not always get them.
            is_crush |= left < equals && member.demand > 0;
            let part = if is_crush { left.min(1) } else { left.div_ceil(equals) };
            let due = member.demand.min(part);
            equals -= 1;
            if !is_crush {
                left -= due;
            } else if equals == 0 {
                left = 0;
            }
            member.is_light = member.demand <= part && part > 0 && !is_crush;
            member.credit = part.saturating_sub(member.admitted.total());
            member.kept = due.saturating_sub(member.admitted.total());
            if !is_pressed {
                // Nobody is refused yet, but for the sake of a light caller that has begun along with a flood.
                member.credit = u32::MAX;
                if !(foresees && member.is_light && member.is_starting) {
                    member.kept = 0;
                    continue;
                }
            }
            if member.is_light {
                // For requests that come at random, 3.5 standard deviations of the change from one period to the next.
                let spare = ((5.0 * (member.demand as f32).sqrt()) as u32 + 1).min(part - due);
                self.for_light += member.kept;
                member.kept += spare;
                headroom = headroom.saturating_add(spare);
            } else {
                self.for_heavy += member.kept;
            }
        }
        let part = |share: f32| (rate.count as f32 * share).round() as u32;
        self.for_light = self.for_light.saturating_add(headroom.min(part(HEADROOM)));
        if !is_pressed {
            self.for_light = self.for_light.min(part(FORESIGHT));
        }
    }
}

impl Member {
    #[inline]
    fn seen(&mut self, period: Duration, now: Moment) {
        self.run = (if now > self.run.1 + period { now } else { self.run.0 }, now.max(self.run.1));
        self.admitted.spent(period, now);
        self.refused.spent(period, now);
    }

    /// Works out its demand, and tells how many requests it made in the last period.
    fn weigh(&mut self, period: Duration, surge: Moment, now: Moment) -> u32 {
        let asked = self.admitted.spent(period, now).saturating_add(self.refused.spent(period, now));
        if asked >= self.peak.0 || now > self.peak.1 {
            self.peak = (asked, now + period);
        }
        let forecast = self.forecast(asked, period, surge, now);
        (self.demand, self.is_starting) = (self.peak.0.max(forecast.unwrap_or(0)), forecast.is_some());
        asked
    }

    /// The requests of a whole period, if its run began within this one and is still going. A single request shows
    /// that only if it came in the heaviest caller's run, which began at `surge`.
    fn forecast(&self, asked: u32, period: Duration, surge: Moment, now: Moment) -> Option<u32> {
        let (first, last) = self.run;
        let gap = match asked {
            0 => None,
            1 => (first + period / GROUPS >= surge).then(|| now.since(first)),
            _ => Some(last.since(first) / (asked - 1)),
        }?;
        (now < first + period && now <= last + gap * 2).then(|| period.div_duration_f32(gap) as u32)
    }
}
