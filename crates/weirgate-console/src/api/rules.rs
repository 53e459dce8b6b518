//! A service's rules, with what each is doing.

use std::collections::BTreeMap;

use axum::{Json, extract::State};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use weirgate_core::{
    document::Entry,
    history::{Grouping, Point, Query, Side},
    rules::Rule,
    traffic::Outcome,
};
use weirgate_store::{
    registry::{Listing, Status},
    rules::Ledger,
};

use super::{
    Problem,
    edits::{self, Subject},
    extract::{Params, Service},
    span::{Range, Span},
};
use crate::context::{Shared, time};

const SPARK_STEPS: u64 = 48;

#[derive(Serialize, ToSchema)]
struct Rules {
    revision: u64,
    range: Range,
    step_ms: u64,
    rollout: Rollout,
    rules: Vec<RuleState>,
}

/// How far the latest revision has spread.
#[derive(Serialize, ToSchema)]
struct Rollout {
    /// The active instances that run a node.
    nodes: usize,
    /// Those whose last heartbeat named the latest revision.
    current: usize,
    behind: Vec<Laggard>,
}

#[derive(Serialize, ToSchema)]
struct Laggard {
    id: String,
    name: Option<String>,
    address: Option<String>,
    revision: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct RuleState {
    id: String,
    /// Its fields, as in a rules file. None, if it has never been readable.
    #[schema(value_type = Object)]
    rule: Value,
    /// Whether its `until` has passed.
    ended: bool,
    /// Why its stored form cannot be read. `rule` is then its last good version.
    error: Option<String>,
    /// The requests that it refused within the range.
    refused: u64,
    /// Those that it would have refused, were it not in shadow mode.
    shadowed: u64,
    /// The rate of both, for each step from the range's start.
    spark: Vec<f64>,
    breaker: Option<BreakerStates>,
}

/// On how many nodes a breaker is in each state.
#[derive(Serialize, ToSchema)]
struct BreakerStates {
    closed: usize,
    open: usize,
    half_open: usize,
}

impl Subject for Rule {
    type Place = Service;

    fn ledger(context: &Shared, Service(id): Service) -> Ledger<Self> {
        context.store.rules(&id)
    }
}

pub(super) fn routes() -> OpenApiRouter<Shared> {
    edits::routes::<Rule>("/namespaces/{namespace}/services/{service}/rules").routes(routes!(rules))
}

/// The rules, with what each has refused or would have, their breakers' states, and the nodes that run them.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/services/{service}/rules", tag = "rules",
    params(Span), responses((status = OK, body = Rules)),
)]
async fn rules(
    State(context): State<Shared>,
    Service(id): Service,
    Params(span): Params<Span>,
) -> Result<Json<Rules>, Problem> {
    let (store, now) = (&context.store, context.now());
    let frame = span.frame(now)?.cut(SPARK_STEPS, 0);
    let by = Grouping { name: true, ..Grouping::default() };
    let query = frame.stepped(&Query { sides: vec![Side::Rules], by, ..frame.totals() });
    let (ledger, traffic, registry, names) =
        (store.rules(&id), store.traffic(&id), store.registry(&id.namespace), [id.service]);
    let (snapshot, points, mut nodes) =
        tokio::try_join!(ledger.read_settled(), traffic.query(&query), registry.listings_of(&names))?;
    nodes.retain(|Listing { record, .. }| record.status == Status::Active && record.ttl.is_some());

    let by_rule: BTreeMap<&str, &[Point]> =
        points.chunk_by(|a, b| a.track == b.track).map(|points| (&*points[0].track.name, points)).collect();
    let state = |(id, (rule, error)): (String, (Option<&Rule>, Option<String>))| {
        let points = by_rule.get(id.as_str()).copied().unwrap_or_default();
        let sum = |outcome: Outcome| points.iter().map(|point| point.counts[outcome]).sum();
        let fields = rule.map_or_else(|| json!({}), Rule::to_value);
        RuleState {
            ended: rule.and_then(Rule::until).is_some_and(|until| until <= time(now)),
            error,
            refused: sum(Outcome::Denied),
            shadowed: sum(Outcome::Ok),
            spark: frame.rates(points, |point| point.counts.total()),
            breaker: (fields["kind"] == "breaker").then(|| BreakerStates::of(&id, &nodes)),
            rule: fields,
            id,
        }
    };
    let revision = snapshot.revision();
    let laggard = |Listing { record, revision, .. }: &Listing| {
        let instance = record.instance.clone();
        Laggard { id: instance.id, name: instance.name, address: instance.address, revision: *revision }
    };
    let behind: Vec<Laggard> = nodes.iter().filter(|node| node.revision != Some(revision)).map(laggard).collect();
    Ok(Json(Rules {
        revision,
        range: frame.range(),
        step_ms: frame.step * 1000,
        rollout: Rollout { nodes: nodes.len(), current: nodes.len() - behind.len(), behind },
        rules: edits::listed(&snapshot).into_iter().map(state).collect(),
    }))
}

impl BreakerStates {
    fn of(id: &String, nodes: &[Listing]) -> Self {
        let open = nodes.iter().filter(|node| node.breakers.open.contains(id)).count();
        let not_closed = nodes.iter().filter(|node| node.breakers.ids().any(|other| other == id)).count();
        Self { closed: nodes.len() - not_closed, open, half_open: not_closed - open }
    }
}
