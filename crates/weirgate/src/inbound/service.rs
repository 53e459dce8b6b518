use std::{
    net::IpAddr,
    sync::Once,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::Body;
use tower_service::Service;
use weirgate_core::{
    Problem,
    engine::{self, Call},
    gate::Visit,
    traffic::Outcome,
};

use super::{InboundLayer, hints};
use crate::{
    Caller, ResponseBody, ResponseFuture, caller, clock,
    headers::{self, CALLER},
    is_grpc,
    passage::Ticket,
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
        let state = self.layer.node.state();
        let (directory, now) = (state.directory.load(), clock::now());
        let token = if headers::has_own(request.headers()) { headers::take_own(request.headers_mut()) } else { None };
        let signed = token.and_then(|token| directory.fleet.verify(&token, state, now));
        let address = self.layer.source(&request);
        let verified =
            request.extensions().get::<Caller>().or(signed.as_ref()).or_else(|| directory.book.get(address?));
        let name = verified.or_else(|| directory.fleet.resident(address?)).map(Caller::name);
        let caller = engine::Caller { name, inferred: name.is_some() && verified.is_none(), address };

        let grpc = is_grpc(request.headers());
        let (matched, original) = hints::routing(request.extensions());
        let call = Call::new(&request, caller).sent_to(original.unwrap_or(request.uri()));
        let visit = Visit { call, matched, grpc, callee: None };
        if !state.is_serving() {
            let cause = "this instance has no rules yet, since its Weirgate store is away";
            let problem = Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause);
            state.inbound.turn_away(&visit, Outcome::Degraded);
            return ResponseFuture::refused(problem.response(grpc));
        }
        let mut ticket = match state.inbound.enter(&visit, now) {
            Ok(passage) => Ticket::new(passage, request.method(), grpc),
            Err(refusal) => return ResponseFuture::refused(refusal.response(grpc)),
        };
        if let Some(verified) = verified {
            let (header, extension) = (verified.header.clone(), self.layer.caller_extension.then(|| verified.clone()));
            // A map that is full, which no server lets a request reach, goes without.
            let _ = request.headers_mut().try_insert(CALLER, header);
            extension.map(|caller| request.extensions_mut().insert(caller));
        }
        drop(directory);
        let inner = ticket.enter(|| self.inner.call(request));
        ResponseFuture::passing(ticket, inner)
    }
}

impl InboundLayer {
    #[inline]
    fn source<B>(&self, request: &Request<B>) -> Option<IpAddr> {
        static WARN: Once = Once::new();
        let state = self.node.state();
        match self.peer.or_else(|| hints::peer(request.extensions())) {
            Some(peer) if state.trusts_proxy(peer) => {
                caller::source(peer, request.headers(), |hop| state.trusts_proxy(hop))
            }
            Some(peer) => Some(peer),
            None => {
                WARN.call_once(|| {
                    tracing::warn!(
                        "requests come with no peer address, so no network or address-book name matches them; serve \
                         axum with into_make_service_with_connect_info::<SocketAddr>(), or use InboundLayer::peer"
                    );
                });
                None
            }
        }
    }
}
