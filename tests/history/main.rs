//! Traffic history and store faults, end to end.

mod commands;
mod faults;
mod flow;
