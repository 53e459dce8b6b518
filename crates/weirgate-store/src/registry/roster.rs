//! A local copy of a namespace's instances and secrets.

use std::{collections::BTreeMap, time::Duration};

use futures_util::stream::BoxStream;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use weirgate_core::{Name, discovery::Keyring};

use super::{
    Record, Registry, Status,
    catalog::{Records, STAMP, decode_all},
    stamp::changed_since,
};
use crate::{Error, backend::Read};

/// A namespace as callers see it. It can be saved with serde and read back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Census {
    /// Each known service, with its active instances.
    pub services: BTreeMap<Name, Vec<Record>>,
    /// The secrets of calls into the namespace.
    pub keyring: Keyring,
}

/// Follows one namespace.
pub struct Roster {
    pub(super) registry: Registry,
    census: Census,
    /// The namespace's stamp when it was last read. The outer `None` means never.
    stamp: Option<Option<Vec<u8>>>,
    /// Each service's stamp and records, as stored.
    pub(super) services: BTreeMap<Name, (String, Records)>,
    /// Instances that the store has lost, with when each has had its time to register again.
    lost: BTreeMap<String, (Instant, Record)>,
    pub(super) lease: Option<Vec<u8>>,
    /// The store's clock at the last refresh.
    pub(super) now: u64,
}

impl Roster {
    /// Starts from what was known before, if anything.
    pub fn new(registry: Registry, census: Census) -> Self {
        Self { registry, census, stamp: None, services: BTreeMap::new(), lost: BTreeMap::new(), lease: None, now: 0 }
    }

    /// The namespace as it was last read.
    pub fn census(&self) -> &Census {
        &self.census
    }

    /// The store's clock at the last refresh, in Unix milliseconds.
    pub fn store_time(&self) -> u64 {
        self.now
    }

    /// Yields when the namespace may have changed.
    pub fn hints(&self) -> BoxStream<'static, ()> {
        self.registry.store.backend.hints(self.registry.key("registry"))
    }

    /// Reads what has changed, and tells whether the census has. What the store has lost is not taken to have left:
    /// secrets and instances that run no node are put back, and the others get their TTL to register again.
    ///
    /// With `found_secret`, a namespace that has no secret is given one.
    pub async fn refresh(&mut self, found_secret: bool) -> Result<bool, Error> {
        let registry = self.registry.clone();
        let reads = [Read::All(registry.key("registry")), Read::All(registry.key("secrets"))];
        let ([mut head, secrets], now) = tokio::try_join!(registry.read(reads), registry.now())?;
        let stored = Keyring(decode_all(&registry.key("secrets"), &secrets)?);
        let keyring = registry.mend_secrets(stored, &self.census.keyring, found_secret, now).await?;
        (self.lease, self.now) = (head.remove(super::sweeper::LEASE), now);

        let stamp = Some(head.remove(STAMP));
        let mut services = None;
        if stamp != self.stamp || !self.lost.is_empty() {
            self.read_services().await?;
            services = Some(self.active().await).filter(|services| *services != self.census.services);
            self.stamp = stamp;
        }
        let changed = services.is_some() || keyring != self.census.keyring;
        self.census =
            Census { services: services.unwrap_or_else(|| std::mem::take(&mut self.census.services)), keyring };
        Ok(changed)
    }

    async fn read_services(&mut self) -> Result<(), Error> {
        let stamps = self.registry.services().await?;
        self.services.retain(|name, _| stamps.contains_key(name));
        let (mut stale, mut reads) = (Vec::new(), Vec::new());
        for (name, stamp) in stamps {
            let known = self.services.get(&name).map(|(known, _)| known);
            if known != Some(&stamp) {
                let key = self.registry.records_key(&name);
                reads.push(match known.and_then(|known| changed_since(known, &stamp)) {
                    Some(ids) => Read::Fields(key, ids),
                    None => Read::All(key),
                });
                stale.push((name, stamp));
            }
        }
        let replies = if reads.is_empty() { Vec::new() } else { self.registry.store.backend.read(&reads).await? };
        for (((name, stamp), read), fields) in stale.into_iter().zip(&reads).zip(replies) {
            let fresh: Records = decode_all(read.key(), &fields)?;
            let (known, records) = self.services.entry(name).or_default();
            match read {
                Read::Fields(_, ids) => records.retain(|id, _| !ids.contains(id)),
                _ => records.clear(),
            }
            records.extend(fresh);
            *known = stamp;
        }
        Ok(())
    }

    async fn active(&mut self) -> BTreeMap<Name, Vec<Record>> {
        let is_missing = |record: &Record| {
            let Some((_, records)) = self.services.get(&record.instance.service.service) else { return true };
            let is_succeeded = || {
                records
                    .values()
                    .any(|other| other.status == Status::Active && other.instance.takes_place_of(&record.instance))
            };
            !records.contains_key(&record.instance.id) && !is_succeeded()
        };
        let first_read = self.stamp.is_none();
        let now = Instant::now();
        // On a first read the census may be an old one from disk, whose instances are long gone and cleaned up.
        for record in self.census.services.values().flatten().filter(|record| !first_read && is_missing(record)) {
            let grace = Duration::from_millis(record.ttl.unwrap_or(60_000));
            self.lost.entry(record.instance.id.clone()).or_insert_with(|| (now + grace, record.clone()));
        }
        self.lost.retain(|_, (deadline, record)| now < *deadline && is_missing(record));
        for (_, record) in self.lost.values().filter(|(_, record)| record.ttl.is_none()) {
            if let Err(error) = self.registry.enter(record).await {
                tracing::warn!("cannot put back the lost instance {}: {error}", record.instance.id);
            }
        }

        let active =
            |records: &Records| records.values().filter(|record| record.status == Status::Active).cloned().collect();
        let mut services: BTreeMap<Name, Vec<Record>> =
            self.services.iter().map(|(name, (_, records))| (name.clone(), active(records))).collect();
        for (_, record) in self.lost.values() {
            services.entry(record.instance.service.service.clone()).or_default().push(record.clone());
        }
        services
    }
}
