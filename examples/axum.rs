//! An axum service behind the inbound layer.
//!
//! ```sh
//! export WEIRGATE_STORE=sqlite:demo.db
//! cargo run --example axum &
//! curl localhost:3000/orders/7
//! cargo run -- traffic --service orders
//! ```

use std::{env, error::Error, net::SocketAddr};

use axum::{Router, extract::Path, routing::get};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use weirgate::Node;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:3000").await?;
    let store = env::var("WEIRGATE_STORE").unwrap_or("redis://localhost".into());
    let node = Node::builder("orders").store(store).advertise(listener.local_addr()?).start().await?;

    let app = Router::new().route("/orders/{id}", get(show)).layer(node.inbound());

    let (leaving, mut terminate) = (node.clone(), signal(SignalKind::terminate())?);
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(async move {
            terminate.recv().await;
            leaving.leave().await;
        })
        .await?;
    node.shutdown().await;
    Ok(())
}

async fn show(Path(id): Path<u64>) -> String {
    format!("order {id}\n")
}
