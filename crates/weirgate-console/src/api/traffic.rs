//! One service's charts.

use std::{cmp::Reverse, collections::BTreeMap};

use axum::{Json, extract::State};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use weirgate_core::{
    history::{Grouping, Point, Query, Side},
    traffic::{Bucket, Outcome},
};
use weirgate_store::{Error, console::Step, registry::Status, traffic::Traffic};

use super::{
    Problem,
    extract::{Params, Service},
    figures::{Figures, quantile_ms, rounded},
    span::{Frame, Range, Span},
};
use crate::context::Shared;

const CHART_STEPS: u64 = 450;
const MOST_LINES: usize = 50;
const MOST_PAIRS: usize = 500;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Choice {
    /// The length of a step. The default gives a few hundred; the most is 2,000.
    #[param(example = "1m")]
    step: Option<String>,
    /// Only this route, named as it is shown.
    route: Option<String>,
    /// Only this caller or, for outbound calls, callee.
    caller: Option<String>,
    /// Only these outcomes, with commas between. Latency is not kept by outcome, so there is then none.
    #[param(example = "failed")]
    outcome: Option<String>,
    /// `inbound`, the default, or `outbound` for the calls that the service made.
    #[param(example = "inbound")]
    side: Option<String>,
    /// How many routes and callers get a line of their own. The default is 8.
    #[param(minimum = 1, maximum = 50)]
    top: Option<usize>,
}

/// Every list of rates or latencies has an item for each of `times`.
#[derive(Serialize, ToSchema)]
pub(super) struct Charts {
    range: Range,
    step_ms: u64,
    /// When each step starts.
    times: Vec<u64>,
    totals: Figures,
    /// Those that are active now.
    instances: usize,
    /// Each outcome's rates.
    outcomes: BTreeMap<&'static str, Vec<f64>>,
    latency: Latency,
    /// From the busiest.
    routes: Vec<Line>,
    /// From the busiest.
    callers: Vec<Line>,
    /// The 500 busiest.
    pairs: Vec<Pair>,
    pairs_left_out: usize,
    /// The changes of rules within the range, from the newest.
    changes: Vec<RuleChange>,
}

/// Latency is kept by the minute, so shorter steps repeat it.
#[derive(Serialize, ToSchema)]
struct Latency {
    p50_ms: Vec<Option<f64>>,
    p90_ms: Vec<Option<f64>>,
    p99_ms: Vec<Option<f64>>,
}

#[derive(Serialize, ToSchema)]
struct Line {
    name: String,
    /// Whether this is the sum of all that have no line of their own.
    rest: bool,
    #[serde(flatten)]
    figures: Figures,
    rates: Vec<f64>,
}

#[derive(Serialize, ToSchema)]
struct Pair {
    route: String,
    caller: String,
    /// Whether only its address suggests the caller's name.
    inferred: bool,
    #[serde(flatten)]
    figures: Figures,
    /// In its busiest bucket.
    peak_rate: Option<f64>,
}

/// A revision of a service's rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub(crate) struct RuleChange {
    pub(crate) revision: u64,
    pub(crate) at: u64,
    pub(crate) author: String,
    pub(crate) note: String,
    /// The ids of the first twenty rules that it changed.
    pub(crate) rules: Vec<String>,
}

/// A service's traffic over time, by outcome, route and caller, with its latency and the changes of its rules.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/services/{service}/traffic", tag = "traffic",
    params(Span, Choice), responses((status = OK, body = Charts)),
)]
pub(super) async fn traffic(
    State(context): State<Shared>,
    Service(id): Service,
    Params(span): Params<Span>,
    Params(choice): Params<Choice>,
) -> Result<Json<Charts>, Problem> {
    let frame = span.frame(context.now())?;
    let frame = choice.step.as_deref().map_or(Ok(frame.cut(CHART_STEPS, 0)), |step| frame.cut_by(step))?;
    let (query, top) = (choice.query(frame)?, choice.top.unwrap_or(8));
    if !(1..=MOST_LINES).contains(&top) {
        return Err(Problem::bad(format!("top must be from 1 to {MOST_LINES}")));
    }
    let (traffic, rules, registry) =
        (context.store.traffic(&id), context.store.rules(&id), context.store.registry(&id.namespace));
    let by_pair = Query { by: Grouping { name: true, peer: true, instance: false }, ..query.clone() };
    let (stepped, names) = (frame.stepped(&query), [id.service]);
    let (mut pairs, steps, revisions, listings) = tokio::try_join!(
        traffic.query(&by_pair),
        traffic.query(&stepped),
        rules.steps_since(frame.range().from),
        registry.listings_of(&names),
    )?;
    let lines = Lines { traffic: &traffic, stepped: &stepped, frame, pairs: &pairs, steps: &steps, top };
    let (routes, callers) = tokio::try_join!(lines.by(true), lines.by(false))?;

    let latency = |quantile: f64| {
        let mut column = vec![None; frame.steps()];
        steps.iter().for_each(|point| column[frame.covered(point)].fill(quantile_ms(&point.latency, quantile)));
        column
    };
    let rates = |outcome: Outcome| (outcome.name(), frame.rates(&steps, |point| point.counts[outcome]));
    let pair = |point: &Point| Pair {
        route: point.track.name.to_string(),
        caller: point.track.peer.to_string(),
        inferred: point.track.inferred,
        figures: Figures::of([point], frame.span()),
        peak_rate: point.peak.map(|peak| rounded(peak as f64 / Bucket::SECONDS as f64)),
    };
    pairs.sort_by_key(|point| Reverse(point.counts.total()));
    let range = frame.range();
    let is_within = |change: &RuleChange| frame.is_live || change.at < range.until;
    Ok(Json(Charts {
        range,
        step_ms: frame.step * 1000,
        times: frame.times(),
        totals: Figures::of(&pairs, frame.span()),
        instances: listings.iter().filter(|listing| listing.record.status == Status::Active).count(),
        outcomes: Outcome::ALL.map(rates).into(),
        latency: Latency { p50_ms: latency(0.5), p90_ms: latency(0.9), p99_ms: latency(0.99) },
        routes,
        callers,
        pairs: pairs.iter().take(MOST_PAIRS).map(pair).collect(),
        pairs_left_out: pairs.len().saturating_sub(MOST_PAIRS),
        changes: revisions.into_iter().map(RuleChange::from).filter(is_within).collect(),
    }))
}

