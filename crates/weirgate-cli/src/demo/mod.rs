//! `weirgate demo`: a small shop's services, their traffic and a console, in a folder that is removed afterwards.

mod apps;
mod callers;
mod fleet;
mod sidecar;

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Context;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    task::spawn_blocking,
};
use weirgate_console::{Config, Console, Error};

use self::fleet::Fleet;
use crate::sidecar::values;

const EXAMPLES: &str = "The demo has a store of its own, whatever --store says.

Examples:
  weirgate demo
  weirgate demo --listen 9000";

/// Start a small fleet with real traffic, and a console to watch it in
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Where the console listens [default: 127.0.0.1:7070, or a free port if that is taken]
    #[arg(long, value_name = "ADDR", env = "WEIRGATE_DEMO_LISTEN", value_parser = values::private_address)]
    listen: Option<SocketAddr>,
    #[command(subcommand)]
    part: Option<Part>,
}

#[derive(clap::Subcommand)]
enum Part {
    /// Be the app that the demo's sidecar starts
    #[command(hide = true, after_help = EXAMPLES)]
    App { socket: PathBuf },
}

pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(Part::App { socket }) = args.part {
        return sidecar::be_the_app(&socket).await;
    }
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let folder =
        tempfile::Builder::new().prefix("weirgate-demo-").tempdir().context("cannot make the demo's folder")?;
    let store = format!("sqlite:{}", folder.path().join("weirgate.db").display());
    let console = start_console(args.listen, &store, folder.path()).await?;
    let welcome = welcome(&console, &store);

    // The fleet has a thread of its own, so that the console's queries add nothing to its latency.
    let (stop, stopped) = oneshot::channel::<()>();
    let path = folder.path().to_owned();
    let mut fleet = spawn_blocking(move || {
        crate::block_on(async {
            let mut fleet = Fleet::new(store, path);
            let result = async {
                fleet.start().await?;
                io::stdout().write_all(welcome.as_bytes())?;
                let _ = stopped.await;
                Ok(ExitCode::SUCCESS)
            }
            .await;
            fleet.stop().await;
            result
        })
    });
    let failed = tokio::select! {
        result = &mut fleet => Some(result),
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        _ = hangup.recv() => None,
    };
    drop(stop);
    console.shutdown().await;
    let status = match failed {
        Some(result) => result??,
        None => fleet.await??,
    };
    folder.close().context("cannot remove the demo's folder")?;
    // The terminal may be gone.
    let _ = writeln!(io::stdout(), "\nThe demo has stopped, and its folder is removed.");
    Ok(status)
}

async fn start_console(listen: Option<SocketAddr>, store: &str, folder: &Path) -> Result<Console, Error> {
    let config = Config::new(store, folder);
    match Console::start(Config { listen: listen.unwrap_or(config.listen), ..config.clone() }).await {
        Err(Error::Listen(..)) if listen.is_none() => {
            Console::start(Config { listen: (Ipv4Addr::LOCALHOST, 0).into(), ..config }).await
        }
        result => result,
    }
}

fn welcome(console: &Console, store: &str) -> String {
    format!(
        "A small shop is running: shoppers call web, which calls catalog (behind a sidecar) and orders.

  Log in at {}

In {} seconds one caller starts to swamp a service. Find it, and limit it from the chart.
Every three minutes the bank behind payments fails for a while, and a breaker opens.
Commands can watch too, as in: weirgate top --store {store}
Ctrl-C stops it all.
",
        console.login_link(),
        callers::NOISY.start,
    )
}
