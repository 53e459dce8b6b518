//! The `weirgate` command: arguments in, output out.

mod arguments;
mod console;
mod demo;
mod fleet;
mod foresight;
mod history;
mod place;
mod policy;
mod sidecar;
mod table;

use std::{io::ErrorKind, process::ExitCode};

use clap::{Parser, Subcommand};

use crate::place::Place;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// See and control the calls between your services.
#[derive(Parser)]
#[command(name = "weirgate", version)]
struct Cli {
    #[command(flatten)]
    place: Place,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Sidecar(Box<sidecar::Args>),
    Console(Box<console::Args>),
    Demo(demo::Args),
    Rules(policy::rules::Args),
    Addresses(policy::addresses::Args),
    Instances(Box<fleet::instances::Args>),
    Topology(fleet::topology::Args),
    Impact(foresight::impact::Args),
    Token(fleet::token::Args),
    #[command(flatten)]
    History(history::Command),
    #[command(flatten)]
    Editors(arguments::editors::Command),
}

fn main() -> ExitCode {
    let Cli { place, command } = arguments::parse();
    let result = match command {
        Command::Sidecar(args) => sidecar::run(*args, &place),
        Command::Console(args) => block_on(console::run(*args, &place)),
        Command::Demo(args) => block_on(demo::run(args)),
        Command::Rules(args) => block_on(policy::rules::run(args, &place)),
        Command::Addresses(args) => block_on(policy::addresses::run(args, &place)),
        Command::Instances(args) => block_on(fleet::instances::run(*args, &place)),
        Command::Topology(args) => block_on(fleet::topology::run(args, &place)),
        Command::Impact(args) => block_on(foresight::impact::run(args, &place)),
        Command::Token(args) => block_on(fleet::token::run(args, &place)),
        Command::History(command) => block_on(history::run(command, &place)),
        Command::Editors(command) => arguments::editors::run::<Cli>(command),
    };
    result.unwrap_or_else(|error| {
        // A reader such as `head` has seen enough.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        format!("{error:#}").lines().for_each(|line| eprintln!("weirgate: {}", table::printable(line)));
        ExitCode::FAILURE
    })
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(command)
}
