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

use super::{Asked, Fault, Remainder};
use crate::{
    fields::{Hop, append, items, join},
    message::{Flaw, NextFrame, http2::Inflow},
    upstream::{Reading, Stream},
};

/// A response's body.
pub(crate) enum Download {
    /// The sidecar's own, or one that came with its head.
    Whole(Bytes),
    Flowing(Box<Flow>),
}

pub(crate) struct Flow {
    pub(crate) channel: Channel,
    pub(crate) upload: Option<Remainder>,
}

pub(crate) enum Channel {
    Http1(Reading),
    Http2 { inflow: Inflow, _claim: Stream },
}

/// Makes the app's response fit for the client.
pub(super) fn translate(response: &mut Response<Download>, asked: &Asked) -> Result<(), Fault> {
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
    let headers = response.headers_mut();
    if matches!(status, StatusCode::SWITCHING_PROTOCOLS | StatusCode::UPGRADE_REQUIRED)
        && is_http11
        && !hop.upgrade.is_empty()
    {
        headers.insert(UPGRADE, join(&hop.upgrade, ", "));
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    }
    if is_http11 && response.body_mut().inflow().is_some() {
        if asked.is_native_grpc {
            // Some readers of HTTP/1.1 take only the trailers that are announced.
            let status = HeaderValue::from_static("grpc-status, grpc-message, grpc-status-details-bin");
            append(response.headers_mut(), TRAILER, status);
        }
        if response.headers().contains_key(TRAILER) {
            response.headers_mut().remove(CONTENT_LENGTH);
            response.body_mut().inflow().map(Inflow::hide_length);
        }
    }
    Ok(())
}

impl Download {
    /// A body that is all here, though the request's may not be.
    pub(crate) fn whole(bytes: Bytes, upload: Option<Remainder>) -> Self {
        upload.into_iter().for_each(Remainder::outlive_response);
        Self::Whole(bytes)
    }

    fn inflow(&mut self) -> Option<&mut Inflow> {
        let Self::Flowing(flow) = self else { return None };
        let Channel::Http2 { inflow, .. } = &mut flow.channel else { return None };
        Some(inflow)
    }
}

impl Flow {
    fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        if let Some(Poll::Ready(flaw)) = self.upload.as_mut().map(|upload| upload.poll_failure(cx)) {
            return Poll::Ready(Some(Err(flaw)));
        }
        let polled = match &mut self.channel {
            Channel::Http1(reading) => reading.poll_frame(cx),
            Channel::Http2 { inflow, .. } => inflow.poll_frame(cx),
        };
        if self.upload.is_some() && self.has_ended() {
            self.upload.take().into_iter().for_each(Remainder::outlive_response);
        }
        polled
    }

    fn has_ended(&self) -> bool {
        match &self.channel {
            Channel::Http1(reading) => reading.has_ended(),
            Channel::Http2 { inflow, .. } => inflow.is_end_stream(),
        }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = Flaw;

    #[inline]
    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        match self.get_mut() {
            Self::Whole(bytes) => Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes))))),
            Self::Flowing(flow) => flow.poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Flowing(flow) => flow.has_ended(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Flowing(flow) => match &flow.channel {
                Channel::Http1(reading) => reading.size_hint(),
                Channel::Http2 { inflow, .. } => inflow.size_hint(),
            },
        }
    }
}
