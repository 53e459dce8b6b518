//! The commands that read traffic history and look after the store.

mod sheet;
mod traffic;
mod words;

use std::process::ExitCode;

use weirgate_store::Store;

use crate::place::Place;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Traffic(Box<traffic::Args>),
}

pub(crate) async fn run(command: Command, place: &Place) -> anyhow::Result<ExitCode> {
    let store = || anyhow::Ok(Store::open(&place.store_url()?)?);
    match command {
        Command::Traffic(args) => traffic::run(*args, place, &store()?).await?,
    }
    Ok(ExitCode::SUCCESS)
}
