//! Tells steady traffic from bursts, by how much its count changes from one bucket to the next.

use std::ops::Range;

use super::Load;
use crate::engine::Allowance;

/// The fewest buckets with no jump between them that show steadiness.
const SHORTEST_RUN: usize = 5;
/// Among bursts, a few buckets can be alike by chance. A shorter run than this counts only with little else around it.
const SURE_RUN: usize = 15;
/// How many buckets on each side the scatter is measured over.
const NEIGHBOURS: usize = 12;
/// Requests that come one by one at random have a scatter of 1, and those that come in clumps that of their size.
const RANDOM_SCATTER: f64 = 3.0;
/// A clump up to this share of a budget is small beside it.
const SMALL_CLUMP: f64 = 0.05;

/// How the requests of a steady bucket arrive.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    /// The bucket whose counts give the rate: its own, unless traffic began or ended within it.
    pub(super) like: usize,
    /// How many come at once, at most.
    pub(super) clump: f64,
}

/// For each bucket, its pace if it is steady beside a budget of `count`.
pub(super) fn paces(load: &Load, count: u32) -> Vec<Option<Pace>> {
    let mut paces = vec![None; load.total.len()];
    let runs = runs(load);
    for run in &runs {
        let (totals, busiest) = (Scatter::new(&load.total[run.clone()]), Scatter::new(&load.busiest[run.clone()]));
        for at in 0..run.len() {
            let near = at.saturating_sub(NEIGHBOURS)..(at + NEIGHBOURS).min(run.len() - 1);
            let scatter = totals.over(&near).max(busiest.over(&near));
            if scatter <= RANDOM_SCATTER.max(f64::from(count) * SMALL_CLUMP) {
                paces[run.start + at] = Some(Pace { like: run.start + at, clump: (scatter * 1.5).max(1.0) });
            }
        }
    }
    // A lone bucket between a run and a quieter time has some of each.
    let total = |at: Option<usize>| at.and_then(|at| load.total.get(at)).copied().unwrap_or(0);
    for run in &runs {
        let sides = [
            (run.start, run.start.checked_sub(1), run.start.checked_sub(2)),
            (run.end - 1, Some(run.end), Some(run.end + 1)),
        ];
        for (inner, edge, outer) in sides {
            if let Some(at) = edge.filter(|at| paces.get(*at).is_some_and(Option::is_none))
                && (total(outer)..load.total[inner]).contains(&total(edge))
            {
                paces[at] = paces[inner];
            }
        }
    }
    paces
}

/// The same, for the buckets in which the shares of a fleet limit have had the time to follow.
pub(super) fn settled(load: &Load, count: u32) -> Vec<Option<Pace>> {
    let mut paces = paces(load, count);
    let mut since_change = 0;
    for (at, pace) in paces.iter_mut().enumerate() {
        let is_calm = pace.is_some() && at > 0 && load.total[at - 1] > 0 && !jumps(load, at);
        since_change = if is_calm { since_change + 1 } else { 0 };
        *pace = pace.filter(|_| since_change >= Allowance::FLEET_LAG);
    }
    paces
}

fn runs(load: &Load) -> Vec<Range<usize>> {
    let len = load.total.len();
    let ends = (1..=len).filter(|at| *at == len || jumps(load, *at));
    let runs = ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end));
    let is_alone = |run: &Range<usize>| {
        let around = &load.total[run.start.saturating_sub(SURE_RUN)..(run.end + SURE_RUN).min(len)];
        around.iter().filter(|total| **total > 0).count() <= run.len() + 2
    };
    runs.filter(|run| run.len() >= SURE_RUN || (run.len() >= SHORTEST_RUN && is_alone(run))).collect()
}

/// Whether a bucket differs from the one before by more than chance and drift explain.
fn jumps(load: &Load, at: usize) -> bool {
    [&load.total, &load.busiest].into_iter().any(|counts| {
        let (before, now) = (counts[at - 1] as f64, counts[at] as f64);
        (now - before).abs() > 3.5 * (before + now).sqrt() + 0.1 * before.max(now)
    })
}

/// For each bucket, the running sums of the squared steps between counts, and of the counts on both their ends.
struct Scatter(Vec<(f64, f64)>);

impl Scatter {
    fn new(counts: &[u64]) -> Self {
        let sums = counts.windows(2).scan((0.0, 0.0), |sums, pair| {
            let (before, now) = (pair[0] as f64, pair[1] as f64);
            *sums = (sums.0 + (now - before).powi(2), sums.1 + before + now);
            Some(*sums)
        });
        Self([(0.0, 0.0)].into_iter().chain(sums).collect())
    }

    /// The variance over the mean, which a slow drift does not add to.
    fn over(&self, buckets: &Range<usize>) -> f64 {
        let (first, last) = (self.0[buckets.start], self.0[buckets.end]);
        (last.0 - first.0) / (last.1 - first.1).max(1.0)
    }
}
