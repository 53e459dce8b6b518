//! The node's local copy of the registry, and lookups in it.

mod lookup;
mod view;

pub(crate) use view::{Endpoint, Group, View, Views};
