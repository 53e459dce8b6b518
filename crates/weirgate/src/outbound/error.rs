use std::{error::Error, io};

use tower::BoxError;

/// Why a call got no response. A refusal by one of this service's own rules is a response, not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The destination is Weirgate's to resolve, and nothing active answers to it.
    #[error("{0} has no live instance; `weirgate instances --all` shows what became of them")]
    NoInstance(String),
    /// The request does not say where it is going in a way that can be read.
    #[error("{0}")]
    Destination(String),
    /// The client beneath the layer failed.
    #[error("the call failed: {0}")]
    Transport(#[source] BoxError),
}

impl CallError {
    /// Whether no connection was made, so that the request has certainly not been sent.
    pub fn is_connect(&self) -> bool {
        let Self::Transport(error) = self else { return false };
        let mut causes = std::iter::successors(Some(&**error as &(dyn Error + 'static)), |error| (*error).source());
        causes.any(|cause| {
            cause.downcast_ref::<hyper_util::client::legacy::Error>().is_some_and(|error| error.is_connect())
                || cause
                    .downcast_ref::<io::Error>()
                    .is_some_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        })
    }
}
