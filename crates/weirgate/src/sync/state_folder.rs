//! What a node keeps on disk, to start on while the store is away.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use weirgate_core::ServiceId;
use weirgate_store::Store;

/// The state folder of a node that is given none: `weirgate` in the user's own, such as `~/.local/state`.
pub fn default_state_dir() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("weirgate"))
}

/// The files of one service on one store. Each is JSON that only its owner can read, and its name has its version.
pub(crate) struct StateFolder {
    folder: Option<PathBuf>,
    prefix: String,
    unsaved: Arc<Unsaved>,
}

#[derive(Default)]
struct Unsaved {
    /// The latest contents of each file.
    files: Mutex<BTreeMap<PathBuf, Vec<u8>>>,
    /// Held while writing, so that older contents never land on newer.
    turn: Mutex<()>,
}

impl StateFolder {
    pub(crate) fn new(folder: Option<PathBuf>, store: &Store, service: &ServiceId) -> Self {
        let folder = folder.or_else(default_state_dir);
        let store = blake3::hash(store.to_string().as_bytes()).to_hex();
        Self { folder, prefix: format!("{service}.{}", &store[..12]), unsaved: Arc::default() }
    }

    pub(super) fn load<T: DeserializeOwned>(&self, part: &str) -> Option<T> {
        let path = self.path(part)?;
        match fs::read(&path).and_then(|json| Ok(serde_json::from_slice(&json)?)) {
            Ok(value) => Some(value),
            Err(error) => {
                if error.kind() != ErrorKind::NotFound {
                    tracing::warn!("cannot read {}: {error}", path.display());
                }
                None
            }
        }
    }

    /// Returns at once: a disk can stall for seconds, and rules and heartbeats must not wait for it.
    pub(super) fn save(&self, part: &str, value: &impl Serialize) {
        let Some((path, json)) = self.path(part).zip(serde_json::to_vec(value).ok()) else { return };
        self.unsaved.files.lock().insert(path, json);
        let unsaved = Arc::clone(&self.unsaved);
        tokio::task::spawn_blocking(move || {
            let _turn = unsaved.turn.lock();
            let files = std::mem::take(&mut *unsaved.files.lock());
            for (path, json) in files {
                if let Err(error) = replace(&path, &json) {
                    tracing::warn!("cannot write {}, so a start will need the store: {error}", path.display());
                }
            }
        });
    }

    fn path(&self, part: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.{part}.v1.json", self.prefix)))
    }
}

fn replace(path: &Path, json: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(json)?;
    file.persist(path)?;
    Ok(())
}
