//! Redis URLs. No error quotes the URL, since a mistyped one can have its password anywhere.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use percent_encoding::percent_decode_str;

use crate::Error;

const OPTIONS: [&str; 9] =
    ["ca", "cert", "key", "db", "user", "password", "pass", "sentinel_user", "sentinel_password"];

pub(super) struct Url {
    pub(super) layout: Layout,
    /// The server, the sentinels, or some members of the cluster.
    pub(super) seeds: Vec<Address>,
    pub(super) login: Login,
    pub(super) tls: Option<TlsFiles>,
}

pub(super) enum Layout {
    Single,
    Sentinel { primary: String, login: Login },
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

pub(super) struct Login {
    pub(super) user: Option<String>,
    pub(super) password: Option<String>,
    pub(super) db: u16,
}

pub(super) struct TlsFiles {
    pub(super) ca: Option<String>,
    /// A certificate and its key.
    pub(super) identity: Option<(String, String)>,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self, Error> {
        let unknown = || {
            bad("must start with redis://, rediss://, redis+unix://, redis+sentinel://, redis+cluster:// or sqlite:")
        };
        let (scheme, rest) = url.split_once("://").ok_or_else(unknown)?;
        let scheme = scheme.to_ascii_lowercase().replace("valkey", "redis");
        let (secure, layout) = match scheme.split_once('+').unwrap_or((&scheme, "")) {
            ("unix", "") | ("redis", "unix") => (false, "unix"),
            (base @ ("redis" | "rediss"), layout @ ("" | "sentinel" | "cluster")) => (base == "rediss", layout),
            _ => return Err(unknown()),
        };
        let (rest, mut options) = options(rest)?;
        // The last `@`, because people leave `@`, `/` and `?` in a password as they are.
        let (credentials, place) = rest.rsplit_once('@').filter(|_| !rest.starts_with('/')).unwrap_or(("", rest));
        if place.contains(['?', '#']) {
            return Err(unknown_option());
        }
        let (user, password) = credentials.split_once(':').unwrap_or(("", credentials));
        let user = given(user)?.or(options.remove("user"));
        let password = given(password)?.or(options.remove("password")).or(options.remove("pass"));

        let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
        let mut path = path.split('/').filter(|part| !part.is_empty() && layout != "unix");
        let seeds = match layout {
            "unix" if hosts.is_empty() && place.len() > 1 => vec![Address::Unix(decode(place)?.into())],
            "unix" => return Err(bad("needs the socket's whole path, as in redis+unix:///run/redis.sock")),
            "sentinel" => addresses(hosts, 26379)?,
            _ => addresses(hosts, 6379)?,
        };
        let layout = match layout {
            "cluster" => Layout::Cluster,
            "sentinel" => {
                let primary = path.next().ok_or_else(|| bad("needs the primary's name: redis+sentinel://HOST/NAME"))?;
                let (user, password) = (options.remove("sentinel_user"), options.remove("sentinel_password"));
                Layout::Sentinel { primary: decode(primary)?, login: Login { user, password, db: 0 } }
            }
            _ if seeds.len() > 1 => return Err(bad("has several hosts; use redis+cluster:// or redis+sentinel://")),
            _ => Layout::Single,
        };
        let db = path.next().map(str::to_owned).or(options.remove("db")).map_or(Ok(0), |db| db.parse());
        let db = db.ok().filter(|_| path.next().is_none()).ok_or_else(|| bad("has a database that is no number"))?;
        if db != 0 && matches!(layout, Layout::Cluster) {
            return Err(bad("names a database, and a cluster has only database 0"));
        }
        let tls = secure.then(|| TlsFiles::take(&mut options)).transpose()?;
        match options.keys().next() {
            Some(option) => Err(bad(&format!("has the option `{option}`, which is given twice or not for its scheme"))),
            None => Ok(Self { layout, seeds, login: Login { user, password, db }, tls }),
        }
    }
}

impl TlsFiles {
    fn take(options: &mut BTreeMap<&str, String>) -> Result<Self, Error> {
        match (options.remove("cert"), options.remove("key")) {
            (Some(_), None) | (None, Some(_)) => Err(bad("needs both `cert` and `key`, or neither")),
            (cert, key) => Ok(Self { ca: options.remove("ca"), identity: cert.zip(key) }),
        }
    }
}

/// Cuts off the query, which starts at the first `?` that a known option follows.
fn options(rest: &str) -> Result<(&str, BTreeMap<&'static str, String>), Error> {
    let known = |pair: &str| {
        let name = pair.split_once('=')?.0.replace('-', "_");
        OPTIONS.into_iter().find(|option| option.eq_ignore_ascii_case(&name))
    };
    let Some((at, _)) = rest.match_indices('?').find(|(at, _)| known(&rest[at + 1..]).is_some()) else {
        return Ok((rest, BTreeMap::new()));
    };
    let option = |pair: &str| {
        let name = known(pair).ok_or_else(unknown_option)?;
        Ok((name, decode(&pair[name.len() + 1..])?))
    };
    let options = rest[at + 1..].split('&').filter(|pair| !pair.is_empty()).map(option);
    Ok((&rest[..at], options.collect::<Result<_, Error>>()?))
}

fn addresses(hosts: &str, usual_port: u16) -> Result<Vec<Address>, Error> {
    let address = |text: &str| {
        let (host, port) = match text.strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => text.split_at(text.find(':').unwrap_or(text.len())),
        };
        let port = if port.is_empty() { usual_port } else { port.strip_prefix(':')?.parse().ok()? };
        let valid = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c));
        valid.then(|| Address::Tcp(host.to_ascii_lowercase(), port))
    };
    let addresses: Option<_> = hosts.split(',').map(str::trim).map(address).collect();
    addresses.ok_or_else(|| bad("needs a host and may have a port, as in redis://localhost:6379 or redis://[::1]"))
}

fn given(text: &str) -> Result<Option<String>, Error> {
    (!text.is_empty()).then(|| decode(text)).transpose()
}

fn decode(text: &str) -> Result<String, Error> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| bad("has a %-escape that is not UTF-8; write a % itself as %25"))?.into_owned())
}

fn unknown_option() -> Error {
    bad(&format!("has an unknown option; the options are {}", OPTIONS.join(", ")))
}

fn bad(what: &str) -> Error {
    Error::Url(what.to_owned())
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = if self.tls.is_some() { "rediss" } else { "redis" };
        let seeds = self.seeds.iter().map(Address::to_string).collect::<Vec<_>>().join(",");
        let unix = matches!(self.seeds[..], [Address::Unix(_)]);
        match &self.layout {
            Layout::Single if unix => write!(f, "{base}+unix://{seeds}")?,
            Layout::Single => write!(f, "{base}://{seeds}")?,
            Layout::Sentinel { primary, .. } => write!(f, "{base}+sentinel://{seeds}/{primary}")?,
            Layout::Cluster => write!(f, "{base}+cluster://{seeds}")?,
        }
        match self.login.db {
            0 => Ok(()),
            db if unix => write!(f, "?db={db}"),
            db => write!(f, "/{db}"),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp(host, port) => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}
