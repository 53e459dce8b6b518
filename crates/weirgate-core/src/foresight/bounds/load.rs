//! Several rows of history, added up bucket by bucket.

use std::time::Duration;

use super::Member;
use crate::{foresight::Past, history::Side, traffic::Bucket};

/// Each list has an entry for each of the past's buckets.
pub(in crate::foresight) struct Load {
    pub(in crate::foresight) total: Vec<u64>,
    /// On the busiest node. Each row has its own, so that of several is only bounded.
    pub(in crate::foresight) busiest: Vec<u64>,
    /// The requests that a breaker may take for failures.
    pub(in crate::foresight) bad: Vec<u64>,
}

impl Load {
    /// All that the rule may be about.
    pub(in crate::foresight) fn at_most(members: &[Member<'_>], past: &Past) -> Self {
        let mut load = Self::sum(members.iter(), past, u64::saturating_add);
        for (busiest, fleet) in load.busiest.iter_mut().zip(&past.fleet).filter(|_| is_inbound(members)) {
            *busiest = fleet.busiest.1.min(*busiest);
        }
        load
    }

    /// What it is surely about.
    pub(super) fn at_least(members: &[Member<'_>], past: &Past) -> Self {
        let mut load = Self::sum(members.iter().filter(|member| member.doubt.is_none()), past, u64::max);
        for (at, fleet) in past.fleet.iter().enumerate().filter(|_| is_inbound(members)) {
            let others = fleet.received.saturating_sub(load.total[at]);
            load.busiest[at] = load.busiest[at].max(fleet.busiest.0.saturating_sub(others)).min(load.total[at]);
        }
        load
    }

    fn sum<'a>(members: impl Iterator<Item = &'a Member<'a>>, past: &Past, join: impl Fn(u64, u64) -> u64) -> Self {
        let [mut total, mut busiest, mut bad] = [(); 3].map(|()| vec![0; past.fleet.len()]);
        for member in members {
            for cell in &member.trail.cells {
                let at = cell.at as usize;
                total[at] += u64::from(cell.total);
                busiest[at] = join(busiest[at], cell.busiest.into());
                bad[at] += u64::from(cell.bad);
            }
        }
        Self { total, busiest, bad }
    }
}

/// How many buckets before a request's own the last `memory` can touch.
pub(in crate::foresight) fn lookback(memory: Duration) -> usize {
    memory.as_nanos().div_ceil(Duration::from_secs(Bucket::SECONDS).as_nanos()) as usize
}

/// Each count together with the `back` before it.
pub(in crate::foresight) fn span_sums(counts: &[u64], back: usize) -> Vec<u64> {
    let mut sum = 0;
    let slide = |(at, count): (usize, &u64)| {
        sum = sum + count - at.checked_sub(back + 1).map_or(0, |gone| counts[gone]);
        sum
    };
    counts.iter().enumerate().map(slide).collect()
}

fn is_inbound(members: &[Member<'_>]) -> bool {
    members.first().is_some_and(|member| member.track.side == Side::Inbound)
}
