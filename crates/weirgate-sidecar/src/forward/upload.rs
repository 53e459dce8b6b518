//! A request's body on its way to the app.

use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    rc::{Rc, Weak},
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use tokio::{
    task::{JoinHandle, spawn_local},
    time::{Instant, Sleep},
};

use super::head::is_reserved;
use crate::{
    alarm::{sleep, timeout},
    fields,
    message::{Flaw, NextFrame},
    server::{Client, Incoming},
    upstream::MOST_REPLAYED,
};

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

/// The task that sends what was left of an [`Upload`] when its response began. Dropping this ends it.
pub(crate) struct Remainder {
    task: Option<JoinHandle<Result<(), Flaw>>>,
    source: Weak<Source>,
}

pub(super) struct Source {
    body: RefCell<Incoming>,
    client: Rc<Client>,
    attempt: Cell<u8>,
    /// All that has been read, while that is wanted and small.
    tape: RefCell<Option<(Vec<Bytes>, usize)>>,
    /// The client gets `100 Continue` when the body is first read, so reading waits for the app's.
    gate: RefCell<Option<Pin<Box<Sleep>>>>,
    pub(super) moved: Cell<Instant>,
    pub(super) awaits_client: Cell<bool>,
    pub(super) is_broken: Cell<bool>,
}

impl Upload {
    pub(super) fn new(body: Incoming, client: &Rc<Client>) -> Self {
        if body.is_end_stream() {
            return Self::default();
        }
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

    /// Holds back the body until the app asks for it.
    pub(crate) fn hold(&self) {
        self.source.iter().for_each(|source| drop(source.gate.replace(Some(Box::pin(sleep(CONTINUE_AFTER))))));
    }

    pub(crate) fn release(&self) {
        self.source.iter().for_each(|source| drop(source.gate.take()));
    }

    /// Whether the client is still waiting to be asked for the body.
    pub(crate) fn is_held(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.gate.borrow().is_some())
    }

    /// Sends the rest in a task of its own, so that a client which does not read yet can still write.
    pub(crate) fn finish<F>(self, send: impl FnOnce(Self) -> F) -> Remainder
    where
        F: Future<Output = Result<(), Flaw>> + 'static,
    {
        Remainder {
            source: self.source.as_ref().map(Rc::downgrade).unwrap_or_default(),
            task: Some(spawn_local(send(self))),
        }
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

impl Remainder {
    /// Ready if the upload has broken off.
    pub(super) fn poll_failure(&mut self, cx: &mut Context<'_>) -> Poll<Flaw> {
        let Some(task) = &mut self.task else { return Poll::Pending };
        let result = ready!(Pin::new(task).poll(cx));
        self.task = None;
        result.ok().and_then(Result::err).map_or(Poll::Pending, Poll::Ready)
    }

    /// Lets the upload go on after its response, for as long as it moves.
    pub(crate) fn outlive_response(mut self) {
        spawn_local(async move {
            let patience = |source: Rc<Source>| source.client.stall_timeout().checked_sub(source.moved.get().elapsed());
            while let Some(left) = self.source.upgrade().and_then(patience)
                && let Some(task) = &mut self.task
                && timeout(left, task).await.is_err()
            {}
            drop(self);
        });
    }
}

impl Drop for Remainder {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}

impl Source {
    fn poll_frame(&self, cx: &mut Context<'_>) -> Poll<NextFrame> {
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
                // A slice would keep all that was read with it.
                chunks.push(Bytes::copy_from_slice(data));
            }
            _ => *tape = None,
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.client.upload_waits(false, self.awaits_client.get());
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Flaw;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<NextFrame> {
        if let Some(data) = self.replayed.pop() {
            return Poll::Ready(Some(Ok(Frame::data(data))));
        }
        match &self.source {
            None => Poll::Ready(None),
            Some(source) if source.attempt.get() == self.attempt => source.poll_frame(cx),
            Some(_) => Poll::Ready(Some(Err(Flaw::Form("the request has moved to another connection")))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.replayed.is_empty() && self.source.as_ref().is_none_or(|source| source.body.borrow().is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            None => SizeHint::with_exact(0),
            Some(source) if self.replayed.is_empty() => source.body.borrow().size_hint(),
            Some(_) => SizeHint::default(),
        }
    }
}
