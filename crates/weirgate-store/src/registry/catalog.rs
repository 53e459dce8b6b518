//! Reading and changing the records of one namespace.

use std::{collections::BTreeMap, time::Duration};

use serde::de::DeserializeOwned;
use weirgate_core::{Name, ServiceId, discovery::Instance};

use super::{Event, Listing, Record, Status, record::Beat, stamp};
use crate::{
    Error, Store,
    backend::{Expect, Fields, Read, Write},
    key::Key,
    versioned::{decode, encode, unix_millis},
};

/// How long instances' history is kept, and a service that has none is still known.
pub(super) const MEMORY: Duration = Duration::from_secs(2 * 86_400);
pub(super) const STAMP: &str = "stamp";

pub(super) type Records = BTreeMap<String, Record>;

/// One namespace's part of the store.
#[derive(Clone)]
pub struct Registry {
    pub(super) store: Store,
    pub(super) namespace: Name,
}

impl Registry {
    /// The store's clock, in Unix milliseconds.
    pub async fn now(&self) -> Result<u64, Error> {
        Ok(unix_millis(self.store.backend.time().await?))
    }

    /// Each instance that is active or has lately been. One whose heartbeats have stopped is shown as expired.
    pub async fn listings(&self) -> Result<Vec<Listing>, Error> {
        self.listings_of(&self.service_names().await?).await
    }

    /// The services that have had an instance in the last two days.
    pub async fn service_names(&self) -> Result<Vec<Name>, Error> {
        Ok(self.services().await?.into_keys().collect())
    }

    /// The [`listings`](Self::listings) of some services.
    pub async fn listings_of(&self, services: &[Name]) -> Result<Vec<Listing>, Error> {
        let (records, beats, now) = tokio::try_join!(self.records(services), self.beats(services), self.now())?;
        let listing = |mut record: Record| {
            let beat = beats.get(&record.instance.id);
            if let Some(deadline) = record.deadline(beat).filter(|deadline| *deadline < now) {
                record = record.becoming(Status::Expired, deadline);
            }
            let (last_heartbeat, revision) = beat.map(|beat| (beat.at, beat.revision)).unzip();
            let breakers = beat.map(|beat| beat.breakers.clone()).unwrap_or_default();
            Listing { record, last_heartbeat, heartbeats: beat.map_or(0, |beat| beat.count), revision, breakers }
        };
        Ok(records.into_iter().flat_map(Records::into_values).map(listing).collect())
    }

    /// Registers an instance that runs no node. It stays until it is removed or replaced.
    pub async fn add(&self, instance: Instance) -> Result<(), Error> {
        let now = self.now().await?;
        self.enter(&Record { instance, status: Status::Active, since: now, started: now, ttl: None }).await.map(drop)
    }

    /// Marks an instance as having left. A node that still runs registers again.
    pub async fn remove(&self, instance: &Instance) -> Result<(), Error> {
        self.end(instance, Status::Left, self.now().await?).await
    }

    /// Makes `record` active in place of any earlier run of it. Returns false if a later run is active instead.
    pub(super) async fn enter(&self, record: &Record) -> Result<bool, Error> {
        let mut entered = false;
        let edit = |records: &mut Records| {
            let is_rival = |other: &Record| {
                matches!(other.status, Status::Active | Status::Unhealthy)
                    && record.instance.takes_place_of(&other.instance)
            };
            entered = !records
                .values()
                .any(|other| is_rival(other) && other.status == Status::Active && other.started > record.started);
            if entered {
                records
                    .values_mut()
                    .filter(|other| is_rival(other))
                    .for_each(|other| *other = other.becoming(Status::Replaced, record.since));
                records.insert(record.instance.id.clone(), record.clone());
            }
        };
        self.change(&record.instance.service.service, record.since, edit).await?;
        Ok(entered)
    }

    pub(super) async fn end(&self, instance: &Instance, status: Status, now: u64) -> Result<(), Error> {
        let edit = |records: &mut Records| {
            let current = |record: &&mut Record| {
                matches!(record.status, Status::Active | Status::Unhealthy) && record.status != status
            };
            if let Some(record) = records.get_mut(&instance.id).filter(current) {
                *record = record.becoming(status, now);
            }
        };
        self.change(&instance.service.service, now, edit).await
    }

