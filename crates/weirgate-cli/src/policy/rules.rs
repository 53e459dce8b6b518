use std::process::ExitCode;

use anyhow::Context;
use weirgate_core::rules::Rule;

use super::verbs::{Flags, Subject, Verb};
use crate::place::Place;

/// Check, apply, compare and roll back a service's rules
#[derive(clap::Args)]
#[command(after_help = "Example:\n  weirgate rules apply rules.toml --service orders --note 'cap the search'")]
pub(crate) struct Args {
    /// The service whose rules these are
    #[arg(long, global = true, value_name = "NAME", env = "WEIRGATE_SERVICE")]
    service: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    verb: Verb,
}

impl Subject for Rule {}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let ledger = || {
        let service = place.service(args.service.as_deref().context("name the service with --service")?)?;
        Ok(place.open_store()?.rules(&service))
    };
    args.verb.run(ledger, &args.flags).await
}
