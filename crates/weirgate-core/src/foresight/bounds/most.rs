//! The most refusals.
//!
//! A node refuses only after it has admitted `count` within `memory`. So its refusals can be covered with spans that do
//! not overlap, in each of which at least `count` passed, and it loses at most the share of each that is over `count`.
//! That holds however requests fall within their buckets, and is the worst case. Steady traffic has a tighter bound.

use std::{collections::VecDeque, time::Duration};

use super::{
    Bounds, Load, Member, lookback, span_sums,
    steady::{self, Pace},
};
use crate::{
    engine::{Allowance, Fairness},
    foresight::{Cause, Past},
    traffic::Bucket,
};

/// How much faster than its count shows a steady bucket may have run in part. A fair limit's margin covers that.
const UNEVENNESS: f64 = 1.03;
/// How many standard deviations chance may add.
const DEVIATIONS: f64 = 3.0;
/// Fewer expected refusals than this are none.
const NEGLIGIBLE: f64 = 1e-3;

pub(super) struct Room {
    pub(super) count: u32,
    pub(super) memory: Duration,
    /// Set if some can be held back for light callers.
    pub(super) fair: Option<Fairness>,
    /// The whole limit, if several nodes divide it.
    pub(super) fleet: Option<Allowance>,
}

pub(super) fn bounds(room: &Room, members: &[Member<'_>], past: &Past) -> Bounds {
    let back = lookback(room.memory);
    let (begins, goes_on) = room.fair.map_or((1.0, 1.0), |fair| (fair.begins, fair.goes_on));
    let part = |count: u32, share: f64| (f64::from(count) * share).floor().max(count.min(1).into());
    let peak: f64 = members.iter().map(|member| f64::from(member.trail.peak)).sum();
    if room.fleet.is_none() && peak * (back + 1) as f64 <= part(room.count, begins) {
        return Bounds::default();
    }
    let load = Load::at_most(members, past);
    let count = room.fleet.map_or(room.count, |whole| least_share(&whole, &load, past));
    let (sums, floor) = (span_sums(&load.busiest, back), part(count, goes_on));
    if sums.iter().all(|sum| *sum as f64 <= part(count, begins)) {
        return Bounds::default();
    }
    let hot: Vec<bool> = sums.iter().map(|sum| *sum as f64 > floor).collect();
    let shares: Vec<f64> = peaks_ahead(&sums, back).map(|peak| (1.0 - floor / peak.max(1) as f64).max(0.0)).collect();
    let worst = due(&load, &hot, &shares, |at| shares[at] * load.total[at] as f64);

    let paces =
        if room.fleet.is_some() { steady::settled(&load, room.count) } else { steady::paces(&load, room.count) };
    let busy: Vec<u64> =
        paces.iter().zip(&load.total).map(|(pace, total)| (pace.is_some() && *total > 0).into()).collect();
    let (behind, mut chance, mut variance) = (span_sums(&busy, back), vec![0.0; hot.len()], 0.0);
    let mut expected = vec![0.0; hot.len()];
    for (at, total) in load.total.iter().map(|total| *total as f64).enumerate() {
        expected[at] = match paces[at] {
            _ if shares[at] == 0.0 || total == 0.0 => 0.0,
            Some(pace) => {
                let (share, by_chance) = room.steady_share(&load, pace, past);
                chance[at] = by_chance * total;
                variance += chance[at] * pace.clump;
                share * total
            }
            // A steady neighbour has been given its whole part of the budget.
            None if behind[at] + behind[(at + back).min(hot.len() - 1)] > 0 => total,
            None => shares[at] * total,
        };
    }
    let by_chance: f64 = chance.iter().sum();
    let margin = if by_chance < NEGLIGIBLE { -1.0 } else { DEVIATIONS * f64::sqrt(variance) / by_chance };
    let likely = due(&load, &hot, &shares, |at| expected[at] + chance[at] * margin);

    let (at_worst, steadily): (u64, u64) = (worst.iter().sum(), likely.iter().sum());
    let (most, causes) = if steadily < at_worst { (likely, vec![Cause::Arrivals]) } else { (worst, Vec::new()) };
    Bounds { least: Vec::new(), most, hot, worst: at_worst, causes }
}

impl Room {
    /// The share of a steady bucket that is refused, and the part of that which is owed to chance.
    fn steady_share(&self, load: &Load, pace: Pace, past: &Past) -> (f64, f64) {
        let total = load.total[pace.like].max(1) as f64;
        let mut count = f64::from(self.count) * self.fair.map_or(1.0, |fair| fair.steady);
        // Refusals are most when as many nodes as can be are as busy as the busiest.
        let mut each = (load.busiest[pace.like] as f64).clamp(1.0, total);
        if self.fleet.is_some() {
            let nodes = f64::from(past.fleet[pace.like].crowd.max(1));
            (count, each) = (count * (1.0 - Allowance::FLEET_ERROR) / nodes, total / nodes);
        }
        let offered = self.memory.as_secs_f64() / Bucket::SECONDS as f64 * self.fair.map_or(UNEVENNESS, |_| 1.0);
        let lost = |requests: f64| {
            let (all, sure) =
                (loss(count, requests * offered, pace.clump), (1.0 - count / (requests * offered)).max(0.0));
            (requests * all, requests * (all - sure).max(0.0))
        };
        let (nodes, full) = ((total / each).floor(), lost(each));
        let rest = Some(total - nodes * each).filter(|rest| *rest > 0.0).map_or((0.0, 0.0), lost);
        ((nodes * full.0 + rest.0) / total, (nodes * full.1 + rest.1) / total)
    }
}

/// What a node has of a fleet limit when traffic comes to it just after the fleet's peak has gone elsewhere.
fn least_share(whole: &Allowance, load: &Load, past: &Past) -> u32 {
    let peak = |back| span_sums(&load.total, back).into_iter().max().unwrap_or(0);
    let nodes = past.fleet.iter().map(|fleet| fleet.crowd).max().unwrap_or(0);
    let held = if whole.rate.period.as_secs() > Bucket::SECONDS { peak(lookback(whole.rate.period)) } else { 0 };
    whole.least_share(nodes as usize, peak(1) as f32 / Bucket::SECONDS as f32, held.try_into().unwrap_or(u32::MAX))
}

/// The share of random arrivals that a budget of `count` refuses, when `offered` come in its memory in clumps of `clump`.
///
/// Each request holds a place for a fixed time, so this is Erlang's loss formula. Stopping its sum early overstates it.
fn loss(count: f64, offered: f64, clump: f64) -> f64 {
    let places = (count / clump).floor();
    if places < 1.0 {
        return 1.0;
    }
    let (step, mut term, mut sum) = (count / (offered * places), 1.0, 1.0);
    for taken in 0..(places as u32).min(1000) {
        term *= (places - f64::from(taken)) * step;
        sum += term;
        if sum > 1e12 || term < sum * 1e-4 {
            break;
        }
    }
    1.0 / sum
}

/// For each bucket, the largest of its sum and the `ahead` after it.
fn peaks_ahead(sums: &[u64], ahead: usize) -> impl Iterator<Item = u64> {
    let (mut falling, mut next) = (VecDeque::<usize>::new(), 0);
    (0..sums.len()).map(move |at| {
        while next < sums.len() && next <= at + ahead {
            while falling.pop_back_if(|last| sums[*last] <= sums[next]).is_some() {}
            falling.push_back(next);
            next += 1;
        }
        falling.pop_front_if(|first| *first < at);
        sums[falling[0]]
    })
}

/// Moves what each bucket `owes` on to the buckets that can have refused, in whole requests.
fn due(load: &Load, hot: &[bool], shares: &[f64], owes: impl Fn(usize) -> f64) -> Vec<u64> {
    let mut debt = 0.0_f64;
    let pay = |at: usize| {
        debt = if shares[at] > 0.0 { debt + owes(at) } else { debt.min(0.0) };
        let paid = if hot[at] { ((debt - 1e-6).ceil() as u64).min(load.total[at]) } else { 0 };
        debt -= paid as f64;
        paid
    };
    (0..hot.len()).map(pay).collect()
}
