//! Keeps the store's rules and address book in force.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};
use weirgate_core::{addresses::Addresses, document::Entry, rules::Rule};
use weirgate_store::{
    Store,
    rules::{Broken, Ledger, Snapshot},
};

use super::StateFolder;
use crate::{
    caller::address_book,
    directory::Directory,
    state::{Job, State},
};

/// An edit by hand sends no hint, and nor does a wipe. So rules are polled: often while that is cheap.
const SMALL: usize = 50;
const POLL_SMALL: Duration = Duration::from_secs(4);
const POLL_LARGE: Duration = Duration::from_secs(55);
const RETRY: Duration = Duration::from_millis(500);

pub(super) struct Policy<'a> {
    state: &'a State,
    folder: &'a StateFolder,
    rules: Followed<Rule>,
    addresses: Followed<Addresses>,
    failed: bool,
}

struct Followed<E> {
    ledger: Ledger<E>,
    last: Option<Snapshot<E>>,
}

impl<'a> Policy<'a> {
    /// Starts from what the state folder has.
    pub(super) fn new(state: &'a State, store: &Store, folder: &'a StateFolder) -> Self {
        let rules = Followed { ledger: store.rules(&state.id), last: folder.load(Rule::SECTION) };
        let addresses =
            Followed { ledger: store.addresses(&state.id.namespace), last: folder.load(Addresses::SECTION) };
        let policy = Self { state, folder, rules, addresses, failed: false };
        policy.enforce();
        policy
    }

    pub(super) async fn follow(&mut self) {
        let mut hints = stream::select(self.rules.ledger.hints(), self.addresses.ledger.hints());
        loop {
            let size = self.rules.len() + self.addresses.len();
            let pause = if self.failed {
                RETRY
            } else if size <= SMALL {
                POLL_SMALL
            } else {
                POLL_LARGE
            };
            tokio::select! { _ = timeout(pause, hints.next()) => {}, () = self.state.rules_lost.notified() => {} }
            self.refresh().await;
        }
    }

    pub(super) async fn refresh(&mut self) {
        self.failed = true;
        let news = tokio::try_join!(self.rules.news(), self.addresses.news());
        let Some((rules, addresses)) = self.state.observe(Job::Rules, news) else { return };
        self.failed = false;
        let changed = (self.rules.accept(rules), self.addresses.accept(addresses));
        if changed != (false, false) {
            self.enforce();
            self.folder.save(Addresses::SECTION, &self.addresses.last);
            self.folder.save(Rule::SECTION, &self.rules.last);
        }
    }

    /// A block by name means nothing without the address book, so the node serves only once it has both.
    fn enforce(&self) {
        let (Some(rules), Some(addresses)) = (&self.rules.last, &self.addresses.last) else { return };
        let book = Arc::new(address_book(addresses.entries()));
        self.state.directory.rcu(|directory| Directory { book: Arc::clone(&book), ..Directory::clone(directory) });
        self.state.change_rules(|sources| sources.store = rules.in_force());
        let mut vitals = self.state.vitals.lock();
        vitals.revision = rules.revision();
        let fault = |broken: &Broken| (broken.id.clone(), broken.error.field.clone().unwrap_or_default());
        vitals.broken_rules = rules.broken().iter().map(fault).collect();
        drop(vitals);
        self.state.start_serving();
    }
}

impl<E: Entry> Followed<E> {
    fn len(&self) -> usize {
        self.last.as_ref().map_or(0, |last| last.entries().len())
    }

    async fn news(&self) -> Result<Option<Snapshot<E>>, weirgate_store::Error> {
        self.ledger.follow(self.last.as_ref()).await
    }

    fn accept(&mut self, news: Option<Snapshot<E>>) -> bool {
        let Some(snapshot) = news else { return false };
        if snapshot.revision() > 0 {
            tracing::info!(revision = snapshot.revision(), entries = snapshot.entries().len(), "{} read", E::SECTION);
        }
        snapshot.broken().iter().for_each(|broken| tracing::error!("{broken}"));
        self.last = Some(snapshot);
        true
    }
}

/// Takes each rule out of force when its `until` comes.
pub(super) async fn end_rules(state: &State) {
    let mut next_end = state.next_end.subscribe();
    loop {
        let end = *next_end.borrow_and_update();
        match end.map(|end| end.duration_since(SystemTime::now())) {
            Some(Err(_)) => state.change_rules(|_| ()),
            // The wall clock can jump, so it is looked at again every second.
            Some(Ok(left)) => {
                tokio::select! { () = sleep(left.min(Duration::from_secs(1))) => {}, _ = next_end.changed() => {} }
            }
            None => drop(next_end.changed().await),
        }
    }
}
