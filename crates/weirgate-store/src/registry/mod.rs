//! Instances, their history, the secrets that they sign with, and who calls whom.
//!
//! An instance has a record, which changes only with its status, and a heartbeat. Each change of a record also changes
//! its service's stamp and its namespace's, so a [`Roster`] that finds the stamps as they were reads nothing more. One
//! follower of each namespace, the holder of a short lease, reads the heartbeats and expires the silent instances.

mod catalog;
mod graph;
mod heartbeat;
mod history;
mod record;
mod roster;
mod secrets;
mod stamp;
mod sweeper;
mod topology;

pub use catalog::Registry;
pub(crate) use catalog::decode_all;
pub use graph::{Arrow, Graph, Vertex, VertexKind};
pub use heartbeat::{Heartbeat, Pulse};
pub use history::{Event, EventKind};
pub use record::{Breakers, Listing, Record, Status};
pub use roster::{Census, Roster};
pub use sweeper::Sweeper;
pub use topology::{Edge, EdgeKind, EdgeLog, NAMELESS};
use weirgate_core::Name;

use crate::{Error, Store};

impl Store {
    /// A namespace's instances, secrets and topology.
    pub fn registry(&self, namespace: &Name) -> Registry {
        Registry { store: self.clone(), namespace: namespace.clone() }
    }

    /// A namespace's active instances.
    pub async fn instances(&self, namespace: &Name) -> Result<Vec<Listing>, Error> {
        let mut listings = self.registry(namespace).listings().await?;
        listings.retain(|listing| listing.record.status == Status::Active);
        Ok(listings)
    }
}
