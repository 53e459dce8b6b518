//! The console, as a process with a real fleet behind it.

mod access;
mod editing;
mod reading;
mod rig;
