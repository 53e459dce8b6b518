//! The Rust that the docs show, with what it takes to compile it. A test checks that no line of theirs is missing.

use std::{error::Error, net::SocketAddr};

use axum::{Router, routing::get};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tonic::transport::Server;
use tower::Layer;
use weirgate::{ClientSettings, Filter, Instance, Node};

type Outcome = Result<(), Box<dyn Error>>;

/// The inbound layer, on each kind of server.
pub async fn serving(listener: TcpListener, address: SocketAddr, peer_address: SocketAddr) -> Outcome {
    let node = Node::builder("orders").store("redis://localhost").advertise(address).start().await?;

    let app = Router::new().route("/orders/{id}", get(show)).layer(node.inbound());
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?;

    let (_, service) = tonic_health::server::health_reporter();
    Server::builder().layer(node.inbound()).add_service(service).serve(address).await?;

    let service = Router::<()>::new();
    let service = TowerToHyperService::new(node.inbound().peer(peer_address).layer(service));
    drop(service);

    node.shutdown().await;
    Ok(())
}

/// Finding instances, and calling one.
pub async fn calling(node: Node, connect: fn(&Instance) -> Router) -> Outcome {
    let filter = Filter::default().service("payments").region("eu");
    let all = node.lookup(&filter).await;
    let one = node.lookup_one(&filter).await;
    let changes = node.discover(filter, connect);
    let charge = node.client(ClientSettings::default()).get("http://payments/charges/7").await?;
    drop((all, one, changes, charge));
    Ok(())
}

async fn show() {}
