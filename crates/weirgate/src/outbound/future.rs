use std::{
    mem,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Body;
use pin_project::pin_project;
use tower::BoxError;
use tower_service::Service;

use super::{
    CallError, Outbound, Resend,
    service::{Copy, Setback},
};
use crate::{ResponseBody, passage::Ticket};

type Answer<Out> = Result<Response<ResponseBody<Out>>, CallError>;

/// The response of a client behind [`OutboundLayer`](crate::OutboundLayer). Dropping it counts as `cancelled`.
#[pin_project]
pub struct OutboundFuture<S: Service<Request<B>>, B, Out>(#[pin] Stage<S, B, Out>);

#[pin_project(project = StageProjection)]
enum Stage<S: Service<Request<B>>, B, Out> {
    First {
        #[pin]
        inner: S::Future,
        ticket: Ticket,
        again: Option<(Outbound<S>, Copy<B>)>,
    },
    /// Anything but a first try that is sent at once is rare enough to box.
    Later(BoxFuture<'static, Answer<Out>>),
}

impl<S: Service<Request<B>>, B, Out> OutboundFuture<S, B, Out> {
    #[inline]
    pub(super) fn first(inner: S::Future, ticket: Ticket, again: Option<(Outbound<S>, Copy<B>)>) -> Self {
        Self(Stage::First { inner, ticket, again })
    }

    pub(super) fn later(answer: impl Future<Output = Answer<Out>> + Send + 'static) -> Self {
        Self(Stage::Later(Box::pin(answer)))
    }
}

impl<S, B, Out> Future for OutboundFuture<S, B, Out>
where
    S: Service<Request<B>, Response = Response<Out>, Error: Into<BoxError>, Future: Send> + Send + 'static,
    B: Resend + Send + 'static,
    Out: Body<Data = Bytes> + Send + 'static,
{
    type Output = Answer<Out>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Answer<Out>> {
        let (inner, ticket, again) = match self.as_mut().project().0.project() {
            StageProjection::Later(answer) => return answer.as_mut().poll(cx),
            StageProjection::First { inner, ticket, again } => (inner, ticket, again),
        };
        let error = match ready!(inner.poll(cx)) {
            Ok(response) => {
                *again = None;
                return Poll::Ready(Ok(mem::take(ticket).watch(response)));
            }
            Err(error) => error.into(),
        };
        let ticket = mem::take(ticket);
        let (client, spare) = again.take().unzip();
        let (request, failed) =
            Setback { ticket, spare, error }.recover(client.as_ref().map(|client| &client.layer))?;
        self.set(Self::later(client.expect("a spare comes with its client").persist(request, Some(failed))));
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
