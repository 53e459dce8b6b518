//! A sidecar's settings.

use std::{ffi::OsString, net::SocketAddr, num::NonZeroUsize, path::PathBuf, str::FromStr, time::Duration};

use http::{HeaderName, uri::PathAndQuery};

use crate::{InvalidValue, Target};

/// A sidecar's settings, apart from its node's.
#[derive(Clone, Debug)]
pub struct Config {
    /// The service with its namespace. Only a sidecar of the same service may share a port during a restart.
    pub service: String,
    /// Where callers connect.
    pub listen: SocketAddr,
    /// The listener's certificate, if it takes TLS.
    pub tls: Option<TlsFiles>,
    /// Where `/ready`, `/live` and `/metrics` are served.
    pub admin: Option<SocketAddr>,
    /// Where the app sends its own calls. It signs them as the service, so it must be on loopback.
    pub egress: Option<SocketAddr>,
    /// The app.
    pub upstream: Target,
    /// Which HTTP the app is sent.
    pub protocol: Protocol,
    /// The authorities that may sign the app's certificate, in place of the system's.
    pub upstream_ca: Option<PathBuf>,
    /// The name on the app's certificate, in place of the upstream's host.
    pub upstream_name: Option<String>,
    /// What to ask the app for to learn that it is up. Without it, a connection is enough.
    pub health: Option<PathAndQuery>,
    /// The protocols that a connection may switch to, beside WebSocket.
    pub upgrades: Vec<Upgrade>,
    /// How many threads serve requests.
    pub threads: NonZeroUsize,
    /// The most bytes in a message's first line and headers.
    pub max_header_size: usize,
    /// The most client connections. Without it, a share of the descriptors that the process may open.
    pub max_connections: Option<NonZeroUsize>,
    /// How long each kind of wait may last.
    pub timeouts: Timeouts,
    /// Whether each request is logged.
    pub access_log: bool,
    /// The app's program and arguments, if the sidecar is to start it.
    pub command: Vec<OsString>,
}

/// How long each kind of wait may last.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// For a connection to the app, TLS included.
    pub connect: Duration,
    /// For a client to finish a request's head.
    pub head: Duration,
    /// For the app to begin its response.
    pub response: Duration,
    /// For a client to send more of its request or take more of its response.
    pub stall: Duration,
    /// For a client's next request.
    pub idle: Duration,
    /// For a pooled connection's next request.
    pub pool: Duration,
    /// For callers to notice that the instance has left.
    pub drain_delay: Duration,
    /// For requests in flight to end at shutdown.
    pub drain: Duration,
}

/// A certificate chain and its key, as PEM files.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The chain, with the listener's own certificate first.
    pub cert: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

/// Which HTTP the app is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// HTTP/2 for gRPC, and HTTP/1.1 for all else.
    Auto,
    /// Always HTTP/1.1.
    Http1,
    /// HTTP/2 for all but upgrades.
    Http2,
}

/// A protocol that a connection may switch to. It is never one that is known to carry more requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upgrade(String);

impl Timeouts {
    /// A timeout that is switched off.
    pub const NEVER: Duration = Duration::from_secs(365 * 86_400);
}

impl FromStr for Protocol {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text.to_lowercase().replace(['/', '-', '_', ' '], "").as_str() {
            "auto" => Ok(Self::Auto),
            "http1" | "http1.1" | "h1" | "1" | "1.1" => Ok(Self::Http1),
            "http2" | "http2.0" | "h2" | "h2c" | "2" => Ok(Self::Http2),
            _ => Err(InvalidValue("write auto, http1 or http2".into())),
        }
    }
}

impl Upgrade {
    pub(crate) fn is(&self, protocol: &[u8]) -> bool {
        protocol.eq_ignore_ascii_case(self.0.as_bytes())
    }
}

impl FromStr for Upgrade {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let protocol = text.trim().to_lowercase();
        if protocol.splitn(2, '/').any(|token| HeaderName::from_str(token).is_err()) {
            return Err(InvalidValue("write a protocol as it stands in an Upgrade header, such as tcp".into()));
        }
        match protocol.split('/').next() {
            Some("h2c" | "h2" | "http" | "tls") => {
                Err(InvalidValue(format!("after a switch to {protocol}, requests would pass unseen by the rules")))
            }
            _ => Ok(Self(protocol)),
        }
    }
}
