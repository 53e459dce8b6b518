//! Many hashes, read whole.

use std::{collections::BTreeMap, time::Duration};

use weirgate_core::ServiceId;

use crate::{
    Error, Store,
    backend::{Fields, Read, Write},
    key::Key,
};

const KEYS_A_CALL: usize = 128;

/// How much longer each hash is kept.
pub(super) type Lives = BTreeMap<Key, Option<Duration>>;

/// Hashes with their lives.
#[derive(Default)]
pub(crate) struct Hashes {
    lives: Lives,
    fields: BTreeMap<Key, Fields>,
}

impl Hashes {
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.fields.iter().filter(|(_, fields)| !fields.is_empty()).map(|(key, _)| key)
    }

    pub(crate) fn fields(&self, key: &Key) -> &Fields {
        static NONE: Fields = Fields::new();
        self.fields.get(key).unwrap_or(&NONE)
    }

    pub(crate) fn life(&self, key: &Key) -> Option<Duration> {
        *self.lives.get(key)?
    }

    /// The write that makes one of them, if it exists.
    pub(crate) fn set(&self, key: Key) -> Option<Write> {
        let (fields, keep) = (self.fields(&key).clone(), self.life(&key));
        (!fields.is_empty()).then_some(Write::Set { key, fields, keep })
    }
}

impl Store {
    pub(super) async fn hashes(&self, lives: Lives) -> Result<Hashes, Error> {
        let reads: Vec<_> = lives.keys().cloned().map(Read::All).collect();
        let mut hashes = Vec::new();
        for reads in reads.chunks(KEYS_A_CALL) {
            hashes.extend(self.backend.read(reads).await?);
        }
        Ok(Hashes { fields: lives.keys().cloned().zip(hashes).collect(), lives })
    }

    /// A service's hashes as of one moment. `lives` was listed after the seal `mark`; if another has come since, they
    /// are listed again.
    pub(super) async fn hashes_of(
        &self,
        service: &ServiceId,
        mut mark: Option<Vec<u8>>,
        mut lives: Lives,
    ) -> Result<Hashes, Error> {
        let (traffic, glob) = (self.traffic(service), Key::of_service(service, "*").0);
        for _ in 0..10 {
            let mut hashes = self.hashes(lives).await?;
            let mail = traffic.inbox_and_cursors().await?;
            let listed = mail.iter().all(|(key, fields)| fields.is_empty() || hashes.lives.contains_key(key));
            hashes.fields.extend(mail);
            let before = std::mem::replace(&mut mark, traffic.seal_mark().await?);
            if listed && before == mark {
                return Ok(hashes);
            }
            lives = self.backend.keys(&glob).await?;
        }
        Err(Error::Contended(glob))
    }
}
