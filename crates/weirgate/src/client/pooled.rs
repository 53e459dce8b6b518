use std::{
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response, Uri};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use tower::{BoxError, ServiceExt};
use tower_layer::Layer;
use tower_service::Service;
use weirgate_core::discovery::Balance;

use super::transport::Transport;
use crate::{CallError, Node, Outbound, ResponseBody};

/// The body of a [`Client`]'s response.
pub type ClientBody = ResponseBody<AnyBody>;
pub(super) type AnyBody = UnsyncBoxBody<Bytes, BoxError>;

/// A pooled client behind the outbound layer: HTTP/2 for gRPC, and HTTP/1.1 for all else. It has no TLS.
///
/// From [`Node::client`]. Clones share the pool. tonic takes it as `MyClient::with_origin(client, "http://payments")`.
#[derive(Clone)]
pub struct Client(Outbound<Transport>);

/// The settings of a [`Client`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientSettings {
    /// The most HTTP/1.1 connections to one instance. Further calls wait their turn. The default is 512.
    pub connections_per_instance: usize,
    /// How long a connection may take to open, before another instance is tried. The default is 2 s.
    pub connect_timeout: Duration,
    /// How long one try may wait for the response's head, from the last of its body that was sent. The default is 60 s.
    /// gRPC calls are left to their own deadlines.
    pub timeout: Duration,
    /// How long an unused connection is kept. The default, 4 s, is less than common servers allow.
    pub idle_timeout: Duration,
    /// How to choose among instances.
    pub balance: Balance,
}

impl Node {
    /// A pooled client with the outbound layer in place.
    pub fn client(&self, settings: ClientSettings) -> Client {
        Client(self.outbound().balance(settings.balance).layer(Transport::new(settings)))
    }
}

impl Client {
    /// Sends a request.
    pub fn request<B>(&self, request: Request<B>) -> BoxFuture<'static, Result<Response<ClientBody>, CallError>>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        Box::pin(self.0.clone().oneshot(request.map(|body| body.map_err(Into::into).boxed_unsync())))
    }

    /// Sends a GET.
    pub async fn get(&self, url: &str) -> Result<Response<ClientBody>, CallError> {
        let mut request = Request::new(AnyBody::default());
        *request.uri_mut() =
            url.parse::<Uri>().map_err(|error| CallError::Destination(format!("{url:?} is not a URL: {error}")))?;
        self.request(request).await
    }
}

impl<B> Service<Request<B>> for Client
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<ClientBody>;
    type Error = CallError;
    type Future = BoxFuture<'static, Result<Self::Response, CallError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), CallError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        self.request(request)
    }
}

impl Default for ClientSettings {
    fn default() -> Self {
        Self {
            connections_per_instance: 512,
            connect_timeout: Duration::from_secs(2),
            timeout: Duration::from_secs(60),
            idle_timeout: Duration::from_secs(4),
            balance: Balance::default(),
        }
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
