//! What can be done to a whole document.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    time::SystemTime,
};

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use serde_json::{Value, json};
use weirgate_core::document::{self, Document, Entry, file_contents};
use weirgate_store::rules::Ledger;

use super::report;
use crate::{arguments::author, table::print_json};

#[derive(clap::Subcommand)]
pub(super) enum Verb {
    /// Find the mistakes in a file, with no store
    Check {
        /// A TOML file, or - for standard input
        file: PathBuf,
    },
    /// Make the store match a file, all or nothing, and show what changes
    Apply {
        /// A TOML file, or - for standard input
        file: PathBuf,
    },
    /// Show what applying a file would change
    Diff {
        /// A TOML file, or - for standard input
        file: PathBuf,
        /// Exit with status 1 if there is a difference
        #[arg(long, env = "WEIRGATE_EXIT_CODE", value_parser = BoolishValueParser::new())]
        exit_code: bool,
    },
    /// Print what the store holds, as a file
    Export {
        /// An earlier revision to print in its place
        revision: Option<u64>,
    },
    /// List the revisions, from the newest
    History {
        /// How many
        #[arg(long, default_value_t = 20, value_name = "N", env = "WEIRGATE_LAST")]
        last: u64,
    },
    /// Go back to an earlier revision, as a new one
    Rollback {
        /// The revision to go back to [default: the one before the latest]
        revision: Option<u64>,
    },
}

#[derive(clap::Args)]
pub(super) struct Flags {
    /// Print JSON
    #[arg(long, global = true, env = "WEIRGATE_JSON", value_parser = BoolishValueParser::new())]
    pub(super) json: bool,
    /// Who makes the change, for the history [default: your user name]
    #[arg(long, global = true, value_name = "NAME", env = "WEIRGATE_AUTHOR")]
    author: Option<String>,
    /// Why, for the history
    #[arg(long, global = true, value_name = "TEXT", env = "WEIRGATE_NOTE")]
    note: Option<String>,
}

/// An entry of a document that the verbs act on.
pub(crate) trait Subject: Entry {
    /// Refuses entries that are each right, but wrong together.
    fn check(_: &Document<Self>) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Verb {
    pub(super) async fn run<E: Subject>(
        self,
        ledger: impl Fn() -> anyhow::Result<Ledger<E>>,
        flags: &Flags,
    ) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check { file } => match read::<E>(&file)?.len() {
                count if flags.json => print_json(&json!({ E::SECTION: count }))?,
                count => {
                    writeln!(io::stdout(), "{}: {}, no mistakes", file.display(), report::counted(count, E::NOUN))?
                }
            },
            Self::Apply { file } => {
                let wanted = values(&read::<E>(&file)?);
                flags.replace(&ledger()?, "", &wanted).await?;
            }
            Self::Diff { file, exit_code } => {
                let wanted = values(&read::<E>(&file)?);
                let snapshot = ledger()?.read().await?;
                report::broken(&snapshot);
                let changes = document::changes(&snapshot.values(), &wanted);
                report::changes(snapshot.revision(), &changes, "would change", flags.json)?;
                return Ok(ExitCode::from(u8::from(exit_code && !changes.is_empty())));
            }
            Self::Export { revision } => {
                let entries = match revision {
                    Some(number) => ledger()?.entries_at(number).await?,
                    None => ledger()?.read().await.inspect(report::broken)?.entries().clone(),
                };
                if flags.json {
                    print_json(&values(&entries))?
                } else {
                    write!(io::stdout(), "{}", document::write_file(&entries))?
                }
            }
            Self::History { last } => report::history(&ledger()?.steps(last).await?, flags.json)?,
            Self::Rollback { revision } => {
                let ledger = ledger()?;
                let latest = ledger.history(1).await?.first().map_or(0, |head| head.number);
                ensure!(latest > 0, "there is no revision to roll back");
                let number = revision.unwrap_or(latest - 1);
                let wanted = ledger.entries_at(number).await?;
                flags.replace(&ledger, &format!("rollback to revision {number}"), &values(&wanted)).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Flags {
    /// Makes a change and reports it. `note` stands in where the user gave none.
    pub(super) async fn edit<E: Subject>(
        &self,
        ledger: &Ledger<E>,
        note: &str,
        edit: impl Fn(&mut Document<Value>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let checked = |document: &mut Document<Value>| {
            edit(document)?;
            E::check(
                &document.iter().filter_map(|(id, value)| Some((id.clone(), E::from_value(value).ok()?))).collect(),
            )
        };
        let (revision, changes) =
            ledger.edit(&author(self.author.as_deref()), self.note.as_deref().unwrap_or(note), checked).await?;
        Ok(report::changes(revision, &changes, "changed", self.json)?)
    }

    async fn replace<E: Subject>(
        &self,
        ledger: &Ledger<E>,
        note: &str,
        wanted: &Document<Value>,
    ) -> anyhow::Result<()> {
        let (revision, changes) =
            ledger.replace(&author(self.author.as_deref()), self.note.as_deref().unwrap_or(note), wanted).await?;
        Ok(report::changes(revision, &changes, "changed", self.json)?)
    }
}

/// Reads a file, or standard input for `-`.
pub(crate) fn read<E: Subject>(path: &Path) -> anyhow::Result<Document<E>> {
    let contents = if path == "-" { file_contents(io::stdin()) } else { File::open(path).and_then(file_contents) };
    let contents = contents.with_context(|| format!("cannot read {}", path.display()))?;
    document::refuse_blank::<E>(&path.to_string_lossy(), &contents)?;
    let document = document::read_file(&path.to_string_lossy(), &contents)?;
    E::check(&document).with_context(|| path.display().to_string())?;
    for (id, end) in document.iter().filter_map(|(id, entry)| Some((id, entry.ends()?))) {
        if end <= SystemTime::now() {
            eprintln!("weirgate: the `until` of {} {id:?} has passed, so it does nothing", E::NOUN);
        }
    }
    Ok(document)
}

fn values<E: Entry>(document: &Document<E>) -> Document<Value> {
    document.iter().map(|(id, entry)| (id.clone(), entry.to_value())).collect()
}
