use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use prometheus_client::{encoding::text, registry::Registry};
use tokio::time::{sleep, timeout};
use weirgate_store::registry::Status;

use crate::{
    Builder, Collector, InboundLayer, NotReady, OutboundLayer,
    state::{Presence, State},
    sync::Background,
};

const LEAVE_PATIENCE: Duration = Duration::from_secs(2);
const NOTICE: Duration = Duration::from_millis(500);

/// Weirgate's state in one instance of a service: the handle behind the layers.
///
/// Clones share that state. It keeps in touch with the store until [`shutdown`](Self::shutdown), or until the last
/// clone and the last layer are dropped.
#[derive(Clone)]
pub struct Node(Arc<Handle>);

struct Handle {
    state: Arc<State>,
    background: Background,
}

impl Node {
    /// The settings for a node of this service.
    pub fn builder(service: impl Into<String>) -> Builder {
        Builder::new(Some(service.into()))
    }

    /// The settings for a client that is no service, such as a script. It can look instances up and call them. It
    /// registers nothing and signs nothing, and is `_Client_` in the topology.
    pub fn anonymous() -> Builder {
        Builder::new(None)
    }

    /// The layer that counts requests to this service and enforces its rules.
    pub fn inbound(&self) -> InboundLayer {
        InboundLayer::new(self.clone())
    }

    /// The layer that finds, signs, counts and limits this service's calls to others.
    pub fn outbound(&self) -> OutboundLayer {
        OutboundLayer::new(self.clone())
    }

    /// Says whether the app can serve. An unhealthy instance is not ready and is not offered to callers. When it
    /// recovers, its breakers close.
    pub fn set_healthy(&self, healthy: bool) {
        let (from, to) =
            if healthy { (Presence::Unhealthy, Presence::Healthy) } else { (Presence::Healthy, Presence::Unhealthy) };
        self.state().presence.send_if_modified(|presence| {
            if *presence != from {
                return false;
            }
            if healthy {
                self.state().engine.reset_breakers();
            }
            *presence = to;
            true
        });
    }

    /// Whether this instance should get traffic, for a readiness probe.
    pub fn readiness(&self) -> Result<(), NotReady> {
        match *self.state().presence.borrow() {
            Presence::Leaving => Err(NotReady::Leaving),
            _ if !self.state().is_serving() => Err(self.state().no_rules()),
            Presence::Unhealthy => Err(NotReady::Unhealthy),
            Presence::Healthy => Ok(()),
        }
    }

    /// The node's metrics, to register with a `prometheus_client` registry.
    pub fn collector(&self) -> Collector {
        Collector(Arc::clone(&self.0.state))
    }

    /// The node's metrics alone, in the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(self.collector()));
        let mut out = String::new();
        text::encode(&mut out, &registry).expect("a string takes any text");
        out
    }

    /// Whether `address` is among the [trusted proxies](Builder::trusted_proxy).
    pub fn trusts_proxy(&self, address: IpAddr) -> bool {
        self.state().trusts_proxy(address.to_canonical())
    }

    /// Takes this instance off the lists, gives callers half a second to notice, and goes on serving. Await it before
    /// you stop accepting requests. It waits two seconds at most for the store.
    pub async fn leave(&self) {
        let mut listed = self.state().listed.subscribe();
        let was_listed = *listed.borrow() == Some(Status::Active);
        self.state().presence.send_replace(Presence::Leaving);
        if was_listed
            && timeout(LEAVE_PATIENCE, listed.wait_for(|status| *status != Some(Status::Active))).await.is_ok()
        {
            sleep(NOTICE).await;
        }
    }

    /// Leaves, sends the last counts and stops the background work. It waits five seconds at most for the store.
    ///
    /// Call it once the server has finished its requests. Any later ones still get the rules, but reach no store.
    pub async fn shutdown(&self) {
        self.state().presence.send_replace(Presence::Leaving);
        self.0.background.stop().await;
    }

    pub(crate) fn new(state: Arc<State>, background: Background) -> Self {
        Self(Arc::new(Handle { state, background }))
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        &self.0.state
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({})", self.state().id)
    }
}
