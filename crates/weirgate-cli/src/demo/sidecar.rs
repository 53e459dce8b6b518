//! The demo's sidecar, a process of its own, and the app that it starts.
//!
//! The app ends when the demo's end of its standard input closes, and a sidecar ends with its app. So neither outlives
//! the demo, however that ends.

use std::{
    env, io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, ExitCode, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use tokio::{net::UnixListener, task::spawn_blocking, time::sleep};
use weirgate_core::Name;
use weirgate_store::{Store, registry::Status};

use super::apps;

const SERVICE: &str = "catalog";
const STARTS_WITHIN: Duration = Duration::from_secs(60);

pub(super) struct Sidecar(Child);

impl Sidecar {
    pub(super) fn start(store: &str, folder: &Path) -> anyhow::Result<Self> {
        // A socket's path must be short, so it is relative to the folder.
        let (program, socket) = (env::current_exe()?, "./catalog.sock");
        let mut command = Command::new(&program);
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("WEIRGATE_")) {
            command.env_remove(name);
        }
        command
            .args(["sidecar", "--service", SERVICE, "--name", "catalog-1", "--region", "eu", "--app-version", "7.0.3"])
            .args(["--listen", "127.0.0.1:0", "--upstream", &format!("unix:{socket}"), "--threads", "1"])
            .args(["--store", store, "--log-level", "error", "--state-dir"])
            .args([folder, "--".as_ref(), &program])
            .args(["demo", "app", socket])
            .current_dir(folder)
            .stdin(Stdio::piped())
            .process_group(0);
        Ok(Self(command.spawn().context("cannot start the demo's sidecar")?))
    }

    pub(super) async fn wait_until_listed(&mut self, store: &Store) -> anyhow::Result<()> {
        let (registry, names, started) =
            (store.registry(&Name::default_namespace()), [SERVICE.parse()?], Instant::now());
        while !registry.listings_of(&names).await?.iter().any(|listing| listing.record.status == Status::Active) {
            if let Some(status) = self.0.try_wait()? {
                bail!("the demo's sidecar ended with {status}");
            }
            ensure!(started.elapsed() < STARTS_WITHIN, "the demo's sidecar did not register within a minute");
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    pub(super) async fn stop(mut self) {
        // Waiting closes its standard input.
        let _ = spawn_blocking(move || self.0.wait()).await;
    }
}

pub(super) async fn be_the_app(socket: &Path) -> anyhow::Result<ExitCode> {
    let listener = UnixListener::bind(socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    tokio::spawn(async { axum::serve(listener, apps::catalog()).await });
    spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await??;
    Ok(ExitCode::SUCCESS)
}
