//! Copying everything from one store to another.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use weirgate_core::{Name, ServiceId};

use crate::{
    Error, Store,
    backend::{Fields, Read, Write},
    key::Key,
};

const KEYS_A_CALL: usize = 128;

/// What a copy moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Copied {
    /// The number of hashes.
    pub keys: usize,
    /// The size of their fields and values.
    pub bytes: usize,
}

type Lives = BTreeMap<Key, Option<Duration>>;

impl Store {
    /// Copies every namespace to `target`, which must hold nothing of Weirgate's. Nodes may go on writing to this
    /// store: each service's history is taken as of one moment. A copy that fails removes what it wrote, if it can.
    pub async fn copy_to(&self, target: &Store) -> Result<Copied, Error> {
        if let Some(key) = target.backend.keys("weirgate:*").await?.into_keys().next() {
            return Err(Error::Invalid(format!("{target} already holds {key}; copy into an empty file or database")));
        }
        let mut written = Vec::new();
        let result = self.copy_all(target, &mut written).await;
        if result.is_err() {
            for writes in written.chunks(KEYS_A_CALL) {
                if target.backend.write(writes).await.is_err() {
                    break;
                }
            }
        }
        result
    }

    async fn copy_all(&self, target: &Store, undo: &mut Vec<Write>) -> Result<Copied, Error> {
        let all = self.backend.keys("weirgate:*").await?;
        if all.is_empty() {
            return Err(Error::Invalid(format!("{self} holds nothing of Weirgate's")));
        }
        let mut seals = BTreeMap::new();
        for service in all.keys().filter_map(service_of).collect::<BTreeSet<_>>() {
            seals.insert(service.clone(), self.traffic(&service).seal_mark().await?);
        }
        // Listed again, so that the list has every block of the seals just noted.
        let mut all = self.backend.keys("weirgate:*").await?;
        let namespaces: BTreeSet<Name> =
            all.keys().filter_map(|key| key.tag().split(':').next()?.parse().ok()).collect();
        for namespace in namespaces {
            for part in ["topology_idx", "topology:*", "svc_stat"] {
                all.extend(self.backend.keys(&format!("{namespace}:{part}")).await?);
            }
        }
        let mut groups: BTreeMap<Option<ServiceId>, Lives> = BTreeMap::new();
        all.into_iter().for_each(|(key, life)| _ = groups.entry(service_of(&key)).or_default().insert(key, life));

        let mut copied = Copied::default();
        for (service, mut lives) in groups {
            let hashes = match service {
                Some(service) => self.read_service(&service, seals.remove(&service).flatten(), &mut lives).await?,
                None => self.read_hashes(&lives).await?,
            };
            let mut writes = Vec::new();
            for (key, fields) in hashes.into_iter().filter(|(_, fields)| !fields.is_empty()) {
                let Some(keep) = lives.get(&key).copied() else { continue };
                copied.keys += 1;
                copied.bytes += fields.iter().map(|(field, value)| field.len() + value.len()).sum::<usize>();
                undo.push(Write::Delete(key.clone()));
                writes.push(Write::Set { key, fields, keep });
            }
            for writes in writes.chunks(KEYS_A_CALL) {
                target.backend.write(writes).await?;
            }
        }
        Ok(copied)
    }

    /// Reads again if a seal comes between the listing and the last read.
    async fn read_service(
        &self,
        service: &ServiceId,
        mut mark: Option<Vec<u8>>,
        lives: &mut Lives,
    ) -> Result<BTreeMap<Key, Fields>, Error> {
        let (traffic, glob) = (self.traffic(service), Key::of_service(service, "*").0);
        for _ in 0..10 {
            let mut hashes = self.read_hashes(lives).await?;
            let mail = traffic.inbox_and_cursors().await?;
            let listed = mail.iter().all(|(key, fields)| fields.is_empty() || lives.contains_key(key));
            hashes.extend(mail);
            let before = std::mem::replace(&mut mark, traffic.seal_mark().await?);
            if listed && before == mark {
                return Ok(hashes);
            }
            *lives = self.backend.keys(&glob).await?;
        }
        Err(Error::Contended(glob))
    }

    async fn read_hashes(&self, keys: &Lives) -> Result<BTreeMap<Key, Fields>, Error> {
        let reads: Vec<_> = keys.keys().cloned().map(Read::All).collect();
        let mut hashes = Vec::new();
        for reads in reads.chunks(KEYS_A_CALL) {
            hashes.extend(self.backend.read(reads).await?);
        }
        Ok(keys.keys().cloned().zip(hashes).collect())
    }
}

pub(super) fn service_of(key: &Key) -> Option<ServiceId> {
    let (namespace, service) = key.tag().split_once(':').filter(|_| key.0.starts_with("weirgate:{"))?;
    Some(ServiceId { namespace: namespace.parse().ok()?, service: service.parse().ok()? })
}
