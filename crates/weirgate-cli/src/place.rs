//! The flags that every command takes: which store, which namespace.

use std::path::PathBuf;

use anyhow::Context;
use weirgate_core::{Name, ServiceId};
use weirgate_store::Store;

#[derive(clap::Args)]
#[command(next_help_heading = "Store")]
pub(crate) struct Place {
    /// redis://HOST[:PORT] or sqlite:PATH [default: a SQLite file in the state folder]
    #[arg(long, global = true, value_name = "URL", env = "WEIRGATE_STORE", hide_env_values = true)]
    store: Option<String>,
    /// The group of services
    #[arg(long, global = true, value_name = "NAME", env = "WEIRGATE_NAMESPACE", default_value = "default")]
    pub(crate) namespace: Name,
    /// Where the default store and the last good rules are kept [default: your user's state folder]
    #[arg(long, global = true, value_name = "DIR", env = "WEIRGATE_STATE_DIR")]
    state_dir: Option<PathBuf>,
}

impl Place {
    pub(crate) fn state_dir(&self) -> anyhow::Result<PathBuf> {
        let folder = self.state_dir.clone().or_else(weirgate::default_state_dir);
        folder.context("this user has no home folder; name a folder with --state-dir")
    }

    pub(crate) fn store_url(&self) -> anyhow::Result<String> {
        match &self.store {
            Some(url) => Ok(url.clone()),
            None => self.local_store_url(),
        }
    }

    /// The store that is used when none is named.
    pub(crate) fn local_store_url(&self) -> anyhow::Result<String> {
        Ok(format!("sqlite:{}", self.state_dir()?.join("weirgate.db").display()))
    }

    pub(crate) fn open_store(&self) -> anyhow::Result<Store> {
        Ok(Store::open(&self.store_url()?)?)
    }

    /// Reads `--service`, which may name its own namespace.
    pub(crate) fn service(&self, name: &str) -> anyhow::Result<ServiceId> {
        ServiceId::parse(name, &self.namespace).context("--service")
    }
}
