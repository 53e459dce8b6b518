//! Backtests and suggestions beside the live engine, and the commands that give them.

mod commands;
mod matching;
mod ranges;
mod suggestions;
mod trace;
