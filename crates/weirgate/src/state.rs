//! What the request path and the background thread share.

use std::{
    net::IpAddr,
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use arc_swap::ArcSwap;
use ipnet::IpNet;
use parking_lot::Mutex;
use tokio::sync::watch;
use weirgate_core::{ServiceId, engine::Engine, meter::Meter, rules::RuleSet};

use crate::{NotReady, caller::Directory};

pub(crate) struct State {
    pub(crate) id: ServiceId,
    pub(crate) instance: String,
    pub(crate) engine: Engine,
    pub(crate) inbound: Meter,
    pub(crate) outbound: Meter,
    pub(crate) directory: ArcSwap<Directory>,
    pub(crate) presence: watch::Sender<Presence>,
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
    /// How the last call to the store went, once there has been one.
    pub(crate) store: Option<Result<(), String>>,
    pub(crate) revision: u64,
    /// The id of each stored rule that cannot be read, and the field at fault.
    pub(crate) broken_rules: Vec<(String, String)>,
    pub(crate) file_is_broken: bool,
    pub(crate) queued_buckets: usize,
    pub(crate) dropped_requests: u64,
}

impl State {
    pub(crate) fn new(id: ServiceId, trusted_proxies: Vec<IpNet>, serving: bool, healthy: bool) -> Self {
        Self {
            engine: Engine::new(id.namespace.clone()),
            id,
            instance: uuid::Uuid::new_v4().to_string(),
            inbound: Meter::default(),
            outbound: Meter::default(),
            directory: ArcSwap::default(),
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
        self.inbound.declare(self.engine.templates(false));
        self.outbound.declare(self.engine.templates(true));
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
        let cause = self.vitals.lock().store.clone().and_then(Result::err);
        NotReady::NoRules(cause.unwrap_or_else(|| "it has not answered".to_owned()))
    }

    #[inline]
    pub(crate) fn trusts_proxy(&self, address: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&address))
    }

    /// Notes how a call to the store went. Only a change is logged.
    pub(crate) fn observe<T>(&self, result: Result<T, weirgate_store::Error>) -> Option<T> {
        let news = result.as_ref().map(drop).map_err(ToString::to_string);
        match (self.vitals.lock().store.replace(news.clone()), news) {
            (Some(Err(_)), Ok(())) => tracing::info!("the store is back"),
            (None | Some(Ok(())), Err(cause)) => tracing::warn!("{cause}; the last good rules hold, and counts wait"),
            _ => {}
        }
        result.ok()
    }
}