impl Choice {
    fn query(&self, frame: Frame) -> Result<Query, Problem> {
        let side = match self.side.as_deref().map(|side| side.trim().to_lowercase()).as_deref() {
            None | Some("inbound") => Side::Inbound,
            Some("outbound") => Side::Outbound,
            _ => return Err(Problem::bad("side is inbound or outbound")),
        };
        let outcome = |text: &str| {
            let word = text.trim().to_lowercase().replace("canceled", "cancelled");
            let known = || Problem::bad(format!("the outcomes are {}", Outcome::ALL.map(Outcome::name).join(", ")));
            Outcome::ALL.into_iter().find(|outcome| outcome.name() == word).ok_or_else(known)
        };
        let route = |text: &String| match text.trim().split_once(' ') {
            Some((verb, path)) => vec![text.clone(), format!("{} {}", verb.to_uppercase(), path.trim_start())],
            None => vec![text.trim().to_owned()],
        };
        let mut names: Vec<String> = self.route.iter().flat_map(route).collect();
        names.dedup();
        Ok(Query {
            sides: vec![side],
            names,
            peers: self.caller.iter().map(|caller| caller.trim().to_owned()).collect(),
            outcomes: self.outcome.iter().flat_map(|list| list.split(',')).map(outcome).collect::<Result<_, _>>()?,
            ..frame.totals()
        })
    }
}

/// What the lines of routes and of callers are made from.
struct Lines<'a> {
    traffic: &'a Traffic,
    stepped: &'a Query,
    frame: Frame,
    pairs: &'a [Point],
    steps: &'a [Point],
    top: usize,
}

impl Lines<'_> {
    /// Only the busiest are read step by step, so the work does not grow with the number of names.
    async fn by(&self, route: bool) -> Result<Vec<Line>, Error> {
        let Self { frame, .. } = self;
        let name = |point: &Point| if route { point.track.name.to_string() } else { point.track.peer.to_string() };
        let mut groups = BTreeMap::<String, Vec<&Point>>::new();
        self.pairs.iter().for_each(|point| groups.entry(name(point)).or_default().push(point));
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_cached_key(|(_, points)| Reverse(points.iter().map(|point| point.counts.total()).sum::<u64>()));
        let rest = groups.split_off(self.top.min(groups.len()));
        if groups.is_empty() {
            return Ok(Vec::new());
        }

        let mut query = Query { by: Grouping { name: route, peer: !route, instance: false }, ..self.stepped.clone() };
        *(if route { &mut query.names } else { &mut query.peers }) =
            groups.iter().map(|(name, _)| name.clone()).collect();
        let points = self.traffic.query(&query).await?;
        let total = |point: &Point| point.counts.total();
        let line = |(own, pairs): (String, Vec<&Point>)| Line {
            rates: frame.rates(points.iter().filter(|point| name(point) == own), total),
            figures: Figures::of(pairs, frame.span()),
            name: own,
            rest: false,
        };
        let mut lines: Vec<Line> = groups.into_iter().map(line).collect();
        if !rest.is_empty() {
            let mut drawn = BTreeMap::<u64, u64>::new();
            points.iter().for_each(|point| *drawn.entry(point.span.start).or_default() += total(point));
            let left = |point: &Point| total(point).saturating_sub(drawn.get(&point.span.start).copied().unwrap_or(0));
            lines.push(Line {
                name: format!("{} more", rest.len()),
                rest: true,
                figures: Figures::of(rest.into_iter().flat_map(|(_, pairs)| pairs), frame.span()),
                rates: frame.rates(self.steps, left),
            });
        }
        Ok(lines)
    }
}

impl From<Step> for RuleChange {
    fn from(Step { revision, changes }: Step) -> Self {
        let rules = changes.into_iter().take(20).map(|change| change.id).collect();
        Self { revision: revision.number, at: revision.at, author: revision.author, note: revision.note, rules }
    }
}
