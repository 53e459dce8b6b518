//! What a node keeps on disk, to start on while the store is away.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::PathBuf,
};

use serde::{Serialize, de::DeserializeOwned};
use weirgate_core::ServiceId;
use weirgate_store::Store;

/// The files of one service on one store. Each is JSON that only its owner can read, and its name has its version.
pub(crate) struct StateFolder {
    folder: Option<PathBuf>,
    prefix: String,
}

impl StateFolder {
    pub(crate) fn new(folder: Option<PathBuf>, store: &Store, service: &ServiceId) -> Self {
        let folder = folder.or_else(|| Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("weirgate")));
        let store = blake3::hash(store.to_string().as_bytes()).to_hex();
        Self { folder, prefix: format!("{service}.{}", &store[..12]) }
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

    pub(super) fn save(&self, part: &str, value: &impl Serialize) {
        if let Err(error) = self.replace(part, value) {
            tracing::warn!("cannot keep the {part} in the state folder, so a start will need the store: {error}");
        }
    }

    fn replace(&self, part: &str, value: &impl Serialize) -> io::Result<()> {
        let (folder, path) =
            self.folder.as_ref().zip(self.path(part)).ok_or_else(|| io::Error::other("none is set"))?;
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(value)?)?;
        file.persist(path)?;
        Ok(())
    }

    fn path(&self, part: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.{part}.v1.json", self.prefix)))
    }
}
