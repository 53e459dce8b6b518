//! The console, as a process with a real fleet behind it.

mod access;
mod alerting;
mod demo;
mod editing;
mod inbox;
mod reading;
mod rig;
