//! Reads what [`weirgate_core::foresight`] reasons from: a service's history, its rules, and who calls whom.

use std::{
    collections::BTreeSet,
    ops::Range,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use weirgate_core::{
    Name, ServiceId, addresses,
    document::MOST_ENTRIES,
    foresight::{self, Backtest, Explanation, Impact, Past, Question, Suggestions, User},
    history::{Query, Side},
    rules::{RuleSet, Template},
    traffic::{Bucket, Series},
};

use crate::{Error, Store, registry::Edge, traffic::off_thread, versioned::unix_millis};

/// How far a node's clock can be ahead for its latest buckets to be taken in.
const AHEAD: Duration = Duration::from_secs(60);
/// A route that has been quiet for longer may have another name by now.
const RECENT: Duration = Duration::from_secs(2 * 86_400);

/// Questions about what would happen to one service.
#[derive(Clone, Debug)]
pub struct Foresight {
    store: Store,
    service: ServiceId,
}

impl Store {
    /// What a service's history tells about its rules. None of it changes the store's rules.
    pub fn foresight(&self, service: &ServiceId) -> Foresight {
        Foresight { store: self.clone(), service: service.clone() }
    }
}

impl Foresight {
    /// What `rules` would have refused from `from`, in the history that is kept by the bucket.
    pub async fn backtest(
        &self,
        rules: RuleSet,
        from: SystemTime,
        until: Option<SystemTime>,
    ) -> Result<Backtest, Error> {
        if rules.len() > MOST_ENTRIES {
            return Err(Error::Invalid(format!("there are more than {MOST_ENTRIES} rules")));
        }
        let (now, home) = (self.store.backend.time().await?, self.service.namespace.clone());
        let past = self.past(from..until.unwrap_or(now + AHEAD)).await?;
        off_thread(move || Ok(foresight::backtest(&rules, &home, &past, now))).await
    }

    /// Rules that fit the same history, with the revision of those that they go beside.
    pub async fn suggest(
        &self,
        from: SystemTime,
        until: Option<SystemTime>,
        headroom: foresight::Headroom,
    ) -> Result<(u64, Suggestions), Error> {
        let (now, home) = (self.store.backend.time().await?, self.service.namespace.clone());
        let stored = self.store.rules(&self.service).read().await?;
        let past = self.past(from..until.unwrap_or(now + AHEAD)).await?;
        off_thread(move || Ok((stored.revision(), foresight::suggest(&stored.in_force(), &home, &past, headroom))))
            .await
    }

    /// Who has depended on the service, or on one route, `since` then, and what nothing has used.
    pub async fn impact(&self, route: Option<Template>, since: SystemTime) -> Result<Impact, Error> {
        let (traffic, ledger, home) =
            (self.store.traffic(&self.service), self.store.rules(&self.service), &self.service.namespace);
        let (query, registry) = (Query::since(since), self.store.registry(home));
        let (seen, points, rules, mut edges) =
            tokio::try_join!(traffic.sightings(), traffic.query(&query), ledger.read(), registry.edges())?;
        let (namespace, is_whole) = (home.clone(), route.is_none());
        let ask = move || {
            Ok(foresight::impact(&rules.in_force(), &namespace, (&seen, &points), route.as_ref(), Bucket::at(since)))
        };
        let mut impact = off_thread(ask).await?;

        // A namespace keeps the edges of its own callers.
        let foreign = impact.callers.iter().filter_map(|user| ServiceId::parse(&user.caller, home).ok());
        for namespace in foreign.map(|id| id.namespace).filter(|namespace| namespace != home).collect::<BTreeSet<_>>() {
            let theirs = self.store.registry(&namespace).edges().await?.into_iter();
            let ours = |name: &str| seen_from(name, &namespace, home);
            edges.extend(theirs.map(|edge| Edge { caller: ours(&edge.caller), callee: ours(&edge.callee), ..edge }));
        }
        edges.retain(|edge| edge.last_seen >= unix_millis(since));
        // A service that runs no node, such as a database, is known only to its callers.
        let name = self.service.service.as_str();
        for Edge { caller, last_seen, .. } in edges.iter().filter(|edge| is_whole && edge.callee == name).cloned() {
            if impact.callers.iter().all(|user| user.caller != caller) {
                impact.callers.push(User { caller, inferred: false, requests: 0, routes: Vec::new(), last_seen });
            }
        }
        let edges: Vec<_> = edges.into_iter().map(|edge| (edge.caller, edge.callee)).collect();
        Ok(Impact { dependents: foresight::dependents(name, &impact.callers, &edges), ..impact })
    }

    /// What `rules`, or else the service's own, do with a request. The address book can name its caller.
    pub async fn explain(&self, rules: Option<RuleSet>, mut question: Question) -> Result<Explanation, Error> {
        let (traffic, ledger, home) =
            (self.store.traffic(&self.service), self.store.rules(&self.service), self.service.namespace.clone());
        let book = self.store.addresses(&home);
        let (seen, stored, book, now) =
            tokio::try_join!(traffic.sightings(), ledger.read(), book.read(), self.store.backend.time())?;
        let book: addresses::NetworkMap<&str> = addresses::claims(book.entries()).collect();
        question.caller = question.caller.filter(|name| name != Series::UNKNOWN);
        question.caller = question.caller.or_else(|| Some((*book.get(question.address?)?).to_owned()));
        off_thread(move || {
            let lately = Bucket::at(now.checked_sub(RECENT).unwrap_or(UNIX_EPOCH));
            let routes = seen.iter().filter(|(track, _, last)| track.side == Side::Inbound && *last >= lately);
            let rules = rules.unwrap_or_else(|| stored.in_force());
            Ok(foresight::explain(&rules, &home, &question, routes.map(|(track, ..)| &*track.name), now))
        })
        .await
    }

    async fn past(&self, range: Range<SystemTime>) -> Result<Past, Error> {
        let seconds = unix_millis(range.start) / 1000..unix_millis(range.end).div_ceil(1000);
        let add = |past: &mut Past, block| past.add(&block).map_err(|error| Error::Invalid(error.to_string()));
        self.store.traffic(&self.service).fold_blocks(seconds.clone(), Past::new(seconds), add).await
    }
}

/// A name of the namespace `theirs`, as `home` says it.
fn seen_from(name: &str, theirs: &Name, home: &Name) -> String {
    ServiceId::parse(name, theirs).map_or_else(|_| name.to_owned(), |id| id.seen_from(home))
}
