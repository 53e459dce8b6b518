use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    str::FromStr,
};

use http::Uri;
use weirgate_core::Name;

use crate::Destination;

/// The settings of a [`Console`](crate::Console).
#[derive(Clone)]
pub struct Config {
    /// The store's URL.
    pub store: String,
    /// Where the console keeps its own token.
    pub state_dir: PathBuf,
    /// The namespace that it registers in and opens with. It shows all the others too.
    pub namespace: Name,
    /// Where it listens. The default is port 7070 of loopback.
    pub listen: SocketAddr,
    /// Where people reach it, if that is not where it listens. Links lead there.
    pub url: Option<PublicUrl>,
    /// Host names that it answers to, besides addresses, `localhost` and that of `url`.
    pub hosts: Vec<String>,
    /// An admin's token, in place of the one that it would make.
    pub token: Option<String>,
    /// Where alerts go.
    pub destinations: Vec<Destination>,
}

/// The scheme, host and port at which people reach a console, such as `https://weirgate.example.com`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl {
    origin: String,
    pub(crate) host: String,
}

/// Why a console did not start, or a token was not made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting cannot be used.
    #[error("{0}")]
    Setting(String),
    /// The address cannot be bound.
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    /// The console's own token cannot be kept.
    #[error("cannot keep the console's token in {0}: {1}; name another --state-dir, or set WEIRGATE_CONSOLE_TOKEN")]
    TokenFile(PathBuf, io::Error),
    /// The store did not do what was asked.
    #[error(transparent)]
    Store(#[from] weirgate_store::Error),
    /// The console's own node did not start.
    #[error(transparent)]
    Node(#[from] weirgate::Error),
}

impl Config {
    /// The defaults, for the store at this URL.
    pub fn new(store: impl Into<String>, state_dir: impl Into<PathBuf>) -> Self {
        Self {
            store: store.into(),
            state_dir: state_dir.into(),
            namespace: Name::default_namespace(),
            listen: (Ipv4Addr::LOCALHOST, 7070).into(),
            url: None,
            hosts: Vec::new(),
            token: None,
            destinations: Vec::new(),
        }
    }
}

impl PublicUrl {
    /// The URL of a listener, from its own host.
    pub(crate) fn of(mut address: SocketAddr) -> Self {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        Self { origin: format!("http://{address}"), host: address.ip().to_string() }
    }

    /// The link that logs a browser in. The token is in the fragment, which no server or log sees.
    pub fn login_link(&self, token: &str) -> String {
        format!("{self}/#token={token}")
    }
}

impl FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let origin = text.trim().trim_end_matches('/').to_lowercase();
        let uri = origin.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        match uri.filter(|uri| uri.path() == "/" && !origin.contains(['@', '?', '#'])).as_ref().and_then(Uri::host) {
            Some(host) => Ok(Self { host: host.to_owned(), origin }),
            None => Err("write a scheme and a host with no path, such as https://weirgate.example.com".to_owned()),
        }
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)
    }
}
