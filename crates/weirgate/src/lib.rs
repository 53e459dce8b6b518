//! Tower layers that count the calls between services and enforce rules on them.
//!
//! A [`Node`] is Weirgate's state in one running instance. Its [inbound](Node::inbound) layer counts requests by route
//! and caller, and enforces the service's rules. Its [outbound](Node::outbound) layer sends `http://payments/...` to a
//! live instance, signed. Both work from local memory alone, which a background thread keeps in step with the store.
//!
//! ```no_run
//! # #[cfg(feature = "axum")]
//! # async fn serve(address: std::net::SocketAddr) -> Result<(), Box<dyn std::error::Error>> {
//! use axum::{Router, routing::get};
//! use weirgate::{ClientSettings, Node};
//!
//! let node = Node::builder("orders").store("redis://localhost").advertise(address).start().await?;
//! let app: Router = Router::new().route("/orders/{id}", get(async || "an order")).layer(node.inbound());
//! let charge = node.client(ClientSettings::default()).get("http://payments/charges/7").await?;
//! node.shutdown().await;
//! # Ok(()) }
//! ```
//!
//! | feature | gives |
//! |---|---|
//! | `axum` (default) | axum's matched path as the route's name, and its peer address |
//! | `tonic` (default) | tonic's peer address, and its body in the outbound layer |
//! | `reqwest` | `Node::reqwest` |
//! | `sqlite` | the `sqlite:PATH` store |

mod advertise;
mod builder;
mod caller;
mod client;
mod clock;
mod directory;
mod discovery;
mod error;
mod headers;
mod inbound;
mod latest;
mod metrics;
mod node;
mod outbound;
mod passage;
mod reused;
mod state;
mod sync;

pub use builder::Builder;
pub use caller::Caller;
pub use client::{Client, ClientBody, ClientSettings};
pub use error::{Error, NotReady};
pub use inbound::{Inbound, InboundLayer};
pub use metrics::Collector;
pub use node::Node;
pub use outbound::{CallError, Outbound, OutboundFuture, OutboundLayer, Resend, Spare};
pub use passage::{ResponseBody, ResponseFuture, is_grpc};
pub use sync::default_state_dir;
pub use weirgate_core::{
    Problem,
    discovery::{Balance, Filter, Instance},
};
pub use weirgate_store::traffic::Retention;
