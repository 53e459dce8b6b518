use std::{ops::RangeInclusive, time::Duration};

use serde_json::Value;

use super::fields::{Fields, required};
use crate::{
    document::{EntryError, items},
    quantity::Percent,
};

/// When a breaker opens, and how it closes again.
#[derive(Clone, Debug)]
pub struct Breaker {
    pub(crate) failure_rate: Option<Percent>,
    pub(crate) slow_rate: Option<Percent>,
    pub(crate) slower_than: Option<Duration>,
    pub(crate) consecutive_failures: Option<u32>,
    pub(crate) min_requests: u32,
    pub(crate) window: Duration,
    pub(crate) open_for: Duration,
    pub(crate) probes: u32,
    pub(crate) failure_statuses: Option<Vec<RangeInclusive<u16>>>,
}

impl Breaker {
    pub(super) const FIELDS: &[&str] = &[
        "callers",
        "callee",
        "failure_rate",
        "slow_rate",
        "slower_than",
        "consecutive_failures",
        "min_requests",
        "window",
        "open_for",
        "probes",
        "failure_statuses",
        "fallback",
    ];

    pub(super) fn read(fields: &mut Fields<'_>) -> Result<Self, EntryError> {
        let breaker = Self {
            failure_rate: fields.parsed("failure_rate")?,
            slow_rate: fields.parsed("slow_rate")?,
            slower_than: fields.duration("slower_than")?,
            consecutive_failures: fields.count("consecutive_failures", 1)?,
            min_requests: fields.count("min_requests", 1)?.unwrap_or(20),
            window: fields.duration("window")?.unwrap_or(Duration::from_secs(10)),
            open_for: fields.duration("open_for")?.unwrap_or(Duration::from_secs(5)),
            probes: fields.count("probes", 1)?.unwrap_or(1),
            failure_statuses: fields.get("failure_statuses", read_statuses)?,
        };
        if breaker.slow_rate.is_some() {
            required(breaker.slower_than, "slower_than", "\"500ms\"")?;
        }
        if breaker.failure_rate.or(breaker.slow_rate).is_none() && breaker.consecutive_failures.is_none() {
            return Err(EntryError::new(
                "nothing opens this breaker; add failure_rate = \"50%\", slow_rate with slower_than, or consecutive_failures",
            ));
        }
        Ok(breaker)
    }
}

fn read_statuses(value: &Value) -> Result<(Vec<RangeInclusive<u16>>, Value), String> {
    let read = |item: &String| {
        let item = item.to_lowercase();
        let (first, last) = item.split_once('-').unwrap_or((&item, &item));
        let bound =
            |text: &str, x: &str| text.trim().replace('x', x).parse().ok().filter(|status| (100..600).contains(status));
        let range = bound(first, "0").zip(bound(last, "9")).map(|(first, last)| first..=last);
        range
            .filter(|range| !range.is_empty())
            .ok_or_else(|| format!("has {item:?}; write 503, \"5xx\" or \"500-504\""))
    };
    let ranges = items(value)?.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    if ranges.is_empty() {
        return Err("is empty; leave it out to mean every 5xx".to_owned());
    }
    let spell = |range: &RangeInclusive<u16>| match (*range.start(), *range.end()) {
        (first, last) if first == last => Value::from(first),
        (first, last) => format!("{first}-{last}").into(),
    };
    let spelled = ranges.iter().map(spell).collect();
    Ok((ranges, spelled))
}
