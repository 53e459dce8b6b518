//! The figures that every view gives of some traffic.

use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;
use weirgate_core::{
    history::Point,
    traffic::{Counts, Histogram, Outcome},
};

/// From these shares on, traffic is shown as failing or as being refused.
const FAILING: f64 = 0.02;
const REFUSING: f64 = 0.01;

/// Some traffic, summed up. Latency is the time to the app's response head.
#[derive(Clone, Serialize, ToSchema)]
pub(super) struct Figures {
    pub(super) requests: u64,
    ok: u64,
    failed: u64,
    cancelled: u64,
    limited: u64,
    denied: u64,
    degraded: u64,
    /// The limited, the denied and the degraded.
    refused: u64,
    rate: f64,
    pub(super) failure_share: f64,
    pub(super) refusal_share: f64,
    p50_ms: Option<f64>,
    p90_ms: Option<f64>,
    p99_ms: Option<f64>,
}

/// How a service or an edge is doing, from the worst: it has no instance, 2% fail, 1% are refused, or none of these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Health {
    Down,
    Failing,
    Refusing,
    Ok,
    Idle,
}

impl Figures {
    /// Adds up points of these Unix seconds.
    pub(super) fn of<'a>(points: impl IntoIterator<Item = &'a Point>, mut span: Range<u64>) -> Self {
        let (mut counts, mut latency) = (Counts::default(), Histogram::default());
        for point in points {
            counts += &point.counts;
            latency.merge(&point.latency);
            span = span.start.min(point.span.start)..span.end.max(point.span.end);
        }
        let [ok, failed, cancelled, limited, denied, degraded] = Outcome::ALL.map(|outcome| counts[outcome]);
        let (requests, refused) = (counts.total(), refused(&counts));
        let share = |count: u64| rounded(count as f64 / requests.max(1) as f64);
        Self {
            requests,
            ok,
            failed,
            cancelled,
            limited,
            denied,
            degraded,
            refused,
            rate: rounded(requests as f64 / span.end.saturating_sub(span.start).max(1) as f64),
            failure_share: share(failed),
            refusal_share: share(refused),
            p50_ms: quantile_ms(&latency, 0.5),
            p90_ms: quantile_ms(&latency, 0.9),
            p99_ms: quantile_ms(&latency, 0.99),
        }
    }

    /// `is_down` holds for a service with no instance.
    pub(super) fn health(&self, is_down: bool) -> Health {
        match self {
            _ if is_down => Health::Down,
            Self { requests: 0, .. } => Health::Idle,
            Self { failure_share: FAILING.., .. } => Health::Failing,
            Self { refusal_share: REFUSING.., .. } => Health::Refusing,
            _ => Health::Ok,
        }
    }
}

pub(crate) fn refused(counts: &Counts) -> u64 {
    counts[Outcome::Limited].saturating_add(counts[Outcome::Denied]).saturating_add(counts[Outcome::Degraded])
}

pub(super) fn quantile_ms(latency: &Histogram, quantile: f64) -> Option<f64> {
    latency.quantile(quantile).map(|time| rounded(time.as_secs_f64() * 1e3))
}

/// To five digits, or all those before the point, which halves the size of an answer.
pub(super) fn rounded(number: f64) -> f64 {
    let scale = if number > 0.0 { 10_f64.powi((4 - number.log10().floor() as i32).clamp(0, 15)) } else { 1.0 };
    (number * scale).round() / scale
}
