//! What a connection's task and its requests know of each other.

use std::{
    cell::{Cell, OnceCell},
    net::SocketAddr,
    sync::Arc,
    task::{Context, Waker},
    time::Duration,
};

use tokio::time::Instant;

use super::{Crew, Settings};
use crate::{
    alarm::Alarm,
    message::http1::Spelling,
    net::{Pipe, Wire},
};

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
    /// Request bodies that wait for the client to send more.
    starved_uploads: Cell<u32>,
    /// When it became clear that the next request's head was on its way.
    pub(super) head_began: Cell<Option<Instant>>,
    /// The latest request has no response head yet.
    pub(super) unanswered: Cell<bool>,
    /// How the app wrote the head of the latest response.
    pub(super) spelling: Cell<Spelling>,
    /// Whether a response's bytes may come in a pipe, and the pipe for which the latest frame stands in.
    pub(crate) takes_pipes: Cell<bool>,
    pub(crate) piped: Cell<Option<Pipe>>,
    /// Times the wait for the app. It is kept between requests, so that it need not be set again.
    pub(crate) alarm: Cell<Alarm>,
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
            starved_uploads: 0.into(),
            head_began: Some(now).into(),
            unanswered: false.into(),
            spelling: Cell::default(),
            takes_pipes: false.into(),
            piped: None.into(),
            alarm: Cell::default(),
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

    /// Has an HTTP/1 connection spell the coming response as the app did.
    pub(crate) fn spell(&self, spelling: Spelling) {
        self.spelling.set(spelling);
    }

    /// Takes back what was noted of a response that will not be passed on.
    pub(crate) fn forget_response(&self) {
        self.spelling.take();
        self.tunnel.take();
    }

    /// Closes an HTTP/1 connection after the current response, with no wait for the rest of the request.
    pub(crate) fn end_after_response(&self) {
        self.ending.set(true);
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

    pub(crate) fn stall_timeout(&self) -> Duration {
        self.settings().timeouts.stall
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

    /// Wakes the connection's task, unless that is the one that runs.
    pub(super) fn wake_unless(&self, cx: &Context<'_>) {
        self.task.get().filter(|task| !task.will_wake(cx.waker())).into_iter().for_each(Waker::wake_by_ref);
    }

    pub(super) fn wake(&self) {
        self.task.get().into_iter().for_each(Waker::wake_by_ref);
    }
}
