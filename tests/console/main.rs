//! The console, as a process with a real fleet behind it.

mod access;
mod alerting;
mod browser;
mod demo;
mod editing;
mod foresight;
mod fuzzing;
mod inbox;
mod joining;
mod reading;
mod rig;
