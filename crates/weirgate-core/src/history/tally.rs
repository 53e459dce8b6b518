use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::Arc,
    time::UNIX_EPOCH,
};

use super::{
    Block, Hour, Point, Query, Rollup, Track,
    block::BUCKETS,
    lane::{add_column, sum},
    rollup::peak_index,
};
use crate::traffic::{Bucket, Counts, Histogram, Outcome};

/// Later than any clock, with room to add to it.
const NEVER: u64 = 1 << 48;

/// The answer to a [`Query`], as it is added up. Each count must be given once: in a block or in a rollup.
pub struct Tally {
    query: Query,
    range: Range<u64>,
    step: u64,
    now: u64,
    blank: Arc<str>,
    groups: HashMap<Group, usize, foldhash::fast::RandomState>,
    /// For each group, its points by the number of their step.
    points: Vec<BTreeMap<u64, Point>>,
}

type Group = (Track, Option<Arc<str>>);

impl Tally {
    /// An empty answer. `now`, in Unix seconds, ends the span of a step that is not over.
    pub fn new(query: Query, now: u64) -> Self {
        let whole = |time: std::time::Duration| time.as_nanos().div_ceil(u128::from(Bucket::SECONDS) * 1_000_000_000);
        let seconds = |time| whole(time).min((NEVER / Bucket::SECONDS).into()) as u64 * Bucket::SECONDS;
        let end = query.until.map_or(NEVER, |until| seconds(until.duration_since(UNIX_EPOCH).unwrap_or_default()));
        Self {
            range: Bucket::at(query.from).0 * Bucket::SECONDS..end,
            step: query.step.map_or(NEVER, seconds).max(Bucket::SECONDS),
            now,
            query,
            blank: "".into(),
            groups: HashMap::default(),
            points: Vec::new(),
        }
    }

    /// The Unix seconds that the query covers.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Whether the query covers any of these seconds.
    pub fn touches(&self, span: Range<u64>) -> bool {
        span.start.max(self.range.start) < span.end.min(self.range.end)
    }

    /// Whether this hour's blocks would give a better answer than its rollup.
    pub fn needs_blocks(&self, hour: Hour) -> bool {
        let Range { start, end } = hour.span();
        let inside = self.range.start <= start && end <= self.range.end && start / self.step == (end - 1) / self.step;
        !inside || self.rollup_peak().is_none()
    }

    /// Adds a service's block, or one instance's.
    pub fn add_block(&mut self, block: &Block, instance: Option<&Arc<str>>) {
        let window = block.window().span();
        let mut steps = Vec::new();
        let (mut start, end) = (window.start.max(self.range.start), window.end.min(self.range.end));
        while start < end {
            let next = ((start / self.step + 1) * self.step).min(end);
            let offset = |second| ((second - window.start) / Bucket::SECONDS) as usize;
            steps.push((start, offset(start)..offset(next)));
            start = next;
        }
        let outcomes = self.outcomes();
        let mut totals: BTreeMap<usize, [u64; BUCKETS]> = BTreeMap::new();
        for (track, lane) in block.lanes() {
            let Some((index, group)) = self.group(track, instance) else { continue };
            let totals = totals.entry(index).or_insert([0; BUCKETS]);
            outcomes.iter().for_each(|outcome| add_column(totals, lane.counts(*outcome)));
            for (start, buckets) in &steps {
                let mut counts = Counts::default();
                for outcome in &outcomes {
                    counts[*outcome] = lane.counts(*outcome).get(buckets.clone()).map_or(0, sum);
                }
                if counts.total() > 0 {
                    let latency = self.query.outcomes.is_empty().then(|| lane.latency(buckets.clone()));
                    self.add(index, &group, *start, &counts, latency.as_ref());
                }
            }
        }
        for (index, totals) in totals {
            for (start, buckets) in &steps {
                if let Some(Point { peak: Some(peak), .. }) = self.points[index].get_mut(&(start / self.step)) {
                    *peak = totals[buckets.clone()].iter().fold(*peak, |peak, total| peak.max(*total));
                }
            }
        }
    }

    /// Adds a whole hour to the first step that it touches.
    pub fn add_rollup(&mut self, rollup: &Rollup) {
        let (hour, outcomes, peak_at) = (rollup.hour.span(), self.outcomes(), self.rollup_peak());
        for (track, summary) in &rollup.rows {
            let Some((index, group)) = self.group(track, None) else { continue };
            let mut counts = Counts::default();
            outcomes.iter().for_each(|outcome| counts[*outcome] = summary.counts[*outcome]);
            if counts.total() > 0 {
                let (latency, now) = (self.query.outcomes.is_empty().then_some(&summary.latency), self.now);
                let point = self.add(index, &group, hour.start.max(self.range.start), &counts, latency);
                point.span = point.span.start.min(hour.start)..point.span.end.max(hour.end.min(now));
                point.peak = point.peak.zip(peak_at).map(|(peak, at)| peak.max(summary.peaks[at]));
            }
        }
    }

    /// The points that have traffic, by group and then by time.
    pub fn finish(self) -> Vec<Point> {
        let mut groups: Vec<_> = self.groups.into_iter().collect();
        groups.sort();
        let mut points = self.points;
        groups.into_iter().flat_map(|(_, index)| std::mem::take(&mut points[index]).into_values()).collect()
    }

    fn group(&mut self, track: &Track, instance: Option<&Arc<str>>) -> Option<(usize, Group)> {
        let by = self.query.by;
        let reduced = self.query.wants(track).then(|| track.reduced(by.name, by.peer, &self.blank))?;
        let group = (reduced, instance.filter(|_| by.instance).cloned());
        let index = self.groups.get(&group).copied().unwrap_or_else(|| {
            self.groups.insert(group.clone(), self.points.len());
            self.points.push(BTreeMap::new());
            self.points.len() - 1
        });
        Some((index, group))
    }

    fn add(
        &mut self,
        index: usize,
        group: &Group,
        at: u64,
        counts: &Counts,
        latency: Option<&Histogram>,
    ) -> &mut Point {
        let step = at / self.step;
        let point = self.points[index].entry(step).or_insert_with(|| {
            let start = (step * self.step).max(self.range.start);
            let end = ((step + 1) * self.step).min(self.range.end).min(self.now.max(start + Bucket::SECONDS));
            let ((track, instance), latency) = (group.clone(), Histogram::default());
            Point { track, instance, span: start..end, counts: Counts::default(), latency, peak: Some(0) }
        });
        point.counts += counts;
        latency.inspect(|latency| point.latency.merge(latency));
        point
    }

    fn outcomes(&self) -> Vec<Outcome> {
        let listed = &self.query.outcomes;
        Outcome::ALL.into_iter().filter(|outcome| listed.is_empty() || listed.contains(outcome)).collect()
    }

    /// Which of a rollup's peaks is that of the query's groups, if any is.
    fn rollup_peak(&self) -> Option<usize> {
        let Query { by, names, peers, outcomes, .. } = &self.query;
        let kept = outcomes.is_empty() && (by.name || names.len() <= 1) && (by.peer || peers.is_empty());
        kept.then(|| peak_index(by.name || names.len() == 1, by.peer))
    }
}
