//! One node's share of a fleet limit.

use std::{cmp::Reverse, collections::BTreeMap, time::Duration};

use foldhash::HashMap;

use super::{account::Measure, table::Table};
use crate::{
    Moment,
    engine::fleet::{self, Need, Needs},
    quantity::Rate,
};

/// A node tells the fleet of this many keys of a rule, the busiest.
const TOLD_KEYS: usize = 100;

pub(super) struct Shares {
    rate: Rate,
    burst: Option<u32>,
    /// For a key that the fleet has not divided.
    usual: Share,
    by_key: HashMap<u64, Share>,
    counting_since: Option<Moment>,
}

/// A part of the whole limit, and the limit that this makes.
struct Share(f64, Measure);

impl Shares {
    /// All of the limit, until more is known.
    pub(super) fn new(rate: Rate, burst: Option<u32>) -> Self {
        Self { rate, burst, usual: Share::of(rate, burst, 1.0), by_key: HashMap::default(), counting_since: None }
    }

    #[inline]
    pub(super) fn measure(&self, key: u64) -> &Measure {
        &self.by_key.get(&key).unwrap_or(&self.usual).1
    }

    /// Keeps each part when the rule is edited.
    pub(super) fn change_whole(&mut self, rate: Rate, burst: Option<u32>) {
        (self.rate, self.burst) = (rate, burst);
        for share in self.by_key.values_mut().chain([&mut self.usual]) {
            *share = Share::of(rate, burst, share.0);
        }
    }

    pub(super) fn assume_one_of(&mut self, nodes: usize) {
        let count = self.rate.count.div_ceil(u32::try_from(nodes).unwrap_or(u32::MAX).max(1));
        self.usual = self.share(count);
    }

    /// Notes a request, so that the first demand is measured from the first one.
    #[inline]
    pub(super) fn begin(&mut self, now: Moment) {
        self.counting_since.get_or_insert(now);
    }

    /// What has been asked since the last call.
    pub(super) fn take_needs(&mut self, table: &mut Table, now: Moment) -> Needs {
        let span = now.since(self.counting_since.replace(now).unwrap_or(now));
        let seconds = span.max(Duration::from_millis(100)).as_secs_f32();
        let mut needs: Vec<(u32, u64, Need)> = Vec::new();
        for (key, account) in &mut table.accounts {
            account.close_tabs();
            let (asked, held) =
                (std::mem::take(&mut account.asked), account.held(self.rate.period, now + fleet::HORIZON));
            if asked > 0 || held > 0 {
                needs.push((asked.saturating_add(held), *key, Need { per_second: asked as f32 / seconds, held }));
            }
        }
        if needs.len() > TOLD_KEYS {
            needs.select_nth_unstable_by_key(TOLD_KEYS, |(weight, key, _)| (Reverse(*weight), *key));
        }
        needs.into_iter().take(TOLD_KEYS).map(|(_, key, need)| (key, need)).collect()
    }

    /// Takes this node's share of each key that any node has told of. `own` is its place among `nodes`.
    pub(super) fn divide(&mut self, nodes: &[&Needs], own: usize) {
        let mut by_key = BTreeMap::<u64, Vec<(usize, Need)>>::new();
        for (place, needs) in nodes.iter().enumerate() {
            needs.iter().for_each(|(key, need)| by_key.entry(*key).or_default().push((place, *need)));
        }
        let share = |needs: &[(usize, Need)]| self.share(fleet::share(self.rate, needs, nodes.len(), own));
        self.by_key = by_key.iter().map(|(key, needs)| (*key, share(needs))).collect();
    }

    fn share(&self, count: u32) -> Share {
        Share::of(self.rate, self.burst, f64::from(count) / f64::from(self.rate.count.max(1)))
    }
}

impl Share {
    fn of(rate: Rate, burst: Option<u32>, part: f64) -> Self {
        let scaled = |count: u32| (f64::from(count) * part).round() as u32;
        // With room for one request alone, a paced limit loses the time until the next one comes.
        let burst = burst.map(|burst| scaled(burst).max(burst.min(2)));
        Self(part, Measure::share(Rate { count: scaled(rate.count), ..rate }, burst))
    }
}
