//! Keeping a request's head, so that the request can go to another instance.

use std::cell::RefCell;

use http::{
    Extensions, HeaderValue, Method, Request, Uri, Version,
    uri::{Authority, PathAndQuery},
};

use crate::reused::{self, Shelf};

/// The memory of a longer head is not kept for the next.
const KEPT_BYTES: usize = 4096;
/// No part of a head has these bytes. One follows each part, and tells whether it is sensitive.
const END: u8 = b'\n';
const END_OF_SECRET: u8 = b'\r';

thread_local! {
    static UNUSED: Shelf<Fields> = const { RefCell::new(Vec::new()) };
}

/// A copy of a head. Nearly none is ever needed, so it is cheap to make, and dearer to turn into a request again.
pub(super) struct Head(Option<Box<Fields>>);

#[derive(Default)]
struct Fields {
    verb: Method,
    version: Version,
    /// The scheme, the authority, the path, and each header's name and value. Only the first `len` bytes count.
    text: Vec<u8>,
    len: usize,
    extensions: Option<Extensions>,
}

impl Head {
    #[inline(always)]
    pub(super) fn of<B>(request: &Request<B>) -> Self {
        let mut fields = reused::take(&UNUSED);
        if fields.verb != request.method() {
            fields.verb = request.method().clone();
        }
        let len = write(&mut fields.text, request).unwrap_or_else(|| grow(&mut fields.text, request));
        (fields.len, fields.version) = (len, request.version());
        if !request.extensions().is_empty() {
            fields.extensions = Some(request.extensions().clone());
        }
        Self(Some(fields))
    }

    /// None only if the head had a part that could not have been sent.
    pub(super) fn with<B>(mut self, body: B) -> Option<Request<B>> {
        let Fields { verb, version, text, len, extensions } = *self.0.take()?;
        let is_end = |byte: &u8| [END, END_OF_SECRET].contains(byte);
        let mut parts = text[..len].split_inclusive(is_end).filter_map(<[u8]>::split_last);
        let ((_, scheme), (_, authority), (_, path)) = (parts.next()?, parts.next()?, parts.next()?);
        let mut uri = Uri::builder().authority(authority);
        if !scheme.is_empty() {
            uri = uri.scheme(scheme).path_and_query(path);
        }
        let mut request = Request::builder().method(verb).version(version).uri(uri.build().ok()?);
        while let Some(((_, name), (end, value))) = parts.next().zip(parts.next()) {
            let mut value = HeaderValue::from_bytes(value).ok()?;
            value.set_sensitive(*end == END_OF_SECRET);
            request = request.header(name, value);
        }
        *request.extensions_mut()? = extensions.unwrap_or_default();
        request.body(body).ok()
    }
}

impl Drop for Head {
    #[inline]
    fn drop(&mut self) {
        if let Some(mut fields) = self.0.take().filter(|fields| fields.text.len() <= KEPT_BYTES) {
            fields.extensions = None;
            reused::put_back(&UNUSED, fields);
        }
    }
}

/// Tells how much of `text` the head took, unless it did not fit.
#[inline(always)]
fn write<B>(text: &mut [u8], request: &Request<B>) -> Option<usize> {
    let (room, uri) = (text.len(), request.uri());
    let mut rest = put(text, uri.scheme_str().unwrap_or_default().as_bytes(), END)?;
    rest = put(rest, uri.authority().map_or("", Authority::as_str).as_bytes(), END)?;
    rest = put(rest, uri.path_and_query().map_or("", PathAndQuery::as_str).as_bytes(), END)?;
    for (name, value) in request.headers() {
        rest = put(rest, name.as_str().as_bytes(), END)?;
        rest = put(rest, value.as_bytes(), if value.is_sensitive() { END_OF_SECRET } else { END })?;
    }
    Some(room - rest.len())
}

#[cold]
fn grow<B>(text: &mut Vec<u8>, request: &Request<B>) -> usize {
    loop {
        text.resize((text.len() * 2).max(256), 0);
        if let Some(len) = write(text, request) {
            return len;
        }
    }
}

/// Writes `part` and its `end`, and returns the room after them. Most parts are too short to be worth a `memcpy`.
#[inline(always)]
fn put<'a>(room: &'a mut [u8], part: &[u8], end: u8) -> Option<&'a mut [u8]> {
    #[inline(always)]
    fn both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..last + N].copy_from_slice(&from[last..last + N]);
    }

    let (to, rest) = room.split_at_mut_checked(part.len() + 1)?;
    to[part.len()] = end;
    match part.len() {
        4..8 => both_ends::<4>(to, part),
        8..16 => both_ends::<8>(to, part),
        16..=32 => both_ends::<16>(to, part),
        2..4 => both_ends::<2>(to, part),
        len => to[..len].copy_from_slice(part),
    }
    Some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_comes_back_as_it_was() {
        for url in ["https://user@Payments:8080/a%20b?c=é", "http://payments", "http://payments?q", "payments:443"] {
            let mut secret = HeaderValue::from_bytes(b"\xff\tkey").unwrap();
            secret.set_sensitive(true);
            let builder = Request::builder().method("PURGE").uri(url).version(Version::HTTP_2).extension(7_u8);
            let mut sent = builder.header("a", "1").header("empty", "").header("a", secret).body(()).unwrap();
            for len in 0..40 {
                let value = &"0123456789abcdefghijklmnopqrstuvwxyzABCDEFG"[..len];
                sent.headers_mut().append("long", value.parse().unwrap());
            }
            let again = Head::of(&sent).with(()).unwrap();
            assert_eq!(format!("{again:?}"), format!("{sent:?}"));
            assert_eq!((again.headers(), again.extensions().get()), (sent.headers(), Some(&7_u8)));
        }
    }
}
