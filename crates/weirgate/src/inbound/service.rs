use std::{
    mem,
    net::{IpAddr, SocketAddr},
    sync::Once,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body::Body;
use tower_service::Service;
use weirgate_core::{
    Problem,
    engine::{self, Call},
    gate::Visit,
    traffic::Outcome,
};

use super::{InboundLayer, hints::Hints};
use crate::{
    ResponseBody, ResponseFuture, caller, clock,
    headers::{self, CALLER, Glance, TOKEN},
    passage::Ticket,
    state::State,
};

/// A service behind [`InboundLayer`].
#[derive(Clone, Debug)]
pub struct Inbound<S> {
    pub(super) inner: S,
    pub(super) layer: InboundLayer,
}

impl<S, In, Out> Service<Request<In>> for Inbound<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: Body<Data = Bytes>,
{
    type Response = Response<ResponseBody<Out>>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    #[inline]
    fn call(&mut self, mut request: Request<In>) -> Self::Future {
        match self.layer.admit(&mut request) {
            Ok(mut ticket) => {
                let inner = ticket.enter(|| self.inner.call(request));
                ResponseFuture::passing(ticket, inner)
            }
            Err(response) => ResponseFuture::refused(response),
        }
    }
}

impl InboundLayer {
    /// Names the caller, asks the rules, and leaves the request as the app is to see it.
    #[inline(always)]
    fn admit<B>(&self, request: &mut Request<B>) -> Result<Ticket, Response<Bytes>> {
        let (state, now) = (self.node.state(), clock::now());
        let mut copy = state.directory.copy();
        let directory = copy.load();
        let Glance { is_grpc: grpc, token, has_others } = Glance::at(request.headers());
        let hints = Hints::of(request.extensions());
        let has_token = token.is_some();
        let signed = token.and_then(|token| directory.fleet.verify(token, state, now));
        let address = self.source(hints.peer, request.headers());
        let verified = hints.caller.or(signed.as_deref()).or_else(|| directory.book.get(address?));
        let name = verified.or_else(|| directory.fleet.resident(address?)).map(|caller| caller.name());
        let caller = engine::Caller { name, inferred: name.is_some() && verified.is_none(), address };
        let call = Call::new(request, caller).sent_to(hints.original.unwrap_or(request.uri()));
        let visit = Visit { call, matched: hints.matched, grpc, callee: None };
        if !state.is_serving() {
            return Err(turn_away(state, &visit));
        }
        let ticket = match Ticket::ask(&state.inbound, &visit, now) {
            Ok(ticket) => ticket,
            Err(refusal) => return Err(refusal.response_in(mem::take(request.headers_mut()), grpc)),
        };
        let header = verified.map(|verified| verified.header.clone());
        if let Some(caller) = verified.filter(|_| self.caller_extension).cloned() {
            request.extensions_mut().insert(caller);
        }
        let headers = request.headers_mut();
        if has_token {
            headers.remove(TOKEN);
        }
        if has_others {
            headers::remove_others(headers);
        }
        // A map that is full, which no server lets a request reach, goes without.
        header.map(|header| headers.try_insert(CALLER, header));
        Ok(ticket)
    }

    #[inline(always)]
    fn source(&self, hinted: Option<&SocketAddr>, headers: &HeaderMap) -> Option<IpAddr> {
        let state = self.node.state();
        let Some(peer) = self.peer.or_else(|| hinted.map(|peer| peer.ip().to_canonical())) else {
            warn_of_no_peer();
            return None;
        };
        if state.trusts_proxy(peer) { caller::source(peer, headers, |hop| state.trusts_proxy(hop)) } else { Some(peer) }
    }
}

#[cold]
fn turn_away(state: &State, visit: &Visit<'_>) -> Response<Bytes> {
    state.inbound.turn_away(visit, Outcome::Degraded);
    let cause = "this instance has no rules yet, since its Weirgate store is away";
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause).response(visit.grpc)
}

fn warn_of_no_peer() {
    static WARN: Once = Once::new();
    WARN.call_once(|| {
        tracing::warn!(
            "requests come with no peer address, so no network or address-book name matches them; serve axum with \
             into_make_service_with_connect_info::<SocketAddr>(), or use InboundLayer::peer"
        );
    });
}
