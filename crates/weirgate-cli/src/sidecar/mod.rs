//! `weirgate sidecar`.

use std::process::ExitCode;

use crate::place::Place;

/// Run in front of an HTTP app: count its requests and enforce its rules
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, _: &Place) -> anyhow::Result<ExitCode> {
    anyhow::bail!("this build has no sidecar")
}
