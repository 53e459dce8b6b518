//! `weirgate rules backtest`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Context;
use weirgate_core::{
    foresight::{Backtest, Share, Spell, Trial},
    quantity::{self, Percent},
};
use weirgate_store::foresight::Foresight;

use super::Stretch;
use crate::{
    policy::verbs,
    table::{Table, print_json, printable, timestamp},
};

/// How many callers, routes and times are shown of each rule. JSON has more.
const SHOWN: usize = 5;
/// Apart from the 1 of an error and the 2 of a wrong flag.
const OVER_THRESHOLD: u8 = 3;

/// Show what a file's rules would have refused in the stored history
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  weirgate rules backtest rules.toml --service orders\n  \
    weirgate rules backtest rules.toml --service orders --since 1d --max-refused 0.1%")]
pub(crate) struct Args {
    /// A TOML file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    stretch: Stretch,
    /// Exit with status 3 if more may be refused than this count, or this share such as 0.1%
    #[arg(long, alias = "threshold", value_name = "N", env = "WEIRGATE_MAX_REFUSED", value_parser = threshold)]
    max_refused: Option<Threshold>,
}

#[derive(Clone, Copy)]
enum Threshold {
    Count(u32),
    Share(Percent),
}

pub(crate) async fn run(args: Args, foresight: &Foresight, json: bool) -> anyhow::Result<ExitCode> {
    let (since, until) = args.stretch.checked()?;
    let found = foresight.backtest(verbs::read(&args.file)?, since, until).await?;
    let nothing = "the service has no history in that time; check --service, --namespace, --store and --since";
    match found.from.zip(found.until) {
        // A check that passed for want of history would vouch for anything.
        None if args.max_refused.is_some() || !json => None.context(nothing)?,
        Some(span) if !json => print(&found, span)?,
        span => {
            span.is_none().then(|| eprintln!("weirgate: {nothing}"));
            print_json(&found.rules)?;
        }
    }
    let is_over = args.max_refused.is_some_and(|threshold| match threshold {
        Threshold::Count(most) => found.refused.max > most.into(),
        // A millionth of a request less, so that exactly the share is not over it.
        Threshold::Share(most) => {
            let [part, whole] = [found.refused.max, found.requests.max(1)].map(|count| count.saturating_mul(1_000_000));
            most.reached_by(part.saturating_sub(1), whole)
        }
    });
    if is_over {
        eprintln!(
            "weirgate: {} of {} requests would be refused, which is over --max-refused",
            found.refused, found.requests
        );
    }
    Ok(ExitCode::from(if is_over { OVER_THRESHOLD } else { 0 }))
}

fn threshold(text: &str) -> Result<Threshold, String> {
    let read = match text.trim().strip_suffix('%') {
        Some(share) if share.trim().parse() != Ok(0.0) => text.parse().map(Threshold::Share),
        Some(_) => Ok(Threshold::Count(0)),
        None => quantity::count(text).map(Threshold::Count),
    };
    read.map_err(|error| format!("{error}; a count is such as 0 or 500, and a share such as 0.1%"))
}

fn print(found: &Backtest, (from, until): (u64, u64)) -> io::Result<()> {
    let Backtest { refused, requests, .. } = found;
    let (mut out, from, until) = (io::stdout(), timestamp(from), timestamp(until));
    writeln!(out, "From {from} to {until}, these rules would have refused {refused} of {requests} requests.\n")?;
    let mut table = Table::new(["rule", "kind", "mode", ">requests", ">refused", ">at worst"]);
    for Trial { rule, kind, mode, requests, refused, refused_worst, .. } in &found.rules {
        table.row([
            rule.clone(),
            kind.clone(),
            mode.clone(),
            requests.to_string(),
            refused.to_string(),
            refused_worst.to_string(),
        ]);
    }
    table.print_or("The file has no rules.")?;

    for trial in found.rules.iter().filter(|trial| trial.refused.max > 0 || !trial.unknowns.is_empty()) {
        writeln!(out, "\n{}", printable(&trial.rule))?;
        let share = |Share { name, requests, refused }: &Share| format!("{name}: {refused} of {requests}");
        let mut times: Vec<&Spell> = trial.times.iter().collect();
        times.sort_by_key(|spell| std::cmp::Reverse(spell.refused.max));
        let step = humantime::format_duration(std::time::Duration::from_millis(found.step_ms));
        let lists: [(_, Vec<String>); 4] = [
            ("whose", trial.callers.iter().map(share).collect()),
            ("where", trial.routes.iter().map(share).collect()),
            (
                "when",
                times.iter().map(|spell| format!("{} for {step}: {}", timestamp(spell.at), spell.refused)).collect(),
            ),
            ("note", trial.unknowns.iter().map(|unknown| unknown.text.clone()).collect()),
        ];
        for (heading, lines) in lists {
            let shown = if heading == "note" { lines.len() } else { SHOWN };
            let more = (lines.len() > shown).then(|| format!("and {} more", lines.len() - shown));
            for (at, line) in lines.iter().take(shown).chain(&more).enumerate() {
                writeln!(out, "  {:5}  {}", if at == 0 { heading } else { "" }, printable(line))?;
            }
        }
    }
    Ok(())
}
