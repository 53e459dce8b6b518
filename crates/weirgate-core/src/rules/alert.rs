//! Alert rules: when a console tells people that something is wrong.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    Rule, Segment, Template,
    fields::{Fields, required},
};
use crate::{
    Name,
    document::{Entry, EntryError, items, text},
    quantity::{self, Percent, Rate},
};

const KINDS: &[&str] =
    &["rate", "failure_rate", "p99", "refusals", "instances", "breaker", "new_caller", "silent_caller", "store_away"];
const LONGEST_WINDOW: Duration = Duration::from_secs(3600);

/// One alert rule. It is read through [`Entry`], and equal to another that means the same.
#[derive(Clone, Debug)]
pub struct Alert {
    /// What it looks for.
    pub condition: Condition,
    /// How much of the latest traffic is judged.
    pub window: Duration,
    /// How long the condition must hold first.
    pub hold: Duration,
    /// The fewest requests that must be of the kind that it looks for.
    pub min_requests: u64,
    /// How bad it is.
    pub severity: Severity,
    /// Whether it is judged at all.
    pub is_on: bool,
    /// Whether its incidents are only shown, and not sent.
    pub is_shadow: bool,
    services: Option<Vec<WildMatch>>,
    route: Option<Template>,
    callers: Option<Vec<WildMatch>>,
    spelled: Value,
}

/// What an [`Alert`] looks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    /// Requests a second.
    RateAbove(Level),
    /// Requests a second.
    RateBelow(Level),
    /// The share of requests that fail.
    FailureRate(Percent),
    /// The 99th percentile of latency, in seconds.
    P99(Level),
    /// The share of requests that rules refuse.
    Refusals(Percent),
    /// Active instances.
    InstancesAbove(u32),
    /// Active instances.
    InstancesBelow(u32),
    /// A breaker that is not closed.
    Breaker,
    /// A caller that the history has never had.
    NewCaller,
    /// No request from a caller that had been steady.
    SilentCaller,
    /// The console cannot use the store.
    StoreAway,
}

/// A threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// This figure.
    Fixed(f64),
    /// This many times the usual figure.
    TimesUsual(f64),
}

/// How bad an incident is, from the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Requests are being lost.
    Critical,
    /// Something needs a look.
    Warning,
    /// Something is worth knowing.
    Info,
}

impl Alert {
    /// Its kind, as it is written.
    pub fn kind(&self) -> &str {
        self.spelled["kind"].as_str().unwrap_or_default()
    }

    /// Whether it watches this service.
    pub fn watches(&self, service: &Name) -> bool {
        self.services.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(service.as_str())))
    }

    /// Whether it watches every service.
    pub fn watches_all(&self) -> bool {
        self.services.is_none()
    }

    /// Whether it judges the requests of this route and caller, named as charts name them.
    pub fn covers(&self, route: &str, caller: &str) -> bool {
        self.route.as_ref().is_none_or(|own| own.covers_chart(route))
            && self.callers.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(caller)))
    }
}

impl Template {
    /// Whether all requests that charts show under this name are among the template's.
    pub fn covers_chart(&self, route: &str) -> bool {
        let Some((verb, path)) = route.split_once(" /") else { return false };
        let mut parts = path.split('/').filter(|part| !part.is_empty());
        for segment in
            self.segments.iter().filter(|segment| !matches!(segment, Segment::Literal(text) if text.is_empty()))
        {
            let fits = match (segment, parts.next()) {
                (Segment::Rest, _) => return self.verb.is_none_or(|own| own == verb),
                (Segment::One, part) => part.is_some_and(|part| !part.starts_with("{*")),
                (Segment::Literal(text), part) => {
                    part.is_some_and(|part| percent_decode_str(part).decode_utf8_lossy().eq_ignore_ascii_case(text))
                }
            };
            if !fits {
                return false;
            }
        }
        self.verb.is_none_or(|own| own == verb) && parts.next().is_none()
    }
}

impl Level {
    /// The threshold, unless it needs a usual figure and there is none.
    pub fn given(self, usual: Option<f64>) -> Option<f64> {
        match self {
            Self::Fixed(figure) => Some(figure),
            Self::TimesUsual(factor) => usual.map(|usual| usual * factor),
        }
    }
}

impl Entry for Alert {
    const SECTION: &str = "alerts";
    const NOUN: &str = "alert";

    fn id(text: &str) -> Result<String, EntryError> {
        Rule::id(text)
    }

