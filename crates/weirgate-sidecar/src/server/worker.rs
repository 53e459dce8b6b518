//! One thread's connections. The first worker also accepts, and deals connections out to the least busy.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    io,
    net::SocketAddr,
    rc::Rc,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::Poll,
    time::Duration,
};

use slab::Slab;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{mpsc, oneshot},
    task::{JoinHandle, spawn_local},
    time::Instant,
};

use super::{Client, Crew, Site, connection};
use crate::{alarm::sleep, logs::Throttle};

/// How many connections past the limit are told why they are refused. Any more are just closed.
const MOST_REFUSING: usize = 128;
const PAUSE: Duration = Duration::from_millis(50);

pub(super) enum Order {
    Accept(std::net::TcpListener),
    Serve(std::net::TcpStream, SocketAddr, Seat),
    MakeRoom,
    Drain(oneshot::Sender<()>),
    Stop,
}

/// A connection's place in its worker's count.
pub(super) struct Seat {
    crew: Arc<Crew>,
    worker: usize,
    past_limit: bool,
}

pub(super) struct Worker<S> {
    crew: Arc<Crew>,
    index: usize,
    site: S,
    clients: RefCell<Slab<Rc<Client>>>,
    /// The connections found by the last search, the first to go last, and when that search was.
    evictable: RefCell<Vec<usize>>,
    searched: Cell<Option<Instant>>,
    warnings: Throttle,
}

/// Takes a client off its worker's list, even if its task panics.
struct Listed<S>(Rc<Worker<S>>, usize);

impl<S: Site> Worker<S> {
    pub(super) fn new(crew: Arc<Crew>, index: usize, site: S) -> Rc<Self> {
        let (clients, evictable, searched, warnings) = Default::default();
        Rc::new(Self { crew, index, site, clients, evictable, searched, warnings })
    }

    pub(super) async fn obey(self: Rc<Self>, mut orders: mpsc::UnboundedReceiver<Order>) {
        let mut accepting: Option<(oneshot::Sender<()>, JoinHandle<()>)> = None;
        while let Some(order) = orders.recv().await {
            match order {
                Order::Accept(listener) => {
                    let (stop, stopped) = oneshot::channel();
                    accepting = Some((stop, spawn_local(self.clone().accept(listener, stopped))));
                }
                Order::Serve(stream, address, seat) => {
                    if let Ok(stream) = TcpStream::from_std(stream) {
                        self.serve(stream, address, seat);
                    }
                }
                Order::MakeRoom => while self.evict() {},
                Order::Drain(_done) => {
                    if let Some((stop, task)) = accepting.take() {
                        drop(stop);
                        let _ = task.await;
                    }
                    self.clients.borrow().iter().for_each(|(_, client)| client.wake());
                }
                Order::Stop => return,
            }
        }
    }

    async fn accept(self: Rc<Self>, listener: std::net::TcpListener, mut stopped: oneshot::Receiver<()>) {
        let listener = match TcpListener::from_std(listener) {
            Ok(listener) => listener,
            Err(error) => return tracing::error!("cannot accept connections: {error}"),
        };
        loop {
            // Connections that already wait are taken first, since closing the port would reset them.
            let next = poll_fn(|cx| match listener.poll_accept(cx) {
                Poll::Pending => std::pin::Pin::new(&mut stopped).poll(cx).map(|_| None),
                accepted => accepted.map(Some),
            });
            match next.await {
                None => return,
                Some(Ok((stream, address))) => self.deal(stream, address),
                Some(Err(error)) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Some(Err(_)) if self.crew.is_draining() => return,
                Some(Err(error)) => {
                    if self.warnings.allows() {
                        tracing::warn!("cannot accept a connection, so closing idle ones: {error}");
                    }
                    self.crew.members.iter().for_each(|member| member.tell(Order::MakeRoom));
                    sleep(PAUSE).await;
                }
            }
        }
    }

    fn deal(self: &Rc<Self>, stream: TcpStream, address: SocketAddr) {
        let crew = &self.crew;
        let (open, limit) = (crew.connections(), crew.settings.max_connections);
        if open >= limit.saturating_add(MOST_REFUSING) {
            crew.turned_away.fetch_add(1, Relaxed);
            return;
        }
        let loads = crew.members.iter().map(|member| member.connections.load(Relaxed)).zip(0..);
        // The fullest worker is the likeliest to have an idle connection to give up.
        let (_, worker) = if open < limit { loads.min() } else { loads.max() }.unwrap_or_default();
        crew.members[worker].connections.fetch_add(1, Relaxed);
        let seat = Seat { crew: crew.clone(), worker, past_limit: open >= limit };
        if worker == self.index {
            self.serve(stream, address, seat);
        } else if let Ok(stream) = stream.into_std() {
            crew.members[worker].tell(Order::Serve(stream, address, seat));
        }
    }

    fn serve(self: &Rc<Self>, stream: TcpStream, address: SocketAddr, seat: Seat) {
        let refused = seat.past_limit && !self.evict();
        if refused {
            self.crew.turned_away.fetch_add(1, Relaxed);
            if self.warnings.allows() {
                tracing::warn!("refusing connections: {} are open (--max-connections)", self.crew.connections() - 1);
            }
        }
        let client = Rc::new(Client::new(self.crew.clone(), address, refused));
        let listed = Listed(self.clone(), self.clients.borrow_mut().insert(client.clone()));
        spawn_local(async move {
            connection::serve(stream, &client, &listed.0.site).await;
            drop((listed, seat));
        });
    }

    /// Closes the connection that has waited longest for its client, if any has waited long.
    fn evict(&self) -> bool {
        let (clients, mut evictable, now) = (self.clients.borrow(), self.evictable.borrow_mut(), Instant::now());
        let is_due = |client: &Client| client.evictable_from().is_some_and(|from| from <= now);
        if evictable.is_empty() && self.searched.get().is_none_or(|searched| searched + PAUSE <= now) {
            self.searched.set(Some(now));
            evictable.extend(clients.iter().filter(|(_, client)| is_due(client)).map(|(key, _)| key));
            evictable.sort_unstable_by_key(|&key| std::cmp::Reverse(clients[key].evictable_from()));
        }
        let next =
            std::iter::from_fn(|| evictable.pop()).filter_map(|key| clients.get(key)).find(|client| is_due(client));
        next.map(|client| client.cut()).is_some()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.crew.members[self.worker].connections.fetch_sub(1, Relaxed);
    }
}

impl<S> Drop for Listed<S> {
    fn drop(&mut self) {
        self.0.clients.borrow_mut().remove(self.1);
    }
}
