//! A request's turn on its connection, from its head to the end of its response.

use std::{
    convert::Infallible,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{Request, Response, Version};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{Either, Full};
use pin_project::pin_project;

use super::{Client, Incoming, access, intake};
use crate::{
    BoxError,
    message::{Flaw, NextFrame},
};

/// A connection's service. It is always ready.
pub(crate) trait Handler: Unpin + 'static {
    type Body: Body<Data = Bytes, Error: Into<BoxError>> + 'static;
    type Future: Future<Output = Result<Response<Self::Body>, Infallible>> + 'static;

    fn handle(&mut self, request: Request<Incoming>) -> Self::Future;
}

impl<S, B> Handler for S
where
    S: tower::Service<Request<Incoming>, Response = Response<B>, Error = Infallible> + Unpin + 'static,
    B: Body<Data = Bytes, Error: Into<BoxError>> + 'static,
{
    type Body = B;
    type Future = S::Future;

    fn handle(&mut self, request: Request<Incoming>) -> S::Future {
        self.call(request)
    }
}

#[pin_project]
pub(super) struct Answer<F> {
    #[pin]
    source: Source<F>,
    turn: Option<Turn>,
}

#[pin_project(project = SourceProjection)]
enum Source<F> {
    Handler(#[pin] F),
    Intake(Box<Response<Bytes>>),
}

#[pin_project]
pub(super) struct Reply<B> {
    #[pin]
    body: Either<B, Full<Bytes>>,
    turn: Turn,
    failure: Option<Box<Flaw>>,
}

/// Keeps a request in its client's counts.
struct Turn {
    client: Rc<Client>,
    version: Version,
    awaiting_app: bool,
    entry: Option<Box<access::Entry>>,
}

/// Gives `request` to `handler`, unless its form is at fault.
pub(super) fn answer<H: Handler>(
    client: &Rc<Client>,
    handler: &mut H,
    mut request: Request<Incoming>,
) -> Answer<H::Future> {
    let turn = Some(Turn::begin(client, &request));
    match intake::admit(&mut request, client) {
        Ok(()) => Answer { source: Source::Handler(handler.handle(request)), turn },
        Err(problem) => {
            client.end_after_response();
            Answer { source: Source::Intake(problem.response(weirgate::is_grpc(request.headers())).into()), turn }
        }
    }
}

impl<F: Future<Output = Result<Response<B>, Infallible>>, B: Body> Future for Answer<F> {
    type Output = Response<Reply<B>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let response = match this.source.project() {
            SourceProjection::Handler(future) => {
                let Ok(response) = ready!(future.poll(cx));
                response.map(Either::Left)
            }
            SourceProjection::Intake(response) => std::mem::take(&mut **response).map(Full::new).map(Either::Right),
        };
        let mut turn = this.turn.take().expect("a future is not polled once it is done");
        turn.answer(&response);
        Poll::Ready(response.map(|body| Reply { body, turn, failure: None }))
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Body for Reply<B> {
    type Data = Bytes;
    type Error = Flaw;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let this = self.project();
        if let Some(failure) = this.failure.take() {
            return Poll::Ready(Some(Err(*failure)));
        }
        let polled = this.body.poll_frame(cx);
        this.turn.await_app(polled.is_pending());
        match ready!(polled) {
            Some(Ok(frame)) => {
                this.turn.note(&frame);
                Poll::Ready(Some(Ok(frame)))
            }
            // A reset discards what its stream has not written, so the connection gets one more chance to write.
            Some(Err(failure)) => {
                *this.failure = Some(Flaw::from(failure).into());
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            None => Poll::Ready(None),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.failure.is_none() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Turn {
    fn begin(client: &Rc<Client>, request: &Request<Incoming>) -> Self {
        client.answering.update(|count| count + 1);
        client.head_began.set(None);
        client.unanswered.set(true);
        let entry = client.settings().access_log.then(|| access::Entry::new(request, client.address).into());
        let mut turn = Self { client: client.clone(), version: request.version(), awaiting_app: false, entry };
        turn.await_app(true);
        turn
    }

    fn answer<B>(&mut self, response: &Response<B>) {
        self.await_app(false);
        self.client.stir();
        self.client.unanswered.set(false);
        if let Some(entry) = &mut self.entry {
            entry.head(response);
        }
    }

    fn note(&mut self, frame: &Frame<Bytes>) {
        self.client.stir();
        if let Some(entry) = &mut self.entry {
            entry.bytes += frame.data_ref().map_or(0, Bytes::len);
            frame.trailers_ref().into_iter().for_each(|trailers| entry.trailers(trailers));
        }
    }

    fn await_app(&mut self, awaiting: bool) {
        let was = std::mem::replace(&mut self.awaiting_app, awaiting);
        self.client.awaiting_app.update(|count| count + u32::from(awaiting) - u32::from(was));
        // An HTTP/2 stream has a task of its own, and its connection's task must start the clock.
        if was && self.version == Version::HTTP_2 && self.client.awaiting_app.get() == 0 {
            self.client.wake();
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.await_app(false);
        self.client.answering.update(|count| count - 1);
        self.client.stir();
        if self.version == Version::HTTP_2 && self.client.answering.get() == 0 {
            self.client.wake();
        }
    }
}
