//! Looking for what hurts a store silently.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant, SystemTime},
};

use futures_util::StreamExt;
use weirgate_core::{Name, ServiceId};

use super::{copy::service_of, servers};
use crate::{
    Error, Store,
    backend::{Expect, Fields, Read, Write},
    key::Key,
};

/// Half a bucket.
const MOST_SKEW: Duration = Duration::from_secs(2);

/// The result of one check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What was checked, in one word.
    pub check: &'static str,
    /// How it stands.
    pub verdict: Verdict,
    /// What was found, and the way out.
    pub detail: String,
}

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// All is well.
    Ok,
    /// It works, with a risk.
    Warning,
    /// It needs mending.
    Failed,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Store {
    /// Checks the store, and one namespace in it. It writes only a probe, which it removes.
    pub async fn doctor(&self, namespace: &Name) -> Vec<Finding> {
        let (mut found, started) = (Findings::default(), Instant::now());
        let probe = Key::of_namespace(namespace, format_args!("doctor:{:x}", fastrand::u64(..)));
        if let Err(error) = self.backend.read(&[Read::Some(probe.clone(), 1)]).await {
            let check = if error.to_string().contains("NOPERM") { "rights" } else { "reachability" };
            found.add(check, Verdict::Failed, error);
            return found.0;
        }
        found.add("reachability", Verdict::Ok, format!("{self} answered in {} ms", started.elapsed().as_millis()));
        match self.try_rights(namespace, &probe).await {
            Ok(()) => found.add("rights", Verdict::Ok, "may read, write and run scripts"),
            Err(error) => found.add("rights", Verdict::Failed, error),
        }
        if tokio::time::timeout(Duration::from_secs(3), self.backend.hints(probe).next()).await.is_err() {
            found.add("rights", Verdict::Warning, "cannot subscribe, so a rule change takes up to a minute to apply");
        }
        match self.skew().await {
            Ok(skew) if skew <= MOST_SKEW => found.add("clock", Verdict::Ok, "agrees with the store's"),
            Ok(skew) => found.add("clock", Verdict::Warning, format!("{skew:.1?} from the store's; run NTP on both")),
            Err(error) => found.add("clock", Verdict::Failed, error),
        }
        match self.backend.servers().await {
            Ok(all) => found.0.extend(all.iter().flat_map(servers::findings)),
            Err(error) => found.add("servers", Verdict::Warning, format!("settings were not checked: {error}")),
        }
        if let Err(error) = self.check_namespace(namespace, &mut found).await {
            found.add("rules", Verdict::Failed, error);
        }
        found.0
    }

    /// Uses every kind of read and write that a node does.
    async fn try_rights(&self, namespace: &Name, key: &Key) -> Result<(), Error> {
        let fields = || Fields::from([("probe".into(), Vec::new())]);
        let topology = ["topology_idx", "topology:_", "svc_stat"].map(|part| Key(format!("{namespace}:{part}")));
        let mut reads = topology.map(|key| Read::Fields(key, vec!["probe".into()])).to_vec();
        reads.push(Read::All(key.clone()));
        self.backend.read(&reads).await?;
        let expected = [
            Expect::Len { key: key.clone(), len: 0 },
            Expect::Field { key: key.clone(), field: "probe".into(), value: None },
            Expect::Field { key: key.clone(), field: "probe".into(), value: Some(Vec::new()) },
        ];
        let writes = [
            Write::Set { key: key.clone(), fields: fields(), keep: Some(Duration::from_secs(60)) },
            Write::SetNew { key: key.clone(), fields: fields() },
            Write::Remove { key: key.clone(), fields: vec!["probe".into()] },
            Write::Delete(key.clone()),
        ];
        self.backend.swap(&expected, &[]).await?;
        self.backend.write(&writes).await
    }

    /// The least that the clocks can differ, given the time that the question took.
    async fn skew(&self) -> Result<Duration, Error> {
        let (before, theirs, after) = (SystemTime::now(), self.backend.time().await?, SystemTime::now());
        Ok(before.duration_since(theirs).or_else(|_| theirs.duration_since(after)).unwrap_or_default())
    }

    async fn check_namespace(&self, namespace: &Name, found: &mut Findings) -> Result<(), Error> {
        let keys = self.backend.keys("weirgate:*").await?;
        let services: BTreeSet<ServiceId> =
            keys.keys().filter_map(service_of).filter(|id| id.namespace == *namespace).collect();
        let instances = self.instances(namespace).await?;
        for key in keys.keys() {
            if let Some(meant) = misspelled(key, namespace) {
                found.add("rules", Verdict::Failed, format!("no node reads the key {key}; RENAME it to {meant}"));
            }
        }
        for entry in self.addresses(namespace).read().await?.broken() {
            found.add("rules", Verdict::Failed, entry);
        }
        for service in &services {
            let rules = self.rules(service).read().await?;
            for rule in rules.broken() {
                found.add("rules", Verdict::Failed, format!("{}: {rule}", service.service));
            }
            for listing in instances.iter().filter(|listing| listing.record.instance.service == *service) {
                if let Some(old) = listing.revision.filter(|revision| *revision != rules.revision()) {
                    let (id, latest) = (&listing.record.instance.id, rules.revision());
                    let detail = format!("{}: instance {id} runs revision {old}, not {latest}", service.service);
                    found.add("revisions", Verdict::Warning, detail);
                }
            }
            let damaged = self.traffic(service).damaged_key();
            if keys.contains_key(&damaged) {
                found.add("history", Verdict::Warning, format!("unreadable values were put aside in {damaged}"));
            }
        }
        found.or_ok("rules", format!("all parse (services: {})", services.len()));
        found.or_ok("revisions", format!("none is behind (instances: {})", instances.len()));
        Ok(())
    }
}

/// The key that someone must have meant, if they have typed rules or addresses under another.
fn misspelled(key: &Key, home: &Name) -> Option<Key> {
    let typed = key.0.to_lowercase();
    let words: Vec<&str> = typed.split([':', '.', '{', '}']).map(str::trim).filter(|word| !word.is_empty()).collect();
    let is_namespace_key = key.0.starts_with("weirgate:{") && !key.tag().contains([':', '.']);
    let meant = match words[1..] {
        [namespace, "addresses" | "address"] => Key::of_namespace(&namespace.parse().ok()?, "addresses"),
        [service, "rules" | "rule"] => Key::of_service(&ServiceId::parse(service, home).ok()?, "rules"),
        // `weirgate:{NS}:instances:rules` belongs to a service called `rules`.
        [namespace, service, "rules" | "rule"] if !(is_namespace_key && service == "instances") => {
            Key::of_service(&ServiceId { namespace: namespace.parse().ok()?, service: service.parse().ok()? }, "rules")
        }
        _ => return None,
    };
    (meant != *key).then_some(meant)
}

impl Findings {
    fn add(&mut self, check: &'static str, verdict: Verdict, detail: impl ToString) {
        self.0.push(Finding { check, verdict, detail: detail.to_string() });
    }

    fn or_ok(&mut self, check: &'static str, detail: String) {
        if self.0.iter().all(|finding| finding.check != check) {
            self.add(check, Verdict::Ok, detail);
        }
    }
}

impl Verdict {
    /// Its word in tables and JSON.
    pub fn name(self) -> &'static str {
        ["ok", "warning", "failed"][self as usize]
    }
}
