use std::process::ExitCode;

use anyhow::{bail, ensure};
use weirgate_core::{
    addresses::{Addresses, contested},
    document::{Document, Entry},
};

use super::{
    report,
    verbs::{Flags, Subject, Verb},
};
use crate::{
    place::Place,
    table::{Table, print_json},
};

/// List or change the address book, which names callers by their addresses
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show each name with its addresses (the default)
    List,
    /// Give a name to these addresses and networks, in place of any that it had
    Set {
        /// What rules and charts will call them
        name: String,
        /// Addresses such as 192.0.2.7, and networks such as 10.1.0.0/16
        #[arg(required = true, value_name = "ADDRESS")]
        addresses: Vec<String>,
    },
    /// Remove a name
    Remove {
        /// The name to remove
        name: String,
    },
    #[command(flatten)]
    Whole(Verb),
}

impl Subject for Addresses {
    fn check(book: &Document<Self>) -> anyhow::Result<()> {
        match contested(book) {
            Some((network, one, other)) => bail!("{network} would be both {one} and {other}; give it to one of them"),
            None => Ok(()),
        }
    }
}

pub(crate) async fn run(Args { flags, command }: Args, place: &Place) -> anyhow::Result<ExitCode> {
    let ledger = || Ok(place.open_store()?.addresses(&place.namespace));
    match command.unwrap_or(Command::List) {
        Command::Whole(verb) => return verb.run(ledger, &flags).await,
        Command::List => {
            let snapshot = ledger()?.read().await?;
            report::broken(&snapshot);
            list(snapshot.entries(), flags.json)?;
        }
        Command::Set { name, addresses } => {
            let (name, addresses) = (Addresses::id(&name)?, Addresses::from_value(&addresses.into())?);
            let set = |book: &mut Document<_>| {
                book.insert(name.clone(), addresses.to_value());
                Ok(())
            };
            flags.edit(&ledger()?, "", set).await?;
        }
        Command::Remove { name } => {
            let remove = |book: &mut Document<_>| {
                let before = book.len();
                book.retain(|id, _| !id.trim().eq_ignore_ascii_case(name.trim()));
                ensure!(book.len() < before, "the address book has no name {name:?}; `weirgate addresses` lists them");
                Ok(())
            };
            flags.edit(&ledger()?, "", remove).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list(book: &Document<Addresses>, json: bool) -> std::io::Result<()> {
    if json {
        let rows =
            book.iter().map(|(name, addresses)| serde_json::json!({"name": name, "addresses": addresses.texts()}));
        return print_json(&rows.collect::<Vec<_>>());
    }
    let mut table = Table::new(["name", "addresses"]);
    book.iter().for_each(|(name, addresses)| table.row([name.clone(), addresses.texts().join(" ")]));
    table.print_or("The address book is empty. Add a name with `weirgate addresses set NAME ADDRESS...`.")
}
