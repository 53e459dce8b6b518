//! Tower layers that count the calls between services and enforce rules on them.

mod builder;
mod caller;
mod clock;
mod error;
mod inbound;
mod metrics;
mod node;
mod passage;
mod state;
mod sync;

pub use builder::Builder;
pub use caller::Caller;
pub use error::{Error, NotReady};
pub use inbound::{Inbound, InboundLayer};
pub use metrics::Collector;
pub use node::Node;
pub use passage::{ResponseBody, ResponseFuture, is_grpc};
pub use weirgate_core::Problem;
pub use weirgate_store::traffic::Retention;
