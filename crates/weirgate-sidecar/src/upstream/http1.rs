//! A pool of HTTP/1.1 connections. A connection has no task: whoever waits for the response drives it.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::poll_fn,
    io::ErrorKind,
    pin::{Pin, pin},
    rc::Rc,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use http::{Response, StatusCode, Version};
use http_body::{Frame, SizeHint};
use tokio::task::{coop::unconstrained, spawn_local};

use super::Settings;
use crate::{
    alarm::sleep,
    forward::{Channel, Download, Fault, Flow, Remainder, Upload},
    message::{
        Flaw, NextFrame,
        http1::{Decoder, Framing, Outbox, Setback, Terms, poll_response},
    },
    net::{Dialer, Pipe, Wire},
    server::Client,
};

/// Idle connections are looked over at least this many times in their lifetime, which spares each request the clock.
const SWEEPS: u32 = 4;
/// An app that closes an idle connection may be waiting for us to do the same.
const RAREST_SWEEP: Duration = Duration::from_millis(250);
/// With fewer bytes to go than this, copying them costs less than a pipe.
const PIPED_FROM: u64 = 32 * 1024;

pub(crate) struct Pool {
    dialer: Arc<Dialer>,
    settings: Settings,
    /// The longest idle first, each with the time that sweeps had counted when it came back.
    idle: RefCell<VecDeque<(Rc<Link>, Duration)>>,
    swept: Cell<Duration>,
    is_sweeping: Cell<bool>,
}

/// A request whose head is in its outbox.
pub(crate) struct Outgoing {
    pub(crate) outbox: Outbox,
    pub(crate) upload: Upload,
    /// The client waits for `100 Continue`.
    pub(crate) expects: bool,
    pub(crate) is_idempotent: bool,
    pub(crate) is_head: bool,
    /// The connection may go on to serve another request.
    pub(crate) may_share: bool,
}

/// A response's body that is still coming.
pub(crate) struct Reading {
    link: Option<Rc<Link>>,
    decoder: Decoder,
    /// The client, if the body may go to it through pipes.
    piped_to: Option<Rc<Client>>,
}

/// A connection. It goes back to the pool when both its request and its response have ended well.
struct Link {
    pool: Rc<Pool>,
    wire: RefCell<Wire>,
    sending: Cell<Sending>,
    is_reading: Cell<bool>,
    is_reusable: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sending {
    UnderWay,
    Done,
    /// A write has failed. Reading tells the rest: the app may have answered before it closed.
    Failed(ErrorKind),
}

impl Pool {
    pub(super) fn new(dialer: Arc<Dialer>, settings: Settings) -> Rc<Self> {
        let (idle, swept, is_sweeping) = Default::default();
        Rc::new(Self { dialer, settings, idle, swept, is_sweeping })
    }

    /// Sends `request`, and once more if a pooled connection closes under it and that is safe (RFC 9112, section
    /// 9.3.1). `client` is told how the response was spelled, and given the connection after a 101.
    pub(crate) async fn send(
        self: &Rc<Self>,
        request: &mut Outgoing,
        client: Option<&Rc<Client>>,
    ) -> Result<Response<Download>, Fault> {
        let mut pooled = self.claim();
        loop {
            let is_pooled = pooled.is_some();
            let link = match pooled.take() {
                Some(link) => link,
                None => Box::pin(self.open()).await?,
            };
            request.outbox.keep(is_pooled && request.is_idempotent);
            if std::mem::take(&mut request.expects) {
                request.upload.hold();
            }
            link.sending.set(Sending::UnderWay);
            let mut has_heard = false;
            match poll_fn(|cx| link.poll_head(request, &mut has_heard, cx)).await {
                Ok(response) => return Ok(link.receive(response, request, client)),
                Err(flaw) if is_pooled && flaw.is_closure() && !has_heard && request.outbox.rewind() => {}
                Err(flaw) => return Err(Fault::Exchange(flaw)),
            }
        }
    }

    fn claim(&self) -> Option<Rc<Link>> {
        let mut idle = self.idle.borrow_mut();
        std::iter::from_fn(|| idle.pop_back()).map(|(link, _)| link).find(|link| link.is_silent())
    }

    async fn open(self: &Rc<Self>) -> Result<Rc<Link>, Fault> {
        let wire = Wire::new(self.dialer.dial(Some(Version::HTTP_11)).await.map_err(Fault::Connect)?).into();
        let (is_reading, is_reusable) = Default::default();
        Ok(Rc::new(Link { pool: self.clone(), wire, sending: Sending::Done.into(), is_reading, is_reusable }))
    }

    async fn close_idle(self: Rc<Self>) {
        let lifetime = self.settings.timeouts.pool;
        let period = RAREST_SWEEP.min(lifetime / SWEEPS);
        while self.is_sweeping.get() {
            sleep(period).await;
            self.swept.update(|swept| swept + period);
            let mut idle = self.idle.borrow_mut();
            idle.retain(|(link, since)| *since + lifetime > self.swept.get() && link.is_silent());
            self.is_sweeping.set(!idle.is_empty());
        }
    }
}

impl Link {
    /// Whether the app has neither closed the connection nor sent what nobody asked for.
    fn is_silent(&self) -> bool {
        // Once its task has used up its budget, any socket would seem silent.
        let read = unconstrained(poll_fn(|cx| self.wire.borrow_mut().poll_read_ahead(cx)));
        pin!(read).poll(&mut Context::from_waker(Waker::noop())).is_pending()
    }

