//! A message on its way out.

use std::{
    cell::{Cell, RefCell},
    io::{self, IoSlice, Write},
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes};
use http::HeaderMap;
use http_body::Body;
use tokio::io::AsyncWrite;

use super::{Framing, write::last_chunk};
use crate::{
    message::Flaw,
    net::{Pipe, Wire},
    upstream::MOST_REPLAYED,
};

const USUAL_SIZE: usize = 1024;
/// Up to this many bytes, copying pieces together costs less than the kernel's gathering them.
const COPIED_UP_TO: usize = 8 * 1024;

/// Frames a body, and gathers all that is ready into one write.
pub(crate) struct Outbox {
    /// What is to be written is `gathered[sent..]`, then `bulk` or `pipe`, then `after_bulk`.
    gathered: Vec<u8>,
    sent: usize,
    bulk: Bytes,
    pipe: Option<Pipe>,
    after_bulk: &'static [u8],
    /// Of what is still to come. It is `Absent` once the body has ended.
    framing: Framing,
    /// Why the body broke off, held until what came before has been written.
    flaw: Option<Box<Flaw>>,
    /// What has been written is kept, while it is small, so that it can be written again.
    keeps: bool,
    /// The connection is shut down as soon as this message has been sent.
    is_last: bool,
    can_rewind: bool,
    is_flushed: bool,
    has_written: bool,
}

/// Which end kept a message from being sent whole.
pub(crate) enum Setback {
    Body(Flaw),
    Wire(io::ErrorKind),
}

impl Outbox {
    pub(crate) fn new() -> Self {
        Self {
            gathered: Vec::new(),
            sent: 0,
            bulk: Bytes::new(),
            pipe: None,
            after_bulk: b"",
            framing: Framing::Absent,
            flaw: None,
            keeps: false,
            is_last: false,
            can_rewind: true,
            is_flushed: true,
            has_written: false,
        }
    }

    /// Gives the place to write a head to.
    pub(super) fn begin(&mut self, framing: Framing) -> &mut Vec<u8> {
        (self.framing, self.is_flushed) = (framing, false);
        self.gathered.reserve(USUAL_SIZE);
        &mut self.gathered
    }

    pub(crate) fn ask_for_body(&mut self) {
        self.begin(Framing::Absent).extend_from_slice(b"HTTP/1.1 100 Continue\r\n\r\n");
    }

    /// Sends the first byte of whichever response comes next. All else must have been flushed.
    pub(crate) fn send_first_byte(&mut self, wire: &mut Wire, cx: &mut Context<'_>) -> bool {
        let is_sent = matches!(Pin::new(&mut *wire).poll_write(cx, b"H"), Poll::Ready(Ok(1)));
        let _ = Pin::new(wire).poll_flush(cx);
        self.sent = is_sent.into();
        is_sent
    }

    /// Promises that the connection will be shut down as soon as the message has been sent.
    pub(crate) fn make_last(&mut self) {
        self.is_last = true;
    }

    pub(crate) fn keep(&mut self, keeps: bool) {
        self.keeps = keeps;
    }

    /// Goes back to the message's start, if none of it has been written or all of it was kept.
    pub(crate) fn rewind(&mut self) -> bool {
        if self.can_rewind {
            (self.sent, self.is_flushed) = (0, false);
        }
        self.can_rewind
    }

    pub(crate) fn is_flushed(&self) -> bool {
        self.is_flushed
    }

    /// Whether anything has been written since this was last asked.
    pub(crate) fn take_progress(&mut self) -> bool {
        std::mem::take(&mut self.has_written)
    }

