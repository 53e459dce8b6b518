//! Keeping a request's head, so that the request can go to another instance.

use std::{cell::RefCell, mem};

use http::{Extensions, HeaderName, HeaderValue, Method, Request, Uri, Version};

use crate::reused::{self, Shelf};

/// A copy with room for more headers than this is not kept.
const HEADERS: usize = 32;

thread_local! {
    static UNUSED: Shelf<Fields> = const { RefCell::new(Vec::new()) };
}

/// A copy of a head. Nearly none is ever needed, so making one allocates nothing once a thread has dropped a few.
pub(super) struct Head(Option<Box<Fields>>);

#[derive(Default)]
struct Fields {
    verb: Method,
    uri: Uri,
    version: Version,
    headers: Vec<(HeaderName, HeaderValue)>,
    extensions: Option<Extensions>,
}

impl Head {
    /// The head of `request`, which was made for `uri`.
    #[inline]
    pub(super) fn of<B>(request: &Request<B>, uri: Uri) -> Self {
        let mut fields = reused::take(&UNUSED);
        (fields.verb, fields.uri, fields.version) = (request.method().clone(), uri, request.version());
        for (name, value) in request.headers() {
            fields.headers.push((name.clone(), value.clone()));
        }
        fields.extensions = Some(request.extensions()).filter(|extensions| !extensions.is_empty()).cloned();
        Self(Some(fields))
    }

    pub(super) fn with<B>(mut self, body: B) -> Request<B> {
        let Fields { verb, uri, version, headers, extensions } = *self.0.take().unwrap_or_default();
        let (mut head, body) = Request::new(body).into_parts();
        (head.method, head.uri, head.version) = (verb, uri, version);
        (head.headers, head.extensions) = (headers.into_iter().collect(), extensions.unwrap_or_default());
        Request::from_parts(head, body)
    }
}

impl Drop for Head {
    #[inline]
    fn drop(&mut self) {
        let Some(mut fields) = self.0.take().filter(|fields| fields.headers.capacity() <= HEADERS) else { return };
        fields.headers.clear();
        drop((mem::take(&mut fields.uri), fields.extensions.take()));
        reused::put_back(&UNUSED, fields);
    }
}
