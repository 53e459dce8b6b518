use std::task::{Context, Poll};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tower::{BoxError, ServiceExt};
use tower_service::Service;
use weirgate_core::{
    Moment, Name,
    engine::{Call, Caller, Refusal, Verdict},
    gate::Visit,
};

use super::{
    CallError, Lease, OutboundFuture, OutboundLayer, Resend, Spare,
    head::Head,
    route::{self, Route},
};
use crate::{
    ResponseBody, clock,
    discovery::Endpoint,
    headers::{self, Glance, TOKEN},
    passage::Ticket,
};

/// A call goes to at most this many instances.
const MOST_TRIES: usize = 4;

/// A client behind [`OutboundLayer`].
#[derive(Clone, Debug)]
pub struct Outbound<S> {
    pub(super) inner: S,
    pub(super) layer: OutboundLayer,
}

/// What is needed to send a request again.
pub(super) type Copy<B> = (Head, Spare<B>);

/// What becomes of a request before it is sent.
pub(super) enum Step<B> {
    Send(Ticket, Option<Copy<B>>),
    Answer(Box<Result<Response<Bytes>, CallError>>),
    Wait(Name),
}

/// A try that failed with no response.
pub(super) struct Setback<B> {
    pub(super) ticket: Ticket,
    pub(super) spare: Option<Copy<B>>,
    pub(super) error: BoxError,
}

/// What the next try takes over from a [`Setback`].
pub(super) struct Failed {
    ticket: Ticket,
    endpoint: Endpoint,
    error: CallError,
}

impl<S, B, Out> Service<Request<B>> for Outbound<S>
where
    S: Service<Request<B>, Response = Response<Out>, Error: Into<BoxError>, Future: Send> + Clone + Send + 'static,
    B: Resend + Send + 'static,
    Out: Body<Data = Bytes> + Send + 'static,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = CallError;
    type Future = OutboundFuture<S, B, Out>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), CallError>> {
        self.inner.poll_ready(cx).map_err(|error| CallError::Transport(error.into()))
    }

    #[inline]
    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        route::complete(&mut request);
        self.layer.node.state().retries.earn();
        match self.layer.prepare(&mut request, &[], None) {
            Step::Send(ticket, spare) => {
                let again = spare.map(|spare| (self.clone(), spare));
                OutboundFuture::first(self.inner.call(request), ticket, again)
            }
            Step::Answer(answer) => {
                OutboundFuture::later(std::future::ready(answer.map(|response| response.map(ResponseBody::own))))
            }
            Step::Wait(namespace) => {
                let this = self.clone();
                OutboundFuture::later(async move {
                    this.layer.node.follow(&namespace).await;
                    this.persist(request, None).await
                })
            }
        }
    }
}

impl<S> Outbound<S> {
    /// Tries one instance after another.
    pub(super) async fn persist<B: Resend, Out>(
        mut self,
        mut request: Request<B>,
        mut earlier: Option<Failed>,
    ) -> Result<Response<ResponseBody<Out>>, CallError>
    where
        S: Service<Request<B>, Response = Response<Out>, Error: Into<BoxError>>,
        Out: Body<Data = Bytes>,
    {
        let mut tried = Vec::new();
        loop {
            tried.extend(earlier.as_ref().map(|failed| failed.endpoint.clone()));
            let (ticket, last_error) = earlier.map(|failed| (failed.ticket, failed.error)).unzip();
            let (ticket, spare) = match self.layer.prepare(&mut request, &tried, ticket) {
                Step::Send(ticket, spare) => (ticket, spare.filter(|_| tried.len() + 1 < MOST_TRIES)),
                Step::Answer(answer) => {
                    return answer
                        .map(|response| response.map(ResponseBody::own))
                        .map_err(|error| last_error.unwrap_or(error));
                }
                Step::Wait(namespace) => {
                    return Err(CallError::NoInstance(format!("the namespace {namespace}, which could not be read,")));
                }
            };
            let sending = self.inner.ready().await.map_err(Into::into).map(|inner| inner.call(request));
            let error = match sending {
                Ok(sending) => match sending.await {
                    Ok(response) => return Ok(ticket.watch(response)),
                    Err(error) => error.into(),
                },
                Err(error) => error,
            };
            let (again, failed) = Setback { ticket, spare, error }.recover(Some(&self.layer))?;
            (request, earlier) = (again, Some(failed));
        }
    }
}

