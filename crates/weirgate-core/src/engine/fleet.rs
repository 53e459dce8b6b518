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
/// However busy the others are, this much of a limit is divided evenly, so that an idle node can admit something.
const EVEN_PART: f64 = 0.01;

/// What one node was asked under each of its fleet limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Demand(BTreeMap<String, Needs>);

/// Each with the hash of its key.
pub(super) type Needs = Vec<(u64, Need)>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Need {
    pub(super) per_second: f32,
    /// The admitted requests that will still count when the next shares are in force.
    pub(super) held: u32,
}

impl Demand {
    /// Whether the node has no fleet limit.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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
        self.each_fleet_limit(|name, budget| demand.0.extend(budget.take_needs(now).map(|needs| (name, needs))));
        demand
    }

    /// Takes the shares of the node `own`, given the latest demand of each node, itself included.
    pub fn divide(&self, own: &str, fleet: &BTreeMap<String, Demand>) {
        self.each_fleet_limit(|name, budget| {
            let (nodes, needs): (Vec<_>, Vec<_>) =
                fleet.iter().filter_map(|(node, demand)| Some((node, demand.0.get(&name)?))).unzip();
            if let Some(own) = nodes.iter().position(|node| *node == own) {
                budget.divide(&needs, own);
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

/// The share of the node at place `own` among `nodes`, given the needs of those that have any.
///
/// Each keeps what it holds. The rest goes by demand, but the further the fleet is below its limit, the more of it
/// goes evenly, to be there when demand moves. Rounding the running total makes the shares add up exactly.
pub(super) fn share(rate: Rate, needs: &[(usize, Need)], nodes: usize, own: usize) -> u32 {
    let before = |place: usize| needs.iter().filter(move |(other, _)| *other < place).map(|(_, need)| need);
    let asked = |place: usize| before(place).map(|need| f64::from(need.per_second.max(0.0))).sum::<f64>();
    let held = |place: usize| before(place).map(|need| u64::from(need.held)).sum::<u64>();
    let free = u64::from(rate.count).saturating_sub(held(nodes)) as f64;
    let wanted = asked(nodes) * rate.period.min(HORIZON).as_secs_f64();
    let even = if wanted > 0.0 { ((1.0 - wanted / free) / 2.0).max(EVEN_PART) } else { 1.0 };
    let running = |place: usize| {
        let by_demand = if wanted > 0.0 { asked(place) / asked(nodes) } else { 0.0 };
        (free * ((1.0 - even) * by_demand + even * place as f64 / nodes as f64)).round() as u64
    };
    let share = held(own + 1) - held(own) + running(own + 1).saturating_sub(running(own));
    share.min(rate.count.into()) as u32
}
