//! Follows a permitted request to its end, which may be in the response's head, in its trailers or nowhere.

mod body;
mod future;
mod grpc;
mod ticket;

pub use body::ResponseBody;
pub use future::ResponseFuture;
pub use grpc::is_grpc;
pub(crate) use grpc::needs_trailers;
pub(crate) use ticket::Ticket;
