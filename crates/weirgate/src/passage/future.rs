use std::{
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::Response;
use http_body::Body;
use pin_project::pin_project;
use weirgate_core::engine::Verdict;

use super::{ResponseBody, Ticket};

/// The response of a service behind [`InboundLayer`](crate::InboundLayer). Dropping it counts as `cancelled`.
#[pin_project]
pub struct ResponseFuture<F>(#[pin] Kind<F>);

#[pin_project(project = KindProjection)]
enum Kind<F> {
    Passing {
        #[pin]
        inner: F,
        ticket: Ticket,
    },
    Refused(Option<Response<Bytes>>),
}

impl<F> ResponseFuture<F> {
    #[inline]
    pub(crate) fn passing(ticket: Ticket, inner: F) -> Self {
        Self(Kind::Passing { inner, ticket })
    }

    pub(crate) fn refused(response: Response<Bytes>) -> Self {
        Self(Kind::Refused(Some(response)))
    }
}

impl<F, B, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<B>, E>>,
    B: Body<Data = Bytes>,
{
    type Output = Result<Response<ResponseBody<B>>, E>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        const SPENT: &str = "a future is not polled after it is ready";
        Poll::Ready(match self.project().0.project() {
            KindProjection::Refused(response) => Ok(response.take().expect(SPENT).map(ResponseBody::own)),
            KindProjection::Passing { inner, ticket } => match ready!(ticket.enter(|| inner.poll(cx))) {
                Ok(response) => Ok(mem::take(ticket).watch(response)),
                Err(error) => {
                    ticket.finish(Verdict::Broken);
                    Err(error)
                }
            },
        })
    }
}
