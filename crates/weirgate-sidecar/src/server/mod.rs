//! Serving a port: threads, connections, and the limits on what a client may cost.
//!
//! It knows nothing of forwarding. Each listener is a [`Server`] around a [`Site`] of its own.

mod access;
mod answer;
mod client;
mod connection;
mod http1;
mod http2;
mod incoming;
mod intake;
mod line;
mod watch;
mod worker;

use std::{
    net::TcpListener,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    thread::JoinHandle,
    time::Duration,
};

use tokio::sync::{mpsc, oneshot};
use tokio_rustls::TlsAcceptor;

use self::{
    answer::Handler,
    worker::{Order, Worker},
};
pub(crate) use self::{client::Client, incoming::Incoming};
use crate::{Error, Timeouts, Upgrade};

/// What one worker does with requests: it makes a handler for each connection.
pub(crate) trait Site: 'static {
    type Handler: Handler;

    fn service(&self, client: &Rc<Client>) -> Self::Handler;
}

impl<F: Fn(&Rc<Client>) -> H + 'static, H: Handler> Site for F {
    type Handler = H;

    fn service(&self, client: &Rc<Client>) -> H {
        self(client)
    }
}

pub(crate) struct Settings {
    pub(crate) threads: usize,
    pub(crate) tls: Option<TlsAcceptor>,
    pub(crate) timeouts: Timeouts,
    pub(crate) max_header_size: usize,
    pub(crate) max_connections: usize,
    pub(crate) upgrades: Vec<Upgrade>,
    /// Whether an HTTP/1 CONNECT reaches the site.
    pub(crate) takes_connect: bool,
    pub(crate) access_log: bool,
    /// Whether the site needs timers other than those of [`crate::alarm`].
    pub(crate) has_timers: bool,
}

/// What the workers of one server have in common.
pub(crate) struct Crew {
    settings: Settings,
    members: Vec<Member>,
    draining: AtomicBool,
    turned_away: AtomicU64,
}

struct Member {
    orders: mpsc::UnboundedSender<Order>,
    connections: AtomicUsize,
}

/// A set of worker threads. Dropping it cuts whatever they still serve.
pub(crate) struct Server {
    pub(crate) crew: Arc<Crew>,
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    /// Starts the threads. Each calls `site` once.
    pub(crate) fn start<S: Site>(
        settings: Settings,
        site: impl Fn() -> S + Clone + Send + 'static,
    ) -> Result<Self, Error> {
        let (members, inboxes): (Vec<_>, Vec<_>) = (0..settings.threads)
            .map(|_| mpsc::unbounded_channel())
            .map(|(orders, inbox)| (Member { orders, connections: AtomicUsize::new(0) }, inbox))
            .unzip();
        let crew = Arc::new(Crew { settings, members, draining: false.into(), turned_away: 0.into() });
        let mut server = Self { crew, threads: Vec::new() };
        for (index, inbox) in inboxes.into_iter().enumerate() {
            let (crew, site) = (server.crew.clone(), site.clone());
            let (report, started) = std::sync::mpsc::channel();
            let work = move || match local_runtime(crew.settings.has_timers) {
                Ok(runtime) => {
                    let _ = report.send(Ok(()));
                    runtime.block_on(async { Worker::new(crew, index, site()).obey(inbox).await });
                    // A name look-up may hang, and cannot be cancelled.
                    runtime.shutdown_background();
                }
                Err(error) => drop(report.send(Err(error))),
            };
            let thread = std::thread::Builder::new().name(format!("worker-{index}")).spawn(work);
            server.threads.push(thread.map_err(Error::System)?);
            started.recv().expect("a worker reports before anything else")?;
        }
        Ok(server)
    }

    /// Serves `listener` until the drain.
    pub(crate) fn accept(&self, listener: TcpListener) {
        self.crew.members[0].tell(Order::Accept(listener));
    }

    /// Stops accepting, and has each connection close once it has been answered.
    pub(crate) async fn drain(&self) {
        self.crew.draining.store(true, Relaxed);
        for member in &self.crew.members {
            let (done, wait) = oneshot::channel();
            member.tell(Order::Drain(done));
            let _ = wait.await;
        }
    }

    /// Waits until no connection is left.
    pub(crate) async fn drained(&self) {
        while self.crew.connections() > 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crew.members.iter().for_each(|member| member.tell(Order::Stop));
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Crew {
    pub(crate) fn connections(&self) -> usize {
        self.members.iter().map(|member| member.connections.load(Relaxed)).sum()
    }

    /// How many connections have been refused at the limit.
    pub(crate) fn turned_away(&self) -> u64 {
        self.turned_away.load(Relaxed)
    }

    fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }
}

impl Member {
    fn tell(&self, order: Order) {
        let _ = self.orders.send(order);
    }
}

pub(crate) fn local_runtime(has_timers: bool) -> Result<tokio::runtime::LocalRuntime, Error> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    if has_timers {
        builder.enable_time();
    }
    builder.enable_io().build_local(Default::default()).map_err(Error::System)
}
