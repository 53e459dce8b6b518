//! Every service of a namespace at a glance.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use axum::{Json, extract::State};
use serde::Serialize;
use utoipa::ToSchema;
use weirgate_core::{Name, history::Point, traffic::Outcome};
use weirgate_store::registry::{Listing, Status};

use super::{
    Problem,
    extract::{Namespace, Params},
    figures::{Figures, Health, refused},
    span::{Frame, HOUR, MINUTE, Range, Span},
};
use crate::context::Shared;

const SPARK_STEPS: u64 = 48;
/// Steps under an hour are read from a block for each service and quarter of an hour. This many take under a second.
const MOST_BLOCKS: u64 = 2000;
/// Steps under a minute take a second reading, for latency.
const MOST_READ_TWICE: usize = 250;

#[derive(Serialize, ToSchema)]
pub(super) struct Overview {
    range: Range,
    step_ms: u64,
    /// From the worst.
    services: Vec<Summary>,
}

#[derive(Serialize, ToSchema)]
struct Summary {
    service: String,
    #[serde(flatten)]
    figures: Figures,
    /// The range's last minute, or its last steps if they are longer.
    recent: Figures,
    /// By `recent`.
    health: Health,
    /// Those that are active now.
    instances: usize,
    /// The rules whose breaker is not closed on some instance.
    open_breakers: usize,
    /// Its open incidents.
    alerts: usize,
    spark: Spark,
}

/// Rates, one for each step from the range's start.
#[derive(Serialize, ToSchema)]
struct Spark {
    rate: Vec<f64>,
    failed: Vec<f64>,
    refused: Vec<f64>,
}

#[derive(Default)]
struct Facts {
    steps: Vec<Point>,
    whole: Option<Vec<Point>>,
    listings: Vec<Listing>,
    alerts: usize,
}

/// Every service with its figures and a sparkline, worst first.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/overview", tag = "traffic",
    params(Span), responses((status = OK, body = Overview)),
)]
pub(super) async fn overview(
    State(context): State<Shared>,
    Namespace(namespace): Namespace,
    Params(span): Params<Span>,
) -> Result<Json<Overview>, Problem> {
    let _turn = context.surveys.acquire().await;
    let (store, frame, registry) = (&context.store, span.frame(context.now())?, context.store.registry(&namespace));
    let (counted, registered) = tokio::try_join!(store.services_with_traffic(&namespace), registry.service_names())?;
    let shortest = match counted.len() {
        count if frame.seconds() > HOUR && count as u64 * frame.seconds() / 900 > MOST_BLOCKS => HOUR,
        count if count > MOST_READ_TWICE => MINUTE,
        _ => 0,
    };
    let frame = frame.cut(SPARK_STEPS, shortest);
    let (totals, twice) = (frame.totals(), if frame.step < MINUTE { counted.clone() } else { Vec::new() });
    let stepped = frame.stepped(&totals);
    let (steps, wholes, listings) = tokio::try_join!(
        store.query_each(counted, &stepped),
        store.query_each(twice, &totals),
        registry.listings_of(&registered),
    )?;

    let mut facts: BTreeMap<Name, Facts> = registered.into_iter().map(|name| (name, Facts::default())).collect();
    steps.into_iter().for_each(|(id, points)| facts.entry(id.service).or_default().steps = points);
    wholes.into_iter().for_each(|(id, points)| facts.entry(id.service).or_default().whole = Some(points));
    for listing in listings {
        facts.entry(listing.record.instance.service.service.clone()).or_default().listings.push(listing);
    }
    facts
        .iter_mut()
        .for_each(|(name, facts)| facts.alerts = context.alerts.firing(Some(&format!("{namespace}.{name}"))));
    let mut services: Vec<Summary> = facts.into_iter().map(|(name, facts)| facts.summary(&name, frame)).collect();
    services.sort_by_key(|Summary { health, recent, figures, alerts, .. }| {
        let harm = match health {
            Health::Failing => recent.failure_share,
            Health::Refusing => recent.refusal_share,
            _ => 0.0,
        };
        (*health > Health::Refusing && *alerts == 0, *health, Reverse((harm.to_bits(), figures.requests)))
    });
    Ok(Json(Overview { range: frame.range(), step_ms: frame.step * 1000, services }))
}

impl Facts {
    fn summary(self, name: &Name, frame: Frame) -> Summary {
        let Self { steps, whole, listings, alerts } = self;
        let span = frame.span();
        let lately = (span.end.saturating_sub(MINUTE) / frame.step * frame.step).max(span.start)..span.end;
        let recent = Figures::of(steps.iter().filter(|point| point.span.end > lately.start), lately.clone());
        let active: Vec<_> = listings.iter().filter(|listing| listing.record.status == Status::Active).collect();
        let was_running = !steps.is_empty() || !listings.is_empty() || alerts > 0;
        Summary {
            service: name.to_string(),
            figures: Figures::of(whole.as_ref().unwrap_or(&steps), span),
            health: recent.health(frame.is_live && active.is_empty() && was_running),
            recent,
            instances: active.len(),
            open_breakers: active.iter().flat_map(|listing| listing.breakers.ids()).collect::<BTreeSet<_>>().len(),
            alerts,
            spark: Spark {
                rate: frame.rates(&steps, |point| point.counts.total()),
                failed: frame.rates(&steps, |point| point.counts[Outcome::Failed]),
                refused: frame.rates(&steps, |point| refused(&point.counts)),
            },
        }
    }
}