    /// Edits a service's records, all or nothing, with an event for each new status. Old tombstones go too.
    pub(super) async fn change(
        &self,
        service: &Name,
        now: u64,
        mut edit: impl FnMut(&mut Records),
    ) -> Result<(), Error> {
        let (key, stamps) = (self.records_key(service), self.key("services"));
        loop {
            let reads = [Read::Fields(stamps.clone(), vec![service.to_string()]), Read::All(key.clone())];
            let [mut stamp, fields] = self.read(reads).await?;
            let before: Records = decode_all(&key, &fields)?;
            let mut after = before.clone();
            edit(&mut after);
            after.retain(|id, record| before.get(id) != Some(record) || !record.is_stale(now));
            if after == before {
                return Ok(());
            }

            let changed: Vec<&Record> =
                after.iter().filter(|(id, record)| before.get(*id) != Some(record)).map(|(_, record)| record).collect();
            let gone: Vec<String> = before.keys().filter(|id| !after.contains_key(*id)).cloned().collect();
            let ids = changed.iter().map(|record| record.instance.id.clone()).chain(gone.clone()).collect();
            let old_stamp = stamp.get(service.as_str()).map(|stamp| String::from_utf8_lossy(stamp));
            let mut writes = vec![
                set(self.key("registry"), STAMP, stamp::next(None, Vec::new(), 0, now)),
                set(stamps.clone(), service.as_str(), stamp::next(old_stamp.as_deref(), ids, after.len(), now)),
            ];
            for record in changed {
                writes.push(set(key.clone(), &record.instance.id, encode(record)));
                writes.push(self.log(&Event::of(record)));
            }
            writes.extend((!gone.is_empty()).then(|| Write::Remove { key: key.clone(), fields: gone.clone() }));
            writes.push(Write::Hint(self.key("registry")));
            let expected = Expect::Field {
                key: stamps.clone(),
                field: service.to_string(),
                value: stamp.remove(service.as_str()),
            };
            if self.store.backend.swap(&[expected], &writes).await? {
                if !gone.is_empty() {
                    self.store.backend.write(&[Write::Remove { key: self.beats_key(service), fields: gone }]).await?;
                }
                return self.publish_count(service, count_active(&after)).await;
            }
        }
    }

    /// `svc_stat` is in another cluster slot, so it cannot be part of a swap. Whoever writes it looks again afterwards,
    /// and so the last write is right.
    pub(super) async fn publish_count(&self, service: &Name, mut count: usize) -> Result<(), Error> {
        loop {
            self.store.backend.write(&[set(self.counts_key(), service.as_str(), count.to_string())]).await?;
            let actual = self.records(std::slice::from_ref(service)).await?.iter().map(count_active).sum();
            if std::mem::replace(&mut count, actual) == actual {
                return Ok(());
            }
        }
    }

    /// Each known service, with its stamp.
    pub(super) async fn services(&self) -> Result<BTreeMap<Name, String>, Error> {
        let [stamps] = self.read([Read::All(self.key("services"))]).await?;
        Ok(stamps
            .iter()
            .filter_map(|(name, stamp)| Some((name.parse().ok()?, String::from_utf8_lossy(stamp).into_owned())))
            .collect())
    }

    pub(super) async fn records(&self, services: &[Name]) -> Result<Vec<Records>, Error> {
        self.read_each(services.iter().map(|service| self.records_key(service)).collect()).await
    }

    pub(super) async fn beats(&self, services: &[Name]) -> Result<BTreeMap<String, Beat>, Error> {
        Ok(self
            .read_each(services.iter().map(|service| self.beats_key(service)).collect())
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    pub(super) async fn read_each<T: DeserializeOwned>(
        &self,
        keys: Vec<Key>,
    ) -> Result<Vec<BTreeMap<String, T>>, Error> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let hashes = self.store.backend.read(&keys.iter().cloned().map(Read::All).collect::<Vec<_>>()).await?;
        keys.iter().zip(&hashes).map(|(key, fields)| decode_all(key, fields)).collect()
    }

    pub(super) async fn read<const N: usize>(&self, reads: [Read; N]) -> Result<[Fields; N], Error> {
        let mut replies = self.store.backend.read(&reads).await?.into_iter();
        Ok(std::array::from_fn(|_| replies.next().unwrap_or_default()))
    }

    pub(super) fn key(&self, part: impl std::fmt::Display) -> Key {
        Key::of_namespace(&self.namespace, part)
    }

    pub(super) fn records_key(&self, service: &Name) -> Key {
        self.key(format_args!("instances:{service}"))
    }

    pub(super) fn beats_key(&self, service: &Name) -> Key {
        Key::of_service(&ServiceId { namespace: self.namespace.clone(), service: service.clone() }, "heartbeats")
    }

    pub(super) fn counts_key(&self) -> Key {
        Key(format!("{}:svc_stat", self.namespace))
    }
}

pub(super) fn set(key: Key, field: &str, value: impl Into<Vec<u8>>) -> Write {
    Write::Set { key, fields: [(field.to_owned(), value.into())].into(), keep: None }
}

pub(super) fn count_active(records: &Records) -> usize {
    records.values().filter(|record| record.status == Status::Active).count()
}

/// One damaged value does not hide the others. A newer format stops all, so that nothing is written over it.
pub(crate) fn decode_all<T: DeserializeOwned>(key: &Key, fields: &Fields) -> Result<BTreeMap<String, T>, Error> {
    let read = |(field, json): (&String, &Vec<u8>)| match decode(key, json) {
        Err(error @ Error::Damaged { .. }) => {
            tracing::warn!("{error}; its field {field:?} is passed over");
            None
        }
        other => Some(other.map(|value| (field.clone(), value))),
    };
    fields.iter().filter_map(read).collect()
}
