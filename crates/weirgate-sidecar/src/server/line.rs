//! An HTTP/1 client's wire, as its connection shares it with a request's body.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
    task::{Context, Poll, Waker},
};

use http_body::SizeHint;

use super::{
    Client,
    incoming::{Incoming, Source},
};
use crate::{
    message::{
        Flaw, NextFrame,
        http1::{Decoder, Terms},
    },
    net::Wire,
};

pub(super) struct Line {
    pub(super) wire: RefCell<Wire>,
    client: Rc<Client>,
    /// How far the latest request's body has been read.
    decoder: Cell<Decoder>,
    is_lent: Cell<bool>,
    /// The body's reader, while it waits for the client. A socket wakes only one task.
    reader: Cell<Option<Waker>>,
    expectation: Cell<Expectation>,
}

/// The right to read the latest request's body. It may go to another task, and does not keep the connection open.
pub(super) struct Loan {
    /// Until the body has ended.
    line: Option<Weak<Line>>,
    size: SizeHint,
}

/// Where `Expect: 100-continue` stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expectation {
    None,
    Waiting,
    Due,
}

impl Line {
    pub(super) fn new(wire: Wire, client: &Rc<Client>) -> Rc<Self> {
        Rc::new(Self {
            wire: wire.into(),
            client: client.clone(),
            decoder: Decoder::Done.into(),
            is_lent: false.into(),
            reader: None.into(),
            expectation: Expectation::None.into(),
        })
    }

    /// The body of the request whose head has just been read.
    #[inline]
    pub(super) fn body(self: &Rc<Self>, terms: Terms) -> Incoming {
        let decoder = Decoder::new(terms.framing);
        let expects_continue = terms.expects_continue && decoder != Decoder::Done;
        self.expectation.set(if expects_continue { Expectation::Waiting } else { Expectation::None });
        let whole = if expects_continue { None } else { decoder.take_whole(&mut self.wire.borrow_mut()) };
        let source = whole.map(Source::Whole).unwrap_or_else(|| {
            self.decoder.set(decoder);
            self.is_lent.set(true);
            Source::Http1(Loan { line: Some(Rc::downgrade(self)), size: decoder.size_hint() })
        });
        Incoming { source, spelling: terms.spelling, expects_continue }
    }

    /// Whether someone may yet read the body.
    pub(super) fn is_lent(&self) -> bool {
        self.is_lent.get()
    }

    pub(super) fn has_reader(&self) -> bool {
        let reader = self.reader.take();
        let has_reader = reader.is_some();
        self.reader.set(reader);
        has_reader
    }

    /// Whether `100 Continue` is to be sent now.
    pub(super) fn take_continue(&self) -> bool {
        let is_due = self.expectation.get() == Expectation::Due;
        if is_due {
            self.expectation.set(Expectation::None);
        }
        is_due
    }

    /// Discards what has arrived of a body that nobody wants, and tells whether some is still to come.
    pub(super) fn is_stuck(&self, cx: &mut Context<'_>) -> bool {
        // Enough for any body that a client sends without looking for an answer, and not a flood.
        const MOST_FRAMES: usize = 16;
        if self.decoder.get() == Decoder::Done || self.is_lent() {
            return false;
        }
        let _ = (0..MOST_FRAMES).all(|_| matches!(self.poll_frame(cx), Poll::Ready(Some(Ok(_)))));
        self.decoder.get() != Decoder::Done
    }

    /// Ends the sharing. A body that is still being read fails.
    pub(super) fn into_wire(self: Rc<Self>) -> Wire {
        self.reader.take().into_iter().for_each(Waker::wake);
        Rc::into_inner(self).expect("loans hold a line only while they are polled").wire.into_inner()
    }

    fn poll_frame(&self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let mut decoder = self.decoder.get();
        let polled = decoder.poll_frame(&mut self.wire.borrow_mut(), cx, self.client.settings().max_header_size);
        self.decoder.set(decoder);
        polled
    }
}

impl Loan {
    pub(super) fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let Some(line) = &self.line else { return Poll::Ready(None) };
        let line = line.upgrade().ok_or(Flaw::Closed)?;
        if line.expectation.get() == Expectation::Waiting {
            line.expectation.set(Expectation::Due);
            line.client.wake();
        }
        let polled = line.poll_frame(cx);
        let waited = line.reader.replace(polled.is_pending().then(|| cx.waker().clone())).is_some();
        self.size = line.decoder.get().size_hint();
        if line.decoder.get() == Decoder::Done {
            self.line = None;
            line.is_lent.set(false);
        }
        // The connection's task takes over the watch on the socket.
        if polled.is_ready() && (waited || self.line.is_none()) {
            line.client.wake_unless(cx);
        }
        polled
    }

    pub(super) fn has_ended(&self) -> bool {
        self.line.is_none()
    }

    pub(super) fn size_hint(&self) -> SizeHint {
        self.size
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(line) = self.line.as_ref().and_then(Weak::upgrade) {
            line.is_lent.set(false);
            line.reader.take();
            line.client.wake();
        }
    }
}
