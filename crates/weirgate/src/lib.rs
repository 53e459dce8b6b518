//! Tower layers that count the calls between services and enforce rules on them.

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
mod metrics;
mod node;
mod outbound;
mod passage;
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
pub use weirgate_core::{
    Problem,
    discovery::{Balance, Filter, Instance},
};
pub use weirgate_store::traffic::Retention;
