//! The topology as it is drawn: edges, instance counts and traffic, joined.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use serde::Serialize;
use weirgate_core::{
    Name, ServiceId,
    history::{Grouping, Point, Query, Side},
    traffic::Series,
};

use super::{Edge, EdgeKind, NAMELESS};
use crate::{Error, Store, versioned::unix_millis};

/// Who calls whom in one namespace.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// By name, as the namespace refers to each.
    pub vertices: BTreeMap<String, Vertex>,
    /// In the order of their callers.
    pub arrows: Vec<Arrow>,
    /// What each service counted of its callers, in the order of the services.
    pub inbound: Vec<(String, Point)>,
}

/// One end of an [`Arrow`], or a service that has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vertex {
    /// What it is.
    pub kind: VertexKind,
    /// For a service, its active instances at the range's end. Unknown before the last two days.
    pub instances: Option<usize>,
}

/// The kinds of [`Vertex`]. Where edges disagree about a name, the earlier kind holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum VertexKind {
    /// It is in the registry.
    Service,
    /// A name from the address book.
    AddressBook,
    /// A caller that is no service.
    Client,
    /// A host that the registry does not know.
    External,
}

/// An edge with its traffic.
#[derive(Clone, Debug)]
pub struct Arrow {
    /// The edge.
    pub edge: Edge,
    /// Its calls in the range, if there were any.
    pub traffic: Option<Point>,
}

impl Store {
    /// Every edge of a namespace, with the traffic from `from` on. Instances are counted at `until`, unless `is_live`.
    pub async fn topology(
        &self,
        home: &Name,
        from: SystemTime,
        until: Option<SystemTime>,
        is_live: bool,
    ) -> Result<Graph, Error> {
        let by = Grouping { peer: true, ..Grouping::default() };
        let query = Query { until, sides: vec![Side::Inbound, Side::Outbound], by, ..Query::since(from) };
        let registry = self.registry(home);
        let (edges, traffic) = tokio::try_join!(registry.edges(), self.overview(home, &query))?;

        let (mut graph, mut outbound) = (Graph::default(), BTreeMap::new());
        for (id, points) in traffic {
            for point in points {
                match point.track.side {
                    Side::Outbound => {
                        _ = outbound.insert((id.service.to_string(), point.track.peer.to_string()), point)
                    }
                    _ => graph.inbound.push((id.service.to_string(), point)),
                }
            }
        }
        for edge in edges {
            let caller = match edge.kind {
                EdgeKind::AddressBook => VertexKind::AddressBook,
                _ if edge.caller == NAMELESS => VertexKind::Client,
                _ => VertexKind::Service,
            };
            let traffic = match edge.kind {
                EdgeKind::AddressBook => graph.counted(&edge.callee, &edge.caller),
                _ => outbound.remove(&(edge.caller.clone(), edge.callee.clone())),
            };
            graph.add(caller, Arrow { edge, traffic });
        }

        let counted_at = until.filter(|_| !is_live).map(unix_millis);
        let services = graph.vertices.iter().filter(|(_, vertex)| vertex.kind == VertexKind::Service);
        let ids = services.filter_map(|(name, _)| ServiceId::parse(name, home).ok());
        for namespace in ids.map(|id| id.namespace).chain([home.clone()]).collect::<BTreeSet<_>>() {
            let Some(counts) = self.registry(&namespace).counts(counted_at).await? else { continue };
            if namespace == *home {
                let running = counts.iter().filter(|(_, count)| **count > 0);
                running.for_each(|(name, _)| graph.name(name.as_str(), VertexKind::Service));
            }
            for (name, vertex) in graph.vertices.iter_mut().filter(|(_, vertex)| vertex.kind == VertexKind::Service) {
                if let Some(id) = ServiceId::parse(name, home).ok().filter(|id| id.namespace == namespace) {
                    vertex.instances = Some(counts.get(&id.service).copied().unwrap_or(0));
                }
            }
        }
        Ok(graph)
    }
}

impl Graph {
    /// Adds the callers that only their callees have counted: those with no name, those with a token, and services
    /// that call without a node or from another namespace.
    pub fn add_unlisted_callers(&mut self) {
        let drawn = self.arrows.iter().filter(|arrow| arrow.traffic.is_some());
        let mut known: BTreeSet<_> =
            drawn.map(|Arrow { edge, .. }| (edge.caller.clone(), edge.callee.clone())).collect();
        let pairs: Vec<_> =
            self.inbound.iter().map(|(callee, point)| (point.track.peer.to_string(), callee.clone())).collect();
        let fresh: BTreeSet<_> =
            pairs.into_iter().filter(|pair| pair.0 != pair.1 && known.insert(pair.clone())).collect();
        self.arrows.retain(|Arrow { edge, .. }| !fresh.contains(&(edge.caller.clone(), edge.callee.clone())));
        for (caller, callee) in fresh {
            let traffic = self.counted(&callee, &caller);
            let span = traffic.as_ref().map(|point| point.span.clone()).unwrap_or_default();
            let is_foreign = caller.contains('.') && caller != Series::OVERFLOW;
            let (first_seen, last_seen) = (span.start * 1000, span.end * 1000);
            let edge = Edge { caller, callee, kind: EdgeKind::Service, first_seen, last_seen };
            self.add(if is_foreign { VertexKind::Service } else { VertexKind::Client }, Arrow { edge, traffic });
        }
        self.arrows.sort_by(|a, b| (&a.edge.caller, &a.edge.callee).cmp(&(&b.edge.caller, &b.edge.callee)));
    }

    /// What `service` counted of each of its callers.
    pub fn inbound_of(&self, service: &str) -> impl Iterator<Item = &Point> {
        let first = self.inbound.partition_point(|(name, _)| name.as_str() < service);
        self.inbound[first..].iter().take_while(move |(name, _)| name == service).map(|(_, point)| point)
    }

    fn counted(&self, callee: &str, caller: &str) -> Option<Point> {
        let points = self.inbound_of(callee).filter(|point| *point.track.peer == *caller);
        points.cloned().reduce(|mut sum, point| {
            sum.counts += &point.counts;
            sum.latency.merge(&point.latency);
            Point { peak: None, ..sum }
        })
    }

    fn add(&mut self, caller: VertexKind, arrow: Arrow) {
        let is_external = arrow.edge.kind == EdgeKind::External;
        self.name(&arrow.edge.caller, caller);
        self.name(&arrow.edge.callee, if is_external { VertexKind::External } else { VertexKind::Service });
        self.arrows.push(arrow);
    }

    fn name(&mut self, name: &str, kind: VertexKind) {
        let vertex = self.vertices.entry(name.to_owned()).or_insert(Vertex { kind, instances: None });
        vertex.kind = vertex.kind.min(kind);
    }
}
