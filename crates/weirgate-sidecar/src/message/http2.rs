//! HTTP/2 bodies, on `h2`'s streams.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream};
use http::{HeaderMap, header::DATE};
use http_body::{Body, Frame, SizeHint};

use super::{Flaw, NextFrame, date, declared_length};

/// A body that is coming in. The peer may send as much more as is read.
pub(crate) struct Inflow {
    stream: RecvStream,
    left: Option<u64>,
}

/// A body that is going out.
pub(crate) struct Outflow {
    stream: SendStream<Bytes>,
    /// What has been read and waits for the peer's window.
    held: Option<Bytes>,
    /// What to reset the stream with if the body fails other than by a reset.
    otherwise: Reason,
}

impl Inflow {
    pub(crate) fn new(stream: RecvStream, headers: &HeaderMap) -> Self {
        Self { stream, left: declared_length(headers).ok().flatten() }
    }

    /// Leaves the length unknown, so that HTTP/1.1 has room for trailers.
    pub(crate) fn hide_length(&mut self) {
        self.left = None;
    }

    pub(crate) fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        if let Some(data) = ready!(self.stream.poll_data(cx)).transpose().map_err(Flaw::from)? {
            let _ = self.stream.flow_control().release_capacity(data.len());
            self.left = self.left.map(|left| left.saturating_sub(data.len() as u64));
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        let trailers = ready!(self.stream.poll_trailers(cx)).map_err(Flaw::from)?;
        Poll::Ready(trailers.map(Frame::trailers).map(Ok))
    }

    pub(crate) fn is_end_stream(&self) -> bool {
        self.stream.is_end_stream()
    }

    pub(crate) fn size_hint(&self) -> SizeHint {
        self.left.map(SizeHint::with_exact).unwrap_or_default()
    }
}

impl Outflow {
    pub(crate) fn new(stream: SendStream<Bytes>, otherwise: Reason) -> Self {
        Self { stream, held: None, otherwise }
    }

    /// Ready when `body` has been sent whole, or the stream has been reset by either side.
    pub(crate) fn poll_send<B>(&mut self, body: Pin<&mut B>, cx: &mut Context<'_>) -> Poll<()>
    where
        B: Body<Data = Bytes, Error: Into<Flaw>>,
    {
        if let Err(flaw) = ready!(self.poll_frames(body, cx)) {
            self.stream.send_reset(flaw.reset().unwrap_or(self.otherwise));
        }
        Poll::Ready(())
    }

    fn poll_frames<B>(&mut self, mut body: Pin<&mut B>, cx: &mut Context<'_>) -> Poll<Result<(), Flaw>>
    where
        B: Body<Data = Bytes, Error: Into<Flaw>>,
    {
        // First, so that a body which the reset has broken is not blamed for it.
        if self.stream.poll_reset(cx).is_ready() {
            return Poll::Ready(Ok(()));
        }
        loop {
            if self.held.is_some() {
                // A window is claimed only with data in hand, so that a silent stream takes none from the others.
                self.stream.reserve_capacity(1);
                while self.stream.capacity() == 0 {
                    ready!(self.stream.poll_capacity(cx)).ok_or(Flaw::Closed)??;
                }
                let is_last = body.is_end_stream();
                self.stream.send_data(self.held.take().unwrap_or_default(), is_last)?;
                if is_last {
                    return Poll::Ready(Ok(()));
                }
            }
            match ready!(body.as_mut().poll_frame(cx)).transpose().map_err(Into::into)?.map(Frame::into_data) {
                Some(Ok(data)) => self.held = Some(data).filter(|data| !data.is_empty()),
                Some(Err(frame)) => {
                    return Poll::Ready(Ok(self.stream.send_trailers(frame.into_trailers().unwrap_or_default())?));
                }
                None => return Poll::Ready(Ok(self.stream.send_data(Bytes::new(), true)?)),
            }
        }
    }
}

/// Gives a response a `Date`, unless it has one.
pub(crate) fn add_date(headers: &mut HeaderMap) {
    headers.entry(DATE).or_insert_with(date);
}
