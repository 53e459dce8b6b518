//! A pool of HTTP/2 connections: one, and more while the app's limit on streams is reached.

use std::{
    cell::RefCell,
    future::poll_fn,
    pin::Pin,
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use h2::{
    Reason,
    client::{Builder, SendRequest},
};
use http::{Request, Response, Version};
use http_body::Body;
use tokio::sync::Mutex;

use super::Settings;
use crate::{
    fields::http2_list_size,
    forward::{Channel, Download, Fault, Flow, Upload},
    message::{
        Flaw,
        http2::{Inflow, Outflow},
    },
    net::{BUFFER, CONNECTION_WINDOW, Dialer, STREAMS},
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
pub(crate) struct Stream(Rc<RefCell<SendRequest<Bytes>>>);

/// A try that got no response.
struct Failure {
    error: h2::Error,
    was_sent: bool,
}

impl Pool {
    pub(super) fn new(dialer: Arc<Dialer>, settings: Settings) -> Self {
        Self { dialer, settings, links: RefCell::default(), opening: Mutex::new(()) }
    }

    /// Sends `request`, and once more if the app says that it did not begin on it (RFC 9113, section 8.7), or closes a
    /// pooled connection under an idempotent one.
    pub(crate) async fn send(&self, request: Box<Request<Upload>>) -> Result<Response<Download>, Fault> {
        let (head, upload) = request.into_parts();
        let (spare_head, spare_upload) = (head.clone(), upload.record());
        let pooled = self.claim();
        let is_repeatable = pooled.is_some() && head.method.is_idempotent();
        let stream = self.or_open(pooled).await?;
        let Failure { error, was_sent } = match stream.exchange(Request::from_parts(head, ()), upload).await {
            Ok(response) => {
                spare_upload.discard();
                return Ok(response);
            }
            Err(failure) => failure,
        };
        let is_refused = error.reason() == Some(Reason::REFUSED_STREAM) || (error.is_go_away() && error.is_remote());
        let (is_unprocessed, is_closed) = (is_refused || !was_sent, !error.is_reset());
        if is_unprocessed || is_closed {
            self.links.borrow_mut().retain(|link| !Rc::ptr_eq(&link.0, &stream.0));
        }
        let Some(upload) = (is_unprocessed || (is_closed && is_repeatable)).then(|| spare_upload.rewind()).flatten()
        else {
            return Err(Fault::Exchange(error.into()));
        };
        let stream = self.or_open(self.claim()).await?;
        let again = Box::pin(stream.exchange(Request::from_parts(spare_head, ()), upload));
        again.await.map_err(|failure| Fault::Exchange(failure.error.into()))
    }

    pub(super) fn has_streams(&self) -> bool {
        self.links.borrow().iter().any(|link| link.claims() > 0)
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
        let (sender, mut connection) = Builder::new()
            .enable_push(false)
            .initial_max_send_streams(0)
            .initial_window_size(BUFFER as u32)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buffer_size(BUFFER)
            .max_concurrent_reset_streams(STREAMS as usize)
            .max_header_list_size(http2_list_size(self.settings.max_header_size))
            .handshake(socket)
            .await
            .map_err(|error| Fault::Exchange(error.into()))?;
        // The app's settings come first, so that no stream is queued behind a limit that we did not know.
        poll_fn(|cx| match Pin::new(&mut connection).poll(cx) {
            Poll::Ready(ended) => Poll::Ready(Err(Fault::Exchange(ended.err().map_or(Flaw::Closed, Flaw::from)))),
            Poll::Pending if sender.current_max_send_streams() > 0 => Poll::Ready(Ok(())),
            Poll::Pending => Poll::Pending,
        })
        .await?;
        tokio::task::spawn_local(connection);
        let stream = Stream(Rc::new(sender.into()));
        self.links.borrow_mut().push(stream.clone());
        Ok(stream)
    }
}

impl Stream {
    async fn exchange(&self, head: Request<()>, mut upload: Upload) -> Result<Response<Download>, Failure> {
        let has_body = !upload.is_end_stream();
        // A handle refuses a second request while its first waits to open, so each request has its own.
        let sent = self.0.borrow().clone().send_request(head, !has_body);
        let (mut response, stream) = sent.map_err(|error| Failure { error, was_sent: false })?;
        let mut outflow = has_body.then(|| Outflow::new(stream, Reason::CANCEL));
        let response = poll_fn(|cx| {
            outflow.take_if(|outflow| outflow.poll_send(Pin::new(&mut upload), cx).is_ready());
            Pin::new(&mut response).poll(cx)
        });
        let (head, body) = response.await.map_err(|error| Failure { error, was_sent: true })?.into_parts();
        let upload = outflow.map(|mut outflow| {
            upload.finish(|mut upload| poll_fn(move |cx| outflow.poll_send(Pin::new(&mut upload), cx).map(Ok)))
        });
        let body = if body.is_end_stream() {
            Download::whole(Bytes::new(), upload)
        } else {
            let channel = Channel::Http2 { inflow: Inflow::new(body, &head.headers), _claim: self.clone() };
            Download::Flowing(Flow { channel, upload }.into())
        };
        Ok(Response::from_parts(head, body))
    }

    /// How many streams the connection may carry, unless it has closed or is closing.
    fn limit(&self) -> Option<usize> {
        let mut sender = self.0.borrow_mut();
        let is_open = matches!(sender.poll_ready(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(())));
        is_open.then(|| sender.current_max_send_streams().min(STREAMS as usize))
    }

    fn claims(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }
}
