//! `weirgate rules suggest`.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use weirgate_core::foresight::Headroom;
use weirgate_store::foresight::Foresight;

use super::Stretch;
use crate::table::{print_json, printable};

/// Print a rules file with whitelists, limits and breakers that fit the history, in shadow mode
#[derive(clap::Args)]
#[command(after_help = "Example:\n  weirgate rules suggest --service orders > rules.toml\n  \
    weirgate rules apply rules.toml --service orders\n  weirgate rules promote --service orders")]
pub(crate) struct Args {
    #[command(flatten)]
    stretch: Stretch,
    /// How far above its peak a limit is
    #[arg(long, value_name = "PERCENT", env = "WEIRGATE_HEADROOM", default_value_t)]
    headroom: Headroom,
}

pub(crate) async fn run(args: Args, foresight: &Foresight, json: bool) -> anyhow::Result<ExitCode> {
    let (since, until) = args.stretch.checked()?;
    let (_, suggestions) = foresight.suggest(since, until, args.headroom).await?;
    if json {
        print_json(&suggestions)?;
    } else {
        suggestions.notes.iter().for_each(|note| eprintln!("weirgate: {}", printable(note)));
        write!(io::stdout(), "{}", suggestions.file)?;
    }
    Ok(ExitCode::SUCCESS)
}
