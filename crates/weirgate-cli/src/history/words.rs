//! Times, outcomes and groupings, as people type them.

use std::time::SystemTime;

use weirgate_core::{times, traffic::Outcome};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dimension {
    Service,
    Route,
    Peer,
    Instance,
}

/// Reads `now`, a time ago such as `10m`, or a date in UTC with or without a time.
pub(crate) fn moment(text: &str) -> Result<SystemTime, String> {
    times::moment(text, SystemTime::now())
}

pub(super) fn outcome(text: &str) -> Result<Outcome, String> {
    let text = text.trim().to_lowercase().replace("canceled", "cancelled");
    let found = Outcome::ALL.into_iter().find(|outcome| outcome.name() == text);
    found.ok_or_else(|| format!("the outcomes are {}", Outcome::ALL.map(Outcome::name).join(", ")))
}

pub(super) fn dimension(text: &str) -> Result<Dimension, String> {
    match text.trim().to_lowercase().trim_end_matches('s') {
        "service" => Ok(Dimension::Service),
        "route" => Ok(Dimension::Route),
        "caller" | "callee" => Ok(Dimension::Peer),
        "instance" => Ok(Dimension::Instance),
        _ => Err("group by service, route, caller or instance; each outcome always has its own column".into()),
    }
}

/// A route with its verb in capitals and one space after it, as routes are named.
pub(super) fn route(text: &str) -> String {
    match text.trim().split_once(char::is_whitespace) {
        Some((verb, path)) => format!("{} {}", verb.to_uppercase(), path.trim_start()),
        None => text.trim().to_owned(),
    }
}

/// A Unix second in RFC 3339.
pub(super) fn timestamp(second: u64) -> String {
    crate::table::timestamp(second.saturating_mul(1000))
}

/// A number to three digits, or to all those before its point.
pub(super) fn rounded(number: f64) -> String {
    let decimals = if number > 0.0 { (2.0 - number.log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    format!("{number:.0$}", decimals as usize)
}
