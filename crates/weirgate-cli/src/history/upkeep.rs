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
    /// Copy to another store the rules, history and all else that it lacks; run it again to bring what is new
    Copy {
        /// The URL of the store to read, or `local` for the default one
        #[arg(env = "WEIRGATE_COPY_FROM", hide_env_values = true)]
        from: String,
        /// The URL of the store to add to, or `local`
        #[arg(env = "WEIRGATE_COPY_TO", hide_env_values = true)]
        to: String,
        #[command(flatten)]
        style: Style,
    },
}

pub(super) async fn store(StoreCommand::Copy { from, to, style }: StoreCommand, place: &Place) -> anyhow::Result<()> {
    let open = |url: String| {
        let url = if url.trim().eq_ignore_ascii_case("local") { place.local_store_url()? } else { url };
        anyhow::Ok(Store::open(&url)?)
    };
    let (from, to) = (open(from).context("FROM")?, open(to).context("TO")?);
    let (copied, mut row) = (from.copy_to(&to).await?, Row::default());
    copied.kept.iter().for_each(|kept| eprintln!("weirgate: the stores differ, and {to} keeps its own: {kept}"));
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
