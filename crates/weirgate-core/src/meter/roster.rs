//! Every series that the meter knows, with a cap on each dimension. Past a cap, requests count in an overflow row.

use std::{mem, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    Ending,
    counters::{Counters, Sums},
    folds::{Folds, Lesson, REGULAR},
    naming::{Declared, Naming, Origin},
};
use crate::{
    rules::Template,
    traffic::{Bucket, Row, Series},
};

const MOST_ROUTES: usize = 2000;
/// Routes that the app has never shown it has: those of 404s and of refusals.
const MOST_STRAYS: usize = 200;
const MOST_PEERS: usize = 1000;
const MOST_SERIES: usize = 20_000;
const IDLE_BUCKETS: u64 = 3600 / Bucket::SECONDS;

#[derive(Default)]
pub(super) struct Roster {
    /// Changes whenever lanes must forget what they know.
    pub(super) generation: u64,
    pub(super) naming: Arc<Naming>,
    folds: Folds,
    entries: HashMap<Series, Entry>,
    routes: HashSet<String>,
    strays: HashSet<String>,
    peers: HashSet<String>,
    /// The counters that lanes hold, or that requests under way still do.
    lent: Vec<(Series, Origin, Arc<Counters>)>,
    buckets: u64,
}

struct Entry {
    origin: Origin,
    open: Sums,
    closed: Sums,
    last_bucket: u64,
}

impl Roster {
    /// Counts a request for which its lane had no counters. Returns the series if it is now regular enough for them.
    pub(super) fn record(&mut self, asked: Series, origin: Origin, ending: Ending) -> Option<Series> {
        let mut series = self.renamed(asked.clone(), origin);
        let mut has_room = true;
        if origin == Origin::Path && ending.routed {
            let lesson = self.folds.learn(path_of(&series.route));
            has_room = lesson != Lesson::NoRoom;
            if lesson == Lesson::Folded {
                self.rename_all();
                series = self.renamed(series, origin);
            }
        }
        if !has_room || !self.admit_route(&series.route, origin, ending.routed) {
            series.route = Series::OVERFLOW.to_owned();
        }
        if !admit(&mut self.peers, &series.peer, MOST_PEERS) {
            series.peer = Series::OVERFLOW.to_owned();
        }
        if self.entries.len() >= MOST_SERIES && !self.entries.contains_key(&series) {
            (series.route, series.peer) = (Series::OVERFLOW.to_owned(), Series::OVERFLOW.to_owned());
        }
        let as_asked = series == asked;
        let entry = self.entry(series, origin);
        entry.open.add(ending);
        let seen = entry.open.counts.total() + entry.closed.counts.total();
        (as_asked && (origin != Origin::Path || seen >= REGULAR.into())).then_some(asked)
    }

    pub(super) fn counters(&mut self, series: Series, origin: Origin) -> Arc<Counters> {
        let counters = Arc::new(Counters::new());
        self.lent.push((series, origin, Arc::clone(&counters)));
        counters
    }

    pub(super) fn declare(&mut self, templates: Vec<Template>) {
        let declared = Declared::new(templates);
        if declared.templates != self.naming.declared.templates {
            Arc::make_mut(&mut self.naming).declared = Arc::new(declared);
            self.generation += 1;
        }
    }

    pub(super) fn close(&mut self) -> Vec<Row> {
        self.collect();
        self.buckets += 1;
        let busy = self.entries.iter_mut().filter(|(_, entry)| entry.open.counts.total() > 0);
        let rows = rows(busy.map(|(series, entry)| {
            entry.closed.merge(&entry.open);
            (series, mem::take(&mut entry.open))
        }));
        if self.buckets.is_multiple_of(IDLE_BUCKETS / 4) {
            let before = self.entries.len();
            self.entries.retain(|_, entry| entry.last_bucket + IDLE_BUCKETS > self.buckets);
            if self.entries.len() < before {
                self.free_names();
            }
        }
        rows
    }

    pub(super) fn totals(&mut self) -> Vec<Row> {
        self.collect();
        rows(self.entries.iter().map(|(series, entry)| {
            let mut sums = entry.closed.clone();
            sums.merge(&entry.open);
            (series, sums)
        }))
    }

    /// Moves what the lanes have counted into the open bucket.
    fn collect(&mut self) {
        let mut lent = mem::take(&mut self.lent);
        lent.retain_mut(|(series, origin, counters)| {
            // Asked first: once nobody else holds the counters, what is drained is all there will be.
            let in_use = Arc::get_mut(counters).is_none();
            if let Some(sums) = counters.drain() {
                self.entry(series.clone(), *origin).open.merge(&sums);
            }
            in_use
        });
        self.lent = lent;
    }

    fn entry(&mut self, series: Series, origin: Origin) -> &mut Entry {
        let fresh = || Entry { origin, open: Sums::default(), closed: Sums::default(), last_bucket: 0 };
        let entry = self.entries.entry(series).or_insert_with(fresh);
        entry.last_bucket = self.buckets;
        entry
    }

    fn admit_route(&mut self, route: &str, origin: Origin, routed: bool) -> bool {
        origin == Origin::Template
            || self.routes.contains(route)
            || (routed && admit(&mut self.routes, route, MOST_ROUTES))
            || admit(&mut self.strays, route, MOST_STRAYS)
    }

    fn renamed(&self, mut series: Series, origin: Origin) -> Series {
        if let Some((verb, path)) = series.route.split_once(' ').filter(|_| origin == Origin::Path) {
            let mut route = format!("{verb} ");
            self.folds.write(path, &mut route);
            series.route = route;
        }
        series
    }

    /// After a fold, gives even the open bucket's counts their new names.
    fn rename_all(&mut self) {
        for (series, old) in mem::take(&mut self.entries) {
            let series = self.renamed(series, old.origin);
            let entry = self.entry(series, old.origin);
            entry.open.merge(&old.open);
            entry.closed.merge(&old.closed);
        }
        let lent = mem::take(&mut self.lent).into_iter();
        self.lent = lent.map(|(series, origin, counters)| (self.renamed(series, origin), origin, counters)).collect();
        Arc::make_mut(&mut self.naming).folds = self.folds.pruned();
        self.free_names();
    }

    /// Gives back the room of names that no series has any more.
    fn free_names(&mut self) {
        let routes: HashSet<&String> = self.entries.keys().map(|series| &series.route).collect();
        let peers: HashSet<&String> = self.entries.keys().map(|series| &series.peer).collect();
        self.routes.retain(|route| routes.contains(route));
        self.strays.retain(|route| routes.contains(route));
        self.peers.retain(|peer| peers.contains(peer));
        self.generation += 1;
    }
}

fn admit(names: &mut HashSet<String>, name: &str, most: usize) -> bool {
    names.contains(name) || (names.len() < most && names.insert(name.to_owned()))
}

fn path_of(route: &str) -> &str {
    route.split_once(' ').map_or(route, |(_, path)| path)
}

fn rows<'a>(sums: impl Iterator<Item = (&'a Series, Sums)>) -> Vec<Row> {
    let mut rows: Vec<Row> =
        sums.map(|(series, Sums { counts, latency })| Row { series: series.clone(), counts, latency }).collect();
    rows.sort_unstable_by(|a, b| a.series.cmp(&b.series));
    rows
}
