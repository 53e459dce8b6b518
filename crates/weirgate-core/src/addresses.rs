//! The address book: names for callers that are known by where they call from.

use std::{cmp::Reverse, net::IpAddr};

use foldhash::HashMap;
use ipnet::{IpNet, Ipv4Net};
use serde_json::Value;

use crate::{
    Name,
    document::{Document, Entry, EntryError, items},
    traffic::Series,
};

/// The networks that one name stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addresses(Vec<IpNet>);

/// Finds what stands for an address. The narrowest network decides, and among equals the first one given.
#[derive(Clone, Debug)]
pub struct NetworkMap<T> {
    values: HashMap<IpNet, T>,
    /// Whether IPv4, and the prefix length, of each size of network in use, from the narrowest.
    sizes: Vec<(bool, u8)>,
}

/// Reads an address, or a network such as `10.0.0.0/8`. An IPv4 address written as IPv6 becomes IPv4.
pub fn network(text: &str) -> Result<IpNet, String> {
    let text = text.trim();
    let parsed = text.parse::<IpNet>().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let net = parsed.map_err(|_| format!("{text:?} is not an address or a network; write 10.1.2.3 or 10.1.0.0/16"))?;
    let mapped = match (net, net.addr().to_canonical()) {
        (IpNet::V6(net), IpAddr::V4(address)) => {
            net.prefix_len().checked_sub(96).and_then(|len| Ipv4Net::new(address, len).ok())
        }
        _ => None,
    };
    Ok(mapped.map_or(net, IpNet::V4).trunc())
}

/// The inverse of [`network`].
pub(crate) fn network_text(net: &IpNet) -> String {
    if net.prefix_len() == net.max_prefix_len() { net.addr().to_string() } else { net.to_string() }
}

/// A network that two names claim, with those names. Such a book is refused, since rules could mean either.
pub fn contested(book: &Document<Addresses>) -> Option<(IpNet, &str, &str)> {
    let mut owners = HashMap::default();
    claims(book).find_map(|(net, name)| Some((net, owners.insert(net, name)?, name)))
}

/// Each network in the book, with its name.
pub fn claims(book: &Document<Addresses>) -> impl Iterator<Item = (IpNet, &str)> {
    book.iter().flat_map(|(name, addresses)| addresses.0.iter().map(move |net| (*net, name.as_str())))
}

impl Addresses {
    /// Each network as it is written.
    pub fn texts(&self) -> Vec<String> {
        self.0.iter().map(network_text).collect()
    }
}

impl Entry for Addresses {
    const SECTION: &str = "addresses";
    const NOUN: &str = "name";

    fn id(text: &str) -> Result<String, EntryError> {
        match text.parse::<Name>() {
            Ok(name) if name.as_str() == Series::UNKNOWN => {
                Err(EntryError::new("`unknown` means a caller with no name; choose another"))
            }
            Ok(name) => Ok(name.into()),
            Err(error) => Err(EntryError::new(error.to_string())),
        }
    }

    fn from_value(value: &Value) -> Result<Self, EntryError> {
        let items = items(value).map_err(|cause| EntryError::new(format!("an address {cause}")))?;
        let nets: Result<Vec<_>, _> = items.iter().flat_map(|item| item.split_whitespace()).map(network).collect();
        let mut nets = nets.map_err(EntryError::new)?;
        nets.sort();
        nets.dedup();
        if nets.is_empty() {
            Err(EntryError::new("there is no address; add one or remove the name"))
        } else {
            Ok(Self(nets))
        }
    }

    fn to_value(&self) -> Value {
        self.texts().into()
    }
}

impl<T> NetworkMap<T> {
    /// What stands for each network.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.values.values()
    }

    /// What stands for `address`.
    #[inline]
    pub fn get(&self, address: IpAddr) -> Option<&T> {
        let mut sizes = self.sizes.iter().filter(|(v4, _)| *v4 == address.is_ipv4());
        sizes.find_map(|(_, len)| self.values.get(&IpNet::new(address, *len).ok()?.trunc()))
    }
}

impl<T> Default for NetworkMap<T> {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl<T> FromIterator<(IpNet, T)> for NetworkMap<T> {
    fn from_iter<I: IntoIterator<Item = (IpNet, T)>>(entries: I) -> Self {
        let mut values = HashMap::default();
        for (net, value) in entries {
            values.entry(net.trunc()).or_insert(value);
        }
        let mut sizes: Vec<_> = values.keys().map(|net| (net.addr().is_ipv4(), net.prefix_len())).collect();
        sizes.sort_by_key(|size| Reverse(*size));
        sizes.dedup();
        Self { values, sizes }
    }
}
