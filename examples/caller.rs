//! Calls the `axum` and `tonic` examples by name, through the outbound layer. Start those two first.
//!
//! ```sh
//! export WEIRGATE_STORE=sqlite:demo.db
//! cargo run --example caller
//! cargo run -- topology
//! ```

use std::{env, error::Error};

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Empty};
use hyper_util::{client::legacy, rt::TokioExecutor};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tower::{ServiceBuilder, ServiceExt};
use weirgate::{ClientSettings, Node};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let store = env::var("WEIRGATE_STORE").unwrap_or("redis://localhost".into());
    let node = Node::builder("checkout").store(store).start().await?;

    // The layer on a client of your own.
    let hyper_client = legacy::Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let client = ServiceBuilder::new().layer(node.outbound()).service(hyper_client);
    let response = client.oneshot(Request::get("http://orders/orders/7").body(Empty::new())?).await?;
    println!("{:?}", response.into_body().collect().await?.to_bytes());

    // The ready client, which tonic can use too.
    let mut stock = HealthClient::with_origin(node.client(ClientSettings::default()), "http://stock".parse()?);
    println!("{:?}", stock.check(HealthCheckRequest::default()).await?.into_inner());

    node.shutdown().await;
    Ok(())
}
