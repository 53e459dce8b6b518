//! Watching an HTTP/1 client while its request is served: whether it has left, and whether it has stalled.

use std::{
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::time::Instant;

use super::{Client, line::Line};
use crate::{alarm::Alarm, message::http1::Outbox, net::Wire};

/// When a client stops sending in mid-response, nothing tells whether it still reads. This much silence decides.
const GONE_AFTER: Duration = Duration::from_secs(2);
const FIRST_LOOK: Duration = Duration::from_millis(2);
const RAREST_LOOK: Duration = Duration::from_secs(1);

pub(super) struct Watch<'a> {
    pub(super) client: &'a Client,
    pub(super) line: &'a Line,
    pub(super) outbox: Outbox,
    pub(super) alarm: Alarm,
    hang_up: Option<Box<HangUp>>,
}

/// The client has stopped sending: it has either left, or closed its half and waits for the response.
struct HangUp {
    at: Instant,
    next_look: Instant,
    patience: Duration,
}

impl<'a> Watch<'a> {
    pub(super) fn new(client: &'a Client, line: &'a Line, alarm: Alarm) -> Self {
        Self { client, line, outbox: Outbox::new(), alarm, hang_up: None }
    }

    pub(super) fn begin_request(&mut self) {
        self.hang_up = None;
    }

    /// Polls `step`, unless the client is lost.
    #[inline]
    pub(super) fn poll_beside<T>(
        &mut self,
        cx: &mut Context<'_>,
        step: impl FnOnce(&mut Outbox, &mut Context<'_>) -> Poll<T>,
    ) -> Poll<Option<T>> {
        let client = self.client;
        // Seen before the step runs, so that the app is not blamed for the response that this breaks.
        let gave_up = client.upload_broke.take() && (self.line.wire.borrow().has_ended() || !client.unanswered.get());
        if gave_up || client.is_cut() {
            return Poll::Ready(None);
        }
        match step(&mut self.outbox, cx) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending => self.poll_loss(cx).map(|()| None),
        }
    }

    fn poll_loss(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let (client, line) = (self.client, self.line);
        let mut wire = line.wire.borrow_mut();
        if client.unanswered.get() {
            if line.take_continue() {
                self.outbox.ask_for_body();
            }
            if let Poll::Ready(Err(_)) = self.outbox.poll_flush(&mut wire, cx) {
                return Poll::Ready(());
            }
        }
        if self.outbox.take_progress() {
            client.stir();
        }
        if client.awaiting_app.get() == 0 || !self.outbox.is_flushed() {
            return self.alarm.poll_until(cx, client.last_stirred() + client.stall_timeout());
        }
        if line.is_lent() {
            // The clock for making room starts from the upload's last move.
            client.last_stirred();
        }
        // What follows the request is read to see the end behind it, but is not let pile up.
        let room = if line.is_lent() { 1 } else { client.settings().max_header_size };
        while wire.ahead().len() < room && !line.has_reader() {
            match ready!(wire.poll_read_ahead(cx)) {
                Ok(0) => return self.poll_hang_up(cx, &mut wire),
                Ok(_) => {}
                Err(_) => return Poll::Ready(()),
            }
        }
        Poll::Pending
    }

    /// Ready once the client is known to have left.
    ///
    /// A close and a half-close look alike until we send something, when only the first brings a reset. Every
    /// response begins with `H`, so that byte can go ahead to find out.
    fn poll_hang_up(&mut self, cx: &mut Context<'_>, wire: &mut Wire) -> Poll<()> {
        let (client, last) = (self.client, self.client.last_stirred());
        let hang_up = self.hang_up.get_or_insert_with(|| {
            let is_probed = client.unanswered.get() && self.outbox.send_first_byte(wire, cx);
            let patience = if is_probed { client.stall_timeout() } else { GONE_AFTER };
            HangUp { at: Instant::now(), next_look: Instant::now(), patience }.into()
        });
        loop {
            ready!(self.alarm.poll_until(cx, hang_up.next_look));
            let now = Instant::now();
            let is_reset = wire.socket.tcp().is_some_and(|tcp| !matches!(tcp.take_error(), Ok(None)));
            let silence = now - last.max(hang_up.at);
            if is_reset || (silence >= hang_up.patience && !client.unanswered.get()) {
                return Poll::Ready(());
            }
            hang_up.next_look = now + silence.clamp(FIRST_LOOK, RAREST_LOOK);
        }
    }
}
