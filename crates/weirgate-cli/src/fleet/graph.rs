//! The topology, and the ways to draw it.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
};

use serde::Serialize;
use weirgate_store::registry::VertexKind as Kind;

use crate::table::printable;

/// A tree deeper than this is indented no further, so that its size follows the graph's.
const DEEPEST: usize = 32;

#[derive(Serialize)]
pub(super) struct Graph {
    /// In the order of their names.
    pub(super) nodes: Vec<Vertex>,
    /// In the order of their callers.
    pub(super) edges: Vec<Arrow>,
}

#[derive(Serialize)]
pub(super) struct Vertex {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) instances: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Arrow {
    pub(super) caller: String,
    pub(super) callee: String,
    pub(super) first_seen: String,
    pub(super) last_seen: String,
    pub(super) requests: u64,
    pub(super) rate: f64,
    pub(super) failed: u64,
    pub(super) p50_ms: Option<f64>,
    pub(super) p99_ms: Option<f64>,
}

impl Graph {
    /// Starts from what nothing calls. Each node's callees are listed once, which also ends cycles.
    pub(super) fn tree(&self, out: &mut impl Write) -> io::Result<()> {
        if self.nodes.is_empty() {
            return writeln!(
                out,
                "No service has registered in this namespace. Start a node or a sidecar with the same --store."
            );
        }
        let labels: BTreeMap<&str, String> = self.nodes.iter().map(|node| (&*node.name, node.label())).collect();
        let calls: BTreeMap<&str, &[Arrow]> =
            self.edges.chunk_by(|a, b| a.caller == b.caller).map(|calls| (&*calls[0].caller, calls)).collect();
        let called: BTreeSet<&str> = self.edges.iter().map(|edge| &*edge.callee).collect();
        let mut shown = BTreeSet::new();
        for root in labels.keys().filter(|name| !called.contains(*name)).chain(calls.keys()) {
            if !shown.insert(*root) {
                continue;
            }
            writeln!(out, "{}", labels[root])?;
            let mut path = Vec::from_iter(calls.get(root).map(|calls| calls.iter()));
            while let Some(level) = path.last_mut() {
                let Some(edge) = level.next() else {
                    path.pop();
                    continue;
                };
                let branch = if level.len() > 0 { "├─ " } else { "└─ " };
                let above = path.iter().take((path.len() - 1).min(DEEPEST));
                let indent: String = above.map(|level| if level.len() > 0 { "│  " } else { "   " }).collect();
                let (onward, is_new) = (calls.get(&*edge.callee), shown.insert(&edge.callee));
                let repeat = if onward.is_some() && !is_new { "  (its calls are above)" } else { "" };
                writeln!(out, "{indent}{branch}{}  {}{repeat}", labels[&*edge.callee], edge.label())?;
                path.extend(onward.filter(|_| is_new).map(|calls| calls.iter()));
            }
        }
        Ok(())
    }

    pub(super) fn dot(&self, out: &mut impl Write) -> io::Result<()> {
        let quoted = |text: &str| format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\""));
        writeln!(out, "digraph topology {{\n  rankdir=LR;\n  node [shape=box];")?;
        for node in &self.nodes {
            let style = if node.kind == Kind::Service { "solid" } else { "dashed" };
            writeln!(out, "  {} [label={}, style={style}];", quoted(&node.name), quoted(&node.label()))?;
        }
        for edge in &self.edges {
            writeln!(out, "  {} -> {} [label={}];", quoted(&edge.caller), quoted(&edge.callee), quoted(&edge.label()))?;
        }
        writeln!(out, "}}")
    }

    pub(super) fn mermaid(&self, out: &mut impl Write) -> io::Result<()> {
        let escape = |c: char| {
            if c.is_alphanumeric() || " .,:/()%-".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
        };
        let text = |text: String| text.chars().map(escape).collect::<String>();
        let number = |name: &str| self.nodes.partition_point(|node| *node.name < *name);
        writeln!(out, "flowchart LR")?;
        for (number, node) in self.nodes.iter().enumerate() {
            writeln!(out, "  n{number}[\"{}\"]", text(node.label()))?;
        }
        for edge in &self.edges {
            writeln!(out, "  n{} -->|\"{}\"| n{}", number(&edge.caller), text(edge.label()), number(&edge.callee))?;
        }
        Ok(())
    }
}

impl Vertex {
    fn label(&self) -> String {
        let about = match (self.kind, self.instances.unwrap_or(0)) {
            (Kind::Service, 1) => "1 instance".to_owned(),
            (Kind::Service, count) => format!("{count} instances"),
            (Kind::AddressBook, _) => "address book".to_owned(),
            (Kind::Client, _) => "nameless".to_owned(),
            (Kind::External, _) => "external".to_owned(),
        };
        format!("{} ({about})", printable(&self.name))
    }
}

impl Arrow {
    fn label(&self) -> String {
        if self.requests == 0 {
            return format!("last seen {}", self.last_seen);
        }
        let latency = self.p99_ms.map(|p99| format!(", p99 {p99:.1} ms")).unwrap_or_default();
        let rate = if self.rate < 0.01 { "under 0.01".to_owned() } else { format!("{:.2}", self.rate) };
        format!("{rate}/s, {:.1}% failed{latency}", self.failed as f64 * 100.0 / self.requests as f64)
    }
}
