//! The fewest refusals: what is left over when requests come at the best times, to the nodes that have room.

use std::time::Duration;

use super::{Load, Member, steady};
use crate::{engine::Allowance, foresight::Past, history::Window, traffic::Bucket};

const BUCKETS_A_WINDOW: usize = (Window::SECONDS / Bucket::SECONDS) as usize;

/// What has been admitted up to a bucket is at most what had been some buckets before, and all that those can admit.
pub(super) fn refusals(allowance: &Allowance, is_fleet: bool, members: &[Member<'_>], past: &Past) -> Vec<u64> {
    let mut load = Load::at_least(members, past);
    let mut spans = spans(allowance, load.total.len());
    if is_fleet {
        // Shares that are catching up with a change can add up to anything.
        let paces = steady::settled(&load, allowance.count);
        load.total.iter_mut().zip(paces).filter(|(_, pace)| pace.is_none()).for_each(|(total, _)| *total = 0);
        load.busiest.clone_from(&load.total);
        let nodes = past.fleet.iter().map(|fleet| u64::from(fleet.crowd)).max().unwrap_or(0);
        for (_, most) in &mut spans {
            *most = ((*most as f64 * (1.0 + Allowance::FLEET_ERROR)) as u64).saturating_add(nodes);
        }
    }
    let crowds: Vec<_> = spans.iter().map(|(buckets, _)| crowds(past, *buckets)).collect();
    let (one_bucket, mut admitted) = (spans[0].1, vec![0_u64]);
    let refused = |(at, total): (usize, &u64)| {
        let budgets = |nodes: u32| if is_fleet { 1 } else { u64::from(nodes.max(1)) };
        let own = (total - load.busiest[at].saturating_sub(one_bucket))
            .min(one_bucket.saturating_mul(budgets(past.fleet[at].nodes)));
        let caps = spans.iter().zip(&crowds).map(|((buckets, most), crowds)| {
            let room = most.saturating_mul(budgets(crowds[at / BUCKETS_A_WINDOW]));
            admitted[(at + 1).saturating_sub(*buckets)].saturating_add(room)
        });
        let passed = caps.fold(admitted[at] + own, u64::min).saturating_sub(admitted[at]);
        admitted.push(admitted[at] + passed);
        total - passed
    };
    load.total.iter().enumerate().map(refused).collect()
}

/// Numbers of buckets, from one up, each with the most that it admits. Each is tighter than the shorter ones.
fn spans(allowance: &Allowance, longest: usize) -> Vec<(usize, u64)> {
    let bucket = Duration::from_secs(Bucket::SECONDS);
    let periods = (0..16).map(|n| ((allowance.rate.period.as_nanos() << n) / bucket.as_nanos()) as usize);
    let mut lengths: Vec<_> = periods.chain((0..20).map(|n| 1 << n)).map(|len| len.clamp(1, longest.max(1))).collect();
    lengths.sort_unstable();
    let mut spans: Vec<(usize, u64)> = Vec::new();
    for buckets in lengths {
        let most = allowance.most(bucket * buckets as u32);
        let pace = |(buckets, most): (usize, u64)| most as f64 / buckets as f64;
        if spans.last().is_none_or(|last| pace((buckets, most)) < pace(*last) * 0.995) {
            spans.push((buckets, most));
        }
    }
    spans
}

/// For each window, the nodes that can have had traffic in a span of `buckets` that ends in it.
fn crowds(past: &Past, buckets: usize) -> Vec<u32> {
    let own: Vec<u32> = past.fleet.iter().step_by(BUCKETS_A_WINDOW).map(|fleet| fleet.crowd).collect();
    let back = (buckets - 1).div_ceil(BUCKETS_A_WINDOW);
    (0..own.len()).map(|at| own[at.saturating_sub(back)..=at].iter().copied().max().unwrap_or(0)).collect()
}
