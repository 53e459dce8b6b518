//! The commands that read traffic history and look after the store.

use std::process::ExitCode;

use crate::place::Place;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) async fn run(command: Command, _: &Place) -> anyhow::Result<ExitCode> {
    match command {}
}
