//! What happens to a request before any rule sees it: checks on its form, and the removal of this hop's fields.
//!
//! Afterwards `Upgrade` is there only if the connection may switch to it, and `TE` only as `trailers`.

use http::{
    HeaderMap, HeaderValue, Method, Request, StatusCode, Version,
    header::{COOKIE, HOST, TE, UPGRADE},
};
use http_body::Body;
use weirgate::Problem;

use super::{Client, Incoming, Settings};
use crate::fields::{Hop, MOST_FIELDS, items, join};

/// A field's colon, space and line end.
const FIELD_PUNCTUATION: usize = 4;

pub(super) fn admit(request: &mut Request<Incoming>, client: &Client) -> Result<(), Box<Problem>> {
    let settings = client.settings();
    if client.refused {
        let detail = format!("the sidecar has {} connections open (--max-connections)", settings.max_connections);
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail).into());
    }
    if request.method() == Method::CONNECT && (!settings.takes_connect || request.version() == Version::HTTP_2) {
        return Err(Problem::new(StatusCode::NOT_IMPLEMENTED, "CONNECT would open a tunnel past the rules").into());
    }
    if request.version() == Version::HTTP_2 {
        join_cookies(request.headers_mut());
        return check_size(request, settings.max_header_size).and_then(|()| check_target(request));
    }
    check_target(request)?;
    let hop = Hop::take(request.headers_mut());
    if hop.coded {
        return Err(Problem::new(StatusCode::NOT_IMPLEMENTED, "the only transfer coding understood is chunked").into());
    }
    if hop.takes_trailers {
        request.headers_mut().insert(TE, HeaderValue::from_static("trailers"));
    }
    if hop.wants_upgrade && request.version() == Version::HTTP_11 && request.body().is_end_stream() {
        keep_upgrade(request.headers_mut(), &hop, settings);
    }
    Ok(())
}

/// RFC 9112, section 3.2.
fn check_target(request: &Request<Incoming>) -> Result<(), Box<Problem>> {
    let uri = request.uri();
    let mut hosts = request.headers().get_all(HOST).iter();
    let is_host_byte = |byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'/' | b'\\' | b'?' | b'#' | b'@');
    let fault = match (hosts.next(), hosts.next()) {
        (Some(_), Some(_)) => "the request has more than one Host header",
        (None, _) if request.version() == Version::HTTP_11 => "an HTTP/1.1 request needs a Host header",
        (Some(host), _) if !host.as_bytes().iter().all(is_host_byte) => "the Host header is not a host and port",
        _ if uri.authority().is_some_and(|authority| authority.as_str().contains('@')) => "the target names a user",
        _ if request.method() == Method::CONNECT => match uri.port().filter(|_| uri.scheme().is_none()) {
            Some(_) if request.body().is_end_stream() => return Ok(()),
            _ => "CONNECT takes HOST:PORT, and no body",
        },
        _ if uri.path().starts_with('/') || (uri.path() == "*" && request.method() == Method::OPTIONS) => return Ok(()),
        _ => "the target is not a path",
    };
    Err(Problem::new(StatusCode::BAD_REQUEST, fault).into())
}

/// Holds HTTP/2 to the limit that the parser sets for HTTP/1.
fn check_size(request: &Request<Incoming>, limit: usize) -> Result<(), Box<Problem>> {
    let fields = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + FIELD_PUNCTUATION);
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    if request.headers().len() <= MOST_FIELDS && target + fields.sum::<usize>() <= limit {
        return Ok(());
    }
    let detail = format!("the request's head is over {limit} bytes (--max-header-size) or {MOST_FIELDS} fields");
    Err(Problem::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, detail).into())
}

/// RFC 9113, section 8.2.3.
fn join_cookies(headers: &mut HeaderMap) {
    if headers.get_all(COOKIE).iter().nth(1).is_some() {
        headers.insert(COOKIE, join(headers.get_all(COOKIE), "; "));
    }
}

/// An offer of any other protocol is dropped, and the request is served as it is.
fn keep_upgrade(headers: &mut HeaderMap, hop: &Hop, settings: &Settings) {
    let is_allowed = |offer: &&[u8]| {
        offer.eq_ignore_ascii_case(b"websocket") || settings.upgrades.iter().any(|allowed| allowed.is(offer))
    };
    let offers: Vec<_> = items(&hop.upgrade).filter(is_allowed).flat_map(HeaderValue::from_bytes).collect();
    if !offers.is_empty() {
        headers.insert(UPGRADE, join(&offers, ", "));
    }
}
