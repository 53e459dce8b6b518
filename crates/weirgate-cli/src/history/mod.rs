//! The commands that read traffic history and look after the store.

mod sheet;
mod top;
mod traffic;
mod upkeep;
pub(crate) mod words;

use std::process::ExitCode;

use crate::place::Place;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Traffic(Box<traffic::Args>),
    Top(top::Args),
    /// Check the store for what hurts silently; exits with 1 if a check fails
    Doctor(sheet::Style),
    /// Look after the store
    #[command(subcommand)]
    Store(upkeep::StoreCommand),
}

pub(crate) async fn run(command: Command, place: &Place) -> anyhow::Result<ExitCode> {
    match command {
        Command::Traffic(args) => traffic::run(*args, place, &place.open_store()?).await?,
        Command::Top(args) => top::run(args, place, place.open_store()?).await?,
        Command::Doctor(style) => return upkeep::doctor(&style, place, &place.open_store()?).await,
        Command::Store(command) => upkeep::store(command, place).await?,
    }
    Ok(ExitCode::SUCCESS)
}
