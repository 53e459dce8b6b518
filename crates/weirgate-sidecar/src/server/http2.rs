//! HTTP/2 with a client.

use std::{future::poll_fn, pin::pin, rc::Rc, task::Poll, time::Duration};

use bytes::Bytes;
use h2::{
    Reason, RecvStream,
    server::{Builder, SendResponse},
};
use http::{Method, Request, Response, header::CONTENT_LENGTH};
use http_body::Body;
use tokio::time::Instant;

use super::{
    Client, Incoming,
    answer::{Handler, answer},
    connection::patiently,
};
use crate::{
    alarm::Alarm,
    fields::http2_list_size,
    message::http2::{Outflow, add_date},
    net::{BUFFER, CONNECTION_WINDOW, STREAMS, Wire},
};

/// How long a client with no stream open has to acknowledge a GOAWAY.
const GOODBYE_WITHIN: Duration = Duration::from_secs(2);

pub(super) async fn serve(wire: Wire, client: &Rc<Client>, mut handler: impl Handler) {
    let settings = client.settings();
    let handshake = Builder::new()
        .max_concurrent_streams(STREAMS)
        .max_pending_accept_reset_streams(STREAMS as usize)
        .initial_window_size(BUFFER as u32)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buffer_size(BUFFER)
        .max_header_list_size(http2_list_size(settings.max_header_size))
        .handshake(wire);
    let Some(Ok(mut connection)) = Box::pin(patiently(client, handshake)).await else { return };
    let mut alarm = Alarm::default();
    let mut goodbye: Option<Instant> = None;
    poll_fn(|cx| {
        loop {
            if client.is_cut() {
                return Poll::Ready(());
            }
            while let Poll::Ready(next) = connection.poll_accept(cx) {
                let Some(Ok((request, respond))) = next else { return Poll::Ready(()) };
                begin(client, &mut handler, request, respond);
            }
            let last = client.last_stirred();
            if goodbye.is_some() || !(client.crew.is_draining() || client.refused) {
                let due = match (client.answering.get(), client.awaiting_app.get(), goodbye) {
                    (_, 1.., _) => return Poll::Pending,
                    (1.., _, _) => last + settings.timeouts.stall,
                    (0, _, Some(said)) => last.max(said) + GOODBYE_WITHIN,
                    (0, _, None) => last + settings.timeouts.idle,
                };
                std::task::ready!(alarm.poll_until(cx, due));
                if goodbye.is_some() || client.answering.get() > 0 {
                    return Poll::Ready(());
                }
            }
            connection.graceful_shutdown();
            goodbye = Some(Instant::now());
        }
    })
    .await;
}

/// Gives a stream a task of its own.
fn begin(
    client: &Rc<Client>,
    handler: &mut impl Handler,
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) {
    let is_head = request.method() == Method::HEAD;
    let mut answer = Box::pin(answer(client, handler, Incoming::over_http2(request)));
    tokio::task::spawn_local(async move {
        // First, so that the app is not blamed for the response that a reset breaks.
        let answered = poll_fn(|cx| match respond.poll_reset(cx) {
            Poll::Ready(_) => Poll::Ready(None),
            Poll::Pending => answer.as_mut().poll(cx).map(Some),
        });
        let (stream, body) = {
            let Some((mut head, body)) = answered.await.map(Response::into_parts) else { return };
            drop(answer);
            add_date(&mut head.headers);
            let has_ended = body.is_end_stream();
            if !has_ended && let Some(length) = body.size_hint().exact() {
                head.headers.entry(CONTENT_LENGTH).or_insert_with(|| length.into());
            }
            match respond.send_response(Response::from_parts(head, ()), has_ended || is_head) {
                Ok(_) if has_ended || is_head => return,
                Ok(stream) => (stream, body),
                Err(_) => return respond.send_reset(Reason::INTERNAL_ERROR),
            }
        };
        let (mut outflow, mut body) = (Outflow::new(stream, Reason::INTERNAL_ERROR), pin!(body));
        poll_fn(|cx| outflow.poll_send(body.as_mut(), cx)).await;
    });
}
