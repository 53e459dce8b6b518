use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
    time::{Duration, SystemTime},
};

use clap::builder::BoolishValueParser;
use weirgate_core::{Name, history::Point, quantity, traffic::Outcome};
use weirgate_store::{
    Store,
    registry::{self, Edge},
};

use super::graph::{Arrow, Graph, Vertex};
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
    let topology = store.topology(home, from, None, true).await?;
    let vertex = |(name, registry::Vertex { kind, instances })| Vertex { name, kind, instances };
    Ok(Graph {
        edges: topology.arrows.iter().map(|each| arrow(&each.edge, each.traffic.as_ref())).collect(),
        nodes: topology.vertices.into_iter().map(vertex).collect(),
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