    /// Sends the head and `body`, which is read no faster than it is written.
    ///
    /// A frame that comes with a pipe in `piped` stands in for the pipe's bytes. Only a body with a length may do that.
    pub(crate) fn poll_send<B: Body<Data = Bytes, Error: Into<Flaw>>>(
        &mut self,
        mut body: Pin<&mut B>,
        piped: &Cell<Option<Pipe>>,
        wire: &RefCell<Wire>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Setback>> {
        loop {
            let is_starved = match self.poll_gather(body.as_mut(), piped, cx) {
                Poll::Ready(Err(flaw)) => {
                    (self.flaw, self.framing, self.is_last) = (Some(flaw.into()), Framing::Absent, false);
                    false
                }
                polled => polled.is_pending(),
            };
            ready!(self.poll_flush(&mut wire.borrow_mut(), cx)).map_err(|error| Setback::Wire(error.kind()))?;
            if self.framing == Framing::Absent {
                return Poll::Ready(self.flaw.take().map_or(Ok(()), |flaw| Err(Setback::Body(*flaw))));
            } else if is_starved {
                return Poll::Pending;
            }
        }
    }

    pub(crate) fn poll_flush(&mut self, wire: &mut Wire, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.is_flushed {
            return Poll::Ready(Ok(()));
        }
        while self.sent < self.gathered.len() || self.has_bulk() {
            let gathered = &self.gathered[self.sent..];
            let mut count = ready!(match self.has_bulk() {
                true => Pin::new(&mut *wire)
                    .poll_write_vectored(cx, &[gathered, &self.bulk, self.after_bulk].map(IoSlice::new)),
                false if self.is_last && self.framing == Framing::Absent => wire.socket.poll_write_last(cx, gathered),
                false => Pin::new(&mut *wire).poll_write(cx, gathered),
            })?;
            if count == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            self.has_written = true;
            self.can_rewind &= self.keeps && count <= gathered.len() && self.gathered.len() <= MOST_REPLAYED;
            let mut take = |most: usize| {
                let taken = count.min(most);
                count -= taken;
                taken
            };
            self.sent += take(gathered.len());
            self.bulk.advance(take(self.bulk.len()));
            self.after_bulk.advance(take(self.after_bulk.len()));
            // A slow reader may never let it run empty.
            if !self.can_rewind && self.sent >= MOST_REPLAYED {
                self.gathered.drain(..std::mem::take(&mut self.sent));
            }
        }
        while let Some(pipe) = &mut self.pipe {
            let is_empty = ready!(pipe.poll_drain(&wire.socket, cx))?;
            self.has_written = true;
            self.pipe.take_if(|_| is_empty).into_iter().for_each(Pipe::put_back);
        }
        if !self.can_rewind {
            // A connection that waits holds no buffer.
            (self.gathered, self.sent, self.bulk) = Default::default();
        }
        ready!(Pin::new(wire).poll_flush(cx))?;
        self.is_flushed = true;
        Poll::Ready(Ok(()))
    }

    fn has_room(&self) -> bool {
        !self.has_bulk() && self.pipe.is_none() && self.gathered.len() < self.sent + MOST_REPLAYED
    }

    fn has_bulk(&self) -> bool {
        !self.bulk.is_empty() || !self.after_bulk.is_empty()
    }

    /// Ready when the body has ended, or when there is enough for a write.
    fn poll_gather<B: Body<Data = Bytes, Error: Into<Flaw>>>(
        &mut self,
        mut body: Pin<&mut B>,
        piped: &Cell<Option<Pipe>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Flaw>> {
        while self.framing != Framing::Absent && self.has_room() {
            let frame = if body.is_end_stream() { None } else { ready!(body.as_mut().poll_frame(cx)) };
            match frame.transpose().map_err(Into::into)?.map(http_body::Frame::into_data) {
                Some(Ok(data)) => self.push(data, piped.take())?,
                Some(Err(frame)) => self.end(frame.trailers_ref())?,
                None => self.end(None)?,
            }
        }
        Poll::Ready(Ok(()))
    }

    fn push(&mut self, data: Bytes, pipe: Option<Pipe>) -> Result<(), Flaw> {
        let after: &[u8] = match &mut self.framing {
            _ if data.is_empty() => return Ok(()),
            Framing::Length(left) => {
                *left = left.checked_sub(data.len() as u64).ok_or(Flaw::Form("its body is longer than it said"))?;
                b""
            }
            Framing::Chunked => {
                write!(self.gathered, "{:x}\r\n", data.len())?;
                b"\r\n"
            }
            Framing::Absent | Framing::UntilClose => b"",
        };
        self.is_flushed = false;
        let is_kept = self.keeps && self.can_rewind && self.gathered.len() + data.len() <= MOST_REPLAYED;
        if pipe.is_some() {
            self.pipe = pipe;
        } else if is_kept || data.len() <= COPIED_UP_TO {
            self.gathered.extend_from_slice(&data);
            self.gathered.extend_from_slice(after);
        } else {
            (self.bulk, self.after_bulk) = (data, after);
        }
        Ok(())
    }

    fn end(&mut self, trailers: Option<&HeaderMap>) -> Result<(), Flaw> {
        match std::mem::replace(&mut self.framing, Framing::Absent) {
            Framing::Length(1..) => return Err(Flaw::Form("its body is shorter than it said")),
            Framing::Chunked => {
                self.is_flushed = false;
                last_chunk(&mut self.gathered, trailers);
            }
            _ => {}
        }
        Ok(())
    }
}
