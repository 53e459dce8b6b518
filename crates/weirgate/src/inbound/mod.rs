//! The layer on requests to this service.

mod hints;
mod layer;
mod service;

pub use layer::InboundLayer;
pub use service::Inbound;
