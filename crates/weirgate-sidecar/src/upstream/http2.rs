//! A pool of HTTP/2 connections: one, and more while the app's limit on streams is reached.

use std::{
    cell::RefCell,
    error::Error,
    future::poll_fn,
    pin::Pin,
    rc::{Rc, Weak},
    sync::Arc,
    time::Duration,
};

use http::{Request, Response, Version};
use hyper::{
    body::Incoming,
    client::conn::http2::{Builder, Connection, SendRequest},
};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use super::Settings;
use crate::{
    fields::http2_list_size,
    forward::{Fault, Upload},
    net::{BUFFER, CONNECTION_WINDOW, Dialer, STREAMS, Socket, ThisThread},
};

pub(crate) struct Pool {
    dialer: Arc<Dialer>,
    settings: Settings,
    links: RefCell<Vec<Stream>>,
    /// Held while a connection is opened, so that a burst of requests shares it.
    opening: Mutex<()>,
}

/// A claim on one of a connection's streams. The claims are counted by counting the clones.
#[derive(Clone)]
pub(crate) struct Stream(Rc<Link>);

struct Link {
    sender: RefCell<SendRequest<Upload>>,
    connection: Weak<RefCell<Connection<TokioIo<Socket>, Upload, ThisThread>>>,
}

impl Pool {
    pub(super) fn new(dialer: Arc<Dialer>, settings: Settings) -> Self {
        Self { dialer, settings, links: RefCell::default(), opening: Mutex::new(()) }
    }

    /// Sends `request`, and once more if the app says that it did not begin on it (RFC 9113, section 8.7), or closes a
    /// pooled connection under an idempotent one.
    pub(crate) async fn send(&self, request: Request<Upload>) -> Result<(Response<Incoming>, Stream), Fault> {
        let (head, upload) = request.into_parts();
        let (spare_head, spare_upload) = (head.clone(), upload.record());
        let pooled = self.claim();
        let is_repeatable = pooled.is_some() && head.method.is_idempotent();
        let stream = self.or_open(pooled).await?;
        let sent = stream.0.sender.borrow_mut().try_send_request(Request::from_parts(head, upload));
        let error = match sent.await {
            Ok(response) => {
                spare_upload.discard();
                return Ok((response, stream));
            }
            Err(error) => error,
        };
        let cause = error.error().source().and_then(|cause| cause.downcast_ref::<h2::Error>());
        let is_refused = cause.is_some_and(|cause| {
            cause.reason() == Some(h2::Reason::REFUSED_STREAM) || (cause.is_go_away() && cause.is_remote())
        });
        let is_unprocessed = is_refused || error.message().is_some();
        let is_closed = cause.is_none_or(|cause| !cause.is_reset());
        if is_unprocessed || is_closed {
            self.links.borrow_mut().retain(|link| !Rc::ptr_eq(&link.0, &stream.0));
        }
        let Some(upload) = (is_unprocessed || (is_closed && is_repeatable)).then(|| spare_upload.rewind()).flatten()
        else {
            return Err(Fault::Exchange(error.into_error()));
        };
        let stream = self.or_open(self.claim()).await?;
        let sent = stream.0.sender.borrow_mut().send_request(Request::from_parts(spare_head, upload));
        Ok((sent.await.map_err(Fault::Exchange)?, stream))
    }

    fn claim(&self) -> Option<Stream> {
        let mut links = self.links.borrow_mut();
        // Of the connections that carry nothing, only the first is kept.
        let mut has_spare = false;
        links.retain(|link| link.limit().is_some() && (link.claims() > 0 || !std::mem::replace(&mut has_spare, true)));
        let has_room = |link: &&Stream| link.claims() < link.limit().unwrap_or(0);
        links.iter().find(has_room).cloned()
    }

    async fn or_open(&self, pooled: Option<Stream>) -> Result<Stream, Fault> {
        match pooled {
            Some(stream) => Ok(stream),
            None => Box::pin(self.dialer.in_time(self.open())).await.map_err(Fault::Connect)?,
        }
    }

    async fn open(&self) -> Result<Stream, Fault> {
        let _opening = self.opening.lock().await;
        if let Some(stream) = self.claim() {
            return Ok(stream);
        }
        let socket = self.dialer.dial(Some(Version::HTTP_2)).await.map_err(Fault::Connect)?;
        // The app's settings come first, so that no stream is queued behind a limit that we did not know.
        let (sender, connection) = Builder::new(ThisThread)
            .initial_max_send_streams(0)
            .initial_stream_window_size(BUFFER as u32)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buf_size(BUFFER)
            .max_concurrent_reset_streams(STREAMS as usize)
            .max_header_list_size(http2_list_size(self.settings.max_header_size))
            .handshake(TokioIo::new(socket))
            .await
            .map_err(Fault::Exchange)?;
        let connection = Rc::new(RefCell::new(connection));
        let stream = Stream(Rc::new(Link { sender: sender.into(), connection: Rc::downgrade(&connection) }));
        tokio::task::spawn_local(poll_fn(move |cx| Pin::new(&mut *connection.borrow_mut()).poll(cx)));
        // Hyper has no event for their arrival.
        let mut pause = Duration::ZERO;
        while stream.limit() == Some(0) {
            tokio::time::sleep(pause).await;
            pause += Duration::from_micros(200);
        }
        self.links.borrow_mut().push(stream.clone());
        Ok(stream)
    }
}

impl Stream {
    /// How many streams the connection may carry, unless it has closed.
    fn limit(&self) -> Option<usize> {
        let connection = self.0.connection.upgrade().filter(|_| !self.0.sender.borrow().is_closed())?;
        Some(connection.borrow().current_max_send_streams().min(STREAMS as usize))
    }

    fn claims(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }
}
