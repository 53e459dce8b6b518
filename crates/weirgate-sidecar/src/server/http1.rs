//! HTTP/1 with a client: one request after another, all in the connection's task.

use std::{
    future::poll_fn,
    ops::ControlFlow::{self, Break, Continue},
    pin::{Pin, pin},
    rc::Rc,
    task::{Context, Poll, ready},
};

use http::{HeaderValue, Method, Response, StatusCode, Version, header::CONNECTION, response};
use http_body::Body;
use tokio::time::Instant;
use weirgate::Problem;

use super::{
    Client,
    answer::{Answer, Handler, answer},
    connection::{late, poll_patiently},
    line::Line,
    watch::Watch,
};
use crate::{
    alarm::Alarm,
    message::{
        Flaw, declared_length,
        http1::{Framing, Setback, poll_request},
    },
    net::Wire,
};

/// What becomes of the connection.
pub(super) enum End {
    Close,
    /// The client may still be sending.
    Linger,
    /// A request's head could not be read.
    Refuse(Box<Problem>),
    Tunnel(Box<Wire>),
    /// It is closed with no more ado.
    Drop,
    /// What has been sent must not pass for a whole response.
    Reset,
}

/// What of a request, and later of its response, bears on the connection.
struct Exchange {
    version: Version,
    is_head: bool,
    is_connect: bool,
    had_body: bool,
    keeps_alive: bool,
    runs_to_close: bool,
}

pub(super) async fn serve<H: Handler>(wire: Wire, alarm: Alarm, client: &Rc<Client>, mut handler: H) -> (Wire, End) {
    client.takes_pipes.set(wire.socket.is_plain());
    let line = Line::new(wire, client);
    let mut watch = Watch::new(client, &line, alarm);
    let end = loop {
        let mut answer = pin!(None);
        let next = poll_fn(|cx| poll_next(&mut watch, &line, client, &mut handler, answer.as_mut(), cx));
        let mut exchange = match next.await {
            Ok(exchange) => exchange,
            Err(end) => break end,
        };

        let mut body = pin!(None);
        let is_answered = poll_fn(|cx| {
            let pending = answer.as_mut().as_pin_mut().expect("it was set above");
            let Some(response) = ready!(watch.poll_beside(cx, |_, cx| pending.poll(cx))) else {
                return Poll::Ready(false);
            };
            // This lets go of a request's body that will not be read.
            answer.set(None);
            let (head, reply) = Response::into_parts(response);
            exchange.write_head(head, reply.size_hint().exact(), &mut watch, cx);
            body.set(Some(reply));
            Poll::Ready(true)
        });
        if !is_answered.await {
            break End::Reset;
        }

        let sent = poll_fn(|cx| {
            let body = body.as_mut().as_pin_mut().expect("it was set above");
            watch.poll_beside(cx, |outbox, cx| outbox.poll_send(body, &client.piped, &line.wire, cx))
        });
        match sent.await {
            Some(Ok(())) => body.set(None),
            Some(Err(Setback::Body(flaw))) if !exchange.runs_to_close => {
                tracing::debug!(client = %client.address, "a response broke off: {flaw}");
                break End::Drop;
            }
            _ => break End::Reset,
        }
        if let Break(end) = poll_fn(|cx| exchange.poll_end(&mut watch, cx)).await {
            break end;
        }
    };
    drop(watch);
    (line.into_wire(), end)
}

