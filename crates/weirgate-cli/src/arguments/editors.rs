//! `weirgate completions` and `weirgate schema`: what shells and editors need to help with typing.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::CommandFactory;
use clap_complete::Shell;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the script with which a shell completes commands and flags
    Completions {
        /// Which shell
        shell: Shell,
    },
    /// Print the JSON Schema of rules files, for an editor
    Schema,
}

pub(crate) fn run<Cli: CommandFactory>(command: Command) -> anyhow::Result<ExitCode> {
    let mut text = Vec::new();
    match command {
        Command::Completions { shell } => clap_complete::generate(shell, &mut Cli::command(), "weirgate", &mut text),
        Command::Schema => text.extend(include_bytes!("../../rules.schema.json")),
    }
    io::stdout().write_all(&text)?;
    Ok(ExitCode::SUCCESS)
}
