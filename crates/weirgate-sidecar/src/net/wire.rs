//! A socket that can be read ahead of its parser.

use std::{
    cell::RefCell,
    io::{self, IoSlice},
    pin::{Pin, pin},
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::{BUFFER, Socket};

const SCRATCH_SIZE: usize = 32 * 1024;

thread_local! {
    /// Where all of a thread's small reads land. It stays in the processor's cache, and waiting costs no buffer.
    static SCRATCH: RefCell<Box<[u8]>> = RefCell::new(vec![0; SCRATCH_SIZE].into());
}

/// A socket, and the bytes that were read from it but are still to be parsed.
pub(crate) struct Wire {
    pub(crate) socket: Socket,
    ahead: Bytes,
    searched: usize,
    /// The last read was a large one, so the next is worth a buffer of its own.
    is_flooded: bool,
    ended: bool,
}

impl Wire {
    pub(crate) fn new(socket: Socket) -> Self {
        Self { socket, ahead: Bytes::new(), searched: 0, is_flooded: false, ended: false }
    }

    pub(crate) fn ahead(&self) -> &Bytes {
        &self.ahead
    }

    /// Whether the peer has stopped sending for good.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// Notes that a parser searches all that is ahead, and tells how much of that it has searched before.
    pub(crate) fn note_search(&mut self) -> usize {
        std::mem::replace(&mut self.searched, self.ahead.len())
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.searched = 0;
        if count == self.ahead.len() { self.ahead = Bytes::new() } else { self.ahead.advance(count) }
    }

    pub(crate) fn split(&mut self, count: usize) -> Bytes {
        self.searched = 0;
        if count == self.ahead.len() { std::mem::take(&mut self.ahead) } else { self.ahead.split_to(count) }
    }

    /// Reads some more ahead, and tells how much.
    pub(crate) fn poll_read_ahead(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        SCRATCH.with_borrow_mut(|scratch| {
            let mut buf = ReadBuf::new(scratch);
            ready!(self.poll_socket(cx, &mut buf))?;
            let fresh = buf.filled();
            self.is_flooded = fresh.len() == SCRATCH_SIZE;
            if self.ahead.is_empty() {
                self.ahead = Bytes::copy_from_slice(fresh);
            } else {
                let mut all = BytesMut::from(std::mem::take(&mut self.ahead));
                all.extend_from_slice(fresh);
                self.ahead = all.freeze();
            }
            Poll::Ready(Ok(fresh.len()))
        })
    }

    /// The next bytes, up to `most` of them, or none at the end.
    pub(crate) fn poll_take(&mut self, cx: &mut Context<'_>, most: u64) -> Poll<io::Result<Bytes>> {
        let most = most.min(BUFFER as u64) as usize;
        if self.ahead.is_empty() && self.is_flooded && most > SCRATCH_SIZE && !self.ended {
            let mut bulk = Vec::with_capacity(most);
            let count = ready!(pin!(self.socket.read_buf(&mut bulk)).poll(cx));
            self.ended = !matches!(count, Ok(1..));
            self.is_flooded = count? >= SCRATCH_SIZE;
            self.ahead = if self.is_flooded { bulk.into() } else { Bytes::copy_from_slice(&bulk) };
        } else if self.ahead.is_empty() {
            ready!(self.poll_read_ahead(cx))?;
        }
        Poll::Ready(Ok(self.split(most.min(self.ahead.len()))))
    }

    fn poll_socket(&mut self, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.ended {
            return Poll::Ready(Ok(()));
        }
        let room = buf.remaining();
        let result = ready!(Pin::new(&mut self.socket).poll_read(cx, buf));
        self.ended = room > 0 && buf.remaining() == room;
        Poll::Ready(result)
    }
}

impl AsyncRead for Wire {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.ahead.is_empty() {
            return self.poll_socket(cx, buf);
        }
        let count = self.ahead.len().min(buf.remaining());
        buf.put_slice(&self.split(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.get_mut().socket).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
