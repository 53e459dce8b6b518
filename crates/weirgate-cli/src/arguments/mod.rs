//! What the command lines of all commands share: how variables and choices are read, and the examples in `--help`.

pub(crate) mod editors;
mod variables;

use clap::{Command, Parser};

/// One command line to a line. A command's help shows those that use it.
const EXAMPLES: &str = include_str!("examples.txt");

/// Reads the command line and the variables, or exits with what is wrong.
pub(crate) fn parse<T: Parser>() -> T {
    let mut command = finished(T::command(), "weirgate");
    variables::clean();
    variables::point_out_misspelled(&command);
    T::from_arg_matches_mut(&mut command.get_matches_mut()).unwrap_or_else(|error| error.format(&mut command).exit())
}

/// Reads `KEY=VALUE`.
pub(crate) fn label(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.trim().is_empty());
    let (key, value) = pair.ok_or("write KEY=VALUE, such as region=eu")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// Who makes a change: whoever `--author` names, or else the user.
pub(crate) fn author(named: Option<&str>) -> String {
    let user = || ["USER", "LOGNAME", "USERNAME"].iter().find_map(|name| std::env::var(name).ok());
    named.map(str::to_owned).or_else(user).unwrap_or_else(|| "unknown".to_owned())
}

/// `words` are those that call the command, such as `weirgate rules apply`.
fn finished(command: Command, words: &str) -> Command {
    let command = command
        .mut_args(|arg| if arg.get_action().takes_values() { arg.ignore_case(true) } else { arg })
        .mut_subcommands(|inner| {
            let words = format!("{words} {}", inner.get_name());
            finished(inner, &words)
        });
    if command.get_after_help().is_some() {
        return command;
    }
    // The top's own examples are the first paragraph.
    let lines = EXAMPLES.lines().take_while(|line| words != "weirgate" || !line.is_empty());
    let uses = |line: &&str| format!("{line} ").contains(&format!("{words} "));
    let examples: String = lines.filter(uses).map(|line| format!("\n  {line}")).collect();
    command.after_help(format!("Examples:{examples}"))
}
