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
    /// The scheme, the authority, the path, and each header's name and value.
    text: Vec<u8>,
    extensions: Option<Extensions>,
}

impl Head {
    #[inline]
    pub(super) fn of<B>(request: &Request<B>) -> Self {
        let (mut fields, uri) = (reused::take(&UNUSED), request.uri());
        if fields.verb != request.method() {
            fields.verb = request.method().clone();
        }
        fields.version = request.version();
        fields.add(uri.scheme_str().unwrap_or_default().as_bytes(), END);
        fields.add(uri.authority().map_or("", Authority::as_str).as_bytes(), END);
        fields.add(uri.path_and_query().map_or("", PathAndQuery::as_str).as_bytes(), END);
        for (name, value) in request.headers() {
            fields.add(name.as_str().as_bytes(), END);
            fields.add(value.as_bytes(), if value.is_sensitive() { END_OF_SECRET } else { END });
        }
        if !request.extensions().is_empty() {
            fields.extensions = Some(request.extensions().clone());
        }
        Self(Some(fields))
    }

    /// None only if the head had a part that could not have been sent.
    pub(super) fn with<B>(mut self, body: B) -> Option<Request<B>> {
        let Fields { verb, version, text, extensions } = *self.0.take()?;
        let mut parts = text.split_inclusive(|byte| [END, END_OF_SECRET].contains(byte)).filter_map(<[u8]>::split_last);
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

impl Fields {
    #[inline(always)]
    fn add(&mut self, part: &[u8], end: u8) {
        self.text.extend_from_slice(part);
        self.text.push(end);
    }
}

impl Drop for Head {
    #[inline]
    fn drop(&mut self) {
        if let Some(mut fields) = self.0.take().filter(|fields| fields.text.capacity() <= KEPT_BYTES) {
            fields.text.clear();
            fields.extensions = None;
            reused::put_back(&UNUSED, fields);
        }
    }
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
            let sent = builder.header("a", "1").header("empty", "").header("a", secret).body(()).unwrap();
            let again = Head::of(&sent).with(()).unwrap();
            assert_eq!(format!("{again:?}"), format!("{sent:?}"));
            assert_eq!((again.headers(), again.extensions().get()), (sent.headers(), Some(&7_u8)));
        }
    }
}
