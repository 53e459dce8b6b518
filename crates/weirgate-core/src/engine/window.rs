//! The strict count: no span of a period's length admits more than the limit.

use std::{collections::VecDeque, time::Duration};

use crate::{Moment, quantity::Rate};

/// Requests within a 32nd of the period are remembered as one group, which counts until its last one is a period old.
/// So a request counts for at most 3.2% too long, and even traffic at 95% of the limit always fits.
const GROUPS: u32 = 32;

#[derive(Default)]
pub(super) struct Window {
    /// From the oldest: when the group's last request came, and how many it has.
    groups: VecDeque<(Moment, u32)>,
    /// When the newest group stops taking requests.
    closes: Moment,
    total: u32,
}

impl Window {
    /// A window that will never allocate again.
    pub(super) fn with_room() -> Self {
        Self { groups: VecDeque::with_capacity(GROUPS as usize + 2), ..Self::default() }
    }

    /// The requests that still count.
    #[inline]
    pub(super) fn spent(&mut self, rate: Rate, now: Moment) -> u32 {
        while let Some((_, count)) = self.groups.pop_front_if(|(last, _)| *last + rate.period < now) {
            self.total -= count;
        }
        self.total
    }

    /// How long until a full window has room.
    pub(super) fn wait(&self, rate: Rate, now: Moment) -> Option<Duration> {
        let mut left = self.total;
        let (last, _) = self.groups.iter().find(|(_, count)| {
            left -= count;
            left < rate.count
        })?;
        Some((*last + rate.period).since(now))
    }

    #[inline]
    pub(super) fn spend(&mut self, rate: Rate, now: Moment) {
        self.total += 1;
        match self.groups.back_mut() {
            // Threads read the clock before they get here, so time can seem to step back.
            Some((last, count)) if now < self.closes => (*last, *count) = (now.max(*last), *count + 1),
            _ => {
                self.groups.push_back((now, 1));
                self.closes = now + rate.period / GROUPS;
            }
        }
    }
}
