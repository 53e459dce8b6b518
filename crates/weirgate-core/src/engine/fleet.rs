//! How nodes divide a fleet limit.
//!
//! Once a bucket, each node tells what it was asked, reads what all were, and works out its own share. All read the
//! same figures and use the same sum, so the shares add up to the limit with nobody in charge.

use std::{collections::BTreeMap, sync::atomic::Ordering::Relaxed, time::Duration};

use serde::{Deserialize, Serialize};

use super::{Engine, budget::Budget};
use crate::{Moment, quantity::Rate, traffic::Bucket};

/// From telling until the next shares are in force.
pub(super) const HORIZON: Duration = Duration::from_secs(Bucket::SECONDS + 1);
/// A node tells of this many keys of a rule, the busiest.
pub(super) const TOLD_KEYS: usize = 100;
/// However busy the others are, this much of a limit is divided evenly, so that an idle node can admit something.
const EVEN_PART: f64 = 0.01;

/// What one node was asked under each of its fleet limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Demand {
    rules: BTreeMap<String, Needs>,
    #[serde(skip)]
    is_gone: bool,
}

/// Each with the hash of its key.
pub(super) type Needs = Vec<(u64, Need)>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Need {
    pub(super) per_second: f32,
    /// The admitted requests that will still count when the next shares are in force.
    pub(super) held: u32,
    /// The limit's period, in which that runs out.
    pub(super) seconds: u32,
}

/// What the fleet has told of one limit.
pub(super) struct Told<'a> {
    present: Vec<&'a Needs>,
    gone: Vec<&'a Needs>,
    /// This node's place among those present.
    own: usize,
}

impl Demand {
    /// Whether the node has no fleet limit.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// What remains of it `age` after it was told, by a node that has since gone: what the node admitted still counts,
    /// and is taken to run out evenly.
    #[must_use]
    pub fn left_behind(&self, age: Duration) -> Self {
        let remains = |&(key, need): &(u64, Need)| {
            let held = (f64::from(need.held) * (1.0 - age.as_secs_f64() / f64::from(need.seconds))) as u32;
            (held > 0).then_some((key, Need { per_second: 0.0, held, ..need }))
        };
        let rules = self.rules.iter().map(|(name, needs)| (name.clone(), needs.iter().filter_map(remains).collect()));
        Self { rules: rules.filter(|(_, needs): &(_, Needs)| !needs.is_empty()).collect(), is_gone: true }
    }
}

impl Engine {
    /// Says how many nodes the service has. A fleet limit that has not been divided by demand is divided by that.
    pub fn set_fleet_size(&self, nodes: usize) {
        self.fleet_size.store(nodes, Relaxed);
        self.each_fleet_limit(|_, budget| budget.assume_one_of(nodes));
    }

    /// What this node has been asked since the last call.
    pub fn take_demand(&self, now: Moment) -> Demand {
        let mut demand = Demand::default();
        self.each_fleet_limit(|name, budget| demand.rules.extend(budget.take_needs(now).map(|needs| (name, needs))));
        demand
    }

    /// Takes the shares of the node `own`, given the latest demand of each node, itself included, and what
    /// the others have [left behind](Demand::left_behind).
    pub fn divide(&self, own: &str, fleet: &BTreeMap<String, Demand>) {
        self.each_fleet_limit(|name, budget| {
            let told = |gone: bool| {
                let nodes = fleet.iter().filter(move |(_, demand)| demand.is_gone == gone);
                nodes
                    .filter_map(|(node, demand)| Some((node, demand.rules.get(&name)?)))
                    .unzip::<_, _, Vec<_>, Vec<_>>()
            };
            let ((nodes, present), (_, gone)) = (told(false), told(true));
            if let Some(own) = nodes.iter().position(|node| *node == own) {
                budget.divide(&Told { present, gone, own });
            }
        });
    }

    fn each_fleet_limit(&self, mut visit: impl FnMut(String, &Budget)) {
        for live in self.compiled.load().rules() {
            if let Some(budget) = live.budget().filter(|budget| budget.is_fleet()) {
                visit(format!("{}/{}", live.source, live.id), budget);
            }
        }
    }
}

impl Told<'_> {
    /// This node's share of each key that is to be divided.
    pub(super) fn shares(&self, rate: Rate) -> impl Iterator<Item = (u64, u32)> {
        let mut keys = BTreeMap::<u64, (Vec<(usize, Need)>, u32)>::new();
        for (place, needs) in self.present.iter().enumerate() {
            needs.iter().for_each(|(key, need)| keys.entry(*key).or_default().0.push((place, *need)));
        }
        for (key, need) in self.gone.iter().copied().flatten() {
            let spent = &mut keys.entry(*key).or_default().1;
            *spent = spent.saturating_add(need.held);
        }
        let is_full = |place: usize| self.present[place].len() >= TOLD_KEYS;
        let full_lists = (0..self.present.len()).filter(|place| is_full(*place)).count();
        keys.into_iter().filter_map(move |(key, (needs, spent))| {
            let rate = Rate { count: rate.count.saturating_sub(spent), ..rate };
            // A node whose list is full may have left the key out, and would get too little. So such a key is divided
            // only once it is known to be at its limit.
            let is_known = needs.iter().filter(|(place, _)| is_full(*place)).count() == full_lists;
            let used = needs.iter().map(|(_, need)| f64::from(need.held) + f64::from(need.per_second) * span(rate));
            (is_known || used.sum::<f64>() >= rate.count.into())
                .then(|| (key, share(rate, &needs, self.present.len(), self.own)))
        })
    }
}

/// The seconds of demand that a share must cover.
fn span(rate: Rate) -> f64 {
    rate.period.min(HORIZON).as_secs_f64()
}

/// The share of the node at place `own` among `nodes`, given the needs of those that have any.
///
/// Each keeps what it holds. The rest goes by demand, but the further the fleet is below its limit, the more of it
/// goes evenly, to be there when demand moves. Rounding the running total makes the shares add up exactly.
pub(super) fn share(rate: Rate, needs: &[(usize, Need)], nodes: usize, own: usize) -> u32 {
    let before = |place: usize| needs.iter().filter(move |(other, _)| *other < place).map(|(_, need)| need);
    let asked = |place: usize| before(place).map(|need| f64::from(need.per_second.max(0.0))).sum::<f64>();
    let held = |place: usize| before(place).map(|need| u64::from(need.held)).sum::<u64>();
    let free = u64::from(rate.count).saturating_sub(held(nodes)) as f64;
    let wanted = asked(nodes) * span(rate);
    let even = if wanted > 0.0 { ((1.0 - wanted / free) / 2.0).max(EVEN_PART) } else { 1.0 };
    let running = |place: usize| {
        let by_demand = if wanted > 0.0 { asked(place) / asked(nodes) } else { 0.0 };
        (free * ((1.0 - even) * by_demand + even * place as f64 / nodes as f64)).round() as u64
    };
    let share = held(own + 1) - held(own) + running(own + 1).saturating_sub(running(own));
    share.min(rate.count.into()) as u32
}
