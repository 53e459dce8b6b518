//! Weirgate's decisions and data. Nothing here does I/O, needs a runtime or reads a clock: time is an argument.

pub mod history;
mod name;
pub mod quantity;
pub mod traffic;

pub use name::{Name, NameError, ServiceId};