impl OutboundLayer {
    /// Chooses where the request goes, asks the rules, and addresses and signs it. A retry to the same service goes on
    /// with its `ticket`, so that it is one call to the rules and the counts.
    #[inline(always)]
    fn prepare<B: Resend>(&self, request: &mut Request<B>, tried: &[Endpoint], mut ticket: Option<Ticket>) -> Step<B> {
        let (now, Glance { is_grpc, token, has_others: has_own_headers }) =
            (clock::now(), Glance::at(request.headers()));
        let has_token = token.is_some();
        let route = self.route(request, has_own_headers, tried, now);
        let callee = match &route {
            Ok(Route::Instance(lease)) => Some(&*lease.endpoint().callee.name),
            Ok(Route::External(host)) => Some(&**host),
            Ok(Route::Vacant(service)) => Some(&**service),
            Ok(Route::Unread(_)) | Err(_) => None,
        };
        if let Some(mut other) = ticket.take_if(|_| tried.last().map(|endpoint| &*endpoint.callee.name) != callee) {
            other.finish(Verdict::Broken);
        }
        let mut ticket = match (ticket, callee) {
            (Some(ticket), _) => ticket,
            (None, Some(callee)) => match self.admit(request, callee, is_grpc, now) {
                Ok(ticket) => ticket,
                Err(refusal) => return Step::answer(Ok(refusal.response(is_grpc))),
            },
            (None, None) => {
                return match route {
                    Ok(Route::Unread(namespace)) => Step::Wait(namespace),
                    other => Step::answer(Err(other.err().expect("every other route has a callee"))),
                };
            }
        };
        let lease = match route {
            Ok(Route::Instance(lease)) => Some(lease),
            Ok(Route::Vacant(service)) => {
                ticket.finish(Verdict::Broken);
                return Step::answer(Err(CallError::NoInstance(service)));
            }
            _ => None,
        };
        let has_others = lease.as_ref().is_some_and(Lease::has_others);
        let spare = match has_others.then(|| request.body_mut().spare()) {
            Some(Some(body)) => Some((Head::of(request), body)),
            _ => None,
        };
        if has_token {
            request.headers_mut().remove(TOKEN);
        }
        if has_own_headers {
            headers::remove_others(request.headers_mut());
        }
        if let Some(endpoint) = lease.as_ref().map(Lease::endpoint) {
            route::address(request, endpoint.authority.clone());
            if let Some(token) = &endpoint.callee.token {
                // A map that is full, which no server would take, goes without.
                let _ = request.headers_mut().try_insert(TOKEN, token.clone());
            }
        }
        ticket.swap_lease(lease);
        Step::Send(ticket, spare)
    }

    #[inline(always)]
    fn admit<B>(&self, request: &Request<B>, callee: &str, grpc: bool, now: Moment) -> Result<Ticket, Refusal> {
        let visit = Visit { call: Call::new(request, Caller::default()), matched: None, grpc, callee: Some(callee) };
        Ticket::ask(&self.node.state().outbound, &visit, now)
    }
}

impl<B> Step<B> {
    #[cold]
    fn answer(answer: Result<Response<Bytes>, CallError>) -> Self {
        Self::Answer(Box::new(answer))
    }
}

impl<B> Setback<B> {
    /// The request to try elsewhere, if that is safe: it was never sent, or it is idempotent and the budget allows.
    pub(super) fn recover(self, layer: Option<&OutboundLayer>) -> Result<(Request<B>, Failed), CallError> {
        let Self { mut ticket, spare, error } = self;
        let error = CallError::Transport(error);
        let unsent = error.is_connect();
        let endpoint = ticket.swap_lease(None).map(|lease| {
            let endpoint = lease.endpoint().clone();
            if unsent {
                endpoint.health.eject(clock::now())
            } else {
                lease.finish(Verdict::Broken)
            }
            endpoint
        });
        let request = spare.and_then(|(head, body)| head.with(body.take()?));
        let in_budget = || layer.is_some_and(|layer| layer.node.state().retries.spend());
        match request.filter(|request| unsent || (request.method().is_idempotent() && in_budget())).zip(endpoint) {
            Some((request, endpoint)) => Ok((request, Failed { ticket, endpoint, error })),
            None => {
                ticket.finish(Verdict::Broken);
                Err(error)
            }
        }
    }
}
