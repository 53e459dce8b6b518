//! What consoles keep in the store, and ask of it.

mod edits;
mod shelf;

use std::collections::BTreeSet;

pub use edits::{Stale, Step};
pub use shelf::Shelf;
use weirgate_core::{Name, document::Entry};

use crate::{Error, Store, key::Key, rules::Ledger};

impl Store {
    /// A document of a namespace, of a kind that only consoles read.
    pub fn document<E: Entry>(&self, namespace: &Name) -> Ledger<E> {
        Ledger::new(self, |part| Key::of_namespace(namespace, part))
    }

    /// The namespaces that have instances or history. This goes through all of the store's keys, so ask it seldom.
    pub async fn namespaces(&self) -> Result<BTreeSet<Name>, Error> {
        let mut keys = self.backend.keys("weirgate:{*}:services").await?;
        keys.extend(self.backend.keys("weirgate:{*}:traffic").await?);
        Ok(keys.keys().filter_map(|key| key.tag().parse().ok()).collect())
    }
}
