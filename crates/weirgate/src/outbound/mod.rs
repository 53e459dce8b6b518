//! The layer on calls that this service makes.

mod error;
mod future;
mod head;
mod layer;
mod lease;
mod resend;
mod route;
mod service;

pub use error::CallError;
pub use future::OutboundFuture;
pub use layer::OutboundLayer;
pub(crate) use lease::Lease;
pub use resend::{Resend, Spare};
pub use service::Outbound;
