//! A pool of HTTP/1.1 connections.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::poll_fn,
    pin::Pin,
    rc::Rc,
    sync::Arc,
};

use http::{Request, Response, StatusCode, Version};
use hyper::{
    body::Incoming,
    client::conn::http1::{Builder, SendRequest},
};
use hyper_util::rt::TokioIo;
use tokio::{sync::oneshot, task::spawn_local};

use super::{
    Settings,
    replay::{Replay, Replaying},
};
use crate::{
    fields::MOST_FIELDS,
    forward::{Fault, Upload},
    net::{BUFFER, Dialer, Wire},
};

/// Idle connections are looked over this many times in their lifetime, which spares each request the clock.
const SWEEPS: u32 = 4;

pub(crate) struct Pool {
    dialer: Arc<Dialer>,
    settings: Settings,
    /// The longest idle first, each with the sweep before which it came back.
    idle: RefCell<VecDeque<(Rc<Link>, u64)>>,
    sweep: Cell<u64>,
    is_sweeping: Cell<bool>,
}

/// A connection. Its own task puts it back in the pool when both its request and its response have ended.
struct Link {
    /// Taking this closes the connection.
    sender: RefCell<Option<SendRequest<Upload>>>,
    is_lent: Cell<bool>,
    replay: Rc<Cell<Replay>>,
    /// Where the socket goes when the connection stops speaking HTTP, if its request offered an upgrade.
    heir: Cell<Option<oneshot::Sender<Box<Wire>>>>,
}

impl Pool {
    pub(super) fn new(dialer: Arc<Dialer>, settings: Settings) -> Rc<Self> {
        Rc::new(Self { dialer, settings, idle: RefCell::default(), sweep: 0.into(), is_sweeping: false.into() })
    }

    /// Sends `request`. If it offers an upgrade, `switched` is where the connection goes after a 101.
    pub(crate) async fn send(
        self: &Rc<Self>,
        mut request: Request<Upload>,
        switched: Option<&mut Option<Box<Wire>>>,
    ) -> Result<Response<Incoming>, Fault> {
        loop {
            let pooled = self.idle.borrow_mut().pop_back();
            let (link, replay) = match pooled {
                Some((link, _)) if request.method().is_idempotent() => (link, Replay::IfUnanswered),
                Some((link, _)) => (link, Replay::IfUnwritten),
                None => (Box::pin(self.open()).await?, Replay::Never),
            };
            link.replay.set(replay);
            link.is_lent.set(true);
            let (heir, legacy) = switched.is_some().then(oneshot::channel).unzip();
            link.heir.set(heir);
            let sent = match &mut *link.sender.borrow_mut() {
                Some(sender) => sender.try_send_request(request),
                None => continue,
            };
            match sent.await {
                Ok(response) => {
                    if response.status() == StatusCode::SWITCHING_PROTOCOLS
                        && let Some((switched, legacy)) = switched.zip(legacy)
                    {
                        *switched = legacy.await.ok();
                    }
                    return Ok(response);
                }
                Err(mut error) => match error.take_message() {
                    Some(unsent) if replay != Replay::Never => request = unsent,
                    _ => return Err(Fault::Exchange(error.into_error())),
                },
            }
        }
    }

    async fn open(self: &Rc<Self>) -> Result<Rc<Link>, Fault> {
        let socket = self.dialer.dial(Some(Version::HTTP_11)).await.map_err(Fault::Connect)?;
        let replay = Rc::new(Cell::new(Replay::Never));
        let limit = self.settings.max_header_size;
        let (sender, mut connection) = Builder::new()
            .preserve_header_case(true)
            // RFC 9112, sections 5.1 and 5.2: a proxy mends these two.
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .max_headers(MOST_FIELDS)
            .max_header_size(limit)
            .max_buf_size(BUFFER.max(limit))
            .handshake(TokioIo::new(Replaying::new(socket, self.dialer.clone(), replay.clone())))
            .await
            .map_err(Fault::Exchange)?;
        let link = Rc::new(Link { sender: Some(sender).into(), is_lent: false.into(), replay, heir: None.into() });
        let (pool, own) = (self.clone(), link.clone());
        spawn_local(async move {
            let _ = poll_fn(|cx| {
                let polled = Pin::new(&mut connection).poll(cx);
                if own.is_lent.get() && own.sender.borrow().as_ref().is_some_and(SendRequest::is_ready) {
                    pool.take_back(&own);
                }
                polled
            })
            .await;
            own.sender.take();
            if let Some(heir) = own.heir.take() {
                let parts = connection.into_parts();
                let mut wire = Wire::new(parts.io.into_inner().into_socket());
                wire.unread(&parts.read_buf);
                let _ = heir.send(wire.into());
            }
        });
        Ok(link)
    }

    fn take_back(self: &Rc<Self>, link: &Rc<Link>) {
        link.is_lent.set(false);
        link.replay.set(Replay::Never);
        self.idle.borrow_mut().push_back((link.clone(), self.sweep.get()));
        if !self.is_sweeping.replace(true) {
            spawn_local(self.clone().close_idle());
        }
    }

    async fn close_idle(self: Rc<Self>) {
        while self.is_sweeping.get() {
            tokio::time::sleep(self.settings.timeouts.pool / SWEEPS).await;
            self.sweep.update(|sweep| sweep + 1);
            let mut idle = self.idle.borrow_mut();
            while let Some((link, _)) = idle.pop_front_if(|(_, since)| *since + u64::from(SWEEPS) <= self.sweep.get()) {
                link.sender.take();
            }
            self.is_sweeping.set(!idle.is_empty());
        }
    }
}
