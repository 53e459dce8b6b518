use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, BufWriter, Write},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use clap::builder::BoolishValueParser;
use weirgate_core::{
    Name, ServiceId,
    history::{Grouping, Point, Query, Side},
    quantity,
    traffic::Outcome,
};
use weirgate_store::{
    Store,
    registry::{Edge, EdgeKind, NAMELESS},
};

use super::graph::{Arrow, Graph, Kind, Vertex};
use crate::{
    place::Place,
    table::{print_json, timestamp},
};

/// Show who calls whom, with instance counts and the traffic on each edge
#[derive(clap::Args)]
pub(crate) struct Args {
    /// How to print it
    #[arg(long, env = "WEIRGATE_FORMAT", default_value = "tree", ignore_case = true)]
    format: Format,
    /// The same as --format json
    #[arg(long, env = "WEIRGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// How far back rates, failures and latency are taken from
    #[arg(long, value_name = "TIME", env = "WEIRGATE_SINCE", default_value = "10m", value_parser = quantity::duration)]
    since: Duration,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tree,
    Json,
    Dot,
    Mermaid,
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let graph = read(&place.open_store()?, &place.namespace, args.since).await?;
    let mut out = BufWriter::new(io::stdout());
    match if args.json { Format::Json } else { args.format } {
        Format::Json => print_json(&graph)?,
        Format::Tree => graph.tree(&mut out)?,
        Format::Dot => graph.dot(&mut out)?,
        Format::Mermaid => graph.mermaid(&mut out)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

async fn read(store: &Store, home: &Name, since: Duration) -> anyhow::Result<Graph> {
    let from = SystemTime::now().checked_sub(since).unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH);
    let by = Grouping { peer: true, ..Grouping::default() };
    let query = Query { sides: vec![Side::Inbound, Side::Outbound], by, ..Query::since(from) };
    let registry = store.registry(home);
    let (edges, traffic) = tokio::try_join!(registry.edges(), store.overview(home, &query))?;

    let mut vertices = BTreeMap::new();
    for Edge { caller, callee, kind, .. } in &edges {
        let caller_kind = match kind {
            EdgeKind::AddressBook => Kind::AddressBook,
            _ if caller == NAMELESS => Kind::Client,
            _ => Kind::Service,
        };
        for (name, kind) in
            [(caller, caller_kind), (callee, if *kind == EdgeKind::External { Kind::External } else { Kind::Service })]
        {
            vertices.entry(name.clone()).and_modify(|known: &mut Kind| *known = kind.min(*known)).or_insert(kind);
        }
    }
    let services = vertices
        .iter()
        .filter(|(_, kind)| **kind == Kind::Service)
        .filter_map(|(name, _)| ServiceId::parse(name, home).ok());
    let mut instances = BTreeMap::<String, usize>::new();
    for namespace in services.map(|id| id.namespace).chain([home.clone()]).collect::<BTreeSet<_>>() {
        for listing in store.instances(&namespace).await? {
            let name = listing.record.instance.service.seen_from(home);
            vertices.extend((namespace == *home).then(|| (name.clone(), Kind::Service)));
            *instances.entry(name).or_default() += 1;
        }
    }

    let points = traffic.iter().flat_map(|(id, points)| points.iter().map(move |point| (id.service.as_str(), point)));
    let points: BTreeMap<_, _> = points
        .filter(|(_, point)| !point.track.inferred)
        .map(|(service, point)| ((service, point.track.side, &*point.track.peer), point))
        .collect();
    let counted = |edge: &Edge| match edge.kind {
        EdgeKind::AddressBook => points.get(&(&edge.callee, Side::Inbound, &edge.caller)).copied(),
        _ => points.get(&(&edge.caller, Side::Outbound, &edge.callee)).copied(),
    };
    let vertex = |(name, kind): (String, Kind)| {
        let instances = (kind == Kind::Service).then(|| instances.get(&name).copied().unwrap_or(0));
        Vertex { name, kind, instances }
    };
    Ok(Graph {
        nodes: vertices.into_iter().map(vertex).collect(),
        edges: edges.iter().map(|edge| arrow(edge, counted(edge))).collect(),
    })
}

fn arrow(edge: &Edge, traffic: Option<&Point>) -> Arrow {
    let counts = traffic.map(|point| point.counts).unwrap_or_default();
    let millis = |quantile: f64| Some(traffic?.latency.quantile(quantile)?.as_micros() as f64 / 1000.0);
    Arrow {
        caller: edge.caller.clone(),
        callee: edge.callee.clone(),
        first_seen: timestamp(edge.first_seen),
        last_seen: timestamp(edge.last_seen),
        requests: counts.total(),
        rate: traffic.map_or(0.0, Point::rate),
        failed: counts[Outcome::Failed],
        p50_ms: millis(0.5),
        p99_ms: millis(0.99),
    }
}