    fn poll_head(
        &self,
        request: &mut Outgoing,
        has_heard: &mut bool,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Response<Terms>, Flaw>> {
        loop {
            if let Poll::Ready(Err(flaw)) = self.poll_send(&mut request.outbox, &mut request.upload, cx) {
                // It is the client's body that broke, and another connection would not mend it.
                *has_heard = true;
                return Poll::Ready(Err(flaw));
            }
            let mut wire = self.wire.borrow_mut();
            let head = ready!(poll_response(&mut wire, cx, self.pool.settings.max_header_size));
            *has_heard |= head.is_ok() || !wire.ahead().is_empty();
            match head.as_ref().map(|response| response.status().as_u16()) {
                Ok(100) => request.upload.release(),
                Ok(102..200) => {}
                _ => return Poll::Ready(head),
            }
        }
    }

    /// Fails only if the body does.
    fn poll_send(&self, outbox: &mut Outbox, upload: &mut Upload, cx: &mut Context<'_>) -> Poll<Result<(), Flaw>> {
        if self.sending.get() == Sending::UnderWay {
            self.sending.set(match ready!(outbox.poll_send(Pin::new(upload), &None.into(), &self.wire, cx)) {
                Ok(()) => Sending::Done,
                Err(Setback::Wire(kind)) => Sending::Failed(kind),
                Err(Setback::Body(flaw)) => return Poll::Ready(Err(flaw)),
            });
        }
        Poll::Ready(Ok(()))
    }

    fn receive(
        self: Rc<Self>,
        response: Response<Terms>,
        request: &mut Outgoing,
        client: Option<&Rc<Client>>,
    ) -> Response<Download> {
        let (head, Terms { framing, keeps_alive, spelling, .. }) = response.into_parts();
        client.inspect(|client| client.spell(spelling));
        let upload = std::mem::take(&mut request.upload);
        if head.status == StatusCode::SWITCHING_PROTOCOLS {
            if let Some((link, client)) = Rc::into_inner(self).zip(client) {
                client.tunnel_to(link.wire.into_inner().into());
            }
            return Response::from_parts(head, Download::whole(Default::default(), None));
        }
        let framing = if request.is_head { Framing::Absent } else { framing };
        self.is_reusable.set(request.may_share && keeps_alive && framing != Framing::UntilClose);
        self.is_reading.set(true);
        let is_wanted = self.sending.get() == Sending::UnderWay && (head.status.is_success() || !upload.is_held());
        let upload = is_wanted.then(|| self.clone().send_rest(&mut request.outbox, upload));
        let decoder = Decoder::new(framing);
        let whole = decoder.take_whole(&mut self.wire.borrow_mut());
        let body = match whole {
            Some(bytes) => {
                self.end_reading();
                Download::whole(bytes, upload)
            }
            None => {
                let is_plain = self.wire.borrow().socket.is_plain();
                let piped_to = client.filter(|client| is_plain && client.takes_pipes.get()).cloned();
                let channel = Channel::Http1(Reading { link: Some(self), decoder, piped_to });
                Download::Flowing(Flow { channel, upload }.into())
            }
        };
        Response::from_parts(head, body)
    }

    fn send_rest(self: Rc<Self>, outbox: &mut Outbox, upload: Upload) -> Remainder {
        let mut outbox = std::mem::replace(outbox, Outbox::new());
        outbox.keep(false);
        upload.finish(|mut upload| async move {
            poll_fn(|cx| self.poll_send(&mut outbox, &mut upload, cx)).await?;
            self.rejoin_pool();
            Ok(())
        })
    }

    fn end_reading(self: Rc<Self>) {
        self.is_reading.set(false);
        self.rejoin_pool();
    }

    fn rejoin_pool(self: Rc<Self>) {
        let is_done = self.sending.get() == Sending::Done && !self.is_reading.get();
        if is_done && self.is_reusable.get() && self.wire.borrow().ahead().is_empty() {
            let pool = self.pool.clone();
            pool.idle.borrow_mut().push_back((self, pool.swept.get()));
            if !pool.is_sweeping.replace(true) {
                spawn_local(pool.close_idle());
            }
        }
    }
}

impl Reading {
    pub(crate) fn poll_frame(&mut self, cx: &mut Context<'_>) -> Poll<NextFrame> {
        let Some(link) = &self.link else { return Poll::Ready(None) };
        let (mut wire, runs_to_close) = (link.wire.borrow_mut(), self.decoder == Decoder::UntilClose);
        let polled = if let (Decoder::Length(left @ PIPED_FROM..), Some(client)) = (self.decoder, &self.piped_to)
            && wire.ahead().is_empty()
            && let Some(mut pipe) = Pipe::get()
        {
            let Poll::Ready(count) = pipe.poll_fill(&wire.socket, left, cx) else {
                pipe.put_back();
                return Poll::Pending;
            };
            let count = count.map_err(Flaw::Io).and_then(|count| (count > 0).then_some(count).ok_or(Flaw::Closed))?;
            self.decoder = Decoder::new(Framing::Length(left - count as u64));
            let frame = Frame::data(pipe.stand_in());
            client.piped.set(Some(pipe));
            Poll::Ready(Some(Ok(frame)))
        } else {
            self.decoder.poll_frame(&mut wire, cx, link.pool.settings.max_header_size)
        };
        drop(wire);
        // A reset is reported once. If a write was told of it, the read sees what looks like a clean end.
        let was_reset = link.sending.get() == Sending::Failed(ErrorKind::ConnectionReset);
        if runs_to_close && was_reset && self.decoder == Decoder::Done {
            return Poll::Ready(Some(Err(Flaw::Closed)));
        }
        self.link.take_if(|_| self.decoder == Decoder::Done).into_iter().for_each(Link::end_reading);
        polled
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.link.is_none()
    }

    pub(crate) fn size_hint(&self) -> SizeHint {
        self.decoder.size_hint()
    }
}
