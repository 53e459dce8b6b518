//! A connection from accept to close.

use std::{
    cell::RefCell,
    future::poll_fn,
    io,
    pin::{Pin, pin},
    rc::Rc,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::{Buf, Bytes};
use http::StatusCode;
use http_body_util::Full;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::Instant,
};
use weirgate::Problem;

use super::{
    Client, Site,
    http1::{self, End},
    http2,
};
use crate::{
    alarm::{Alarm, timeout},
    message::http1::{Framing, Outbox, Spelling},
    net::{Socket, Wire},
};

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// In a drain, a connection that was used this recently is kept, since its next request may be on the way.
const DRAIN_GRACE: Duration = Duration::from_secs(1);
/// How long a connection past the limit has to ask, and be told.
const REFUSAL_WITHIN: Duration = Duration::from_secs(2);
const LINGER_SILENCE: Duration = Duration::from_secs(2);
const LINGER_AT_MOST: Duration = Duration::from_secs(30);

// The larger steps are boxed, so that a waiting connection holds little more than its socket.
pub(super) async fn serve<S: Site>(stream: TcpStream, client: &Rc<Client>, site: &S) {
    let _ = client.task.set(poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
    let socket = match &client.settings().tls {
        None => Socket::Tcp(stream),
        Some(tls) => match Box::pin(async { patiently(client, tls.accept(stream)).await }).await {
            Some(Ok(stream)) => Socket::Tls(Box::new(stream.into())),
            Some(Err(error)) => return tracing::debug!(client = %client.address, "no TLS handshake: {error}"),
            None => return,
        },
    };
    let (mut wire, mut alarm) = (Wire::new(socket), Alarm::default());
    while wire.ahead().len() < PREFACE.len() && PREFACE.starts_with(wire.ahead()) {
        match poll_fn(|cx| poll_patiently(client, &mut alarm, cx, |cx| wire.poll_read_ahead(cx))).await {
            Some(Ok(1..)) => {}
            None if !wire.ahead().is_empty() && !client.is_cut() => return Box::pin(refuse(wire, late(client))).await,
            _ => return,
        }
    }
    if wire.ahead().starts_with(PREFACE) {
        drop(alarm);
        return Box::pin(http2::serve(wire, client, site.service(client))).await;
    }
    let (mut wire, end) = http1::serve(wire, alarm, client, site.service(client)).await;
    match end {
        // A close alone could be a reset, which would discard a response that waits to leave with the shutdown.
        End::Close if wire.socket.is_plain() => drop(wire.shutdown().await),
        End::Close | End::Linger => Box::pin(linger(wire)).await,
        End::Refuse(problem) => Box::pin(refuse(wire, problem)).await,
        End::Tunnel(app) => Box::pin(tunnel(wire, app, client)).await,
        End::Reset => drop(wire.socket.tcp().map(TcpStream::set_zero_linger)),
        End::Drop => {}
    }
}

/// Waits for `step` as long as a connection with no request in flight may last.
pub(super) async fn patiently<T>(client: &Client, step: impl Future<Output = T>) -> Option<T> {
    let (mut step, mut alarm) = (pin!(step), Alarm::default());
    poll_fn(|cx| poll_patiently(client, &mut alarm, cx, |cx| step.as_mut().poll(cx))).await
}

#[inline]
pub(super) fn poll_patiently<T>(
    client: &Client,
    alarm: &mut Alarm,
    cx: &mut Context<'_>,
    step: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<Option<T>> {
    if client.is_cut() {
        return Poll::Ready(None);
    }
    if let Poll::Ready(done) = step(cx) {
        return Poll::Ready(Some(done));
    }
    let last = client.last_stirred();
    let due = head_due(client).unwrap_or(last + client.settings().timeouts.idle);
    let due = if client.crew.is_draining() { due.min(last + DRAIN_GRACE) } else { due };
    alarm.poll_until(cx, due).map(|()| None)
}

fn head_due(client: &Client) -> Option<Instant> {
    let allowed = if client.refused { REFUSAL_WITHIN } else { client.settings().timeouts.head };
    client.head_began.get().map(|began| began + allowed)
}

pub(super) fn late(client: &Client) -> Box<Problem> {
    let allowed = humantime::format_duration(client.settings().timeouts.head);
    let detail = format!("the request's head did not arrive within {allowed} (--head-timeout)");
    Problem::new(StatusCode::REQUEST_TIMEOUT, detail).into()
}

/// Answers a request whose head could not be read.
async fn refuse(wire: Wire, problem: Box<Problem>) {
    let (mut head, body) = problem.response(false).into_parts();
    head.headers.insert(http::header::CONNECTION, http::HeaderValue::from_static("close"));
    let (wire, mut outbox, framing) = (RefCell::new(wire), Outbox::new(), Framing::Length(body.len() as u64));
    outbox.response((head.version, head.status, head.headers), &Spelling::default(), framing, true);
    let mut body = pin!(Full::new(body));
    if let Ok(Ok(())) =
        timeout(LINGER_SILENCE, poll_fn(|cx| outbox.poll_send(body.as_mut(), &None.into(), &wire, cx))).await
    {
        let patience = if head.status == StatusCode::REQUEST_TIMEOUT { LINGER_SILENCE } else { LINGER_AT_MOST };
        let _ = timeout(patience, linger(wire.into_inner())).await;
    }
}

/// Closes in stages (RFC 9112, section 9.6). A plain close with bytes unread is a reset, which may cost the client
/// the response that it has not read yet.
async fn linger(mut wire: Wire) {
    let _ = timeout(LINGER_AT_MOST, async {
        let _ = wire.shutdown().await;
        let discard = async |wire: &mut Wire| poll_fn(|cx| wire.poll_take(cx, u64::MAX)).await.map(|data| data.len());
        while let Ok(Ok(1..)) = timeout(LINGER_SILENCE, discard(&mut wire)).await {}
    })
    .await;
}

async fn tunnel(mut wire: Wire, mut app: Box<Wire>, client: &Client) {
    client.answering.set(1);
    client.awaiting_app.set(1);
    let (mut up, mut down) = (Flow::default(), Flow::default());
    let _ = poll_fn(|cx| match (up.poll(&mut wire, &mut app, cx)?, down.poll(&mut app, &mut wire, cx)?) {
        (Poll::Ready(()), Poll::Ready(())) => Poll::Ready(io::Result::Ok(())),
        _ => Poll::Pending,
    })
    .await;
}

/// One direction of a tunnel. It holds no buffer while it waits.
#[derive(Default)]
struct Flow {
    held: Bytes,
    is_draining: bool,
    has_ended: bool,
}

impl Flow {
    fn poll(&mut self, from: &mut Wire, to: &mut Wire, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut to = Pin::new(to);
        while !self.is_draining {
            while !self.held.is_empty() {
                self.held.advance(ready!(to.as_mut().poll_write(cx, &self.held))?);
            }
            self.held = Bytes::new();
            ready!(to.as_mut().poll_flush(cx))?;
            self.held = ready!(from.poll_take(cx, u64::MAX))?;
            self.is_draining = self.held.is_empty();
        }
        if !self.has_ended {
            ready!(to.poll_shutdown(cx))?;
            self.has_ended = true;
        }
        Poll::Ready(Ok(()))
    }
}
