use tower_layer::Layer;
use weirgate_core::discovery::Balance;

use super::Outbound;
use crate::Node;

/// Sends each call to a live instance, signed, counted and under the rules. From [`Node::outbound`].
///
/// | URL | goes to |
/// |---|---|
/// | `http://payments/...` | the service `payments`, if this namespace knows one |
/// | `http://shop.payments.weirgate/...` | `payments` in the namespace `shop` |
/// | `http://pdf.weirgate-any/...` | any service with the capability `pdf` |
/// | any other host | that host, unsigned, unless it is the address of a registered instance |
///
/// A `weirgate-select: region=eu, version=2.1` header narrows the choice. Put nothing that follows redirects beneath
/// this layer: it would take the token along.
#[derive(Clone, Debug)]
pub struct OutboundLayer {
    pub(super) node: Node,
    pub(super) balance: Balance,
}

impl OutboundLayer {
    /// How to choose among instances. The default is weighted round-robin.
    #[must_use]
    pub fn balance(self, balance: Balance) -> Self {
        Self { balance, ..self }
    }

    pub(crate) fn new(node: Node) -> Self {
        Self { node, balance: Balance::default() }
    }
}

impl<S> Layer<S> for OutboundLayer {
    type Service = Outbound<S>;

    fn layer(&self, inner: S) -> Outbound<S> {
        Outbound { inner, layer: self.clone() }
    }
}
