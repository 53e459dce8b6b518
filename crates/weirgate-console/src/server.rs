//! A console's start and end.

use std::{collections::BTreeSet, net::SocketAddr, sync::Arc, time::Duration};

use axum::{middleware::from_fn_with_state, serve::ListenerExt};
use tokio::{
    net::TcpListener,
    sync::{Semaphore, oneshot},
    task::JoinSet,
    time::timeout,
};
use weirgate::Node;
use weirgate_store::Store;

use crate::{
    Config, Error, PublicUrl,
    access::{self, Door},
    alerts::{self, Alerts},
    api,
    context::{Context, Shared, random_hex},
    pages,
};

/// The name that consoles register under.
pub(crate) const SERVICE: &str = "weirgate-console";
/// The label that holds a console's id.
pub(crate) const ID_LABEL: &str = "console";
const SURVEYS_AT_ONCE: usize = 4;
const DRAIN: Duration = Duration::from_secs(3);

/// A running console. Dropping it stops it at once.
pub struct Console {
    context: Shared,
    address: SocketAddr,
    node: Node,
    stop: oneshot::Sender<()>,
    server: JoinSet<()>,
    background: JoinSet<()>,
}

impl Console {
    /// Starts to serve, on the current tokio runtime. It does so also while the store is away.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let store = Store::open(&config.store)?;
        let cannot_listen = |error| Error::Listen(config.listen, error);
        let listener = TcpListener::bind(config.listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let door = Door::open(&store, &config).await?;
        let id = random_hex(8);
        let node = Node::builder(SERVICE)
            .namespace(config.namespace.as_str())
            .store(&config.store)
            .state_dir(&config.state_dir)
            .version(env!("CARGO_PKG_VERSION"))
            .label(ID_LABEL, &id)
            .fail_open(true)
            .advertise(address)
            .start()
            .await?;

        let context = Arc::new(Context {
            id,
            alerts: Alerts::new(&store, config.destinations),
            store,
            url: config.url.unwrap_or_else(|| PublicUrl::of(address)),
            hosts: config.hosts,
            door,
            surveys: Semaphore::new(SURVEYS_AT_ONCE),
            namespaces: BTreeSet::from([config.namespace.clone()]).into(),
            home: config.namespace,
            store_error: Default::default(),
            skew: Default::default(),
        });
        let mut background = JoinSet::new();
        let shared = Arc::clone(&context);
        background.spawn(async move { shared.follow_namespaces().await });
        alerts::start(&context, address, &mut background);

        let guard = from_fn_with_state(Arc::clone(&context), access::keep_out_other_sites);
        let app = api::router(&context).fallback_service(pages::router()).layer(guard);
        let (stop, stopped) = oneshot::channel::<()>();
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let serving = axum::serve(listener, app).with_graceful_shutdown(async { _ = stopped.await });
        let mut server = JoinSet::new();
        server.spawn(async { _ = serving.await });
        Ok(Self { context, address, node, stop, server, background })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where people reach it.
    pub fn url(&self) -> &PublicUrl {
        &self.context.url
    }

    /// Its own token, which is an admin's.
    pub fn token(&self) -> &str {
        self.context.door.own_token()
    }

    /// The link that logs a browser in with [that token](Self::token).
    pub fn login_link(&self) -> String {
        self.url().login_link(self.token())
    }

    /// Finishes the requests and notices under way, for three seconds at most, and leaves the registry.
    pub async fn shutdown(mut self) {
        drop(self.stop);
        // A notice that is on its way gets its time, so that no other console sends it again.
        let finish = async { tokio::join!(self.server.join_next(), self.context.alerts.stop_sending()) };
        let _stopped = timeout(DRAIN, finish).await;
        self.background.shutdown().await;
        let _ = tokio::join!(timeout(DRAIN, alerts::leave(&self.context)), self.node.shutdown());
    }
}
