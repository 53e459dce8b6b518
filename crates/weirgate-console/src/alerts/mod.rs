//! Alerts: finding what is wrong, and telling people once.
//!
//! The oldest console [judges](judge) each service after every bucket. What it finds moves that service's
//! [`Case`](case::Case) on, in the store, by compare-and-swap. Every console then [delivers](courier) the incidents to
//! its destinations, claiming each notice in the same record. Only the [store's own outage](outage) is agreed on
//! without the store.

mod attribution;
mod case;
mod colleagues;
mod courier;
mod destination;
mod evidence;
mod incident;
mod judge;
mod notice;
mod outage;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::{Arc, LazyLock},
};

pub(crate) use colleagues::leave;
pub use destination::Destination;
pub(crate) use incident::{Incident, Silence};
pub(crate) use notice::Notice;
pub(crate) use outage::OutageReport;
use parking_lot::Mutex;
use tokio::{
    sync::{RwLock, RwLockWriteGuard},
    task::JoinSet,
};
use weirgate_core::{
    Name,
    document::{Document, read_file},
    rules::Alert,
};
use weirgate_store::{Error, Store, console::Shelf};

use self::{case::Case, colleagues::Colleague, destination::Post};
use crate::context::Shared;

pub(crate) static DEFAULTS: LazyLock<Document<Alert>> = LazyLock::new(|| {
    read_file("defaults.toml", include_bytes!("defaults.toml")).expect("the default alerts have no mistakes")
});

/// One console's part in alerting.
pub(crate) struct Alerts {
    pub(crate) destinations: Vec<Destination>,
    pub(crate) post: Post,
    pub(crate) silences: Shelf<Silence>,
    /// By `namespace.service`.
    cases: Shelf<Case>,
    store: Store,
    memory: Mutex<Memory>,
    /// Read from a notice's claim until the store knows how it went.
    sending: RwLock<()>,
}

/// What the console last read, and what it keeps while the store is away.
#[derive(Default)]
struct Memory {
    /// The consoles that run, from the oldest.
    colleagues: Vec<(String, Colleague)>,
    /// The alerts of the console's own namespace.
    alerts: Option<Document<Alert>>,
    silences: Vec<Silence>,
    /// The open incidents of each service that has any, by `namespace.service`.
    open: BTreeMap<String, usize>,
    /// Since when the store has been away, or back, or the console running.
    since: u64,
    /// Until when the store's data is not to be judged, as nodes are still catching up.
    settling: u64,
    outages: Vec<Incident>,
}

impl Alerts {
    pub(crate) fn new(store: &Store, mut destinations: Vec<Destination>) -> Self {
        let mut seen = BTreeSet::new();
        destinations.retain(|to| seen.insert(to.fingerprint().to_owned()));
        Self {
            post: Post::new(&destinations),
            destinations,
            silences: store.shelf("silences"),
            cases: store.shelf("cases"),
            store: store.clone(),
            memory: Mutex::default(),
            sending: RwLock::default(),
        }
    }

    /// A namespace's incidents, the open ones first and then from the newest.
    pub(crate) async fn incidents(&self, namespace: &Name) -> Result<Vec<Incident>, Error> {
        // An incident is archived before it leaves its case, so this order of reading misses none.
        let current = self.cases.all().await?.into_values().flat_map(|case| case.incidents);
        let mut all = self.archive(namespace).all().await?;
        let current = current.filter(|incident| incident.namespace == namespace.as_str());
        all.extend(current.chain(self.open_outage()).map(|incident| (incident.id.clone(), incident)));
        Ok(in_order(all.into_values().collect()))
    }

    /// The store's outage, while it lasts.
    pub(crate) fn open_outage(&self) -> Option<Incident> {
        self.memory.lock().outages.last().filter(|outage| outage.resolved.is_none()).cloned()
    }

    /// The number of open incidents, as of a second ago: of one service, given as `namespace.service`, or of all.
    pub(crate) fn firing(&self, service: Option<&str>) -> usize {
        let outage = usize::from(self.open_outage().is_some());
        let open = &self.memory.lock().open;
        service.map_or_else(|| open.values().sum::<usize>() + outage, |id| open.get(id).copied().unwrap_or(0))
    }

    /// Waits for the notices under way. No other is sent while the guard is kept.
    pub(crate) async fn stop_sending(&self) -> RwLockWriteGuard<'_, ()> {
        self.sending.write().await
    }

    fn archive(&self, namespace: &Name) -> Shelf<Incident> {
        self.store.shelf(&format!("incidents:{namespace}"))
    }

    /// A namespace's alerts that are on: the stored ones, and the defaults that they do not replace.
    async fn in_force(&self, namespace: &Name) -> Result<Document<Alert>, Error> {
        let stored = self.store.document::<Alert>(namespace).read().await?.in_force();
        let mut alerts = DEFAULTS.clone();
        alerts.extend(stored);
        alerts.retain(|_, alert| alert.is_on);
        Ok(alerts)
    }
}

/// Starts the background work of a console that listens at `address`.
pub(crate) fn start(context: &Shared, address: SocketAddr, tasks: &mut JoinSet<()>) {
    context.alerts.memory.lock().since = context.now();
    tasks.spawn(colleagues::keep_in_touch(Arc::clone(context), address));
    tasks.spawn(watch::run(Arc::clone(context)));
    tasks.spawn(courier::run(Arc::clone(context)));
    tasks.spawn(outage::run(Arc::clone(context)));
}

fn in_order(mut incidents: Vec<Incident>) -> Vec<Incident> {
    incidents.sort_by_key(|incident| {
        (
            incident.resolved.is_some(),
            incident.resolved.is_none().then_some(incident.severity),
            u64::MAX - incident.started,
        )
    });
    incidents
}
