//! A listening port that outlives a restart.
//!
//! A sidecar offers its listening socket, over a Unix socket, to any sidecar of the same service and user. The two
//! then accept from one queue, so no connection is lost when either stops. With `SO_REUSEPORT` each would have a queue
//! of its own, and closing one would reset whatever waited in it.

use std::{
    cell::RefCell,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::{SocketAddr, TcpListener},
    os::fd::AsFd,
    path::PathBuf,
    rc::Rc,
    time::Duration,
};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use socket2::{Domain, SockRef, Type};
use tokio::{
    io::Interest,
    net::{UnixListener, UnixStream},
    task::JoinHandle,
    time::{sleep, timeout},
};

use crate::Error;

const BACKLOG: i32 = 65_535;
const RETRY_EVERY: Duration = Duration::from_millis(100);
const ATTEMPTS: u32 = 10;
const ANSWER_WITHIN: Duration = Duration::from_secs(2);

/// A listening socket, on offer to a successor until this is closed.
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    shared: Rc<Shared>,
    offer: JoinHandle<()>,
}

struct Shared {
    listener: TcpListener,
    /// A line to each process that has the socket too. It closes when that process lets go.
    sharers: RefCell<Vec<UnixStream>>,
}

impl Port {
    /// Listens on `address`, or joins the sidecar of `service` that already does.
    pub(crate) async fn open(address: SocketAddr, service: &str) -> Result<Self, Error> {
        let failed = |error| Error::Listen(address, error);
        let mut attempt = 1;
        let (listener, predecessor) = loop {
            match bind(address) {
                Ok(listener) => break (listener, None),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && attempt < ATTEMPTS => attempt += 1,
                Err(error) => return Err(failed(error)),
            }
            if let Ok(Ok((listener, line))) = timeout(ANSWER_WITHIN, inherit(meeting_place(address, service))).await {
                tracing::info!("sharing {address} with the sidecar that has it; stop that one to finish the restart");
                break (listener, Some(line));
            }
            sleep(RETRY_EVERY).await;
        };
        let address = listener.local_addr().map_err(failed)?;
        let shared = Rc::new(Shared { listener, sharers: RefCell::new(predecessor.into_iter().collect()) });
        let offer = tokio::task::spawn_local(offer(shared.clone(), meeting_place(address, service)));
        Ok(Self { address, shared, offer })
    }

    pub(crate) fn listener(&self) -> Result<TcpListener, Error> {
        self.shared.listener.try_clone().map_err(|error| Error::Listen(self.address, error))
    }

    /// Whether another sidecar has this port too.
    pub(crate) fn is_shared(&self) -> bool {
        self.shared.count_sharers() > 0
    }

    pub(crate) async fn close(self) {
        self.offer.abort();
        let _ = self.offer.await;
    }
}

impl Shared {
    fn count_sharers(&self) -> usize {
        let mut sharers = self.sharers.borrow_mut();
        sharers.retain(|line| line.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock));
        sharers.len()
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = socket2::Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    // Accepted sockets inherit these two, which saves each of them four calls.
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&super::keepalive())?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// Linux's abstract names have the same scope as ports, a network namespace, and go when their process does.
fn meeting_place(address: SocketAddr, service: &str) -> PathBuf {
    // FNV-1a keeps the name short, and the same in every build.
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let name = format!("weirgate-{:x}", format!("{service} {address}").bytes().fold(0xcbf2_9ce4_8422_2325, mix));
    if cfg!(target_os = "linux") { format!("\0{name}").into() } else { std::env::temp_dir().join(name) }
}

async fn offer(shared: Rc<Shared>, place: PathBuf) {
    loop {
        // A predecessor holds the name until it stops.
        if !cfg!(target_os = "linux") && UnixStream::connect(&place).await.is_err() {
            let _ = std::fs::remove_file(&place);
        }
        if let Ok(door) = UnixListener::bind(&place) {
            while let Ok((line, _)) = door.accept().await {
                if hand_over(&shared.listener, &line).is_ok() {
                    shared.count_sharers();
                    shared.sharers.borrow_mut().push(line);
                }
            }
        }
        sleep(RETRY_EVERY).await;
    }
}

fn hand_over(listener: &TcpListener, line: &UnixStream) -> io::Result<()> {
    require_same_user(line)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    let sockets = [listener.as_fd()];
    control.push(SendAncillaryMessage::ScmRights(&sockets));
    rustix::net::sendmsg(line, &[IoSlice::new(&[1])], &mut control, SendFlags::empty())?;
    Ok(())
}

async fn inherit(place: PathBuf) -> io::Result<(TcpListener, UnixStream)> {
    let line = UnixStream::connect(place).await?;
    require_same_user(&line)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let receive =
        || Ok(rustix::net::recvmsg(&line, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?);
    line.async_io(Interest::READABLE, receive).await?;
    let socket = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    let socket = socket.ok_or(io::ErrorKind::InvalidData)?;
    SockRef::from(&socket).set_cloexec(true)?;
    Ok((socket.into(), line))
}

fn require_same_user(line: &UnixStream) -> io::Result<()> {
    let same = line.peer_cred()?.uid() == rustix::process::geteuid().as_raw();
    same.then_some(()).ok_or_else(|| io::ErrorKind::PermissionDenied.into())
}
