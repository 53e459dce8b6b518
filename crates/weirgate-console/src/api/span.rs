//! The range of time that a call asks about, and its steps.

use std::{ops, time::Duration};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use weirgate_core::{
    history::{Grouping, Point, Query},
    quantity,
    times::moment,
    traffic::Bucket,
};

use super::Problem;
use crate::context::{millis, time};

pub(super) const MINUTE: u64 = 60;
pub(super) const HOUR: u64 = 3600;
const DAY: u64 = 86_400;
const LONGEST: u64 = 400 * DAY;
const MOST_STEPS: u64 = 2000;
/// Each step divides the minute, by which latency is kept, or is made of whole minutes, or of the hours of rollups.
const STEPS: [u64; 15] = [4, 12, 20, 60, 120, 300, 600, 900, 1800, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY];
/// How many milliseconds after a bucket's end all nodes have sent it.
const ARRIVAL: u64 = 2000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Span {
    /// The range's length, at most 400 days. The default is 15m, unless the call names another.
    #[param(example = "1h")]
    since: Option<String>,
    /// Its start, in place of `since`: Unix milliseconds, RFC 3339, or a time ago.
    from: Option<String>,
    /// Its end, written like `from`. The default is the last bucket that all nodes have sent.
    until: Option<String>,
}

/// The time that an answer covers.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub(super) struct Range {
    pub(super) from: u64,
    pub(super) until: u64,
}

/// A range cut into steps, in Unix seconds. The last step can be short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Frame {
    start: u64,
    end: u64,
    pub(super) step: u64,
    /// Whether it ends at the latest bucket.
    pub(super) is_live: bool,
}

/// The Unix second before which all nodes have sent their buckets.
pub(crate) fn settled(now: u64) -> u64 {
    Bucket::at(time(now.saturating_sub(ARRIVAL))).0 * Bucket::SECONDS
}

impl Span {
    /// The same with another default length.
    pub(super) fn or_since(self, length: &str) -> Self {
        Self { since: self.since.or_else(|| self.from.is_none().then(|| length.to_owned())), ..self }
    }

    /// The range in whole buckets, with a bucket for a step.
    pub(super) fn frame(&self, now: u64) -> Result<Frame, Problem> {
        let read = |name: &str, text: &Option<String>| match text.as_deref().map(|text| moment(text, time(now))) {
            Some(Err(cause)) => Err(Problem::bad(format!("{name}: {cause}"))),
            other => Ok(other.and_then(Result::ok).map(millis)),
        };
        let (from, until, latest) = (read("from", &self.from)?, read("until", &self.until)?, settled(now));
        let end = until.map_or(latest, |until| until.div_ceil(1000).next_multiple_of(Bucket::SECONDS).min(latest));
        let start = match (from, &self.since) {
            (Some(_), Some(_)) => return Err(Problem::bad("since and from both say where the range starts; give one")),
            (Some(from), None) => from / 1000,
            (None, since) => end.saturating_sub(seconds("since", since.as_deref().unwrap_or("15m"))?),
        };
        if from.is_some_and(|from| from >= until.unwrap_or(now)) || start >= now / 1000 || end == 0 {
            return Err(Problem::bad("the range is empty; it must start before it ends, and before now"));
        }
        let start = (start / Bucket::SECONDS * Bucket::SECONDS).min(end - Bucket::SECONDS);
        if end - start > LONGEST {
            return Err(Problem::bad(format!("the range is longer than {} days", LONGEST / DAY)));
        }
        Ok(Frame { start, end, step: Bucket::SECONDS, is_live: end == latest })
    }
}

impl Frame {
    /// Cuts it into about `most` steps at most, of `shortest` seconds at least.
    pub(super) fn cut(self, most: u64, shortest: u64) -> Self {
        let least = (self.seconds() / most).max(shortest);
        self.with_step(STEPS.into_iter().find(|step| *step >= least).unwrap_or(least.next_multiple_of(DAY)))
    }

    /// Cuts it into steps of the length that was asked for.
    pub(super) fn cut_by(self, step: &str) -> Result<Self, Problem> {
        match seconds("step", step)?.min(LONGEST).next_multiple_of(Bucket::SECONDS) {
            step if self.seconds() / step <= MOST_STEPS => Ok(self.with_step(step)),
            _ => Err(Problem::bad(format!("the range has over {MOST_STEPS} steps; take a longer step"))),
        }
    }

    fn with_step(self, step: u64) -> Self {
        Self { start: self.start / step * step, step, ..self }
    }

    pub(super) fn seconds(&self) -> u64 {
        self.end - self.start
    }

    pub(super) fn span(&self) -> ops::Range<u64> {
        self.start..self.end
    }

    pub(super) fn range(&self) -> Range {
        Range { from: self.start * 1000, until: self.end * 1000 }
    }

    pub(super) fn steps(&self) -> usize {
        self.seconds().div_ceil(self.step) as usize
    }

    pub(super) fn times(&self) -> Vec<u64> {
        self.span().step_by(self.step as usize).map(|second| second * 1000).collect()
    }

    /// The inbound totals of the whole range.
    pub(super) fn totals(&self) -> Query {
        Query { until: Some(time(self.end * 1000)), by: Grouping::default(), ..Query::since(time(self.start * 1000)) }
    }

    /// `query`, for each step.
    pub(super) fn stepped(&self, query: &Query) -> Query {
        Query { step: Some(Duration::from_secs(self.step)), ..query.clone() }
    }

    /// The steps that a point covers: one, or all of an hour of which only the rollup is left.
    pub(super) fn covered(&self, point: &Point) -> ops::Range<usize> {
        let [first, last] =
            [point.span.start, point.span.end].map(|second| second.clamp(self.start, self.end) - self.start);
        (first / self.step) as usize..last.div_ceil(self.step) as usize
    }

    /// For each step, how many a second there were of what `count` picks.
    pub(super) fn rates<'a>(
        &self,
        points: impl IntoIterator<Item = &'a Point>,
        count: impl Fn(&Point) -> u64,
    ) -> Vec<f64> {
        let mut rates = vec![0.0; self.steps()];
        for point in points {
            let rate = count(point) as f64 / point.span.end.saturating_sub(point.span.start).max(1) as f64;
            self.covered(point).for_each(|index| rates[index] += rate);
        }
        rates.into_iter().map(super::figures::rounded).collect()
    }
}

fn seconds(name: &str, text: &str) -> Result<u64, Problem> {
    match quantity::duration(text).map_err(|error| Problem::bad(format!("{name} {error}")))?.as_secs() {
        0 => Err(Problem::bad(format!("{name} must be 1s or more"))),
        seconds => Ok(seconds),
    }
}
