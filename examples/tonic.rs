//! A tonic service behind the inbound layer. Its routes are its methods, and refusals are gRPC statuses.
//!
//! ```sh
//! WEIRGATE_STORE=sqlite:demo.db cargo run --example tonic
//! ```

use std::{env, error::Error};

use tonic::transport::{Server, server::TcpIncoming};
use weirgate::Node;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let incoming = TcpIncoming::bind("127.0.0.1:50051".parse()?)?.with_nodelay(Some(true));
    let store = env::var("WEIRGATE_STORE").unwrap_or("redis://localhost".into());
    let node = Node::builder("stock").store(store).advertise(incoming.local_addr()?).start().await?;

    let (_reporter, health) = tonic_health::server::health_reporter();
    let leave = async {
        let _ = tokio::signal::ctrl_c().await;
        node.leave().await;
    };
    Server::builder().layer(node.inbound()).add_service(health).serve_with_incoming_shutdown(incoming, leave).await?;
    node.shutdown().await;
    Ok(())
}
