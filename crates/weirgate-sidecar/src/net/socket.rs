//! One type for every kind of connection.

use std::{
    cell::RefCell,
    io::{self, IoSlice},
    os::fd::{AsFd, BorrowedFd},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, Interest, ReadBuf},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::TlsStream;

/// Up to this many bytes, copying slices together costs less than the kernel's gathering them.
const FLATTEN_UP_TO: usize = 8 * 1024;

thread_local! {
    static FLAT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub(crate) enum Socket {
    Tcp(TcpStream),
    Unix(UnixStream),
    Tls(Box<TlsStream<TcpStream>>),
}

macro_rules! on_stream {
    ($socket:expr, $method:ident($($argument:expr),*)) => {
        match $socket.get_mut() {
            Socket::Tcp(stream) => Pin::new(stream).$method($($argument),*),
            Socket::Unix(stream) => Pin::new(stream).$method($($argument),*),
            Socket::Tls(stream) => Pin::new(stream).$method($($argument),*),
        }
    };
}

impl Socket {
    pub(crate) fn tcp(&self) -> Option<&TcpStream> {
        match self {
            Self::Tcp(stream) => Some(stream),
            Self::Tls(stream) => Some(stream.get_ref().0),
            Self::Unix(_) => None,
        }
    }

    /// Whether what the kernel holds is the stream itself.
    pub(crate) fn is_plain(&self) -> bool {
        !matches!(self, Self::Tls(_))
    }

    /// Makes a system call of the caller's own on a plain socket, once that is ready for it.
    pub(super) fn poll_directly<T>(
        &self,
        cx: &mut Context<'_>,
        interest: Interest,
        mut call: impl FnMut(BorrowedFd<'_>) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        macro_rules! on {
            ($stream:ident) => {{
                ready!(if interest.is_readable() {
                    $stream.poll_read_ready(cx)
                } else {
                    $stream.poll_write_ready(cx)
                })?;
                $stream.try_io(interest, || call($stream.as_fd()))
            }};
        }
        loop {
            let result = match self {
                Self::Tcp(stream) => on!(stream),
                Self::Unix(stream) => on!(stream),
                Self::Tls(_) => Err(io::ErrorKind::Unsupported.into()),
            };
            if !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
                return Poll::Ready(result);
            }
        }
    }

    /// Writes what is followed at once by a shutdown, so that both go in one packet.
    pub(crate) fn poll_write_last(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        #[cfg(target_os = "linux")]
        if let Self::Tcp(_) = self {
            use rustix::net::{SendFlags, send};
            let flags = SendFlags::MORE | SendFlags::NOSIGNAL;
            return self.poll_directly(cx, Interest::WRITABLE, |socket| Ok(send(socket, buf, flags)?));
        }
        Pin::new(self).poll_write(cx, buf)
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(match ready!(on_stream!(self, poll_read(cx, buf))) {
            // Many TLS peers close without notice. HTTP's own framing tells whether a message is whole.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            result => result,
        })
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        on_stream!(self, poll_write(cx, buf))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match bufs {
            [only] => self.poll_write(cx, only),
            _ if bufs.iter().map(|buf| buf.len()).sum::<usize>() <= FLATTEN_UP_TO => FLAT.with_borrow_mut(|flat| {
                flat.clear();
                bufs.iter().for_each(|buf| flat.extend_from_slice(buf));
                self.poll_write(cx, flat)
            }),
            _ => on_stream!(self, poll_write_vectored(cx, bufs)),
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_stream!(self, poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_stream!(self, poll_shutdown(cx))
    }
}
