//! The least that puts an axum service behind the inbound layer. It needs Redis on this machine.

use std::{error::Error, net::SocketAddr};

use axum::{Router, routing::get};
use tokio::net::TcpListener;
use weirgate::Node;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:3000").await?;
    let address = listener.local_addr()?;
    let node = Node::builder("orders").store("redis://localhost").advertise(address).start().await?;
    let app = Router::new().route("/orders/{id}", get(async || "an order")).layer(node.inbound());
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?;
    Ok(())
}
