//! Where an app listens.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    str::FromStr,
};

use http::uri::Authority;

use crate::InvalidValue;

/// Where an app listens: `http://HOST:PORT`, `https://HOST:PORT`, `unix:PATH`, or for short `HOST:PORT` or `PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub(super) place: Place,
    pub(crate) secure: bool,
    pub(crate) authority: Authority,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl Target {
    /// Whether a connection to this target would arrive at `listener`, as far as can be told without a look-up.
    pub(crate) fn leads_to(&self, listener: SocketAddr) -> bool {
        let Place::Tcp { host, port } = &self.place else { return false };
        let own = listener.ip();
        let arrives = match host.parse::<IpAddr>() {
            Ok(ip) => ip == own || (own.is_unspecified() && ip.is_loopback() && (ip.is_ipv4() || own.is_ipv6())),
            Err(_) => host == "localhost" && (own.is_unspecified() || own.is_loopback()),
        };
        arrives && *port == listener.port()
    }

    pub(crate) fn host(&self) -> &str {
        match &self.place {
            Place::Tcp { host, .. } => host,
            Place::Unix(_) => self.authority.host(),
        }
    }
}

impl FromStr for Target {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let invalid = |cause: &str| {
            InvalidValue(format!("{cause}; write http://127.0.0.1:3000, https://HOST:PORT or unix:/path/to/socket"))
        };
        let text = text.trim();
        if let Some((scheme, path)) = text.split_once(':')
            && scheme.eq_ignore_ascii_case("unix")
        {
            let path = path.strip_prefix("//").unwrap_or(path);
            if path.is_empty() {
                return Err(invalid("it names no socket"));
            }
            let authority = Authority::from_static("localhost");
            return Ok(Self { place: Place::Unix(path.into()), secure: false, authority });
        }
        let text = text.to_lowercase();
        let (secure, rest) = match text.split_once("://") {
            None => (false, text.as_str()),
            Some(("http", rest)) => (false, rest),
            Some(("https", rest)) => (true, rest),
            Some(_) => return Err(invalid("its scheme is unknown")),
        };
        let rest = rest.trim_end_matches('/');
        if rest.contains(['/', '?', '#', '@']) {
            return Err(invalid("it may hold only a host and a port, since requests reach the app unchanged"));
        }
        let authority = match rest.trim_start_matches(':').parse::<u32>() {
            Ok(port) => format!("127.0.0.1:{port}").parse::<Authority>(),
            Err(_) => rest.parse(),
        };
        let authority = authority.ok().filter(|authority| !authority.host().is_empty());
        let authority = authority.ok_or_else(|| invalid("it names no host"))?;
        let port = match authority.port_u16() {
            None if authority.as_str() == authority.host() => [80, 443][usize::from(secure)],
            Some(port @ 1..) => port,
            _ => return Err(invalid("its port is not from 1 to 65535")),
        };
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        Ok(Self { place: Place::Tcp { host, port }, secure, authority })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Tcp { .. } => write!(f, "{}://{}", if self.secure { "https" } else { "http" }, self.authority),
            Place::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_means_the_same() {
        for text in ["http://127.0.0.1:3000", " HTTP://127.0.0.1:3000/ ", "127.0.0.1:3000", ":3000", "3000"] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), "http://127.0.0.1:3000");
        }
        for text in ["unix:/run/App.sock", "UNIX:///run/App.sock"] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), "unix:/run/App.sock");
        }
        assert_eq!("https://[::1]".parse::<Target>().unwrap().place, Place::Tcp { host: "::1".into(), port: 443 });
    }

    #[test]
    fn what_would_be_ignored_is_refused() {
        for text in ["", "unix:", "ftp://a", "http://a/base", "http://user@a", "a:0", "a:70000", "70000", "a:b", "a b"]
        {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
