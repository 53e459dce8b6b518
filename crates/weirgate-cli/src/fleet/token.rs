use std::{
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use serde_json::json;
use weirgate_core::{ServiceId, discovery::Claims, quantity};

use crate::{
    place::Place,
    table::{print_json, timestamp},
};

const LONGEST: Duration = Duration::from_secs(366 * 86_400);

/// Issue a token with which a script or a partner proves its name to one service
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name that the token proves
    #[arg(long, value_name = "NAME", env = "WEIRGATE_CALLER")]
    caller: Option<String>,
    /// The only service that accepts it
    #[arg(long, visible_alias = "callee", value_name = "NAME", env = "WEIRGATE_SERVICE")]
    service: Option<String>,
    /// How long it is accepted, up to a year
    #[arg(long, value_name = "TIME", env = "WEIRGATE_VALID_FOR", default_value = "1h", value_parser = quantity::duration)]
    valid_for: Duration,
    /// Print JSON
    #[arg(long, env = "WEIRGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Replace the namespace's secret. Nodes change over by themselves
    Rotate {
        /// How long tokens made with the old secret are still accepted. Under 10s, some calls may be refused
        #[arg(long, value_name = "TIME", env = "WEIRGATE_GRACE", default_value = "24h", value_parser = quantity::duration)]
        grace: Duration,
    },
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    if let Some(Command::Rotate { grace }) = args.command {
        place.open_store()?.registry(&place.namespace).rotate_secret(grace).await?;
        let (namespace, grace) = (&place.namespace, humantime::format_duration(grace));
        writeln!(
            io::stdout(),
            "The namespace {namespace} has a new secret. Tokens made with the old one end in {grace}."
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let callee = place.service(&args.service.context("name the service that will be called with --service")?)?;
    let caller = args.caller.context("give the name that the token proves with --caller")?;
    let caller = ServiceId::parse(&caller, &place.namespace).context("--caller")?;
    ensure!(args.valid_for <= LONGEST, "--valid-for is more than a year; give a shorter time");

    let registry = place.open_store()?.registry(&callee.namespace);
    let (keyring, now) = tokio::try_join!(registry.keyring(), registry.now())?;
    let claims = Claims { caller, callee, expires: now + args.valid_for.as_millis() as u64 };
    let token = keyring.sign_to_last(&claims, now).context("the namespace has no secret")?;
    match args.json {
        true => print_json(&json!({"header": "weirgate-token", "token": token, "expires": timestamp(claims.expires)}))?,
        false => writeln!(io::stdout(), "{token}")?,
    }
    Ok(ExitCode::SUCCESS)
}
