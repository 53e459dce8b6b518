//! Checking a store and copying it.

mod copy;
mod doctor;
mod servers;

pub use copy::Copied;
pub use doctor::{Finding, Verdict};
