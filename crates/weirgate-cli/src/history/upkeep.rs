//! `weirgate doctor` and `weirgate store`.

use std::process::ExitCode;

use anyhow::Context;
use weirgate_store::{
    Store,
    upkeep::{Finding, Verdict},
};

use super::sheet::{Row, Style};
use crate::place::Place;

#[derive(clap::Subcommand)]
pub(crate) enum StoreCommand {
    /// Copy rules, history and the rest, of every namespace, into an empty store
    Copy {
        /// The URL of the store to read
        #[arg(env = "WEIRGATE_COPY_FROM", hide_env_values = true)]
        from: String,
        /// The URL of the store to fill
        #[arg(env = "WEIRGATE_COPY_TO", hide_env_values = true)]
        to: String,
        #[command(flatten)]
        style: Style,
    },
}

pub(super) async fn store(StoreCommand::Copy { from, to, style }: StoreCommand) -> anyhow::Result<()> {
    let (from, to) = (Store::open(&from).context("FROM")?, Store::open(&to).context("TO")?);
    let (copied, mut row) = (from.copy_to(&to).await?, Row::default());
    row.put("from", from.to_string());
    row.put("to", to.to_string());
    row.put("keys", copied.keys);
    row.put("bytes", copied.bytes);
    Ok(style.print(std::slice::from_ref(&row), &row, "")?)
}

pub(super) async fn doctor(style: &Style, place: &Place, store: &Store) -> anyhow::Result<ExitCode> {
    let findings = store.doctor(&place.namespace).await;
    let row = |finding: &Finding| {
        let mut row = Row::default();
        row.put("check", finding.check);
        row.put("verdict", finding.verdict.name());
        row.put("detail", finding.detail.as_str());
        row
    };
    let rows: Vec<_> = findings.iter().map(row).collect();
    style.print(&rows, rows.first().unwrap_or(&Row::default()), "")?;
    let failed = findings.iter().any(|finding| finding.verdict == Verdict::Failed);
    Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
