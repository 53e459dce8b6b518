//! Keeps and queries Weirgate's rules, traffic, instances and topology, in Redis or SQLite.
//!
//! All logic is written once, above a narrow backend of hashes. Start from [`Store`].

mod backend;
pub mod console;
mod error;
pub mod foresight;
mod key;
pub mod registry;
pub mod rules;
pub mod shares;
mod store;
pub mod traffic;
pub mod upkeep;
mod versioned;

pub use error::Error;
pub use store::Store;
