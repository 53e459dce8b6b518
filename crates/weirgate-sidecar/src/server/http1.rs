//! HTTP/1 with a client: hyper speaks it, and a watch beside it sees to what hyper leaves open.
//!
//! Hyper and its buffers are kept only while requests come close together.

use std::{
    cell::RefCell,
    future::poll_fn,
    io::{self, IoSlice},
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};

use hyper::server::conn::http1::Builder;
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::Instant,
};

use super::{
    Client,
    answer::{Answerer, Handler},
};
use crate::{
    alarm::Alarm,
    fields::MOST_FIELDS,
    net::{BUFFER, Wire},
};

const PARK_AFTER: Duration = Duration::from_millis(250);
/// When a client stops sending in mid-response, nothing tells whether it still reads. This much silence decides.
const GONE_AFTER: Duration = Duration::from_secs(2);
const FIRST_LOOK: Duration = Duration::from_millis(2);
const RAREST_LOOK: Duration = Duration::from_secs(1);

pub(super) enum End {
    /// Between requests, or in a head that is slow to come.
    Idle,
    Close,
    /// The client may still be sending.
    Linger,
    Tunnel(Box<Wire>),
    Cut,
}

/// The wire, as hyper and the watch share it.
struct Line {
    wire: Wire,
    /// Hyper has nothing left to write.
    flushed: bool,
    wrote: bool,
    /// The first byte of the next response has been sent already.
    probed: bool,
}

struct Lent<'a>(&'a RefCell<Line>);

struct Watch<'a> {
    client: &'a Client,
    line: &'a RefCell<Line>,
    began: Instant,
    alarm: Alarm,
    hang_up: Option<HangUp>,
}

/// The client has stopped sending: it has either left, or closed its half and waits for the response.
struct HangUp {
    at: Instant,
    next_look: Instant,
    patience: Duration,
}

pub(super) async fn serve(wire: Wire, client: &Rc<Client>, service: impl Handler) -> (Wire, End) {
    let limit = client.settings().max_header_size;
    let line = RefCell::new(Line { wire, flushed: true, wrote: false, probed: false });
    let mut connection = Builder::new()
        .half_close(true)
        .preserve_header_case(true)
        .header_read_timeout(None)
        .max_headers(MOST_FIELDS)
        .max_header_size(limit)
        .max_buf_size(BUFFER.max(limit))
        .serve_connection(TokioIo::new(Lent(&line)), Answerer::new(client, service));
    let mut watch = Watch { client, line: &line, began: Instant::now(), alarm: Alarm::default(), hang_up: None };
    client.head_began.update(|began| began.or(Some(watch.began)));
    let end = poll_fn(|cx| {
        // Seen before hyper runs, so that the app is not blamed for the response that this breaks.
        let gave_up = client.upload_broke.take() && (line.borrow().wire.has_ended() || !client.unanswered.get());
        if gave_up || client.is_cut() {
            return Poll::Ready(End::Cut);
        }
        match Pin::new(&mut connection).poll(cx) {
            Poll::Pending => watch.poll(cx),
            Poll::Ready(Ok(())) => Poll::Ready(match client.tunnel.take() {
                Some(app) => End::Tunnel(app),
                None if client.sent_body.get() || client.crew.is_draining() => End::Linger,
                None => End::Close,
            }),
            Poll::Ready(Err(error)) => {
                tracing::debug!(client = %client.address, "connection ended: {error}");
                Poll::Ready(if error.is_parse() { End::Linger } else { End::Cut })
            }
        }
    })
    .await;
    let was_answering = client.answering.get() > 0 || !line.borrow().flushed;
    let unparsed = connection.into_parts().read_buf;
    drop(watch);
    let mut wire = line.into_inner().wire;
    match end {
        End::Idle => {
            wire.unread(&unparsed[unparsed.iter().take_while(|byte| b"\r\n".contains(byte)).count()..]);
            let began = client.head_began.get().unwrap_or_else(Instant::now);
            client.head_began.set((!wire.ahead().is_empty()).then_some(began));
        }
        End::Tunnel(_) => wire.unread(&unparsed),
        End::Cut if was_answering || client.is_http10.get() => drop(wire.socket.tcp().map(|tcp| tcp.set_zero_linger())),
        End::Close if !unparsed.is_empty() => return (wire, End::Linger),
        _ => {}
    }
    (wire, end)
}

impl Watch<'_> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<End> {
        let (client, mut line) = (self.client, self.line.borrow_mut());
        if std::mem::take(&mut line.wrote) {
            client.stir();
        }
        let last = client.last_stirred().max(self.began);
        let stalled = last + client.settings().timeouts.stall;
        if client.answering.get() == 0 && line.flushed {
            if client.ending.get() {
                return Poll::Ready(End::Linger);
            }
            return match client.uploads.get() {
                0 => self.alarm.poll_until(cx, last + PARK_AFTER).map(|()| End::Idle),
                _ => self.alarm.poll_until(cx, stalled).map(|()| End::Cut),
            };
        }
        if client.awaiting_app.get() == 0 || !line.flushed {
            return self.alarm.poll_until(cx, stalled).map(|()| End::Cut);
        }
        if line.wire.ahead().is_empty() {
            match ready!(line.wire.poll_read_ahead(cx)) {
                Ok(0) => return self.poll_hang_up(cx, &mut line, last).map(|()| End::Cut),
                Ok(_) => cx.waker().wake_by_ref(),
                Err(_) => return Poll::Ready(End::Cut),
            }
        }
        Poll::Pending
    }

    /// Ready once the client is known to have left.
    ///
    /// A close and a half-close look alike until we send something, when only the first brings a reset. Every
    /// response begins with `H`, so that byte can go ahead to find out.
    fn poll_hang_up(&mut self, cx: &mut Context<'_>, line: &mut Line, last: Instant) -> Poll<()> {
        let hang_up = self.hang_up.get_or_insert_with(|| {
            let mut wire = Pin::new(&mut line.wire);
            line.probed =
                self.client.unanswered.get() && matches!(wire.as_mut().poll_write(cx, b"H"), Poll::Ready(Ok(1)));
            let _ = wire.poll_flush(cx);
            let patience = if line.probed { self.client.settings().timeouts.stall } else { GONE_AFTER };
            HangUp { at: Instant::now(), next_look: Instant::now(), patience }
        });
        loop {
            ready!(self.alarm.poll_until(cx, hang_up.next_look));
            let now = Instant::now();
            let is_reset = line.wire.socket.tcp().is_some_and(|tcp| !matches!(tcp.take_error(), Ok(None)));
            let silence = now - last.max(hang_up.at);
            if is_reset || (silence >= hang_up.patience && !self.client.unanswered.get()) {
                return Poll::Ready(());
            }
            hang_up.next_look = now + silence.clamp(FIRST_LOOK, RAREST_LOOK);
        }
    }
}

impl AsyncRead for Lent<'_> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0.borrow_mut().wire).poll_read(cx, buf)
    }
}

impl AsyncWrite for Lent<'_> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut line = self.0.borrow_mut();
        line.flushed = false;
        if std::mem::take(&mut line.probed) {
            return Poll::Ready(Ok(1));
        }
        let written = Pin::new(&mut line.wire).poll_write_vectored(cx, bufs);
        line.wrote |= written.is_ready();
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut line = self.0.borrow_mut();
        let flushed = Pin::new(&mut line.wire).poll_flush(cx);
        line.flushed = flushed.is_ready();
        flushed
    }

    /// How the connection closes is decided once hyper has given it back.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
