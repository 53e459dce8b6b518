//! Writing heads. The fields that frame a body are always written from the framing in use, whatever the map holds.

use http::{
    HeaderMap, HeaderName, StatusCode, Version,
    header::{
        AUTHORIZATION, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, COOKIE, DATE, HOST,
        MAX_FORWARDS, SET_COOKIE, TE, TRAILER, TRANSFER_ENCODING, UPGRADE,
    },
    request,
};

use super::{Framing, Outbox, Spelling, parse::recycle};
use crate::message::date;

/// RFC 9110, section 6.5.1.
static NOT_IN_TRAILERS: [HeaderName; 14] = [
    AUTHORIZATION,
    CONNECTION,
    CONTENT_ENCODING,
    CONTENT_LENGTH,
    CONTENT_RANGE,
    CONTENT_TYPE,
    COOKIE,
    HOST,
    MAX_FORWARDS,
    SET_COOKIE,
    TE,
    TRAILER,
    TRANSFER_ENCODING,
    UPGRADE,
];

impl Outbox {
    /// Begins a request. Only the path and query of its target are sent.
    pub(crate) fn request(&mut self, head: request::Parts, spelling: &Spelling, framing: Framing) {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        let root = if target.starts_with(['/', '*']) { " " } else { " /" };
        let out = self.begin(framing);
        put(out, [head.method.as_str(), root, target, " HTTP/1.1\r\n"].map(str::as_bytes));
        write_fields(out, &head.headers, spelling, framing);
        out.extend_from_slice(b"\r\n");
        recycle(head.headers);
    }

    /// Begins a response. The answer to a HEAD declares a framing, and then has no body.
    pub(crate) fn response(
        &mut self,
        (version, status, headers): (Version, StatusCode, HeaderMap),
        spelling: &Spelling,
        framing: Framing,
        has_body: bool,
    ) {
        let version = if version == Version::HTTP_10 { b"HTTP/1.0 " } else { b"HTTP/1.1 " };
        let reason = spelling.reason(status).or(status.canonical_reason().map(str::as_bytes)).unwrap_or_default();
        let out = self.begin(if has_body { framing } else { Framing::Absent });
        put(out, [version, status.as_str().as_bytes(), b" ", reason, b"\r\n"]);
        if !write_fields(out, &headers, spelling, framing) {
            put(out, [b"date: ", date().as_bytes(), b"\r\n"]);
        }
        out.extend_from_slice(b"\r\n");
        recycle(headers);
    }
}

pub(super) fn last_chunk(out: &mut Vec<u8>, trailers: Option<&HeaderMap>) {
    out.extend_from_slice(b"0\r\n");
    for (name, value) in trailers.into_iter().flatten().filter(|(name, _)| !NOT_IN_TRAILERS.contains(name)) {
        put(out, [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"]);
    }
    out.extend_from_slice(b"\r\n");
}

/// Tells whether there was a `Date`.
fn write_fields(out: &mut Vec<u8>, headers: &HeaderMap, spelling: &Spelling, framing: Framing) -> bool {
    let (mut length_name, mut is_dated) = (&b"content-length"[..], false);
    for (name, value) in headers {
        let spelled = spelling.name(name, value);
        match *name {
            CONTENT_LENGTH => length_name = spelled,
            TRANSFER_ENCODING => {}
            _ => {
                is_dated |= matches!(*name, DATE);
                put(out, [spelled, b": ", value.as_bytes(), b"\r\n"]);
            }
        }
    }
    match framing {
        Framing::Length(length) => {
            put(out, [length_name, b": ", itoa::Buffer::new().format(length).as_bytes(), b"\r\n"]);
        }
        Framing::Chunked => out.extend_from_slice(b"transfer-encoding: chunked\r\n"),
        Framing::Absent | Framing::UntilClose => {}
    }
    is_dated
}

#[inline(always)]
fn put<const N: usize>(out: &mut Vec<u8>, parts: [&[u8]; N]) {
    for part in parts {
        out.extend_from_slice(part);
    }
}
