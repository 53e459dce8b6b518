//! Which hash holds what. `docs/formats.md` describes each.

use std::time::{Duration, UNIX_EPOCH};

use weirgate_core::{
    Name,
    history::{FormatError, Hour, VERSION, Window},
};

use super::Traffic;
use crate::{
    Error, Store,
    backend::{Fields, Read},
    key::Key,
};

/// The field that holds a block, a rollup or sightings.
pub(super) const DATA: &str = "data";
/// The field beside a rollup, or in an outline, that has one row for each side.
pub(super) const TOTALS: &str = "totals";
/// The field in an outline that has one for each peer.
pub(super) const PEERS: &str = "peers";
/// For how many seconds after its window an outline is kept. Those of two days would add a fifth to the memory.
pub(super) const OUTLINE_LIFE: u64 = 3600;
/// How long a sender's cursor outlasts its last record.
pub(super) const CURSOR_LIFE: Duration = Duration::from_secs(2 * 86_400);

/// What a service's sealers leave for each other and for readers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Head(pub(super) Fields);

impl Head {
    pub(super) const FORMAT: &str = "format";
    /// Random, and new with each seal: a counter could come round again after a wipe or a failover.
    pub(super) const SEAL: &str = "seal";
    /// When the next seal is due.
    pub(super) const DUE: &str = "due";
    /// A time in the earliest hour that may have a rollup, and one in the latest.
    pub(super) const FIRST: &str = "first";
    pub(super) const LAST: &str = "last";
    /// For how many seconds rollups are kept.
    pub(super) const KEEP: &str = "keep";

    pub(super) fn number(&self, field: &str) -> Option<u64> {
        number(self.0.get(field)?)
    }
}

impl Traffic {
    pub(super) fn key(&self, part: &str) -> Key {
        Key::of_service(&self.service, format_args!("traffic:{part}"))
    }

    pub(super) fn head_key(&self) -> Key {
        self.key("head")
    }

    pub(super) fn inbox_key(&self) -> Key {
        self.key("inbox")
    }

    pub(super) fn cursors_key(&self) -> Key {
        self.key("cursors")
    }

    pub(super) fn seen_key(&self) -> Key {
        self.key("seen")
    }

    pub(crate) fn damaged_key(&self) -> Key {
        self.key("damaged")
    }

    pub(super) fn block_key(&self, window: Window) -> Key {
        self.key(&format!("block:{}", window.span().start))
    }

    pub(super) fn outline_key(&self, window: Window) -> Key {
        self.key(&format!("outline:{}", window.span().start))
    }

    pub(super) fn instances_key(&self, window: Window) -> Key {
        self.key(&format!("instances:{}", window.span().start))
    }

    pub(super) fn rollup_key(&self, hour: Hour) -> Key {
        self.key(&format!("hour:{}", hour.span().start))
    }

    pub(super) async fn head(&self) -> Result<Head, Error> {
        let head = Head(self.store.hash(self.head_key()).await?);
        match head.number(Head::FORMAT) {
            Some(found) if found > VERSION.into() => {
                Err(unreadable(&self.head_key(), FormatError::Newer(found.min(255) as u8)))
            }
            _ => Ok(head),
        }
    }
}

impl Store {
    /// The store's time, in Unix seconds.
    pub(super) async fn second(&self) -> Result<u64, Error> {
        Ok(self.backend.time().await?.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs())
    }

    pub(super) async fn hash(&self, key: Key) -> Result<Fields, Error> {
        Ok(self.backend.read(&[Read::All(key)]).await?.pop().unwrap_or_default())
    }
}

/// The services of a namespace that have history, each with when it last said so.
pub(super) fn services_key(namespace: &Name) -> Key {
    Key::of_namespace(namespace, "traffic")
}

/// The sequence number and the time in a cursor.
pub(super) fn cursor(value: &[u8]) -> Option<(u64, u64)> {
    let (sequence, time) = str::from_utf8(value).ok()?.split_once(' ')?;
    sequence.parse().ok().zip(time.parse().ok())
}

pub(super) fn number(value: &[u8]) -> Option<u64> {
    str::from_utf8(value).ok()?.parse().ok()
}

pub(super) fn numbers<const N: usize>(pairs: [(&str, u64); N]) -> Fields {
    pairs.into_iter().map(|(field, value)| (field.to_owned(), value.to_string().into_bytes())).collect()
}

pub(super) fn unreadable(key: &Key, error: FormatError) -> Error {
    match error {
        FormatError::Newer(found) => {
            Error::NewerFormat { key: key.to_string(), found: found.into(), known: VERSION.into() }
        }
        FormatError::Damaged => Error::Damaged { key: key.to_string(), cause: error.to_string() },
    }
}

/// Runs work that is too long for a thread that serves requests.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Invalid(format!("history: {error}")))?
}

/// Seeded by the system, so that no other process draws it, however the application seeds its own generators.
pub(super) fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
