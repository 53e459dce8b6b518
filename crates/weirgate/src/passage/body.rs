use std::{
    fmt, mem,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use pin_project::pin_project;
use weirgate_core::engine::Verdict;

use super::Ticket;

/// The body of a response that has passed a Weirgate layer: the service's own, frame for frame, or a refusal's.
#[pin_project]
pub struct ResponseBody<B>(#[pin] Kind<B>);

#[pin_project(project = KindProjection)]
enum Kind<B> {
    Watched {
        #[pin]
        inner: B,
        ticket: Ticket,
    },
    Own(Bytes),
}

impl<B> ResponseBody<B> {
    #[inline]
    pub(crate) fn watched(inner: B, ticket: Ticket) -> Self {
        Self(Kind::Watched { inner, ticket })
    }

    pub(crate) fn own(bytes: Bytes) -> Self {
        Self(Kind::Own(bytes))
    }
}

impl<B: Body<Data = Bytes>> Body for ResponseBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    #[inline(always)]
    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let (mut inner, ticket) = match self.project().0.project() {
            KindProjection::Own(bytes) => {
                return Poll::Ready((!bytes.is_empty()).then(|| Ok(Frame::data(mem::take(bytes)))));
            }
            KindProjection::Watched { inner, ticket } => (inner, ticket),
        };
        let next = ticket.enter(|| inner.as_mut().poll_frame(cx));
        match &next {
            Poll::Ready(Some(Ok(frame))) => {
                match frame.trailers_ref() {
                    Some(trailers) => ticket.trailers(trailers),
                    None => ticket.data(frame.data_ref().map_or(0, Bytes::len)),
                }
                if !ticket.is_counted() && inner.is_end_stream() {
                    ticket.end();
                }
            }
            Poll::Ready(Some(Err(_))) => ticket.finish(Verdict::Broken),
            Poll::Ready(None) => ticket.end(),
            Poll::Pending => {}
        }
        next
    }

    #[inline]
    fn is_end_stream(&self) -> bool {
        match &self.0 {
            Kind::Watched { inner, .. } => inner.is_end_stream(),
            Kind::Own(bytes) => bytes.is_empty(),
        }
    }

    #[inline]
    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Kind::Watched { inner, .. } => inner.size_hint(),
            Kind::Own(bytes) => SizeHint::with_exact(bytes.len() as u64),
        }
    }
}

/// An empty body, for the layers outside this one that answer by themselves.
impl<B> Default for ResponseBody<B> {
    fn default() -> Self {
        Self::own(Bytes::new())
    }
}

impl<B> fmt::Debug for ResponseBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
