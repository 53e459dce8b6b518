//! Real servers and processes for Weirgate's tests. Everything listens on loopback and ends when it is dropped.

pub mod process;
pub mod redis;
pub mod sidecar;
pub mod wait;
