//! HTTP/2 with a client.

use std::{future::poll_fn, pin::pin, rc::Rc, task::Poll, time::Duration};

use hyper::server::conn::http2::Builder;
use hyper_util::rt::TokioIo;
use tokio::time::Instant;

use super::{
    Client,
    answer::{Answerer, Handler},
};
use crate::{
    alarm::Alarm,
    fields::http2_list_size,
    net::{BUFFER, CONNECTION_WINDOW, STREAMS, ThisThread, Wire},
};

/// How long a client with no stream open has to acknowledge a GOAWAY.
const GOODBYE_WITHIN: Duration = Duration::from_secs(2);

pub(super) async fn serve(wire: Wire, client: &Rc<Client>, service: impl Handler) {
    let settings = client.settings();
    let connection = Builder::new(ThisThread)
        .max_concurrent_streams(STREAMS)
        .max_pending_accept_reset_streams(STREAMS as usize)
        .initial_stream_window_size(BUFFER as u32)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_send_buf_size(BUFFER)
        .max_header_list_size(http2_list_size(settings.max_header_size))
        .serve_connection(TokioIo::new(wire), Answerer::new(client, service));
    let mut connection = pin!(connection);
    let mut alarm = Alarm::default();
    let mut goodbye: Option<Instant> = None;
    poll_fn(|cx| {
        loop {
            if client.is_cut() || connection.as_mut().poll(cx).is_ready() {
                return Poll::Ready(());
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
            connection.as_mut().graceful_shutdown();
            goodbye = Some(Instant::now());
        }
    })
    .await;
}
