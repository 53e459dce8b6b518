//! The commands that tell from history what would happen.

pub(crate) mod backtest;
pub(crate) mod explain;
pub(crate) mod impact;
pub(crate) mod suggest;

use std::time::SystemTime;

use anyhow::ensure;

use crate::history::words;

/// The part of history to go by.
#[derive(clap::Args)]
struct Stretch {
    /// The start: a time ago, or a time in UTC such as 2027-01-31T14:05
    #[arg(long, value_name = "TIME", env = "WEIRGATE_SINCE", default_value = "2d", value_parser = words::moment)]
    since: SystemTime,
    /// The end [default: now]
    #[arg(long, value_name = "TIME", env = "WEIRGATE_UNTIL", value_parser = words::moment)]
    until: Option<SystemTime>,
}

impl Stretch {
    fn checked(&self) -> anyhow::Result<(SystemTime, Option<SystemTime>)> {
        ensure!(self.until.is_none_or(|until| until > self.since), "--until must be later than --since");
        Ok((self.since, self.until))
    }
}
