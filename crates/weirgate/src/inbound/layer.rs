use std::net::{IpAddr, SocketAddr};

use tower_layer::Layer;

use super::Inbound;
use crate::Node;

/// Counts requests and enforces the rules. From [`Node::inbound`].
///
/// A refusal is a response, so the service's errors pass through as they are. A verified caller's name reaches the app
/// in the `weirgate-caller` header.
#[derive(Clone, Debug)]
pub struct InboundLayer {
    pub(super) node: Node,
    pub(super) peer: Option<IpAddr>,
    pub(super) caller_extension: bool,
}

impl InboundLayer {
    /// For the requests of one connection, from `peer`. axum (with `into_make_service_with_connect_info`) and tonic
    /// tell the layer that themselves.
    #[must_use]
    pub fn peer(self, peer: SocketAddr) -> Self {
        Self { peer: Some(peer.ip().to_canonical()), ..self }
    }

    /// Also gives the app each verified caller as a [`Caller`](crate::Caller) extension, for one allocation a request.
    #[must_use]
    pub fn with_caller_extension(self) -> Self {
        Self { caller_extension: true, ..self }
    }

    pub(crate) fn new(node: Node) -> Self {
        Self { node, peer: None, caller_extension: false }
    }
}

impl<S> Layer<S> for InboundLayer {
    type Service = Inbound<S>;

    fn layer(&self, inner: S) -> Inbound<S> {
        Inbound { inner, layer: self.clone() }
    }
}