/// Waits for a request's head, and gives the request to the handler.
#[inline]
fn poll_next<H: Handler>(
    watch: &mut Watch<'_>,
    line: &Rc<Line>,
    client: &Rc<Client>,
    handler: &mut H,
    mut pending: Pin<&mut Option<Answer<H::Future>>>,
    cx: &mut Context<'_>,
) -> Poll<Result<Exchange, End>> {
    let request = poll_patiently(client, &mut watch.alarm, cx, |cx| {
        let mut wire = line.wire.borrow_mut();
        let polled = poll_request(&mut wire, cx, client.settings().max_header_size);
        if polled.is_pending() && !wire.ahead().is_empty() {
            client.head_began.update(|began| began.or_else(|| Some(Instant::now())));
        }
        polled
    });
    let request = match ready!(request) {
        Some(Ok(request)) => request,
        None if !line.wire.borrow().ahead().is_empty() && !client.is_cut() => Err(End::Refuse(late(client)))?,
        Some(Err(flaw)) if !flaw.is_closure() => Err(End::Refuse(unreadable(&flaw)))?,
        _ => Err(End::Drop)?,
    };
    let keeps_alive = request.body().keeps_alive;
    let request = request.map(|terms| line.body(terms));
    let exchange = Exchange {
        version: request.version(),
        is_head: request.method() == Method::HEAD,
        is_connect: request.method() == Method::CONNECT,
        had_body: line.is_lent(),
        keeps_alive,
        runs_to_close: false,
    };
    watch.begin_request();
    pending.set(Some(answer(client, handler, request)));
    Poll::Ready(Ok(exchange))
}

impl Exchange {
    /// `size` is the body's, if that is known.
    fn write_head(&mut self, head: response::Parts, size: Option<u64>, watch: &mut Watch<'_>, cx: &mut Context<'_>) {
        let (client, response::Parts { status, mut headers, .. }) = (watch.client, head);
        let switches = status == StatusCode::SWITCHING_PROTOCOLS || (self.is_connect && status.is_success());
        let framing = match size {
            _ if switches || matches!(status.as_u16(), 100..200 | 204 | 304) => Framing::Absent,
            _ if self.is_head => {
                let length = declared_length(&headers).ok().flatten().or(size.filter(|size| *size > 0));
                length.map_or(Framing::Absent, Framing::Length)
            }
            Some(size) => Framing::Length(size),
            None if self.version == Version::HTTP_11 => Framing::Chunked,
            None => Framing::UntilClose,
        };
        self.runs_to_close = framing == Framing::UntilClose;
        if watch.line.is_stuck(cx) {
            client.end_after_response();
        }
        self.keeps_alive &= !(self.runs_to_close || client.ending.get() || client.crew.is_draining());
        match (self.version, self.keeps_alive) {
            _ if switches => {}
            (Version::HTTP_11, false) => drop(headers.insert(CONNECTION, HeaderValue::from_static("close"))),
            (Version::HTTP_10, true) => drop(headers.insert(CONNECTION, HeaderValue::from_static("keep-alive"))),
            _ => {}
        }
        if !self.keeps_alive && !switches && !watch.line.is_lent() {
            watch.outbox.make_last();
        }
        watch.outbox.response((self.version, status, headers), &client.spelling.take(), framing, !self.is_head);
    }

    /// After the response, waits for what is left of the request.
    fn poll_end(&self, watch: &mut Watch<'_>, cx: &mut Context<'_>) -> Poll<ControlFlow<End>> {
        let (client, line) = (watch.client, watch.line);
        if let Some(app) = client.tunnel.take() {
            return Poll::Ready(Break(End::Tunnel(app)));
        }
        if line.is_lent() && !client.ending.get() {
            let lost = watch.poll_beside(cx, |_, _| Poll::<()>::Pending);
            return lost.map(|_| Break(End::Drop));
        }
        Poll::Ready(if client.ending.get() || line.is_stuck(cx) {
            Break(End::Linger)
        } else if self.keeps_alive {
            Continue(())
        } else if self.had_body || client.crew.is_draining() || !line.wire.borrow().ahead().is_empty() {
            Break(End::Linger)
        } else {
            Break(End::Close)
        })
    }
}

fn unreadable(flaw: &Flaw) -> Box<Problem> {
    let status = match flaw {
        Flaw::TooLarge(_) => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
        Flaw::LongTarget => StatusCode::URI_TOO_LONG,
        _ => StatusCode::BAD_REQUEST,
    };
    Problem::new(status, format!("the request cannot be read: {flaw}")).into()
}
