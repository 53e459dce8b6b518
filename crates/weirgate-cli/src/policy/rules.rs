use std::process::ExitCode;

use anyhow::Context;
use weirgate_core::{foresight::promote, rules::Rule};

use super::verbs::{Flags, Subject, Verb};
use crate::{
    foresight::{backtest, explain, suggest},
    place::Place,
};

/// Check, try, apply and roll back a service's rules
#[derive(clap::Args)]
#[command(after_help = "Example:\n  weirgate rules apply rules.toml --service orders --note 'cap the search'")]
pub(crate) struct Args {
    /// The service whose rules these are
    #[arg(long, global = true, value_name = "NAME", env = "WEIRGATE_SERVICE")]
    service: Option<String>,
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Document(Verb),
    Backtest(backtest::Args),
    Suggest(suggest::Args),
    /// Enforce rules that are in shadow mode
    #[command(after_help = "Examples:\n  weirgate rules promote --service orders\n  \
        weirgate rules promote whitelist-all --service orders")]
    Promote {
        /// The rules' ids [default: all that are in shadow mode]
        #[arg(value_name = "RULE")]
        ids: Vec<String>,
    },
    Explain(explain::Args),
}

impl Subject for Rule {}

pub(crate) async fn run(Args { service, flags, command }: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let service = || place.service(service.as_deref().context("name the service with --service")?);
    let ledger = || service().and_then(|service| Ok(place.open_store()?.rules(&service)));
    let foresight = || service().and_then(|service| Ok(place.open_store()?.foresight(&service)));
    match command {
        Command::Document(verb) => verb.run(ledger, &flags).await,
        Command::Backtest(args) => backtest::run(args, &foresight()?, flags.json).await,
        Command::Suggest(args) => suggest::run(args, &foresight()?, flags.json).await,
        Command::Explain(args) => explain::run(args, &foresight()?, &service()?.namespace, flags.json).await,
        Command::Promote { ids } => {
            let enforce = |rules: &mut _| promote(rules, &ids).map_err(anyhow::Error::msg);
            flags.edit(&ledger()?, "promote shadow rules", enforce).await.map(|()| ExitCode::SUCCESS)
        }
    }
}