    fn from_value(value: &Value) -> Result<Self, EntryError> {
        let mut fields = Fields::of(value, "its fields under a heading such as [alerts.failures]")?;
        let kind = required(fields.choice("kind", KINDS)?, "kind", &format!("one of \"{}\"", KINDS.join("\", \"")))?;
        let own: &[&str] = match kind {
            "rate" => &["service", "route", "caller", "min_requests", "above", "below"],
            "failure_rate" | "p99" | "refusals" => &["service", "route", "caller", "min_requests", "above"],
            "new_caller" | "silent_caller" => &["service", "route", "caller", "min_requests"],
            "instances" => &["service", "above", "below"],
            "breaker" => &["service"],
            _ => &[],
        };
        fields.only(
            &format!("a {kind} alert"),
            &[&["kind"], own, &["window", "for", "severity", "mode", "note"]].concat(),
        )?;
        fields.parsed::<String>("note")?;
        let window = fields.duration("window")?.unwrap_or(Duration::from_secs(60));
        if !(Duration::from_secs(4)..=LONGEST_WINDOW).contains(&window) {
            return Err(EntryError::of("window", "must be from 4s to 1h"));
        }
        let severity = match fields.choice("severity", &["critical", "warning", "info"])?.unwrap_or(kind) {
            "critical" | "failure_rate" | "instances" | "breaker" | "store_away" => Severity::Critical,
            "info" | "new_caller" => Severity::Info,
            _ => Severity::Warning,
        };
        let mode = fields.choice("mode", &["on", "shadow", "off"])?;
        Ok(Self {
            condition: read_condition(kind, &mut fields)?,
            services: fields.get("service", |value| read_globs(value, "service of the namespace", 1))?,
            route: fields.parsed("route")?,
            callers: fields.get("caller", |value| read_globs(value, "caller's name", 2))?,
            window,
            hold: fields.get("for", read_hold)?.unwrap_or_default(),
            min_requests: fields.count("min_requests", 1)?.map_or(if kind == "new_caller" { 1 } else { 10 }, u64::from),
            severity,
            is_on: mode != Some("off"),
            is_shadow: mode == Some("shadow"),
            spelled: fields.spelled(),
        })
    }

    fn to_value(&self) -> Value {
        self.spelled.clone()
    }
}

impl PartialEq for Alert {
    fn eq(&self, other: &Self) -> bool {
        self.spelled == other.spelled
    }
}

fn read_condition(kind: &str, fields: &mut Fields<'_>) -> Result<Condition, EntryError> {
    let rate = |value: &Value| {
        read_level(value, |text| {
            let rate = text.parse::<Rate>()?;
            Ok((f64::from(rate.count) / rate.period.as_secs_f64(), rate.to_string()))
        })
    };
    let latency = |value: &Value| {
        read_level(value, |text| {
            quantity::duration(text).map(|time| (time.as_secs_f64(), humantime::format_duration(time).to_string()))
        })
    };
    let either = |above: Option<Condition>, below: Option<Condition>, example: &str| match (above, below) {
        (Some(_), Some(_)) => Err(EntryError::of("below", "cannot go with above; make it an alert of its own")),
        _ => required(above.or(below), "above", &format!("{example}, or below")),
    };
    Ok(match kind {
        "rate" => {
            let (above, below) = (fields.get("above", rate)?, fields.get("below", rate)?);
            either(above.map(Condition::RateAbove), below.map(Condition::RateBelow), "\"500/s\"")?
        }
        "instances" => {
            let (above, below) = (fields.count("above", 0)?, fields.count("below", 1)?);
            either(above.map(Condition::InstancesAbove), below.map(Condition::InstancesBelow), "20")?
        }
        "failure_rate" => Condition::FailureRate(required(fields.parsed("above")?, "above", "\"5%\"")?),
        "refusals" => Condition::Refusals(required(fields.parsed("above")?, "above", "\"10%\"")?),
        "p99" => Condition::P99(required(fields.get("above", latency)?, "above", "\"500ms\"")?),
        "breaker" => Condition::Breaker,
        "new_caller" => Condition::NewCaller,
        "silent_caller" => Condition::SilentCaller,
        _ => Condition::StoreAway,
    })
}

/// Reads `5x`, or else what `fixed` does.
fn read_level(
    value: &Value,
    fixed: impl Fn(&str) -> Result<(f64, String), quantity::QuantityError>,
) -> Result<(Level, Value), String> {
    let text = text(value)?;
    match text.trim().strip_suffix(['x', 'X', '×']).map(|factor| factor.trim().parse::<f64>()) {
        Some(Ok(factor @ 0.001..=1e6)) => Ok((Level::TimesUsual(factor), format!("{factor}x").into())),
        Some(_) => Err(format!("{value} is not a multiple of the usual; write one such as \"5x\" or \"0.2x\"")),
        None => fixed(&text)
            .map(|(figure, spelled)| (Level::Fixed(figure), spelled.into()))
            .map_err(|error| error.to_string()),
    }
}

fn read_hold(value: &Value) -> Result<(Duration, Value), String> {
    match quantity::duration(&text(value)?).map_err(|error| error.to_string())? {
        hold if hold > Rate::LONGEST => Err(format!("{value} must be at most 31 days")),
        hold => Ok((hold, humantime::format_duration(hold).to_string().into())),
    }
}

/// Reads names, each of up to `parts` with dots between, in which `*` and `?` are wild.
fn read_globs(value: &Value, what: &str, parts: usize) -> Result<(Vec<WildMatch>, Value), String> {
    let globs: Vec<String> = items(value)?.iter().map(|glob| glob.to_lowercase()).collect();
    let can_match =
        |glob: &String| glob.replace(['*', '?'], "a").splitn(parts, '.').all(|part| part.parse::<Name>().is_ok());
    if globs.is_empty() || !globs.iter().all(can_match) {
        return Err(format!("{value} matches no {what}; write names or globs, such as \"shop-*\""));
    }
    Ok((globs.iter().map(|glob| WildMatch::new(glob)).collect(), globs.join(", ").into()))
}
