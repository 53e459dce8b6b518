//! A request's head, as the app is to see it.

use std::net::IpAddr;

use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, Version,
    header::{
        AUTHORIZATION, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, FORWARDED, HOST, MAX_FORWARDS, TE, TRAILER, UPGRADE,
        VIA,
    },
    uri::{PathAndQuery, Scheme},
};
use http_body::Body;

use super::Upload;
use crate::{
    Target,
    fields::{append, host_of, remove_where, via},
    message::http1::Framing,
};

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// What the app is told about a connection's client, worked out once.
pub(crate) struct Origin {
    ip: IpAddr,
    address: HeaderValue,
    scheme: HeaderValue,
    is_trusted_proxy: bool,
}

/// Which of the fields that matter here a request has. One look along its names is cheaper than a search for each.
#[derive(Clone, Copy, Default)]
pub(super) struct Has {
    pub(super) content_type: bool,
    pub(super) upgrade: bool,
    authorization: bool,
    forwarded: bool,
    length: bool,
    te: bool,
    lookalike: bool,
}

impl Has {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let mut has = Self::default();
        for name in headers.keys() {
            match *name {
                CONTENT_TYPE => has.content_type = true,
                UPGRADE => has.upgrade = true,
                AUTHORIZATION => has.authorization = true,
                FORWARDED => has.forwarded = true,
                CONTENT_LENGTH => has.length = true,
                TE => has.te = true,
                _ => has.lookalike |= is_lookalike(name),
            }
        }
        has
    }
}

impl Origin {
    pub(crate) fn new(ip: IpAddr, is_secure: bool, is_trusted_proxy: bool) -> Self {
        let address = HeaderValue::try_from(ip.to_string()).expect("an address is a valid value");
        Self {
            ip,
            address,
            scheme: HeaderValue::from_static(if is_secure { "https" } else { "http" }),
            is_trusted_proxy,
        }
    }

    /// Adds `Via` and the forwarding headers.
    pub(super) fn stamp<B>(&self, request: &mut Request<B>, has: Has) {
        let via = via(request.version());
        let headers = request.headers_mut();
        if has.lookalike {
            remove_where(headers, is_lookalike);
        }
        append(headers, VIA, via);
        append(headers, X_FORWARDED_FOR, self.address.clone());
        // Apps believe this header from loopback, which is where every request now comes from.
        if !(self.is_trusted_proxy && headers.contains_key(X_FORWARDED_PROTO)) {
            headers.insert(X_FORWARDED_PROTO, self.scheme.clone());
        }
        if has.forwarded {
            let scheme = self.scheme.to_str().unwrap_or_default();
            let element = match self.ip {
                IpAddr::V4(ip) => format!("for={ip};proto={scheme}"),
                IpAddr::V6(ip) => format!("for=\"[{ip}]\";proto={scheme}"),
            };
            append(headers, FORWARDED, element.try_into().expect("an address and a scheme are a valid value"));
        }
    }
}

/// Whether an app could take this field for one that the sidecar vouches for.
pub(super) fn is_reserved(name: &HeaderName) -> bool {
    let name = name.as_str().replace('_', "-");
    matches!(name.as_str(), "weirgate-caller" | "weirgate-token" | "x-forwarded-for" | "x-forwarded-proto")
}

/// CGI and its heirs read `_` as `-`.
fn is_lookalike(name: &HeaderName) -> bool {
    matches!(name.as_str().as_bytes(), [b'x' | b'w', rest @ ..] if rest.contains(&b'_')) && is_reserved(name)
}

/// Counts this hop against `Max-Forwards`, and tells whether the request may go on (RFC 9110, section 7.6.2).
pub(super) fn count_hop<B>(request: &mut Request<B>) -> bool {
    if !matches!(*request.method(), Method::OPTIONS | Method::TRACE) {
        return true;
    }
    let left = request.headers().get(MAX_FORWARDS).and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    if let Some(left @ 1..) = left {
        request.headers_mut().insert(MAX_FORWARDS, (left - 1).into());
    }
    left != Some(0)
}

/// Gives the body's framing, and whether the connection may serve another request afterwards.
pub(super) fn to_http1(request: &mut Request<Upload>, target: &Target, has: Has) -> (Framing, bool) {
    if let Some(authority) = request.uri().authority() {
        let host = host_of(authority);
        request.headers_mut().insert(HOST, host);
    } else if request.version() != Version::HTTP_11 {
        request.headers_mut().entry(HOST).or_insert_with(|| host_of(&target.authority));
    }
    let has_trailers = || request.version() == Version::HTTP_2 && request.headers().contains_key(TRAILER);
    let framing = match request.body().size_hint().exact() {
        _ if request.body().is_end_stream() && !has.length => Framing::Absent,
        Some(length) if length == 0 || !has_trailers() => Framing::Length(length),
        _ => Framing::Chunked,
    };
    let headers = request.headers_mut();
    let is_private = has.authorization && signs_in_the_connection(headers);
    let options = [(has.upgrade, "Upgrade"), (has.te, "TE"), (is_private && !has.upgrade, "close")];
    for (_, option) in options.into_iter().filter(|(applies, _)| *applies) {
        append(headers, CONNECTION, HeaderValue::from_static(option));
    }
    (framing, !is_private)
}

pub(super) fn to_http2(request: &mut Request<Upload>, target: &Target) -> Result<(), &'static str> {
    let host = request.headers_mut().remove(HOST).filter(|host| !host.is_empty());
    let authority = match (request.uri().authority(), host) {
        (Some(authority), _) => authority.clone(),
        (None, Some(host)) => host.as_bytes().try_into().map_err(|_| "its Host is not a host")?,
        (None, None) => target.authority.clone(),
    };
    let scheme = if target.secure { Scheme::HTTPS } else { Scheme::HTTP };
    let uri = Uri::builder().scheme(scheme).authority(authority).path_and_query(path_of(request.uri())).build();
    *request.uri_mut() = uri.map_err(|_| "its target has no form in HTTP/2")?;
    *request.version_mut() = Version::HTTP_2;
    Ok(())
}

/// These schemes authenticate a connection, so it must not go on to serve another client.
fn signs_in_the_connection(headers: &HeaderMap) -> bool {
    headers.get_all(AUTHORIZATION).iter().any(|value| {
        let is = |scheme: &[u8]| {
            value.as_bytes().get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        };
        is(b"ntlm") || is(b"negotiate")
    })
}

fn path_of(uri: &Uri) -> PathAndQuery {
    uri.path_and_query().cloned().unwrap_or_else(|| PathAndQuery::from_static("/"))
}
