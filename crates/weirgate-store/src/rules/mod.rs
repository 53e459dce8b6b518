//! Rules and the address book, with their revisions.
//!
//! Each is a hash of id to JSON, which an operator may also edit with `redis-cli`. Beside it is a hash of revisions.
//! Its `head` is how a store that has lost data is told from an operator who has removed rules: an operator leaves the
//! head alone or moves it on, and a wipe or a failover takes it away or back. An edit made after that
//! starts another line of revisions, which the head's lineage shows.

mod ledger;
mod lineage;
mod recovery;
mod snapshot;

pub use ledger::{Ledger, REVISIONS_KEPT};
pub use snapshot::{Broken, Revision, Snapshot};
use weirgate_core::{Name, ServiceId, addresses::Addresses, rules::Rule};

use crate::{Store, key::Key};

impl Store {
    /// A service's rules.
    pub fn rules(&self, service: &ServiceId) -> Ledger<Rule> {
        Ledger::new(self, |part| Key::of_service(service, part))
    }

    /// A namespace's address book.
    pub fn addresses(&self, namespace: &Name) -> Ledger<Addresses> {
        Ledger::new(self, |part| Key::of_namespace(namespace, part))
    }
}
