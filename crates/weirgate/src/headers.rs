//! The request headers that are Weirgate's own.

use http::{HeaderMap, HeaderName, HeaderValue, header::CONTENT_TYPE};

use crate::is_grpc;

/// Tells the app the verified caller.
pub(crate) const CALLER: HeaderName = HeaderName::from_static("weirgate-caller");
/// Proves the caller to the callee's node.
pub(crate) const TOKEN: HeaderName = HeaderName::from_static("weirgate-token");
/// Narrows the outbound layer's choice of instance.
pub(crate) const SELECT: HeaderName = HeaderName::from_static("weirgate-select");

/// What one look along a request's headers shows. That is cheaper than hashing the names that we want.
#[derive(Default)]
pub(crate) struct Glance<'a> {
    pub(crate) is_grpc: bool,
    /// The first, if there are several.
    pub(crate) token: Option<&'a HeaderValue>,
    /// Whether there may be any other header of ours.
    pub(crate) has_others: bool,
}

impl<'a> Glance<'a> {
    #[inline(always)]
    pub(crate) fn at(headers: &'a HeaderMap) -> Self {
        let mut glance = Self::default();
        for name in headers.keys() {
            if *name == CONTENT_TYPE {
                glance.is_grpc = is_grpc(headers);
            } else if let Some(rest) = name.as_str().strip_prefix("weirgate") {
                match rest {
                    "-token" => glance.token = headers.iter().find(|(other, _)| *other == name).map(|(_, value)| value),
                    _ => glance.has_others = true,
                }
            }
        }
        glance
    }
}

/// Removes all but the token. CGI and its heirs turn other punctuation in a name into what `-` becomes, so every such
/// spelling of the caller goes too.
#[cold]
pub(crate) fn remove_others(headers: &mut HeaderMap) {
    let is_caller =
        |name: &str| name.len() == "weirgate-caller".len() && name.starts_with("weirgate") && name.ends_with("caller");
    while let Some(name) = headers.keys().find(|name| is_caller(name.as_str()) || **name == SELECT).cloned() {
        headers.remove(name);
    }
}
