//! Connecting to an app.

use std::{io, path::Path, time::Duration};

use http::Version;
use socket2::SockRef;
use tokio::net::{TcpStream, UnixStream};

use super::{Socket, Target, Verifier, keepalive, target::Place};
use crate::alarm::{sleep, timeout};

/// Opens connections to one target.
pub(crate) struct Dialer {
    pub(crate) target: Target,
    pub(crate) tls: Option<Verifier>,
    pub(crate) timeout: Duration,
}

impl Dialer {
    /// A connection that is ready for `version` of HTTP, or for whichever the app prefers.
    pub(crate) async fn dial(&self, version: Option<Version>) -> io::Result<Socket> {
        self.in_time(self.connect(version)).await?
    }

    /// Gives `step` as long as a connection may take.
    pub(crate) async fn in_time<T>(&self, step: impl Future<Output = T>) -> io::Result<T> {
        timeout(self.timeout, step).await.map_err(|_| {
            let cause =
                format!("no connection within {} (--connect-timeout)", humantime::format_duration(self.timeout));
            io::Error::new(io::ErrorKind::TimedOut, cause)
        })
    }

    async fn connect(&self, version: Option<Version>) -> io::Result<Socket> {
        let stream = match &self.target.place {
            Place::Unix(path) => return connect_unix(path).await.map(Socket::Unix),
            Place::Tcp { host, port } => TcpStream::connect((host.as_str(), *port)).await?,
        };
        stream.set_nodelay(true)?;
        if !stream.peer_addr()?.ip().is_loopback() {
            SockRef::from(&stream).set_tcp_keepalive(&keepalive())?;
        }
        match &self.tls {
            Some(verifier) => verifier.connect(stream, version).await,
            None => Ok(Socket::Tcp(stream)),
        }
    }
}

/// Unlike TCP, a Unix socket with a full backlog refuses at once, and leaves the waiting to us.
async fn connect_unix(path: &Path) -> io::Result<UnixStream> {
    loop {
        match UnixStream::connect(path).await {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => sleep(Duration::from_millis(5)).await,
            result => return result,
        }
    }
}
