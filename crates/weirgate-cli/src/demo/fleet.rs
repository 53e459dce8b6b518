//! Starting and stopping the demo's services.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use axum::Router;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};
use weirgate::{Builder, Client, ClientSettings, Node};
use weirgate_core::{Name, ServiceId, document::Entry};
use weirgate_store::{Error, Store, rules::Ledger};

use super::{apps, callers, sidecar::Sidecar};

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);
const REGIONS: [&str; 2] = ["eu", "us"];

pub(super) struct Fleet {
    store: String,
    folder: PathBuf,
    nodes: Vec<Node>,
    tasks: JoinSet<()>,
    sidecar: Option<Sidecar>,
}

impl Fleet {
    pub(super) fn new(store: String, folder: PathBuf) -> Self {
        Self { store, folder, nodes: Vec::new(), tasks: JoinSet::new(), sidecar: None }
    }

    /// Starts each service after those that it calls, and then the traffic.
    pub(super) async fn start(&mut self) -> anyhow::Result<()> {
        self.write_rules().await?;
        let sidecar = self.sidecar.insert(Sidecar::start(&self.store, &self.folder)?);
        sidecar.wait_until_listed(&Store::open(&self.store)?).await?;

        let bank = TcpListener::bind(ANY_PORT).await?;
        let bank_url = format!("http://localhost:{}", bank.local_addr()?.port());
        self.tasks.spawn(async { _ = axum::serve(bank, apps::bank()).await });
        self.serve(self.node("stock", 1).namespace("depot"), |_| apps::stock()).await?;
        self.serve(self.node("payments", 1).capability("cards"), |client| apps::payments(client, bank_url)).await?;
        for number in 1..=2 {
            self.serve(self.node("orders", number).calls_into("depot"), apps::orders).await?;
        }
        let mut fronts = Vec::new();
        for number in 1..=2 {
            fronts.push(self.serve(self.node("web", number), apps::web).await?);
        }

        let (billing, export) = (self.client("billing").await?, self.client("batch-export").await?);
        self.tasks.spawn(callers::shoppers(fronts));
        self.tasks.spawn(callers::billing(billing));
        self.tasks.spawn(callers::batch_export(export));
        Ok(())
    }

    pub(super) async fn stop(mut self) {
        self.tasks.shutdown().await;
        tokio::join!(join_all(self.nodes.iter().map(Node::shutdown)), join_all(self.sidecar.map(Sidecar::stop)));
    }

    fn node(&self, service: &str, number: usize) -> Builder {
        Node::builder(service)
            .store(&self.store)
            .state_dir(&self.folder)
            .instance_name(format!("{service}-{number}"))
            .version("1.4.2")
            .label("region", REGIONS[(number - 1) % REGIONS.len()])
    }

    async fn serve(&mut self, node: Builder, app: impl FnOnce(Client) -> Router) -> anyhow::Result<SocketAddr> {
        let listener = TcpListener::bind(ANY_PORT).await?;
        let address = listener.local_addr()?;
        let node = node.advertise(address).start().await?;
        let app = app(node.client(ClientSettings::default())).layer(node.inbound());
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        self.tasks.spawn(async { _ = axum::serve(listener, app).await });
        self.nodes.push(node);
        Ok(address)
    }

    /// A service that calls and is never called.
    async fn client(&mut self, service: &str) -> anyhow::Result<Client> {
        let node = self.node(service, 1).start().await?;
        let client = node.client(ClientSettings::default());
        self.nodes.push(node);
        Ok(client)
    }

    async fn write_rules(&self) -> anyhow::Result<()> {
        let (store, namespace) = (Store::open(&self.store)?, Name::default_namespace());
        let rules = |service| ServiceId::parse(service, &namespace).map(|service| store.rules(&service));
        add(store.addresses(&namespace), "shoppers", json!(["127.0.0.1"]), "Name the shop's visitors").await?;
        let breaker = json!({
            "kind": "breaker", "callee": "payments", "failure_rate": "50%", "min_requests": 5, "window": "20s",
        });
        add(rules("orders")?, "spare-payments", breaker, "Fail fast while payments is in trouble").await?;
        let whitelist = json!({"kind": "whitelist", "callers": ["orders", "billing", "refunds"]});
        add(rules("payments")?, "internal", whitelist, "Only these may charge a card").await?;
        let limit = json!({"kind": "limit", "route": "GET /products/{id}", "limit": "6/s", "mode": "shadow"});
        add(rules("web")?, "product-cap", limit, "See what a cap on product pages would refuse").await
    }
}

async fn add<E: Entry>(ledger: Ledger<E>, id: &str, entry: Value, note: &str) -> anyhow::Result<()> {
    let entry = E::from_value(&entry)?.to_value();
    ledger
        .edit("demo", note, |document| {
            document.insert(id.to_owned(), entry.clone());
            Ok::<_, Error>(())
        })
        .await?;
    Ok(())
}
