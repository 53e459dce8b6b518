//! Surviving an app that closes a pooled connection just as it is reused.
//!
//! The request's bytes are kept as they are written, and written again on a new connection, beneath hyper. That costs
//! each request one short copy, where keeping the parsed request would cost it a dozen allocations.

use std::{
    cell::Cell,
    io::{self, IoSlice},
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, ready},
};

use http::Version;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

use super::MOST_REPLAYED;
use crate::net::{Dialer, Socket};

/// When the current request may go to a new connection (RFC 9112, section 9.3.1).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Replay {
    Never,
    IfUnwritten,
    IfUnanswered,
}

pub(super) struct Replaying {
    socket: Socket,
    dialer: Arc<Dialer>,
    replay: Rc<Cell<Replay>>,
    written: Vec<u8>,
    /// A write has failed. Reading tells the rest: the app may have answered before it closed.
    is_broken: bool,
    redial: Option<Pin<Box<dyn Future<Output = io::Result<Socket>>>>>,
}

impl Replaying {
    pub(super) fn new(socket: Socket, dialer: Arc<Dialer>, replay: Rc<Cell<Replay>>) -> Self {
        Self { socket, dialer, replay, written: Vec::new(), is_broken: false, redial: None }
    }

    pub(super) fn into_socket(self) -> Socket {
        self.socket
    }

    fn forget(&mut self) {
        self.replay.set(Replay::Never);
        self.written.clear();
    }

    fn keep(&mut self, bufs: &[IoSlice<'_>], mut count: usize) {
        if self.replay.get() != Replay::IfUnanswered || self.written.len() + count > MOST_REPLAYED {
            return self.forget();
        }
        for buf in bufs {
            let part = &buf[..count.min(buf.len())];
            self.written.extend_from_slice(part);
            count -= part.len();
        }
    }

    fn start_again(&mut self) {
        let (dialer, written) = (self.dialer.clone(), std::mem::take(&mut self.written));
        self.forget();
        self.is_broken = true;
        self.redial = Some(Box::pin(async move {
            let mut socket = dialer.dial(Some(Version::HTTP_11)).await?;
            socket.write_all(&written).await?;
            socket.flush().await?;
            Ok(socket)
        }));
    }

    fn unless_broken<T>(&mut self, write: impl FnOnce(Pin<&mut Socket>) -> Poll<io::Result<T>>) -> Poll<T> {
        if !self.is_broken {
            match ready!(write(Pin::new(&mut self.socket))) {
                Ok(done) => return Poll::Ready(done),
                Err(_) => self.is_broken = true,
            }
        }
        Poll::Pending
    }
}

impl AsyncRead for Replaying {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        loop {
            if let Some(redial) = &mut self.redial {
                let socket = ready!(redial.as_mut().poll(cx));
                self.redial = None;
                self.socket = socket?;
                self.is_broken = false;
                cx.waker().wake_by_ref();
            }
            let room = buf.remaining();
            let result = ready!(Pin::new(&mut self.socket).poll_read(cx, buf));
            let has_begun = self.is_broken || !self.written.is_empty();
            if buf.remaining() < room || !has_begun || self.replay.get() == Replay::Never {
                self.forget();
                return Poll::Ready(result);
            }
            self.start_again();
        }
    }
}

impl AsyncWrite for Replaying {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let count = ready!(self.unless_broken(|socket| socket.poll_write_vectored(cx, bufs)));
        self.keep(bufs, count);
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.unless_broken(|socket| socket.poll_flush(cx)).map(Ok)
    }

    /// Dropping the socket closes it.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
