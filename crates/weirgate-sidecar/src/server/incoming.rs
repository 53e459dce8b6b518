//! A request's body as it comes from the client.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use h2::RecvStream;
use http::Request;
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;

use super::line::Loan;
use crate::{
    BoxError,
    message::{Flaw, NextFrame, http1::Spelling, http2::Inflow},
};

/// A request's body, with what else of the request has no place in its head.
pub(crate) struct Incoming {
    pub(super) source: Source,
    pub(crate) spelling: Spelling,
    /// The client waits for `100 Continue`, which it gets when the body is first read.
    pub(crate) expects_continue: bool,
}

pub(super) enum Source {
    /// It came with its head.
    Whole(Bytes),
    Http1(Loan),
    Http2(Inflow),
    Boxed(UnsyncBoxBody<Bytes, BoxError>),
}

impl Incoming {
    /// One that has been through a layer.
    pub(crate) fn boxed(body: UnsyncBoxBody<Bytes, BoxError>, spelling: Spelling, expects_continue: bool) -> Self {
        Self { source: Source::Boxed(body), spelling, expects_continue }
    }

    pub(super) fn over_http2(request: Request<RecvStream>) -> Request<Self> {
        let (head, stream) = request.into_parts();
        let source = match stream.is_end_stream() {
            true => Source::Whole(Bytes::new()),
            false => Source::Http2(Inflow::new(stream, &head.headers)),
        };
        Request::from_parts(head, Self { source, spelling: Spelling::default(), expects_continue: false })
    }
}

impl Body for Incoming {
    type Data = Bytes;
    type Error = Flaw;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        match &mut self.source {
            Source::Whole(bytes) => Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes))))),
            Source::Http1(loan) => loan.poll_frame(cx),
            Source::Http2(inflow) => inflow.poll_frame(cx),
            Source::Boxed(body) => Pin::new(body).poll_frame(cx).map_err(Flaw::from),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Whole(bytes) => bytes.is_empty(),
            Source::Http1(loan) => loan.has_ended(),
            Source::Http2(inflow) => inflow.is_end_stream(),
            Source::Boxed(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Source::Http1(loan) => loan.size_hint(),
            Source::Http2(inflow) => inflow.size_hint(),
            Source::Boxed(body) => body.size_hint(),
        }
    }
}
