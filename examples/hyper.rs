//! A plain hyper service with no store: its rules are in the code, and its counts are at `/metrics`.
//!
//! ```sh
//! cargo run --example hyper &
//! curl localhost:3001/hello/[1-8] localhost:3001/metrics
//! ```

use std::{convert::Infallible, error::Error};

use http::{Request, Response};
use hyper::{body::Incoming, server::conn::http1};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::net::TcpListener;
use tower::{Layer, service_fn};
use weirgate::Node;

const RULES: &str = r#"
[rules.hello-cap]
kind = "limit"
route = "GET /hello/{id}"
limit = "5/10s"
per = "address"
"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:3001").await?;
    let node = Node::builder("greeter").rules(RULES).start().await?;
    loop {
        let (stream, peer) = listener.accept().await?;
        let metrics = node.clone();
        let app = service_fn(move |request: Request<Incoming>| {
            let text = if request.uri().path() == "/metrics" { metrics.metrics() } else { "hello\n".to_owned() };
            async { Ok::<_, Infallible>(Response::new(text)) }
        });
        let service = TowerToHyperService::new(node.inbound().peer(peer).layer(app));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}
