//! `weirgate impact`.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::SystemTime,
};

use clap::builder::BoolishValueParser;
use weirgate_core::{
    foresight::{Dependent, Impact, Unused, UnusedKind, User},
    rules::Template,
};

use crate::{
    history::words,
    place::Place,
    table::{Table, print_json, timestamp},
};

const ROUTES_SHOWN: usize = 3;

/// Show who depends on a service or a route, and the routes, whitelist entries and rules that nothing uses
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  weirgate impact --service orders\n  \
    weirgate impact --service orders --route 'GET /orders/{id}' --since 30d")]
pub(crate) struct Args {
    /// The service
    #[arg(long, value_name = "NAME", env = "WEIRGATE_SERVICE")]
    service: String,
    /// Only this route, written as in a rule
    #[arg(long, env = "WEIRGATE_ROUTE")]
    route: Option<Template>,
    /// How far back a use counts: a time ago, or a time in UTC
    #[arg(long, value_name = "TIME", env = "WEIRGATE_SINCE", default_value = "7d", value_parser = words::moment)]
    since: SystemTime,
    /// Print JSON
    #[arg(long, env = "WEIRGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
}

pub(crate) async fn run(args: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let impact = place.open_store()?.foresight(&place.service(&args.service)?).impact(args.route, args.since).await?;
    if args.json {
        print_json(&impact)?
    } else {
        print(impact)?
    }
    Ok(ExitCode::SUCCESS)
}

fn print(Impact { callers, dependents, unused }: Impact) -> io::Result<()> {
    let mut table = Table::new(["caller", ">requests", "last seen", "routes"]);
    for User { caller, inferred, requests, mut routes, last_seen } in callers {
        let more = routes.drain(ROUTES_SHOWN.min(routes.len())..).count();
        routes.extend((more > 0).then(|| format!("{more} more")));
        let caller = if inferred { format!("{caller} (inferred)") } else { caller };
        table.row([caller, requests.to_string(), timestamp(last_seen), routes.join(", ")]);
    }
    table.print_or("Nobody has called it in that time.")?;

    let mut table = Table::new(["dependent", ">depth", "through"]);
    dependents.into_iter().for_each(|Dependent { name, depth, via }| table.row([name, depth.to_string(), via]));
    writeln!(io::stdout())?;
    table.print_or("Nobody depends on it through others.")?;

    let mut table = Table::new(["unused", "name", "in rule", "last seen"]);
    for Unused { kind, name, rule, last_seen } in unused {
        let kind = match kind {
            UnusedKind::Route => "route",
            UnusedKind::WhitelistEntry => "whitelist entry",
            UnusedKind::Rule => "rule",
        };
        table.row([
            kind.to_owned(),
            name,
            rule.unwrap_or("-".to_owned()),
            last_seen.map_or("never".to_owned(), timestamp),
        ]);
    }
    writeln!(io::stdout())?;
    table.print_or("No route, whitelist entry or rule is unused.")
}
