//! The backend for one machine: a SQLite file that its processes share.

mod file;
mod statements;

use std::{
    collections::BTreeMap,
    fmt,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use rusqlite::TransactionBehavior::{self, Deferred, Immediate};
use tokio::{
    task::spawn_blocking,
    time::{sleep, timeout},
};

use self::{file::File, statements::Tables};
use super::{Backend, Expect, Fields, Read, Server, Write, millis};
use crate::{Error, key::Key};

const PATIENCE: Duration = Duration::from_secs(5);
const HINT_POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct Sqlite {
    path: Arc<Path>,
    /// Apart from the writer, so that reads go on while a write waits for a lock.
    reader: Arc<Mutex<Option<File>>>,
    writer: Arc<Mutex<Option<File>>>,
}

impl Sqlite {
    pub(super) fn new(path: &str) -> Result<Self, Error> {
        let path = path.strip_prefix("//").unwrap_or(path);
        if path.contains('?') {
            return Err(Error::Url("has an option, and SQLite takes none here; write sqlite:PATH".into()));
        }
        // No shell expands a `~` that follows `sqlite:`.
        let at_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let path = at_home.or_else(|| std::path::absolute(path).ok().filter(|_| path != ":memory:"));
        let path = path.ok_or_else(|| Error::Url("needs the path of a file, as in sqlite:weirgate.db".into()))?;
        Ok(Self { path: path.into(), reader: Arc::default(), writer: Arc::default() })
    }

    /// Runs `work` in one transaction, on a thread that may block.
    async fn transact<T: Send + 'static>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Tables<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (slot, path) = (if matches!(behavior, Deferred) { &self.reader } else { &self.writer }, self.path.clone());
        let (slot, store) = (slot.clone(), self.to_string());
        let run = spawn_blocking(move || {
            // Locked on this thread, so that a caller that stops polling holds up nobody.
            let busy = || Error::Unreachable { store, cause: "earlier calls have not ended".into() };
            let mut slot = slot.try_lock_for(PATIENCE).ok_or_else(busy)?;
            // After an error the file stays out of the slot, so the next call opens it afresh.
            let mut file = slot.take().filter(|file| file.is_at(&path)).map_or_else(|| File::open(&path), Ok)?;
            let result = file.connection.transaction_with_behavior(behavior).and_then(|transaction| {
                let now = millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
                let value = work(&Tables { connection: &transaction, now })?;
                transaction.commit().map(|()| value)
            });
            result.inspect(|_| *slot = Some(file)).map_err(|error| file::refusal(&path, &error))
        });
        let unreachable = |cause| Error::Unreachable { store: self.to_string(), cause };
        let ended = timeout(PATIENCE, run).await.map_err(|_| unreachable(format!("no answer in {PATIENCE:?}")))?;
        ended.map_err(|error| unreachable(error.to_string()))?
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn read(&self, reads: &[Read]) -> Result<Vec<Fields>, Error> {
        let reads = reads.to_vec();
        self.transact(Deferred, move |tables| reads.iter().map(|read| tables.read(read)).collect()).await
    }

    async fn write(&self, writes: &[Write]) -> Result<(), Error> {
        self.swap(&[], writes).await.map(drop)
    }

    async fn swap(&self, expected: &[Expect], writes: &[Write]) -> Result<bool, Error> {
        let (expected, writes) = (expected.to_vec(), writes.to_vec());
        self.transact(Immediate, move |tables| {
            for expect in &expected {
                if !tables.holds(expect)? {
                    return Ok(false);
                }
            }
            tables.sweep()?;
            writes.iter().try_for_each(|write| tables.write(write)).map(|()| true)
        })
        .await
    }

    async fn time(&self) -> Result<SystemTime, Error> {
        Ok(SystemTime::now())
    }

    fn hints(&self, key: Key) -> BoxStream<'static, ()> {
        let next = |(sqlite, key, seen): (Self, Key, Option<Option<i64>>)| async move {
            loop {
                let polled = key.clone();
                match sqlite.transact(Deferred, move |tables| tables.hint(&polled)).await {
                    Ok(token) if seen != Some(token) => return Some(((), (sqlite, key, Some(token)))),
                    _ => sleep(HINT_POLL).await,
                }
            }
        };
        super::detached(stream::unfold((self.clone(), key, None), next).boxed())
    }

    async fn keys(&self, glob: &str) -> Result<BTreeMap<Key, Option<Duration>>, Error> {
        let glob = glob.to_owned();
        self.transact(Deferred, move |tables| tables.keys(&glob)).await
    }

    async fn servers(&self) -> Result<Vec<Server>, Error> {
        Ok(Vec::new())
    }
}

impl fmt::Display for Sqlite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sqlite:{}", self.path.display())
    }
}
