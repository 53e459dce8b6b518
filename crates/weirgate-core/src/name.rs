//! Names of namespaces and services.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

const LONGEST: usize = 63;

/// The name of a namespace or a service: up to 63 letters, digits, `-` and `_`.
///
/// A name is also a host name (`http://payments/`) and a part of store keys. So letter case means nothing, and the
/// characters that separate those parts are refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name(Arc<str>);

/// Text that is not a [`Name`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a name; use 1 to {LONGEST} letters, digits, `-` and `_`, starting with a letter or digit")]
pub struct NameError(String);

/// A service in its namespace. It prints as `namespace.service`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ServiceId {
    /// The group that the service belongs to.
    pub namespace: Name,
    /// The service's name within it.
    pub service: Name,
}

impl Name {
    /// The namespace of a service that names none.
    pub fn default_namespace() -> Self {
        Self("default".into())
    }

    /// `text` as this namespace says it: `shop.billing` is `billing` in `shop`, and `shop.example.com` stays a host.
    pub(crate) fn shorten<'a>(&self, text: &'a str) -> &'a str {
        text.split_once('.')
            .filter(|(namespace, rest)| *namespace == self.as_str() && !rest.contains('.'))
            .map_or(text, |(_, rest)| rest)
    }

    /// The name, in lower case.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl ServiceId {
    /// Reads `service` as one of the namespace `home`, and `namespace.service` as one of that namespace.
    pub fn parse(text: &str, home: &Name) -> Result<Self, NameError> {
        Ok(match text.split_once('.') {
            Some((namespace, service)) => Self { namespace: namespace.parse()?, service: service.parse()? },
            None => Self { namespace: home.clone(), service: text.parse()? },
        })
    }

    /// How the namespace `home` refers to this service: the inverse of [`parse`](Self::parse).
    pub fn seen_from(&self, home: &Name) -> String {
        if self.namespace == *home { self.service.to_string() } else { self.to_string() }
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let name = text.trim();
        let valid = name.len() <= LONGEST
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_');
        if valid { Ok(Self(name.to_ascii_lowercase().into())) } else { Err(NameError(text.chars().take(80).collect())) }
    }
}

impl TryFrom<String> for Name {
    type Error = NameError;

    fn try_from(text: String) -> Result<Self, NameError> {
        text.parse()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.as_str().to_owned()
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for ServiceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace, self.service)
    }
}
