//! The names of the store's hashes.

use std::fmt;

use weirgate_core::{Name, ServiceId};

/// The name of a hash. Keys of one service, or of one namespace, share a hash tag and so a cluster slot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key(pub(crate) String);

impl Key {
    /// `weirgate:{namespace:service}:part`
    pub(crate) fn of_service(id: &ServiceId, part: impl fmt::Display) -> Self {
        Self(format!("weirgate:{{{}:{}}}:{part}", id.namespace, id.service))
    }

    /// `weirgate:{namespace}:part`
    pub(crate) fn of_namespace(namespace: &Name, part: impl fmt::Display) -> Self {
        Self(format!("weirgate:{{{namespace}}}:{part}"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
