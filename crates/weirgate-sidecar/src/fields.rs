//! Header fields that belong to one hop (RFC 9110, section 7.6.1), and lists within fields.

use http::{
    HeaderMap, HeaderName, HeaderValue, Version,
    header::{CONNECTION, CONTENT_LENGTH, Entry, HOST, TE, TRANSFER_ENCODING, UPGRADE},
    uri::Authority,
};

/// The most fields in one message.
pub(crate) const MOST_FIELDS: usize = 1000;
/// What HTTP/2 adds to each field when it sizes a header list.
const HTTP2_OVERHEAD: usize = 32;

/// What a message's hop-by-hop fields said.
#[derive(Default)]
pub(crate) struct Hop {
    /// The protocols offered or chosen.
    pub(crate) upgrade: Vec<HeaderValue>,
    /// `Connection` named `upgrade`.
    pub(crate) wants_upgrade: bool,
    /// `TE` named `trailers`.
    pub(crate) takes_trailers: bool,
    /// The body has a transfer coding beyond one `chunked`, which cannot be taken off or passed on.
    pub(crate) coded: bool,
}

impl Hop {
    /// Removes the hop-by-hop fields.
    pub(crate) fn take(headers: &mut HeaderMap) -> Self {
        let mut hop = Self::default();
        let (mut connection, mut others) = (false, false);
        for name in headers.keys() {
            match *name {
                CONNECTION => connection = true,
                _ => others |= is_hop_by_hop(name),
            }
        }
        if others {
            hop.upgrade = headers.get_all(UPGRADE).iter().cloned().collect();
            hop.takes_trailers = items(headers.get_all(TE)).any(|item| item.eq_ignore_ascii_case(b"trailers"));
            hop.coded = items(headers.get_all(TRANSFER_ENCODING))
                .enumerate()
                .any(|(place, coding)| place > 0 || !coding.eq_ignore_ascii_case(b"chunked"));
            remove_where(headers, is_hop_by_hop);
        }
        if connection && let Entry::Occupied(entry) = headers.entry(CONNECTION) {
            if entry.iter().nth(1).is_none() {
                let options = entry.remove();
                hop.remove_named(headers, &options);
            } else {
                let all: Vec<_> = entry.iter().cloned().collect();
                entry.remove();
                all.iter().for_each(|options| hop.remove_named(headers, options));
            }
        }
        hop
    }

    fn remove_named(&mut self, headers: &mut HeaderMap, options: &HeaderValue) {
        if options == "keep-alive" {
            return;
        }
        for option in items([options]) {
            self.wants_upgrade |= option.eq_ignore_ascii_case(b"upgrade");
            // Without these two, the next hop would read another message than this one did.
            if let Ok(name) = HeaderName::from_bytes(option)
                && name != HOST
                && name != CONTENT_LENGTH
            {
                headers.remove(name);
            }
        }
    }
}

/// The members of a comma-separated list that may span several fields.
pub(crate) fn items<'a>(values: impl IntoIterator<Item = &'a HeaderValue>) -> impl Iterator<Item = &'a [u8]> {
    let members = values.into_iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    members.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// Makes one field of several.
pub(crate) fn join<'a>(values: impl IntoIterator<Item = &'a HeaderValue>, separator: &str) -> HeaderValue {
    let parts: Vec<_> = values.into_iter().map(HeaderValue::as_bytes).filter(|part| !part.is_empty()).collect();
    HeaderValue::from_bytes(&parts.join(separator.as_bytes())).expect("valid values joined by punctuation")
}

/// Adds `item` to the end of a list, in one field, since many apps read only the first.
pub(crate) fn append(headers: &mut HeaderMap, name: HeaderName, item: HeaderValue) {
    match headers.entry(name) {
        Entry::Vacant(entry) => drop(entry.insert(item)),
        Entry::Occupied(mut entry) => drop(entry.insert(join(entry.iter().chain([&item]), ", "))),
    }
}

/// This hop's member of `Via`, for a request that came in `version`.
pub(crate) fn via(version: Version) -> HeaderValue {
    match version {
        Version::HTTP_10 => const { HeaderValue::from_static("1.0 weirgate") },
        Version::HTTP_2 => const { HeaderValue::from_static("2 weirgate") },
        _ => const { HeaderValue::from_static("1.1 weirgate") },
    }
}

pub(crate) fn host_of(authority: &Authority) -> HeaderValue {
    HeaderValue::from_str(authority.as_str()).expect("an authority is a valid value")
}

/// Removes every field whose name is `unwanted`.
pub(crate) fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&HeaderName) -> bool) {
    for name in headers.keys().filter(|name| unwanted(name)).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// The HTTP/2 header list size that holds any head of `bytes`.
pub(crate) fn http2_list_size(bytes: usize) -> u32 {
    u32::try_from(bytes + MOST_FIELDS * HTTP2_OVERHEAD).unwrap_or(u32::MAX)
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "te" | "transfer-encoding" | "upgrade" | "keep-alive" | "proxy-connection" | "http2-settings"
    )
}
