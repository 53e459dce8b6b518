//! The request headers that are Weirgate's own.

use http::{HeaderMap, HeaderName, HeaderValue};

/// Tells the app the verified caller.
pub(crate) const CALLER: HeaderName = HeaderName::from_static("weirgate-caller");
/// Proves the caller to the callee's node.
pub(crate) const TOKEN: HeaderName = HeaderName::from_static("weirgate-token");
/// Narrows the outbound layer's choice of instance.
pub(crate) const SELECT: HeaderName = HeaderName::from_static("weirgate-select");

/// Whether there may be any. A look along the names is cheaper than hashing ours.
#[inline]
pub(crate) fn has_own(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| name.as_str().starts_with("weirgate"))
}

/// Removes them, and returns the token. CGI and its heirs turn other punctuation in a name into what `-` becomes, so
/// every such spelling of the caller goes too.
pub(crate) fn take_own(headers: &mut HeaderMap) -> Option<HeaderValue> {
    let token = headers.remove(TOKEN);
    let is_caller =
        |name: &str| name.len() == "weirgate-caller".len() && name.starts_with("weirgate") && name.ends_with("caller");
    while let Some(name) = headers.keys().find(|name| is_caller(name.as_str()) || **name == SELECT).cloned() {
        headers.remove(name);
    }
    token
}
