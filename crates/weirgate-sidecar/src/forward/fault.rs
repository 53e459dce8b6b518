//! Why a request got no response from the app, and whose fault that is.

use std::{io, time::Duration};

use http::StatusCode;
use humantime::format_duration;

use crate::message::Flaw;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("cannot connect to the app: {0}")]
    Connect(io::Error),
    #[error("the app gave no usable response: {0}")]
    Exchange(Flaw),
    #[error("the app did not begin to respond within {} (--response-timeout)", format_duration(*.0))]
    AppSilent(Duration),
    #[error("the app's response cannot be passed on: {0}")]
    Unfit(&'static str),
    #[error("the request's body stopped for {} (--stall-timeout)", format_duration(*.0))]
    ClientSilent(Duration),
    #[error("the request is malformed: {0}")]
    Malformed(&'static str),
}

impl Fault {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::Connect(error) if error.kind() == io::ErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            Self::AppSilent(_) => StatusCode::GATEWAY_TIMEOUT,
            Self::Connect(_) | Self::Exchange(_) | Self::Unfit(_) => StatusCode::BAD_GATEWAY,
            Self::ClientSilent(_) => StatusCode::REQUEST_TIMEOUT,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
        }
    }

    /// The code with which the app reset the request's HTTP/2 stream.
    pub(super) fn reset(&self) -> Option<h2::Reason> {
        let Self::Exchange(flaw) = self else { return None };
        flaw.reset()
    }
}
