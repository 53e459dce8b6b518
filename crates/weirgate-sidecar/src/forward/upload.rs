//! A request's body on its way to the app.

use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http::{Request, StatusCode};
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::{sync::Notify, time::Instant};

use super::head::is_reserved;
use crate::{BoxError, fields, server::Client, upstream::MOST_REPLAYED};

/// How long an app has to answer `Expect: 100-continue` before it is taken not to know the header.
const CONTINUE_AFTER: Duration = Duration::from_secs(1);

/// One attempt's reading of a request's body. A request with no body allocates nothing.
#[derive(Default)]
pub(crate) struct Upload {
    pub(super) source: Option<Rc<Source>>,
    attempt: u8,
    /// What an earlier attempt took from the source, last first.
    replayed: Vec<Bytes>,
}

/// The means to read an [`Upload`] again from its start.
pub(crate) struct Recording(Option<Rc<Source>>);

pub(super) struct Source {
    body: RefCell<Incoming>,
    client: Rc<Client>,
    attempt: Cell<u8>,
    /// All that has been read, while that is wanted and small.
    tape: RefCell<Option<(Vec<Bytes>, usize)>>,
    /// Hyper sends the client `100 Continue` when the body is first read, so reading waits for the app's.
    gate: RefCell<Option<Pin<Box<dyn Future<Output = ()>>>>>,
    pub(super) moved: Cell<Instant>,
    pub(super) awaits_client: Cell<bool>,
    pub(super) is_broken: Cell<bool>,
}

impl Upload {
    pub(super) fn new(body: Incoming, client: &Rc<Client>) -> Self {
        if body.is_end_stream() {
            return Self::default();
        }
        client.upload_began();
        let source = Source {
            body: body.into(),
            client: client.clone(),
            attempt: 0.into(),
            tape: None.into(),
            gate: None.into(),
            moved: Instant::now().into(),
            awaits_client: false.into(),
            is_broken: false.into(),
        };
        Self { source: Some(source.into()), ..Self::default() }
    }

    /// Holds back `request`'s body until the app asks for it.
    pub(super) fn await_continue(request: &mut Request<Self>) {
        let Some(source) = &request.body().source else { return };
        let asked = Arc::new(Notify::new());
        let heard = asked.clone();
        source.gate.replace(Some(Box::pin(async move {
            let _ = tokio::time::timeout(CONTINUE_AFTER, heard.notified()).await;
        })));
        hyper::ext::on_informational(request, move |interim| {
            if interim.status() == StatusCode::CONTINUE {
                asked.notify_one();
            }
        });
    }

    pub(crate) fn record(&self) -> Recording {
        Recording(self.source.clone().inspect(|source| drop(source.tape.replace(Some(Default::default())))))
    }
}

impl Recording {
    /// The body from its start, unless too much of it has gone by. The earlier reading fails from now on.
    pub(crate) fn rewind(self) -> Option<Upload> {
        let Some(source) = self.0 else { return Some(Upload::default()) };
        let (mut replayed, _) = source.tape.take()?;
        replayed.reverse();
        source.attempt.update(|attempt| attempt + 1);
        Some(Upload { attempt: source.attempt.get(), source: Some(source), replayed })
    }

    pub(crate) fn discard(self) {
        self.0.map(|source| source.tape.take());
    }
}

impl Source {
    /// Whether the client is still waiting to be asked for the body.
    pub(super) fn is_held(&self) -> bool {
        self.gate.borrow().is_some()
    }

    fn poll_frame(&self, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, hyper::Error>>> {
        let mut gate = self.gate.borrow_mut();
        if let Some(opening) = &mut *gate {
            ready!(opening.as_mut().poll(cx));
            *gate = None;
        }
        let polled = Pin::new(&mut *self.body.borrow_mut()).poll_frame(cx);
        let waited = self.awaits_client.replace(polled.is_pending());
        self.client.upload_waits(polled.is_pending(), waited);
        if !waited || polled.is_ready() {
            self.moved.set(Instant::now());
            self.client.stir();
        }
        let mut frame = ready!(polled);
        match &mut frame {
            Some(Ok(frame)) => self.pass(frame),
            Some(Err(_)) => {
                self.is_broken.set(true);
                self.tape.take();
                self.client.upload_broke();
            }
            None => {}
        }
        Poll::Ready(frame)
    }

    fn pass(&self, frame: &mut Frame<Bytes>) {
        if let Some(trailers) = frame.trailers_mut() {
            // Some apps merge trailers into the headers, where these would pass for ours.
            fields::remove_where(trailers, is_reserved);
        }
        let mut tape = self.tape.borrow_mut();
        match (&mut *tape, frame.data_ref()) {
            (Some((chunks, size)), Some(data)) if *size + data.len() <= MOST_REPLAYED => {
                *size += data.len() + size_of::<Bytes>();
                chunks.push(data.clone());
            }
            _ => *tape = None,
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.client.upload_waits(false, self.awaits_client.get());
        self.client.upload_ended();
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Some(data) = self.replayed.pop() {
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        match &self.source {
            None => Poll::Ready(None),
            Some(source) if source.attempt.get() == self.attempt => source.poll_frame(cx).map_err(Into::into),
            Some(_) => Poll::Ready(Some(Err("the request has moved to another connection".into()))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.replayed.is_empty() && self.source.as_ref().is_none_or(|source| source.body.borrow().is_end_stream())
    }

    /// Unknown unless empty: the head's own `Content-Length` or `Transfer-Encoding` sets the framing.
    fn size_hint(&self) -> SizeHint {
        if self.is_end_stream() { SizeHint::with_exact(0) } else { SizeHint::default() }
    }
}
