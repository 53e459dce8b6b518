//! Keeps the views of the node's own namespace, and of each other one that it calls into, current.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use weirgate_core::Name;
use weirgate_store::{
    Store,
    registry::{Census, Roster, Sweeper},
};

use super::StateFolder;
use crate::{
    directory::{Directory, Fleet},
    discovery::{View, Views},
    state::{Job, State},
};

const RETRY: Duration = Duration::from_millis(500);
/// A burst of changes, as in a deploy, is read in steps this far apart.
const CALM: Duration = Duration::from_millis(50);
const RESIGN: Duration = Duration::from_secs(60);

/// What every namespace's follower needs.
#[derive(Clone, Copy)]
pub(super) struct Namespaces<'a> {
    pub(super) state: &'a State,
    pub(super) store: &'a Store,
    pub(super) folder: &'a StateFolder,
    pub(super) poll: Duration,
}

pub(super) struct Follower<'a> {
    with: Namespaces<'a>,
    namespace: Name,
    roster: Roster,
    /// When the view was last made, and when its secret began to sign.
    published: Option<(Instant, Option<u64>)>,
}

impl<'a> Namespaces<'a> {
    /// Starts from what the state folder has, if it has anything.
    pub(super) fn follower(self, namespace: Name) -> Follower<'a> {
        let saved: Option<Census> = self.folder.load(&format!("fleet-{namespace}"));
        let known = saved.is_some() && namespace == self.state.id.namespace;
        let roster = Roster::new(self.store.registry(&namespace), saved.unwrap_or_default());
        let mut follower = Follower { with: self, namespace, roster, published: None };
        if known {
            follower.publish();
        }
        follower
    }

    /// Follows each other namespace from when it is first asked about.
    pub(super) fn follow_others(self) -> impl Future<Output = ()> {
        self.follow_each(self.state.namespaces.subscribe())
    }

    async fn follow_each(self, mut wanted: watch::Receiver<BTreeMap<Name, Instant>>) {
        let (mut followed, mut followers) = (BTreeSet::new(), FuturesUnordered::new());
        loop {
            let new: Vec<Name> =
                wanted.borrow_and_update().keys().filter(|name| followed.insert((*name).clone())).cloned().collect();
            followers.extend(new.into_iter().map(async |namespace| {
                let mut follower = self.follower(namespace);
                follower.refresh().await;
                follower.follow().await;
            }));
            tokio::select! { _ = wanted.changed() => {}, Some(()) = followers.next() => {} }
        }
    }
}

impl Follower<'_> {
    pub(super) async fn follow(&mut self) {
        let (mut hints, mut sweeper) = (self.roster.hints(), Sweeper::default());
        let mut pause = CALM;
        loop {
            if timeout(pause, hints.next()).await.is_ok() {
                sleep(CALM.mul_f32(fastrand::f32())).await;
            }
            pause = match self.refresh().await {
                true if self.with.state.observe(Job::Sweep, sweeper.sweep(&self.roster).await) == Some(true) => {
                    self.with.poll.min(Sweeper::PERIOD)
                }
                true => self.with.poll,
                false => self.with.poll.min(RETRY),
            };
        }
    }

    /// Reads the store, and tells whether that worked. Tokens are renewed either way.
    pub(super) async fn refresh(&mut self) -> bool {
        let (state, began) = (self.with.state, Instant::now());
        let changed = state.observe(Job::Roster, self.roster.refresh(self.namespace == state.id.namespace).await);
        if changed.is_some() {
            state.set_store_time(self.roster.store_time(), began.elapsed());
        }
        let is_current = self.published.is_some_and(|(at, signer)| at.elapsed() < RESIGN && signer == self.signer());
        if changed == Some(true) || !is_current {
            self.publish();
        }
        if changed == Some(true) {
            self.with.folder.save(&format!("fleet-{}", self.namespace), self.roster.census());
        }
        changed.is_some()
    }

    fn signer(&self) -> Option<u64> {
        self.roster.census().keyring.signer(self.with.state.store_time()).map(|secret| secret.signs_from)
    }

    fn publish(&mut self) {
        let (state, census) = (self.with.state, self.roster.census());
        let (home, mut views) = (&state.id.namespace, Views::clone(&state.views.load()));
        let earlier = views.of(self.namespace.as_str(), home).map(|view| &**view);
        let mut view = View::new(census, home, state.is_named.then_some(&state.id), earlier, state.store_time());
        if self.namespace == *home {
            let fleet = Arc::new(Fleet::new(census, &state.id));
            state.directory.rcu(|directory| Directory { fleet: Arc::clone(&fleet), ..Directory::clone(directory) });
            if state.is_named {
                view.know(&state.id.service);
                let records = census.services.get(&state.id.service).into_iter().flatten();
                let others = records.filter(|record| record.ttl.is_some() && record.instance.id != state.instance);
                state.engine.set_fleet_size(1 + others.count());
            }
            views.home = Arc::new(view);
        } else {
            views.others.insert(self.namespace.clone(), Arc::new(view));
        }
        state.views.store(Arc::new(views));
        state.views_changed.send_replace(());
        self.published = Some((Instant::now(), self.signer()));
    }
}
