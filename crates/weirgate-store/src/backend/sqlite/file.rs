//! Opening the database file, and noticing when it has been replaced.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, ErrorKind},
    path::Path,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::Error;

/// How long a call waits for another process's lock.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const VERSION: u32 = 1;
/// "Weir", in the file's header.
const APPLICATION: u32 = 0x5765_6972;
const SCHEMA: &str = "
    CREATE TABLE hashes (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, expires INTEGER);
    CREATE INDEX hashes_by_expiry ON hashes (expires) WHERE expires IS NOT NULL;
    CREATE TABLE fields (
        hash INTEGER NOT NULL REFERENCES hashes ON DELETE CASCADE,
        field TEXT NOT NULL,
        value BLOB NOT NULL,
        UNIQUE (hash, field)
    );
    CREATE TABLE hints (key TEXT PRIMARY KEY, token INTEGER NOT NULL) WITHOUT ROWID;";

pub(super) struct File {
    pub(super) connection: Connection,
    identity: Option<(u64, u64)>,
}

impl File {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let store = format!("sqlite:{}", path.display());
        create(path).map_err(|error| Error::Unreachable { store: store.clone(), cause: error.to_string() })?;
        let identity = identity(path);
        let started = Instant::now();
        let (connection, stamp) = loop {
            match connect(path) {
                // Turning on WAL does not wait for other processes that are doing the same.
                Err(error) if is_busy(&error) && started.elapsed() < LOCK_WAIT => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(2..20)));
                }
                result => break result.map_err(|error| refusal(path, &error))?,
            }
        };
        match stamp {
            (APPLICATION, VERSION) => Ok(Self { connection, identity }),
            (APPLICATION, found) => Err(Error::NewerFormat { key: path.display().to_string(), found, known: VERSION }),
            _ => Err(Error::Refused { store, cause: "the file is another program's database".into() }),
        }
    }

    /// False once the file has been removed or replaced, when no other process would see our writes.
    pub(super) fn is_at(&self, path: &Path) -> bool {
        self.identity == identity(path)
    }
}

pub(super) fn refusal(path: &Path, error: &rusqlite::Error) -> Error {
    Error::Refused { store: format!("sqlite:{}", path.display()), cause: error.to_string() }
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

/// Connects, lays out an empty file, and returns the application and version that the file is stamped with.
fn connect(path: &Path) -> rusqlite::Result<(Connection, (u32, u32))> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")?;
    connection.pragma_update(None, "journal_size_limit", 16 << 20)?;
    let stamp = |connection: &Connection| {
        let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
                   FROM pragma_application_id, pragma_user_version";
        connection.query_row(sql, [], |row| Ok(row.get::<_, bool>(2)?.then_some((row.get(0)?, row.get(1)?))))
    };
    if stamp(&connection)?.is_none() {
        connection.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if stamp(&transaction)?.is_none() {
            transaction.execute_batch(SCHEMA)?;
            transaction.pragma_update(None, "application_id", APPLICATION)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        transaction.commit()?;
    }
    let stamp = stamp(&connection)?.unwrap_or_default();
    Ok((connection, stamp))
}

/// Makes the file and its folder, for their owner alone. SQLite gives its other files the same mode.
fn create(path: &Path) -> io::Result<()> {
    // Closing any handle on a file drops all the process's locks on it, so ours must be closed before SQLite has one.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    let (mut folder, mut file) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folder.mode(0o700);
        file.mode(0o600);
    }
    path.parent().map_or(Ok(()), |parent| folder.recursive(true).create(parent))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    #[cfg(unix)]
    use std::os::unix::fs::MetadataExt;
    #[cfg(unix)]
    return fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    #[cfg(not(unix))]
    return fs::metadata(path).ok().map(|_| (0, 0));
}
