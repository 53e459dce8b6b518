//! Clients that come with the outbound layer in place.

mod pooled;
#[cfg(feature = "reqwest")]
mod reqwest;
mod transport;

pub use pooled::{Client, ClientBody, ClientSettings};
