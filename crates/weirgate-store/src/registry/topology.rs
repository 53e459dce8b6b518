//! Who calls whom.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Registry, catalog::set};
use crate::{
    Error,
    backend::{Read, Write},
    key::Key,
    versioned::encode,
};

/// The caller of an edge from a client that has no name.
pub const NAMELESS: &str = "_Client_";
/// An edge that has been quiet for this long is pruned.
const QUIET_MILLIS: u64 = 30 * 86_400_000;
/// How long a node remembers an edge, so as to put it back, and how many.
const REMEMBERED_MILLIS: u64 = 2 * 86_400_000;
const MOST_REMEMBERED: usize = 2000;

/// That one thing calls another. Times are Unix milliseconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edge {
    /// A service of the namespace, a name from its address book, or [`NAMELESS`].
    pub caller: String,
    /// A service, as the namespace refers to it, or an external host.
    pub callee: String,
    /// What the two ends are.
    pub kind: EdgeKind,
    /// When the first call was, to the second. It is kept in the caller's topology hash.
    #[serde(skip)]
    pub first_seen: u64,
    /// When the latest was.
    pub last_seen: u64,
}

/// What the ends of an [`Edge`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EdgeKind {
    /// The callee is in the registry.
    Service,
    /// The callee is a host that the registry does not know.
    External,
    /// The caller is a name from the address book.
    AddressBook,
}

/// The edges that one node has seen.
#[derive(Default)]
pub struct EdgeLog {
    edges: BTreeMap<String, (Edge, Sent)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Nothing,
    FirstSeen,
    All,
}

impl EdgeLog {
    /// Notes calls at `now`. A service that calls itself makes no edge.
    pub fn note(&mut self, caller: &str, callee: &str, kind: EdgeKind, now: u64) {
        let id = format!("{caller}>{callee}");
        if caller == callee || (self.edges.len() >= MOST_REMEMBERED && !self.edges.contains_key(&id)) {
            return;
        }
        let new = || {
            (
                Edge { caller: caller.to_owned(), callee: callee.to_owned(), kind, first_seen: now, last_seen: now },
                Sent::Nothing,
            )
        };
        let (edge, sent) = self.edges.entry(id).or_insert_with(new);
        (edge.kind, edge.last_seen) = (kind, now);
        if *sent == Sent::All {
            *sent = Sent::FirstSeen;
        }
    }

    /// Has the next flush send every edge, to a store that may have lost them.
    pub fn resend(&mut self) {
        self.edges.values_mut().for_each(|(_, sent)| *sent = Sent::Nothing);
    }

    /// Writes what the store has not been told.
    pub async fn flush(&mut self, registry: &Registry, now: u64) -> Result<(), Error> {
        let mut writes = Vec::new();
        for (id, (edge, sent)) in self.edges.iter().filter(|(_, (_, sent))| *sent != Sent::All) {
            writes.push(set(registry.key("edges"), id, encode(edge)));
            if *sent == Sent::Nothing {
                let first_seen = |field: &String| [(field.clone(), (edge.first_seen / 1000).to_string().into())].into();
                writes.push(Write::SetNew { key: registry.callers_key(), fields: first_seen(&edge.caller) });
                writes
                    .push(Write::SetNew { key: registry.callees_key(&edge.caller), fields: first_seen(&edge.callee) });
            }
        }
        if !writes.is_empty() {
            registry.store.backend.write(&writes).await?;
        }
        self.edges.retain(|_, (edge, sent)| {
            *sent = Sent::All;
            now < edge.last_seen + REMEMBERED_MILLIS
        });
        Ok(())
    }
}

impl Registry {
    /// The edges from callers of this namespace, in the order of their callers.
    pub async fn edges(&self) -> Result<Vec<Edge>, Error> {
        let mut edges: Vec<Edge> =
            self.read_each(vec![self.key("edges")]).await?.into_iter().flat_map(BTreeMap::into_values).collect();
        edges.sort_by(|a, b| (&a.caller, &a.callee).cmp(&(&b.caller, &b.callee)));
        let mut by_caller: Vec<&mut [Edge]> = edges.chunk_by_mut(|a, b| a.caller == b.caller).collect();
        let reads: Vec<Read> = by_caller.iter().map(|edges| Read::All(self.callees_key(&edges[0].caller))).collect();
        for (edges, firsts) in by_caller.iter_mut().zip(self.store.backend.read(&reads).await?) {
            for edge in edges.iter_mut() {
                let seconds = firsts.get(&edge.callee).and_then(|time| str::from_utf8(time).ok()?.parse::<u64>().ok());
                edge.first_seen = seconds.map_or(edge.last_seen, |seconds| seconds.saturating_mul(1000));
            }
        }
        Ok(edges)
    }

    pub(super) async fn prune_edges(&self, now: u64) -> Result<(), Error> {
        let (quiet, busy): (Vec<_>, Vec<_>) =
            self.edges().await?.into_iter().partition(|edge| edge.last_seen.saturating_add(QUIET_MILLIS) < now);
        let remove = |key: Key, field: String| Write::Remove { key, fields: vec![field] };
        let mut writes = Vec::new();
        for Edge { caller, callee, .. } in quiet {
            writes.push(remove(self.callees_key(&caller), callee.clone()));
            writes.push(remove(self.key("edges"), format!("{caller}>{callee}")));
            if busy.binary_search_by(|edge| edge.caller.cmp(&caller)).is_err() {
                writes.push(remove(self.callers_key(), caller));
            }
        }
        if writes.is_empty() { Ok(()) } else { self.store.backend.write(&writes).await }
    }

    fn callers_key(&self) -> Key {
        Key(format!("{}:topology_idx", self.namespace))
    }

    fn callees_key(&self, caller: &str) -> Key {
        Key(format!("{}:topology:{caller}", self.namespace))
    }
}
