//! When a breaker can have been open. It surely was at no time, since the order of failures is not kept.

use std::time::Duration;

use super::{Bounds, Load, Member, lookback, span_sums};
use crate::{
    foresight::{Cause, Past, past::BUCKETS_A_MINUTE},
    quantity::Percent,
    rules::Breaker,
    traffic::Histogram,
};

/// With several nodes, this many successes for each show that each has had one.
const SPREAD: u64 = 8;

/// What one bucket can do to a breaker.
#[derive(Clone, Copy)]
struct Blow {
    opens: bool,
    fails_a_probe: bool,
}

pub(super) fn bounds(rule: &Breaker, members: &[Member<'_>], past: &Past) -> Bounds {
    let load = Load::at_most(members, past);
    let slow = rule.slower_than.map_or_else(|| vec![0; load.total.len()], |limit| slow_counts(members, &load, limit));
    // History counts a 4xx as an answer. Without a slow rate, slow requests can still show a hung app.
    let counts_answers = rule.failure_statuses.iter().flatten().any(|statuses| *statuses.start() < 500);
    let failed = match (counts_answers, rule.slow_rate) {
        (true, _) => &load.total,
        (_, Some(_)) => &load.bad,
        (_, None) if rule.slower_than.is_some() => &slow,
        _ => &load.bad,
    };
    let back = lookback(rule.window);
    let (requests, failures, slows) = (span_sums(&load.busiest, back), span_sums(failed, back), span_sums(&slow, back));
    let witnesses = |at: usize| match past.fleet[at].crowd {
        0 | 1 => 1,
        nodes => u64::from(nodes) * SPREAD,
    };

    let (mut worst, mut likely, mut streak) = (Vec::new(), Vec::new(), 0);
    for (at, total) in load.total.iter().copied().enumerate() {
        // Mixed among the answers, one node's failures are at most twice the share that all would be of its own.
        let mixed = |count: u64| count * 2 * u64::from(past.fleet[at].nodes.max(1));
        let by_rate = |rate: Option<Percent>, now: u64, lately: u64| {
            let Some(rate) = rate.filter(|_| now > 0) else { return [false; 3] };
            let least = u64::from(rule.min_requests);
            let opens = requests[at] >= least && rate.reached_by(lately, least);
            let is_dense = rate.reached_by(mixed(now), total);
            [opens, opens && is_dense, is_dense]
        };
        streak += failed[at];
        let in_a_row = rule.consecutive_failures.filter(|_| failed[at] > 0).map_or([false; 3], |most| {
            let share = (mixed(failed[at]) as f64 / total as f64).min(1.0);
            let (opens, is_dense) = (streak >= most.into(), total as f64 * share.powf(most.into()) > 1e-3);
            [opens, opens && is_dense, is_dense]
        });
        streak = if total.saturating_sub(failed[at]) >= witnesses(at) { failed[at] } else { streak };

        let ways = [
            by_rate(rule.failure_rate, failed[at], failures[at]),
            by_rate(rule.slow_rate, slow[at], slows[at]),
            in_a_row,
        ];
        let any = |which: usize| ways.iter().any(|way| way[which]);
        worst.push(Blow { opens: any(0), fails_a_probe: failed[at] + slow[at] > 0 });
        likely.push(Blow { opens: any(1), fails_a_probe: any(2) });
    }

    let open = |blows: Vec<Blow>| {
        // The buckets and then the successes that it still needs to close.
        let mut needs = (0, 0_u64);
        let refused = |(at, blow): (usize, Blow)| {
            let was_open = needs.1 > 0;
            needs = match needs {
                _ if blow.opens || (was_open && blow.fails_a_probe) => {
                    (lookback(rule.open_for) + 1, u64::from(rule.probes) * witnesses(at))
                }
                (0, successes) => (0, successes.saturating_sub(load.total[at])),
                (buckets, successes) => (buckets - 1, successes),
            };
            if was_open || blow.opens { load.total[at] } else { 0 }
        };
        blows.into_iter().enumerate().map(refused).collect::<Vec<u64>>()
    };
    let (most, worst) = (open(likely), open(worst).into_iter().sum());
    let hot = most.iter().map(|refused| *refused > 0).collect();
    Bounds { least: Vec::new(), most, hot, worst, causes: (worst > 0).then_some(Cause::Failures).into_iter().collect() }
}

/// For each bucket, the most requests that can have taken longer than `limit`. Latency is kept by the minute, and not
/// at all for requests that got no answer.
pub(in crate::foresight) fn slow_counts(members: &[Member<'_>], load: &Load, limit: Duration) -> Vec<u64> {
    let first_slow = Histogram::bin(limit.as_micros().try_into().unwrap_or(u64::MAX));
    let mut minutes = vec![0; load.total.len().div_ceil(BUCKETS_A_MINUTE)];
    for (at, latency) in members.iter().flat_map(|member| &member.trail.minutes) {
        let (first, counts) = latency.run();
        minutes[*at as usize / BUCKETS_A_MINUTE] += counts.iter().skip(first_slow.saturating_sub(first)).sum::<u64>();
    }
    (0..load.total.len()).map(|at| (minutes[at / BUCKETS_A_MINUTE] + load.bad[at]).min(load.total[at])).collect()
}
