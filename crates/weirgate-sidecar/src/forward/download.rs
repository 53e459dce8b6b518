//! A response on its way to the client.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode, Version,
    header::{CONNECTION, CONTENT_LENGTH, TRAILER, UPGRADE},
};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

use super::{Asked, Fault};
use crate::{
    fields::{Hop, append, items, join},
    upstream::Stream,
};

/// A response's body.
pub(crate) enum Download {
    Relayed {
        body: Incoming,
        /// Its length is kept from hyper, which would otherwise leave no room for trailers.
        is_chunked: bool,
        _stream: Option<Stream>,
    },
    Own(Bytes),
}

/// Makes the app's response fit for the client.
pub(super) fn relay(
    mut response: Response<Incoming>,
    stream: Option<Stream>,
    asked: &Asked,
) -> Result<Response<Download>, Fault> {
    let hop = Hop::take(response.headers_mut());
    if hop.coded {
        return Err(Fault::Unfit("it has a transfer coding other than chunked"));
    }
    let status = response.status();
    if status == StatusCode::SWITCHING_PROTOCOLS {
        let was_offered = |chosen: &[u8]| items(&asked.upgrade).any(|offer| offer.eq_ignore_ascii_case(chosen));
        if items(&hop.upgrade).next().is_none() || !items(&hop.upgrade).all(was_offered) {
            return Err(Fault::Unfit("it switches to a protocol that it was not offered"));
        }
    }
    let is_http11 = asked.version == Version::HTTP_11;
    let has_body = !response.body().is_end_stream();
    let headers = response.headers_mut();
    if matches!(status, StatusCode::SWITCHING_PROTOCOLS | StatusCode::UPGRADE_REQUIRED)
        && is_http11
        && !hop.upgrade.is_empty()
    {
        headers.insert(UPGRADE, join(&hop.upgrade, ", "));
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    }
    let may_have_trailers = stream.is_some() && is_http11 && has_body;
    if may_have_trailers && asked.is_native_grpc {
        // HTTP/1.1 carries only the trailers that are announced.
        append(headers, TRAILER, HeaderValue::from_static("grpc-status, grpc-message, grpc-status-details-bin"));
    }
    let is_chunked = may_have_trailers && headers.contains_key(TRAILER);
    if is_chunked {
        headers.remove(CONTENT_LENGTH);
    }
    Ok(response.map(|body| Download::Relayed { body, is_chunked, _stream: stream }))
}

impl Body for Download {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        match self.get_mut() {
            Self::Relayed { body, .. } => Pin::new(body).poll_frame(cx),
            Self::Own(bytes) => Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes))))),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Relayed { body, .. } => body.is_end_stream(),
            Self::Own(bytes) => bytes.is_empty(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Relayed { is_chunked: true, .. } => SizeHint::default(),
            Self::Relayed { body, .. } => body.size_hint(),
            Self::Own(bytes) => SizeHint::with_exact(bytes.len() as u64),
        }
    }
}
