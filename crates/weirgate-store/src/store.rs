use std::{fmt, sync::Arc};

use crate::{
    Error,
    backend::{self, Backend},
};

/// A handle on one store. Clones share its connections. It prints as its URL without credentials.
#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
    name: Arc<str>,
}

impl Store {
    /// Checks `url` and returns at once. The first call connects, and a lost connection is made again by the next.
    ///
    /// | URL | store |
    /// |---|---|
    /// | `sqlite:PATH` | A file, made for its owner alone. Needs the `sqlite` feature. |
    /// | `redis://[USER:PASSWORD@]HOST[:PORT][/DB]` | One server. |
    /// | `redis+unix://[USER:PASSWORD@]/PATH` | One server, by its socket. |
    /// | `redis+sentinel://[USER:PASSWORD@]HOST[:PORT],.../PRIMARY[/DB]` | The primary that these sentinels name. |
    /// | `redis+cluster://[USER:PASSWORD@]HOST[:PORT],...` | A cluster. |
    ///
    /// `rediss` in place of `redis` means TLS, with the options `?ca=FILE&cert=FILE&key=FILE`.
    pub fn open(url: &str) -> Result<Self, Error> {
        let (backend, name) = backend::open(url)?;
        Ok(Self { backend, name: name.into() })
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.name).finish()
    }
}
