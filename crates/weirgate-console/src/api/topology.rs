//! Who calls whom.

use std::collections::{BTreeMap, BTreeSet};

use axum::{Json, extract::State};
use serde::Serialize;
use utoipa::ToSchema;
use weirgate_core::ServiceId;
use weirgate_store::registry::{Arrow, Vertex, VertexKind};

use super::{
    Problem,
    extract::{Namespace, Params},
    figures::{Figures, Health},
    span::{HOUR, Range, Span},
};
use crate::context::{Shared, time};

#[derive(Serialize, ToSchema)]
pub(super) struct Topology {
    range: Range,
    nodes: Vec<TopologyNode>,
    edges: Vec<TopologyEdge>,
}

#[derive(Serialize, ToSchema)]
struct TopologyNode {
    /// As the namespace refers to it.
    name: String,
    /// `service`, `address-book`, `client` or `external`.
    #[schema(value_type = String)]
    kind: VertexKind,
    namespace: Option<String>,
    service: Option<String>,
    /// Whether it is a service of another namespace.
    foreign: bool,
    /// At the range's end, where that is known.
    instances: Option<usize>,
    health: Health,
}

#[derive(Serialize, ToSchema)]
struct TopologyEdge {
    caller: String,
    callee: String,
    first_seen: u64,
    last_seen: u64,
    #[serde(flatten)]
    figures: Figures,
    health: Health,
}

/// The services and their calls within any range, with instance counts and the traffic on each edge.
#[utoipa::path(
    get, path = "/namespaces/{namespace}/topology", tag = "traffic",
    params(Span), responses((status = OK, body = Topology)),
)]
pub(super) async fn topology(
    State(context): State<Shared>,
    Namespace(home): Namespace,
    Params(span): Params<Span>,
) -> Result<Json<Topology>, Problem> {
    let _turn = context.surveys.acquire().await;
    let frame = span.frame(context.now())?;
    // A long range starts on the hour, and so is read from rollups.
    let frame = if frame.seconds() >= 12 * HOUR { frame.cut(u64::MAX, HOUR) } else { frame };
    let range = frame.range();
    let mut graph = context.store.topology(&home, time(range.from), Some(time(range.until)), frame.is_live).await?;
    graph.add_unlisted_callers();
    graph.arrows.retain(|Arrow { edge, traffic }| {
        traffic.is_some() || (edge.first_seen < range.until && edge.last_seen >= range.from)
    });

    let ends: BTreeSet<&String> =
        graph.arrows.iter().flat_map(|Arrow { edge, .. }| [&edge.caller, &edge.callee]).collect();
    let is_shown = |(name, vertex): &(&String, &Vertex)| ends.contains(name) || vertex.instances > Some(0);
    let mut called = BTreeMap::<&String, Vec<_>>::new();
    graph.arrows.iter().for_each(|arrow| called.entry(&arrow.edge.callee).or_default().extend(&arrow.traffic));
    let node = |(name, Vertex { kind, instances }): (&String, &Vertex)| {
        let id = ServiceId::parse(name, &home).ok().filter(|_| *kind == VertexKind::Service);
        let figures = match graph.inbound_of(name).next() {
            Some(_) => Figures::of(graph.inbound_of(name), frame.span()),
            None => Figures::of(called.get(name).into_iter().flatten().copied(), frame.span()),
        };
        TopologyNode {
            name: name.clone(),
            kind: *kind,
            foreign: id.as_ref().is_some_and(|id| id.namespace != home),
            namespace: id.as_ref().map(|id| id.namespace.to_string()),
            service: id.map(|id| id.service.to_string()),
            instances: *instances,
            health: figures.health(*instances == Some(0)),
        }
    };
    let edge = |Arrow { edge, traffic }: &Arrow| {
        let figures = Figures::of(traffic, frame.span());
        TopologyEdge {
            caller: edge.caller.clone(),
            callee: edge.callee.clone(),
            first_seen: edge.first_seen,
            last_seen: edge.last_seen,
            health: figures.health(false),
            figures,
        }
    };
    let nodes = graph.vertices.iter().filter(is_shown).map(node).collect();
    Ok(Json(Topology { range, nodes, edges: graph.arrows.iter().map(edge).collect() }))
}
