//! Turning a block back into the records that would make it.

use std::{collections::BTreeMap, ops::Range};

use weirgate_core::{
    history::{Block, Lane, Record, Track, Window},
    traffic::{Bucket, Counts, Histogram, Outcome, Report, Row, RuleTally},
};

const BUCKETS: usize = (Window::SECONDS / Bucket::SECONDS) as usize;
const BUCKETS_A_MINUTE: usize = (60 / Bucket::SECONDS) as usize;
/// Bounds the records that a damaged count of nodes could ask for.
const MOST_NODES: u64 = 10_000;

/// Adds records of the buckets that `theirs` has and `ours` does not. Returns in how many others `theirs` has more.
///
/// A bucket of one node is `instance`'s. One of several is dealt out so that the number of nodes and the busiest
/// one's count stay as they were.
pub(super) fn missing(instance: &str, theirs: &Block, ours: &Block, records: &mut Vec<Record>) -> usize {
    let our_lanes: BTreeMap<_, _> = ours.lanes().collect();
    let first = theirs.window().span().start / Bucket::SECONDS;
    let lacked: Vec<bool> = (0..BUCKETS).map(|at| ours.lanes().all(|(_, lane)| lane.total(at) == 0)).collect();
    let mut reports = BTreeMap::<(usize, u64), Report>::new();
    for (track, lane) in theirs.lanes() {
        let mut timed_minute = None;
        for at in (0..BUCKETS).filter(|at| lacked[*at] && lane.total(*at) > 0) {
            let mut latency = Histogram::default();
            if timed_minute.replace(at / BUCKETS_A_MINUTE) != Some(at / BUCKETS_A_MINUTE) {
                latency = further_latency(lane, our_lanes.get(track).copied(), at..at + 1);
            }
            for (node, counts) in (0..).zip(dealt(lane, at, theirs.nodes()[at].clamp(1, MOST_NODES))) {
                let report = reports.entry((at, node)).or_insert_with(|| empty(Bucket(first + at as u64)));
                add(report, track, counts, std::mem::take(&mut latency));
            }
        }
    }
    let name = |node: u64| if node == 0 { instance.into() } else { format!("{instance}-{node}").into() };
    records.extend(reports.into_iter().map(|((_, node), report)| Record::new(name(node), report)));
    let has_more = |at: usize| {
        theirs.lanes().any(|(track, lane)| lane.total(at) > our_lanes.get(track).map_or(0, |ours| ours.total(at)))
    };
    (0..BUCKETS).filter(|at| !lacked[*at] && has_more(*at)).count()
}

/// A record that shows only that `track` had traffic in `bucket`.
pub(super) fn sighting(track: &Track, bucket: Bucket) -> Record {
    let (mut report, mut counts) = (empty(bucket), Counts::default());
    counts[Outcome::Ok] = 1;
    add(&mut report, track, counts, Histogram::default());
    Record::new("".into(), report)
}

/// Each node's counts: the busiest one's first, and the rest evenly.
fn dealt(lane: &Lane, at: usize, nodes: u64) -> impl Iterator<Item = Counts> {
    let mut left = Outcome::ALL.map(|outcome| lane.counts(outcome).get(at).copied().unwrap_or(0));
    let (mut total, busiest) = (lane.total(at), lane.busiest().get(at).copied());
    (0..nodes).map_while(move |node| {
        let even = total.div_ceil(nodes - node);
        let mut share = busiest.filter(|_| node == 0).map_or(even, |busiest| busiest.clamp(even, total));
        total -= share;
        let mut counts = Counts::default();
        for (outcome, left) in Outcome::ALL.into_iter().zip(&mut left) {
            counts[outcome] = share.min(*left);
            (share, *left) = (share - counts[outcome], *left - counts[outcome]);
        }
        (counts.total() > 0).then_some(counts)
    })
}

/// Latency is kept by the minute, and part of this one may have been copied before.
fn further_latency(theirs: &Lane, ours: Option<&Lane>, buckets: Range<usize>) -> Histogram {
    let ours: BTreeMap<_, _> = ours.map(|lane| lane.latency(buckets.clone())).unwrap_or_default().bins().collect();
    let mut further = Histogram::default();
    for (bin, count) in theirs.latency(buckets).bins() {
        further.add(bin, count.saturating_sub(ours.get(&bin).copied().unwrap_or(0)));
    }
    further
}

fn empty(bucket: Bucket) -> Report {
    Report { bucket, rows: Vec::new(), rules: Vec::new() }
}

fn add(report: &mut Report, track: &Track, counts: Counts, latency: Histogram) {
    match track.series() {
        Some(series) => report.rows.push(Row { series, counts, latency }),
        None => {
            let (refused, shadowed) = (counts[Outcome::Denied], counts[Outcome::Ok]);
            report.rules.push(RuleTally { rule: track.name.to_string(), refused, shadowed });
        }
    }
}
