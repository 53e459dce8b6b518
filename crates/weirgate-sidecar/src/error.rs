//! Why a sidecar cannot start.

use std::{io, net::SocketAddr, path::PathBuf};

/// Why a sidecar cannot start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A port cannot be had.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// Every request would come straight back.
    #[error("the upstream is the sidecar's own address, {0}; give the app and the sidecar different ports")]
    Loop(SocketAddr),
    /// Anyone who reached the egress port could call as this service.
    #[error("the egress port signs calls as this service, so it must be on loopback; {0} is not")]
    PublicEgress(SocketAddr),
    /// A certificate or key cannot be used.
    #[error("{path}: {1}", path = .0.display())]
    Pem(PathBuf, String),
    /// TLS to the app cannot be set up.
    #[error("TLS to the upstream: {0}")]
    UpstreamTls(String),
    /// The app cannot be started.
    #[error("cannot start {0:?}: {1}")]
    Command(std::ffi::OsString, io::Error),
    /// The node cannot start.
    #[error(transparent)]
    Node(#[from] weirgate::Error),
    /// The system refused a thread, a runtime or a signal handler.
    #[error("cannot start: {0}")]
    System(io::Error),
}

/// Text that is not the setting asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub(crate) String);
