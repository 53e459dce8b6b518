//! What a database must do to be a store: hashes with expiry, compare-and-swap, the time and a change hint.

mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(all(test, feature = "sqlite"))]
mod tests;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};

use crate::{Error, key::Key};

/// Some or all of a hash. A hash that does not exist is empty.
pub(crate) type Fields = BTreeMap<String, Vec<u8>>;

/// One read of a batch.
#[derive(Clone, Debug)]
pub(crate) enum Read {
    /// The whole hash.
    All(Key),
    /// Those of the named fields that exist.
    Fields(Key, Vec<String>),
    /// Any of the fields, up to this many.
    Some(Key, usize),
}

/// One write of a batch. Each is safe to repeat, since a client may resend what got no reply.
#[derive(Clone, Debug)]
pub(crate) enum Write {
    /// Sets fields and, in the same step, how long from now the whole hash is kept. `None` leaves that as it is.
    Set { key: Key, fields: Fields, keep: Option<Duration> },
    /// Sets those of the fields that do not exist.
    SetNew { key: Key, fields: Fields },
    /// Removes fields.
    Remove { key: Key, fields: Vec<String> },
    /// Removes the hash.
    Delete(Key),
    /// Wakes whoever follows this key's [`Backend::hints`].
    Hint(Key),
}

/// What must hold for a [`Backend::swap`] to write.
#[derive(Clone, Debug)]
pub(crate) enum Expect {
    /// The field has this value, or does not exist.
    Field { key: Key, field: String, value: Option<Vec<u8>> },
    /// The field exists.
    Present { key: Key, field: String },
    /// The hash has this many fields.
    Len { key: Key, len: usize },
}

/// What one server says of itself, by the names of Redis's `INFO`.
pub(crate) struct Server {
    pub(crate) address: String,
    pub(crate) facts: BTreeMap<String, String>,
}

/// A database. Every call ends within a few seconds, and a lost connection is made again by the next call.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Answers each read, in order, in one round trip.
    async fn read(&self, reads: &[Read]) -> Result<Vec<Fields>, Error>;

    /// Applies the writes in one round trip, in order for keys of one hash tag. After an error, some may have applied.
    async fn write(&self, writes: &[Write]) -> Result<(), Error>;

    /// Applies all the writes if everything expected holds, and none otherwise. All keys share a hash tag.
    async fn swap(&self, expected: &[Expect], writes: &[Write]) -> Result<bool, Error>;

    /// The database's wall clock.
    async fn time(&self) -> Result<SystemTime, Error>;

    /// Yields soon after a [`Write::Hint`] for `key`, and whenever hints may have been missed, as on a reconnection.
    /// It never ends. Hints can still be lost, so followers also poll.
    fn hints(&self, key: Key) -> BoxStream<'static, ()>;

    /// The hashes whose names match a glob in which only `*` is special, each with how much longer it is kept.
    async fn keys(&self, glob: &str) -> Result<BTreeMap<Key, Option<Duration>>, Error>;

    /// The servers that take writes. An embedded database has none.
    async fn servers(&self) -> Result<Vec<Server>, Error>;
}

/// The backend that `url` names, and a name for it that holds no password.
pub(crate) fn open(url: &str) -> Result<(Arc<dyn Backend>, String), Error> {
    let url = url.trim();
    match url.split_once(':') {
        #[cfg(feature = "sqlite")]
        Some((scheme, path)) if scheme.eq_ignore_ascii_case("sqlite") => {
            let sqlite = sqlite::Sqlite::new(path)?;
            let name = sqlite.to_string();
            Ok((Arc::new(sqlite), name))
        }
        #[cfg(not(feature = "sqlite"))]
        Some((scheme, _)) if scheme.eq_ignore_ascii_case("sqlite") => {
            Err(Error::Url("names SQLite, which this build leaves out; turn on Weirgate's `sqlite` feature".into()))
        }
        _ => {
            let redis = redis::Redis::new(url)?;
            let name = redis.to_string();
            Ok((Arc::new(redis), name))
        }
    }
}

impl Read {
    pub(crate) fn key(&self) -> &Key {
        let (Self::All(key) | Self::Fields(key, _) | Self::Some(key, _)) = self;
        key
    }
}

impl Write {
    fn key(&self) -> &Key {
        let (Self::Set { key, .. }
        | Self::SetNew { key, .. }
        | Self::Remove { key, .. }
        | Self::Delete(key)
        | Self::Hint(key)) = self;
        key
    }
}

impl Expect {
    fn key(&self) -> &Key {
        let (Self::Field { key, .. } | Self::Present { key, .. } | Self::Len { key, .. }) = self;
        key
    }
}

/// Runs a stream of hints in a task of its own, from its first poll until it is dropped.
///
/// A follower stops polling its hints while it reads. If they were waiting for a connection then, they would keep it
/// from that very read.
fn detached(mut hints: BoxStream<'static, ()>) -> BoxStream<'static, ()> {
    let started = async move {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    () = sender.closed() => return,
                    _ = hints.next() => sender.try_send(()).unwrap_or_default(),
                }
            }
        });
        stream::poll_fn(move |context| receiver.poll_recv(context))
    };
    stream::once(started).flatten().boxed()
}

/// A time to keep a hash, in milliseconds that can be added to any clock's.
fn millis(keep: Duration) -> i64 {
    keep.as_millis().min(1 << 50) as i64
}
