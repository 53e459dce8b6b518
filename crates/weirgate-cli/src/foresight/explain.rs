//! `weirgate rules explain`.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use weirgate_core::{
    Name,
    foresight::{Explanation, Meeting, Question},
};
use weirgate_store::foresight::Foresight;

use crate::{
    policy::verbs,
    table::{Table, print_json, printable},
};

/// Show a request's route, the rules that it meets and the verdict
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  weirgate rules explain GET /orders/7 --service orders --caller billing\n  \
    weirgate rules explain POST /admin/reset --service orders --address 10.1.2.3 --rules draft.toml")]
pub(crate) struct Args {
    /// Such as GET, or the verb and the path together
    verb: String,
    /// Such as /orders/7
    path: Option<String>,
    /// The name that the caller proves [default: that of its address, or unknown]
    #[arg(long, value_name = "NAME", env = "WEIRGATE_CALLER")]
    caller: Option<String>,
    /// The address that it calls from
    #[arg(long, value_name = "IP", env = "WEIRGATE_ADDRESS")]
    address: Option<String>,
    /// Ask this file's rules in place of the stored ones
    #[arg(long, value_name = "FILE", env = "WEIRGATE_RULES")]
    rules: Option<PathBuf>,
}

pub(crate) async fn run(args: Args, foresight: &Foresight, home: &Name, json: bool) -> anyhow::Result<ExitCode> {
    let (verb, path) = match &args.path {
        Some(path) => (args.verb.as_str(), path.as_str()),
        None => args.verb.trim().split_once(char::is_whitespace).unwrap_or(("GET", &args.verb)),
    };
    let question = Question::read(verb, path, args.caller.as_deref(), args.address.as_deref(), home);
    let rules = args.rules.as_deref().map(verbs::read).transpose()?;
    let explanation = foresight.explain(rules, question.map_err(anyhow::Error::msg)?).await?;
    if json {
        print_json(&explanation)?
    } else {
        print(explanation)?
    }
    Ok(ExitCode::SUCCESS)
}

fn print(Explanation { route, caller, verdict, status, rule, rules }: Explanation) -> io::Result<()> {
    let verdict = match rule.zip(status) {
        Some((rule, status)) => format!("{verdict}, with status {status}, by the rule {rule}"),
        None => "it reaches the app".to_owned(),
    };
    writeln!(io::stdout(), "route    {}\ncaller   {caller}\nverdict  {}\n", printable(&route), printable(&verdict))?;
    let mut table = Table::new(["rule", "kind", "mode", "effect"]);
    rules.into_iter().for_each(|Meeting { rule, kind, mode, text, .. }| table.row([rule, kind, mode, text]));
    table.print_or("No rule is on its route.")
}
