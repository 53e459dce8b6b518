//! Why a message cannot be read or written whole.

use std::io;

use crate::{BoxError, fields::MOST_FIELDS};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Flaw {
    #[error("the connection closed before the message ended")]
    Closed,
    #[error("the connection closed: {0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Syntax(httparse::Error),
    #[error("{0}")]
    Form(&'static str),
    #[error("its head is over {0} bytes (--max-header-size) or {MOST_FIELDS} fields")]
    TooLarge(usize),
    #[error("its target is over 65,534 bytes")]
    LongTarget,
    #[error("{0}")]
    Http2(Box<h2::Error>),
    #[error("{0}")]
    Other(BoxError),
}

impl Flaw {
    pub(crate) fn is_closure(&self) -> bool {
        matches!(self, Self::Closed | Self::Io(_))
    }

    /// The code with which the peer reset the message's HTTP/2 stream.
    pub(crate) fn reset(&self) -> Option<h2::Reason> {
        match self {
            Self::Http2(error) if error.is_reset() && error.is_remote() => error.reason(),
            _ => None,
        }
    }
}

impl From<h2::Error> for Flaw {
    fn from(error: h2::Error) -> Self {
        Self::Http2(error.into())
    }
}

impl From<std::convert::Infallible> for Flaw {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

impl From<BoxError> for Flaw {
    fn from(error: BoxError) -> Self {
        error.downcast().map_or_else(Self::Other, |flaw| *flaw)
    }
}
