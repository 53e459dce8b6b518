use std::{io, path::PathBuf};

use weirgate_core::{NameError, discovery::InstanceError, document::FileError};

/// Why a node did not start. A store that is away is not among the reasons: see [`NotReady`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The service, the namespace or another name is not valid.
    #[error(transparent)]
    Name(#[from] NameError),
    /// The instance cannot be registered as it is described.
    #[error(transparent)]
    Instance(#[from] InstanceError),
    /// A setting cannot work.
    #[error("{0}")]
    Setting(String),
    /// The store's URL is wrong, or the store refused a request.
    #[error(transparent)]
    Store(#[from] weirgate_store::Error),
    /// The rules have mistakes.
    #[error(transparent)]
    Rules(#[from] FileError),
    /// The rules file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    RulesFile {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The system would not start the background thread.
    #[error("cannot start the background thread: {0}")]
    Thread(io::Error),
}

/// Why an instance should get no traffic now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotReady {
    /// The node has never had its rules, so it answers 503.
    #[error("the rules have not been read yet, since the store is away: {0}")]
    NoRules(String),
    /// The app has been marked unhealthy.
    #[error("the app is not healthy")]
    Unhealthy,
    /// The instance is shutting down.
    #[error("this instance is leaving")]
    Leaving,
}
