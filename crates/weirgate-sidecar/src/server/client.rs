//! What a connection's task and its requests know of each other.

use std::{
    cell::{Cell, OnceCell},
    net::SocketAddr,
    sync::Arc,
    task::Waker,
    time::Duration,
};

use tokio::time::Instant;

use super::{Crew, Settings};
use crate::net::Wire;

const EVICT_IDLE_AFTER: Duration = Duration::from_secs(1);
const EVICT_STALLED_AFTER: Duration = Duration::from_secs(5);

/// One client connection.
pub(crate) struct Client {
    pub(crate) address: SocketAddr,
    pub(super) crew: Arc<Crew>,
    /// It came past the limit on connections.
    pub(super) refused: bool,
    pub(super) task: OnceCell<Waker>,
    /// Requests whose responses have not ended. A tunnel counts as one.
    pub(super) answering: Cell<u32>,
    /// Those of them that wait for the app, rather than for the client to read.
    pub(super) awaiting_app: Cell<u32>,
    /// Request bodies that are still being relayed.
    pub(super) uploads: Cell<u32>,
    /// Those of them that wait for the client to send more.
    starved_uploads: Cell<u32>,
    /// When it became clear that the next request's head was on its way.
    pub(super) head_began: Cell<Option<Instant>>,
    /// The latest request has no response head yet.
    pub(super) unanswered: Cell<bool>,
    /// The latest request had a body, some of which may be unread.
    pub(super) sent_body: Cell<bool>,
    /// The latest request was HTTP/1.0, where only a reset can show that a response is incomplete.
    pub(super) is_http10: Cell<bool>,
    pub(super) upload_broke: Cell<bool>,
    pub(super) ending: Cell<bool>,
    pub(super) tunnel: Cell<Option<Box<Wire>>>,
    is_cut: Cell<bool>,
    stirred: Cell<bool>,
    last_stirred: Cell<Instant>,
}

impl Client {
    pub(super) fn new(crew: Arc<Crew>, address: SocketAddr, refused: bool) -> Self {
        let now = Instant::now();
        Self {
            address: SocketAddr::new(address.ip().to_canonical(), address.port()),
            crew,
            refused,
            task: OnceCell::new(),
            answering: 0.into(),
            awaiting_app: 0.into(),
            uploads: 0.into(),
            starved_uploads: 0.into(),
            head_began: Some(now).into(),
            unanswered: false.into(),
            sent_body: false.into(),
            is_http10: false.into(),
            upload_broke: false.into(),
            ending: false.into(),
            tunnel: None.into(),
            is_cut: false.into(),
            stirred: false.into(),
            last_stirred: now.into(),
        }
    }

    pub(crate) fn is_secure(&self) -> bool {
        self.settings().tls.is_some()
    }

    /// Joins this connection to `app` once the 101 has been sent.
    pub(crate) fn tunnel_to(&self, app: Box<Wire>) {
        self.tunnel.set(Some(app));
    }

    /// Closes an HTTP/1 connection after the current response, with no wait for the rest of the request.
    pub(crate) fn end_after_response(&self) {
        self.ending.set(true);
    }

    pub(crate) fn upload_began(&self) {
        self.uploads.update(|count| count + 1);
    }

    pub(crate) fn upload_ended(&self) {
        self.uploads.update(|count| count - 1);
    }

    /// Notes whether an upload waits for the client, and whether it did before.
    pub(crate) fn upload_waits(&self, waits: bool, waited: bool) {
        self.starved_uploads.update(|count| count + u32::from(waits) - u32::from(waited));
    }

    /// Notes that the client gave up or garbled a request's body.
    pub(crate) fn upload_broke(&self) {
        self.upload_broke.set(true);
        self.wake();
    }

    /// Notes progress. The clock is read later, once for many calls.
    pub(crate) fn stir(&self) {
        self.stirred.set(true);
    }

    pub(super) fn last_stirred(&self) -> Instant {
        if self.stirred.take() {
            self.last_stirred.set(Instant::now());
        }
        self.last_stirred.get()
    }

    /// From when the connection may be closed to make room. Never while it is the app that it waits for.
    pub(super) fn evictable_from(&self) -> Option<Instant> {
        let starved = if self.unanswered.get() { self.starved_uploads.get() } else { 0 };
        let grace = if self.answering.get() == 0 { EVICT_IDLE_AFTER } else { EVICT_STALLED_AFTER };
        (self.awaiting_app.get() <= starved && !self.is_cut()).then(|| self.last_stirred() + grace)
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.crew.settings
    }

    pub(super) fn cut(&self) {
        self.is_cut.set(true);
        self.wake();
    }

    pub(super) fn is_cut(&self) -> bool {
        self.is_cut.get()
    }

    pub(super) fn wake(&self) {
        self.task.get().into_iter().for_each(Waker::wake_by_ref);
    }
}
