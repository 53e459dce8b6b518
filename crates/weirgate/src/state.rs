//! What the request path and the background thread share.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use ipnet::IpNet;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};
use weirgate_core::{Name, ServiceId, discovery::RetryBudget, engine::Engine, gate::Gate, rules::RuleSet};
use weirgate_store::registry::Status;

use crate::{NotReady, directory::Directory, discovery::Views, latest::Latest};

pub(crate) struct State {
    pub(crate) id: ServiceId,
    /// False for a client that is no service. Its `id` then only has a namespace.
    pub(crate) is_named: bool,
    pub(crate) instance: String,
    pub(crate) engine: Arc<Engine>,
    pub(crate) inbound: Gate,
    pub(crate) outbound: Gate,
    pub(crate) directory: Latest<Directory>,
    pub(crate) views: Latest<Views>,
    pub(crate) views_changed: watch::Sender<()>,
    /// The other namespaces to follow, and when each was first asked about.
    pub(crate) namespaces: watch::Sender<BTreeMap<Name, Instant>>,
    pub(crate) retries: RetryBudget,
    /// Where the instance stands, and what the store has been told of that.
    pub(crate) presence: watch::Sender<Presence>,
    pub(crate) listed: watch::Sender<Option<Status>>,
    /// Set when the store turns out to have lost the instance, and so perhaps its edges.
    pub(crate) edges_lost: AtomicBool,
    /// Told at the same time, since the rules may have gone too.
    pub(crate) rules_lost: Notify,
    /// How many milliseconds the store's clock is ahead of this host's.
    skew: AtomicI64,
    /// When the first of the rules in force ends.
    pub(crate) next_end: watch::Sender<Option<SystemTime>>,
    pub(crate) vitals: Mutex<Vitals>,
    rules: Mutex<Rules>,
    trusted_proxies: Vec<IpNet>,
    serving: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Healthy,
    Unhealthy,
    Leaving,
}

/// The sources of rules, which apply side by side.
#[derive(Default)]
pub(crate) struct Rules {
    pub(crate) code: RuleSet,
    pub(crate) file: RuleSet,
    pub(crate) store: RuleSet,
}

/// How the background work is going.
#[derive(Clone, Default)]
pub(crate) struct Vitals {
    /// How the last call to the store went, for each of the background jobs.
    pub(crate) store: BTreeMap<Job, Result<(), String>>,
    pub(crate) revision: u64,
    /// The id of each stored rule that cannot be read, and the field at fault.
    pub(crate) broken_rules: Vec<(String, String)>,
    pub(crate) file_is_broken: bool,
    pub(crate) queued_buckets: usize,
    pub(crate) dropped_requests: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Job {
    Rules,
    Traffic,
    Edges,
    Heartbeat,
    Roster,
    Sweep,
    Shares,
}

impl State {
    pub(crate) fn new(
        id: ServiceId,
        is_named: bool,
        trusted_proxies: Vec<IpNet>,
        serving: bool,
        healthy: bool,
    ) -> Self {
        let engine = Arc::new(Engine::new(id.namespace.clone()));
        Self {
            id,
            is_named,
            views: Latest::default(),
            views_changed: watch::Sender::default(),
            namespaces: watch::Sender::default(),
            retries: RetryBudget::default(),
            listed: watch::Sender::default(),
            edges_lost: AtomicBool::new(false),
            rules_lost: Notify::new(),
            skew: AtomicI64::new(0),
            instance: uuid::Uuid::new_v4().to_string(),
            inbound: Gate::new(Arc::clone(&engine)),
            outbound: Gate::new(Arc::clone(&engine)),
            engine,
            directory: Latest::default(),
            presence: watch::Sender::new(if healthy { Presence::Healthy } else { Presence::Unhealthy }),
            next_end: watch::Sender::new(None),
            vitals: Mutex::default(),
            rules: Mutex::default(),
            trusted_proxies,
            serving: AtomicBool::new(serving),
        }
    }

    /// Changes the rules, and puts in force those that apply now.
    pub(crate) fn change_rules(&self, change: impl FnOnce(&mut Rules)) {
        let mut rules = self.rules.lock();
        change(&mut rules);
        self.next_end.send_replace(self.engine.load(&[&rules.code, &rules.file, &rules.store], SystemTime::now()));
        self.inbound.meter().declare(self.engine.templates(false));
        self.outbound.meter().declare(self.engine.templates(true));
    }

    /// Whether the node knows its rules, or has been told to serve without them.
    #[inline]
    pub(crate) fn is_serving(&self) -> bool {
        self.serving.load(Ordering::Acquire)
    }

    pub(crate) fn start_serving(&self) {
        if !self.serving.swap(true, Ordering::Release) {
            self.presence.send_modify(|_| ());
        }
    }

    pub(crate) fn no_rules(&self) -> NotReady {
        let cause = self.vitals.lock().store.values().find_map(|last| last.clone().err());
        NotReady::NoRules(cause.unwrap_or_else(|| "it has not answered".to_owned()))
    }

    #[inline]
    pub(crate) fn trusts_proxy(&self, address: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&address))
    }

    /// The store's clock in Unix milliseconds. Tokens expire by it, so that hosts' clocks need not agree.
    pub(crate) fn store_time(&self) -> u64 {
        own_time().saturating_add_signed(self.skew.load(Ordering::Relaxed))
    }

    /// Notes a reading of the store's clock that was taken within the last `delay`. The skew moves only as far as that
    /// proves it must, so a slow reply does not set the clock back.
    pub(crate) fn set_store_time(&self, millis: u64, delay: Duration) {
        let least = millis.wrapping_sub(own_time()) as i64;
        let most = least.saturating_add(delay.as_millis() as i64 + 2);
        self.skew.store(self.skew.load(Ordering::Relaxed).clamp(least, most), Ordering::Relaxed);
    }

    /// Notes how a call to the store went. Only the start and the end of trouble are logged.
    pub(crate) fn observe<T>(&self, job: Job, result: Result<T, weirgate_store::Error>) -> Option<T> {
        let mut vitals = self.vitals.lock();
        let was_up = vitals.store_is_up();
        vitals.store.insert(job, result.as_ref().map(drop).map_err(ToString::to_string));
        match &result {
            Ok(_) if !was_up && vitals.store_is_up() => tracing::info!("the store is back"),
            Err(cause) if was_up => tracing::warn!("{cause}; the last good rules hold, and counts wait"),
            _ => {}
        }
        result.ok()
    }
}

impl Vitals {
    pub(crate) fn store_is_up(&self) -> bool {
        self.store.values().all(Result::is_ok)
    }
}

fn own_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
