//! The strict count: no span of a period's length admits more than the limit.

use std::{collections::VecDeque, time::Duration};

use crate::{Moment, quantity::Rate};

/// Requests within a 32nd of the period are remembered as one group, which counts until its last one is a period old.
/// So a request counts for at most 3.2% too long, and even traffic at 95% of the limit always fits.
pub(in crate::engine) const GROUPS: u32 = 32;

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
    pub(super) fn spent(&mut self, period: Duration, now: Moment) -> u32 {
        while let Some((_, count)) = self.groups.pop_front_if(|(last, _)| *last + period < now) {
            self.total -= count;
        }
        self.total
    }

    /// The same, as of when it was last asked.
    #[inline]
    pub(super) fn total(&self) -> u32 {
        self.total
    }

    /// When the newest group stops taking requests.
    #[inline]
    pub(super) fn closes(&self) -> Moment {
        self.closes
    }

    pub(super) fn counting_at(&self, period: Duration, then: Moment) -> u32 {
        self.groups.iter().filter(|(last, _)| *last + period >= then).map(|(_, count)| count).sum()
    }

    /// How long until there is more room than `kept`.
    pub(super) fn wait(&self, rate: Rate, kept: u32, now: Moment) -> Option<Duration> {
        let mut left = self.total;
        let (last, _) = self.groups.iter().find(|(_, count)| {
            left -= count;
            left < rate.count.saturating_sub(kept)
        })?;
        Some((*last + rate.period).since(now))
    }

    /// `group` is how long a new group takes requests.
    #[inline]
    pub(super) fn spend(&mut self, group: Duration, count: u32, now: Moment) {
        if now >= self.closes || self.groups.is_empty() {
            self.groups.push_back((now, 0));
            self.closes = now + group;
        }
        self.add_to_newest(count, now);
    }

    /// Adds requests that came while the newest group was open.
    #[inline]
    pub(super) fn add_to_newest(&mut self, count: u32, at: Moment) {
        if let Some((last, group)) = self.groups.back_mut() {
            let count = count.min(u32::MAX - self.total);
            // Threads read the clock before they get here, so time can seem to step back.
            (*last, *group, self.total) = (at.max(*last), *group + count, self.total + count);
        }
    }
}
