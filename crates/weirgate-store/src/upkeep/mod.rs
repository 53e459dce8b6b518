//! Checking a store and copying it.

mod copy;
mod doctor;
mod hashes;
mod servers;

pub use copy::Copied;
pub use doctor::{Finding, Verdict};
pub(crate) use hashes::Hashes;
