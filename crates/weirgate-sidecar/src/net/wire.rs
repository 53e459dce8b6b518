//! A socket that can be read ahead of its parser.

use std::{
    io::{self, IoSlice},
    mem::MaybeUninit,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Socket;

/// A socket, and the bytes that were read from it but are still to be parsed.
pub(crate) struct Wire {
    pub(crate) socket: Socket,
    ahead: BytesMut,
    ended: bool,
}

impl Wire {
    pub(crate) fn new(socket: Socket) -> Self {
        Self { socket, ahead: BytesMut::new(), ended: false }
    }

    pub(crate) fn ahead(&self) -> &[u8] {
        &self.ahead
    }

    /// Whether the peer has stopped sending for good.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// Takes back what a parser read and did not use.
    pub(crate) fn unread(&mut self, bytes: &[u8]) {
        let later = std::mem::replace(&mut self.ahead, bytes.into());
        self.ahead.extend_from_slice(&later);
    }

    /// Reads some more ahead, and tells how much. It needs no buffer while it waits.
    pub(crate) fn poll_read_ahead(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let mut space = [MaybeUninit::uninit(); 8192];
        let mut buf = ReadBuf::uninit(&mut space);
        ready!(self.poll_socket(cx, &mut buf))?;
        self.ahead.extend_from_slice(buf.filled());
        Poll::Ready(Ok(buf.filled().len()))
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
        buf.put_slice(&self.ahead[..count]);
        self.ahead.advance(count);
        if self.ahead.is_empty() {
            self.ahead = BytesMut::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write_vectored(cx, bufs)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
