//! Who a request is from.

use std::{fmt, net::IpAddr, str::FromStr, sync::Arc};

use http::{HeaderMap, HeaderValue};
use weirgate_core::{
    Name, NameError, ServiceId,
    addresses::{Addresses, NetworkMap, claims},
    document::Document,
};

/// A caller's verified name, as a request extension: `billing`, or `shop.billing` from another namespace.
///
/// To name callers by your own authentication, insert one in a layer outside Weirgate's. Rules and charts then use it.
///
/// ```
/// let mut request = http::Request::new(());
/// request.extensions_mut().insert("billing".parse::<weirgate::Caller>()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    name: Arc<str>,
    pub(crate) header: HeaderValue,
}

impl Caller {
    /// The name, in lower case.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn of_service(service: &ServiceId, home: &Name) -> Self {
        Self::new(&service.seen_from(home))
    }

    fn new(name: &str) -> Self {
        Self { name: name.into(), header: HeaderValue::from_str(name).expect("a name is visible ASCII") }
    }
}

impl FromStr for Caller {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let id = ServiceId::parse(text, &Name::default_namespace())?;
        Ok(Self::new(&if text.contains('.') { id.to_string() } else { id.service.into() }))
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

pub(crate) fn address_book(book: &Document<Addresses>) -> NetworkMap<Caller> {
    claims(book).map(|(network, name)| (network, Caller::new(name))).collect()
}

/// The first address, counting back from `peer` through `X-Forwarded-For`, that is not a trusted proxy. All before it
/// is the caller's own claim. If a trusted proxy wrote something that is no address, the source is not known.
pub(crate) fn source(peer: IpAddr, headers: &HeaderMap, is_trusted: impl Fn(IpAddr) -> bool) -> Option<IpAddr> {
    let mut source = peer;
    for hop in
        headers.get_all("x-forwarded-for").iter().rev().flat_map(|list| list.as_bytes().rsplit(|byte| *byte == b','))
    {
        let hop = str::from_utf8(hop).ok()?.trim();
        if hop.is_empty() {
            continue;
        }
        let with_port = || hop.parse::<std::net::SocketAddr>().ok().map(|address| address.ip());
        source = hop.trim_matches(['[', ']']).parse::<IpAddr>().ok().or_else(with_port)?.to_canonical();
        if !is_trusted(source) {
            break;
        }
    }
    Some(source)
}
