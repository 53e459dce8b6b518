//! One node's share of a fleet limit.
//!
//! Requests wait for the budget's lock, so the exchange holds it for only a little work at a time.

use std::{cmp::Reverse, mem, time::Duration};

use foldhash::HashMap;

use super::{
    Budget,
    account::{Account, Measure},
};
use crate::{
    Moment,
    engine::fleet::{HORIZON, Need, Needs, TOLD_KEYS, Told},
    quantity::Rate,
    rules::Per,
};

const ACCOUNTS_AT_ONCE: usize = 128;
const SHORTEST_SPAN: Duration = Duration::from_millis(100);

/// A fleet limit's rate and burst.
pub(super) type Whole = (Rate, Option<u32>);

pub(super) struct Shares {
    /// For a key that the fleet has not divided.
    usual: Share,
    by_key: HashMap<u64, Share>,
    counting_since: Option<Moment>,
}

/// A part of the whole limit, and the limit that this makes.
struct Share(f64, Measure);

impl Budget {
    pub(in crate::engine) fn is_fleet(&self) -> bool {
        self.whole.is_some()
    }

    /// Has one budget for all start from an even share. A new key of any other has the whole limit on each node, since
    /// one client's requests often go to a single node.
    pub(in crate::engine) fn assume_one_of(&self, nodes: usize) {
        if let Some(whole) = self.whole.filter(|_| self.per == Per::Node)
            && let Some(shares) = &mut self.shared.books.lock().shares
        {
            shares.usual = Share::of(whole, whole.0.count.div_ceil(u32::try_from(nodes).unwrap_or(u32::MAX).max(1)));
        }
    }

    /// What has been asked of a fleet limit since the last call.
    pub(in crate::engine) fn take_needs(&self, now: Moment) -> Option<Needs> {
        let period = self.whole?.0.period;
        let since = self.shared.books.lock().shares.as_mut()?.counting_since.replace(now);
        let seconds = now.since(since.unwrap_or(now)).max(SHORTEST_SPAN).as_secs_f32();
        let mut needs = Vec::new();
        self.each_account(|key, account| {
            account.close_tabs();
            let (asked, held) = (mem::take(&mut account.asked), account.held(period, now + HORIZON));
            let need = Need { per_second: asked as f32 / seconds, held, seconds: period.as_secs() as u32 };
            needs.extend((asked > 0 || held > 0).then_some((Reverse(asked.saturating_add(held)), key, need)));
        });
        if needs.len() > TOLD_KEYS {
            needs.select_nth_unstable_by_key(TOLD_KEYS, |(weight, key, _)| (*weight, *key));
        }
        Some(needs.into_iter().take(TOLD_KEYS).map(|(_, key, need)| (key, need)).collect())
    }

    pub(in crate::engine) fn divide(&self, told: &Told<'_>) {
        let Some(whole) = self.whole else { return };
        let mut by_key = told.shares(whole.0).map(|(key, count)| (key, Share::of(whole, count))).collect();
        if let Some(shares) = &mut self.shared.books.lock().shares {
            mem::swap(&mut shares.by_key, &mut by_key);
        }
        if self.gives_tabs() {
            self.each_account(|_, account| account.close_tabs());
        }
    }

    /// An account that is opened or moved meanwhile may be left for the next round.
    fn each_account(&self, mut visit: impl FnMut(u64, &mut Account)) {
        for first in (0..).step_by(ACCOUNTS_AT_ONCE) {
            let mut books = self.shared.books.lock();
            let Some(rest) = books.table.accounts.get_range_mut(first..) else { return };
            rest.iter_mut().take(ACCOUNTS_AT_ONCE).for_each(|(key, account)| visit(*key, account));
            parking_lot::MutexGuard::unlock_fair(books);
        }
    }
}

impl Shares {
    /// All of the limit, until more is known.
    pub(super) fn new(whole: Whole) -> Self {
        Self { usual: Share::part(whole, 1.0), by_key: HashMap::default(), counting_since: None }
    }

    #[inline]
    pub(super) fn measure(&self, key: u64) -> &Measure {
        &self.by_key.get(&key).unwrap_or(&self.usual).1
    }

    /// Keeps each part when the rule is edited.
    pub(super) fn change_whole(&mut self, whole: Whole) {
        for share in self.by_key.values_mut().chain([&mut self.usual]) {
            *share = Share::part(whole, share.0);
        }
    }

    /// Notes a request, so that the first demand is measured from the first one.
    #[inline]
    pub(super) fn begin(&mut self, now: Moment) {
        self.counting_since.get_or_insert(now);
    }
}

impl Share {
    fn of(whole: Whole, count: u32) -> Self {
        Self::part(whole, f64::from(count) / f64::from(whole.0.count.max(1)))
    }

    fn part((rate, burst): Whole, part: f64) -> Self {
        let scaled = |count: u32| (f64::from(count) * part).round() as u32;
        // With room for one request alone, a paced limit loses the time until the next one comes.
        let burst = burst.map(|burst| scaled(burst).max(burst.min(2)));
        Self(part, Measure::share(Rate { count: scaled(rate.count), ..rate }, burst))
    }
}
