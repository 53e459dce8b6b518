//! Weirgate's decisions and data. Nothing here does I/O, needs a runtime or reads a clock: time is an argument.

pub mod addresses;
mod answer;
pub mod discovery;
pub mod document;
pub mod engine;
pub mod foresight;
pub mod gate;
pub mod history;
pub mod meter;
mod moment;
mod name;
pub mod quantity;
mod route_tree;
pub mod rules;
mod segment;
pub mod times;
pub mod traffic;

pub use answer::Problem;
pub use moment::Moment;
pub use name::{Name, NameError, ServiceId};
