use std::{fmt, str::FromStr};

use http::HeaderName;

/// What a limit keeps a separate budget for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Per {
    /// One budget for all.
    Node,
    /// One for each caller's name. Callers with none share one.
    Caller,
    /// One for each source address.
    Address,
    /// One for each value of a header. Requests without it share one.
    Header(HeaderName),
    /// One for each value of a query parameter. Requests without it share one.
    Query(String),
}

impl FromStr for Per {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (source, name) = text.split_once(':').unwrap_or((text, ""));
        match (source.trim().to_lowercase().as_str(), name.trim()) {
            ("node", "") => Ok(Self::Node),
            ("caller", "") => Ok(Self::Caller),
            ("address" | "ip", "") => Ok(Self::Address),
            ("header", name) if let Ok(name) = name.parse() => Ok(Self::Header(name)),
            ("query", name) if !name.is_empty() => Ok(Self::Query(name.to_owned())),
            _ => Err(format!("{text:?} is not known; use one of: node, caller, address, header:NAME, query:NAME")),
        }
    }
}

impl fmt::Display for Per {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node => f.write_str("node"),
            Self::Caller => f.write_str("caller"),
            Self::Address => f.write_str("address"),
            Self::Header(name) => write!(f, "header:{name}"),
            Self::Query(name) => write!(f, "query:{name}"),
        }
    }
}
