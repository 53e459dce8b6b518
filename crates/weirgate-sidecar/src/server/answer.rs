//! A request's turn on its connection, from its head to the end of its response.

use std::{
    cell::RefCell,
    convert::Infallible,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, Version, header::CONNECTION};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use pin_project::pin_project;

use super::{Client, access, intake};
use crate::BoxError;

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

pub(super) struct Answerer<H> {
    client: Rc<Client>,
    handler: RefCell<H>,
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
    failure: Option<BoxError>,
}

/// Keeps a request in its client's counts.
struct Turn {
    client: Rc<Client>,
    version: Version,
    awaiting_app: bool,
    entry: Option<Box<access::Entry>>,
}

impl<H> Answerer<H> {
    pub(super) fn new(client: &Rc<Client>, handler: H) -> Self {
        Self { client: client.clone(), handler: handler.into() }
    }
}

impl<H: Handler> hyper::service::Service<Request<Incoming>> for Answerer<H> {
    type Response = Response<Reply<H::Body>>;
    type Error = Infallible;
    type Future = Answer<H::Future>;

    fn call(&self, mut request: Request<Incoming>) -> Self::Future {
        let turn = Some(Turn::begin(&self.client, &request));
        match intake::admit(&mut request, &self.client) {
            Ok(()) => Answer { source: Source::Handler(self.handler.borrow_mut().handle(request)), turn },
            Err(problem) => {
                self.client.end_after_response();
                Answer { source: Source::Intake(problem.response(weirgate::is_grpc(request.headers())).into()), turn }
            }
        }
    }
}

impl<F: Future<Output = Result<Response<B>, Infallible>>, B: Body> Future for Answer<F> {
    type Output = Result<Response<Reply<B>>, Infallible>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (mut response, is_sized) = match this.source.project() {
            SourceProjection::Handler(future) => {
                let response = ready!(future.poll(cx))?;
                let is_sized = response.body().size_hint().exact().is_some();
                (response.map(Either::Left), is_sized)
            }
            SourceProjection::Intake(response) => {
                (std::mem::take(&mut **response).map(Full::new).map(Either::Right), true)
            }
        };
        let mut turn = this.turn.take().expect("a future is not polled once it is done");
        turn.answer(&mut response, is_sized);
        Poll::Ready(Ok(response.map(|body| Reply { body, turn, failure: None })))
    }
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> Body for Reply<B> {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let this = self.project();
        if let Some(failure) = this.failure.take() {
            return Poll::Ready(Some(Err(failure)));
        }
        let polled = this.body.poll_frame(cx);
        this.turn.await_app(polled.is_pending());
        match ready!(polled) {
            Some(Ok(frame)) => {
                this.turn.note(&frame);
                Poll::Ready(Some(Ok(frame)))
            }
            // Hyper discards what it has not written when a body fails, so it gets one more chance to write.
            Some(Err(failure)) => {
                *this.failure = Some(failure);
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
        client.sent_body.set(!request.body().is_end_stream());
        client.is_http10.set(request.version() == Version::HTTP_10);
        let entry = client.settings().access_log.then(|| access::Entry::new(request, client.address).into());
        let mut turn = Self { client: client.clone(), version: request.version(), awaiting_app: false, entry };
        turn.await_app(true);
        turn
    }

    fn answer<B>(&mut self, response: &mut Response<B>, is_sized: bool) {
        self.await_app(false);
        self.client.stir();
        self.client.unanswered.set(false);
        if let Some(entry) = &mut self.entry {
            entry.head(response);
        }
        if self.version == Version::HTTP_2 || response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return;
        }
        let is_last = self.client.ending.get() || self.client.crew.is_draining();
        if is_last {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        // Hyper promises an HTTP/1.0 client to keep its connection unless the response is HTTP/1.0 too.
        let closes_http10 = self.version == Version::HTTP_10 && (is_last || !is_sized);
        *response.version_mut() = if closes_http10 { Version::HTTP_10 } else { Version::HTTP_11 };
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
