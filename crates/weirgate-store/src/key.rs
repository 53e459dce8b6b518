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

    /// The part of the name that decides its cluster slot.
    pub(crate) fn tag(&self) -> &str {
        let tag = self.0.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
        tag.filter(|tag| !tag.is_empty()).unwrap_or(&self.0)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
