//! A connection from accept to close.

use std::{future::poll_fn, pin::pin, rc::Rc, task::Poll, time::Duration};

use http::StatusCode;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, timeout},
};
use weirgate::Problem;

use super::{
    Client, Site,
    http1::{self, End},
    http2,
};
use crate::{
    alarm::Alarm,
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
    let mut wire = Wire::new(socket);
    let mut is_new = true;
    loop {
        match patiently(client, poll_fn(|cx| wire.poll_read_ahead(cx))).await {
            Some(Ok(1..)) => {}
            None if !wire.ahead().is_empty() && !client.is_cut() => return Box::pin(time_out(wire, client)).await,
            _ => return,
        }
        if is_new && wire.ahead().starts_with(PREFACE) {
            return Box::pin(http2::serve(wire, client, site.service(client))).await;
        }
        if is_new && PREFACE.starts_with(wire.ahead()) {
            continue;
        }
        is_new = false;
        let end;
        (wire, end) = Box::pin(http1::serve(wire, client, site.service(client))).await;
        match end {
            End::Idle => {}
            End::Close if matches!(wire.socket, Socket::Tcp(_)) => return,
            End::Close | End::Linger => return Box::pin(linger(wire)).await,
            End::Tunnel(app) => return Box::pin(tunnel(wire, app, client)).await,
            End::Cut => return,
        }
    }
}

/// Waits for `step` as long as a connection with no request in flight may last.
async fn patiently<T>(client: &Client, step: impl Future<Output = T>) -> Option<T> {
    let mut step = pin!(step);
    let mut alarm = Alarm::default();
    poll_fn(|cx| {
        let due = head_due(client).unwrap_or_else(|| client.last_stirred() + client.settings().timeouts.idle);
        let due = if client.crew.is_draining() { due.min(client.last_stirred() + DRAIN_GRACE) } else { due };
        if client.is_cut() || head_due(client).is_some_and(|due| due <= Instant::now()) {
            return Poll::Ready(None);
        }
        match step.as_mut().poll(cx) {
            Poll::Pending => alarm.poll_until(cx, due).map(|()| None),
            done => done.map(Some),
        }
    })
    .await
}

fn head_due(client: &Client) -> Option<Instant> {
    let allowed = if client.refused { REFUSAL_WITHIN } else { client.settings().timeouts.head };
    client.head_began.get().map(|began| began + allowed)
}

async fn time_out(mut wire: Wire, client: &Client) {
    let allowed = humantime::format_duration(client.settings().timeouts.head);
    let detail = format!("the request's head did not arrive within {allowed} (--head-timeout)");
    let body = Problem::new(StatusCode::REQUEST_TIMEOUT, detail).response(false).into_body();
    let head = "HTTP/1.1 408 Request Timeout\r\nconnection: close\r\ncontent-type: application/problem+json";
    let message = [format!("{head}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), &body].concat();
    if timeout(LINGER_SILENCE, wire.write_all(&message)).await.is_ok() {
        let _ = timeout(LINGER_SILENCE, linger(wire)).await;
    }
}

/// Closes in stages (RFC 9112, section 9.6). A plain close with bytes unread is a reset, which may cost the client
/// the response that it has not read yet.
async fn linger(mut wire: Wire) {
    let _ = timeout(LINGER_AT_MOST, async {
        let _ = wire.shutdown().await;
        let mut discarded = Vec::with_capacity(16 * 1024);
        while let Ok(Ok(1..)) = timeout(LINGER_SILENCE, wire.read_buf(&mut discarded)).await {
            discarded.clear();
        }
    })
    .await;
}

async fn tunnel(mut wire: Wire, mut app: Box<Wire>, client: &Client) {
    client.answering.set(1);
    client.awaiting_app.set(1);
    let _ = tokio::io::copy_bidirectional(&mut wire, &mut app).await;
}
