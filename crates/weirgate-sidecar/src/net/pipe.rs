//! Moving a large body between two sockets without copying it, by way of a pipe.

use std::{
    cell::{Cell, RefCell},
    io,
    os::fd::{AsFd, OwnedFd},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use tokio::io::Interest;

use super::{BUFFER, Socket};

/// For one thread. Pipes count against a limit that the app shares, so further bodies are copied.
const MOST_OPEN: usize = 8;
const MOST_SPARE: usize = 2;

thread_local! {
    static OPEN: Cell<usize> = const { Cell::new(0) };
    static SPARE: RefCell<Vec<Pipe>> = const { RefCell::new(Vec::new()) };
    /// Nothing reads these bytes, so they take no memory.
    static STAND_IN: Bytes = vec![0; BUFFER].into();
}

/// A pipe, and how many bytes it holds.
pub(crate) struct Pipe {
    exit: OwnedFd,
    entrance: OwnedFd,
    held: usize,
}

impl Pipe {
    /// An empty pipe, if one can be had.
    pub(crate) fn get() -> Option<Self> {
        SPARE.with_borrow_mut(Vec::pop).or_else(|| {
            let (exit, entrance) = (OPEN.get() < MOST_OPEN).then(system::pipe)?.ok()?;
            OPEN.set(OPEN.get() + 1);
            Some(Self { exit, entrance, held: 0 })
        })
    }

    /// Keeps the pipe for its next use, if it is empty.
    pub(crate) fn put_back(self) {
        SPARE.with_borrow_mut(|spare| spare.extend((self.held == 0 && spare.len() < MOST_SPARE).then_some(self)));
    }

    /// As many bytes as the pipe holds, to pass through whatever counts a body's frames.
    pub(crate) fn stand_in(&self) -> Bytes {
        STAND_IN.with(|bytes| bytes.slice(..self.held))
    }

    /// Fills an empty pipe with up to `most` bytes, and tells how many came.
    pub(crate) fn poll_fill(&mut self, from: &Socket, most: u64, cx: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let most = most.min(BUFFER as u64) as usize;
        let fill = |socket: std::os::fd::BorrowedFd<'_>| system::splice(socket, self.entrance.as_fd(), most);
        self.held = ready!(from.poll_directly(cx, Interest::READABLE, fill))?;
        Poll::Ready(Ok(self.held))
    }

    /// Writes some of what the pipe holds, and tells whether that was all.
    pub(crate) fn poll_drain(&mut self, to: &Socket, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let drain = |socket: std::os::fd::BorrowedFd<'_>| system::splice(self.exit.as_fd(), socket, self.held);
        match ready!(to.poll_directly(cx, Interest::WRITABLE, drain))? {
            0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
            count => self.held -= count,
        }
        Poll::Ready(Ok(self.held == 0))
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        OPEN.set(OPEN.get() - 1);
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::os::fd::{BorrowedFd, OwnedFd};

    use rustix::pipe::{PipeFlags, SpliceFlags};

    pub(super) fn pipe() -> std::io::Result<(OwnedFd, OwnedFd)> {
        let (exit, entrance) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        rustix::pipe::fcntl_setpipe_size(&entrance, super::BUFFER)?;
        Ok((exit, entrance))
    }

    pub(super) fn splice(from: BorrowedFd<'_>, to: BorrowedFd<'_>, most: usize) -> std::io::Result<usize> {
        Ok(rustix::pipe::splice(from, None, to, None, most, SpliceFlags::NONBLOCK)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::{
        io::{ErrorKind, Result},
        os::fd::{BorrowedFd, OwnedFd},
    };

    pub(super) fn pipe() -> Result<(OwnedFd, OwnedFd)> {
        Err(ErrorKind::Unsupported.into())
    }

    pub(super) fn splice(_: BorrowedFd<'_>, _: BorrowedFd<'_>, _: usize) -> Result<usize> {
        Err(ErrorKind::Unsupported.into())
    }
}
