//! One worker's connections to one app.

mod http1;
mod http2;

use std::{rc::Rc, sync::Arc};

pub(crate) use self::{
    http1::{Outgoing, Reading},
    http2::Stream,
};
use crate::{Protocol, Timeouts, logs::Throttle, net::Dialer};

/// The most of a request that is kept so that it can be sent again.
pub(crate) const MOST_REPLAYED: usize = 64 * 1024;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) protocol: Protocol,
    pub(crate) timeouts: Timeouts,
    pub(crate) max_header_size: usize,
}

pub(crate) struct Upstream {
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) settings: Settings,
    pub(crate) http1: Rc<http1::Pool>,
    pub(crate) http2: http2::Pool,
    pub(crate) warnings: Throttle,
}

impl Upstream {
    pub(crate) fn new(dialer: Arc<Dialer>, settings: Settings) -> Self {
        let (http1, http2) = (http1::Pool::new(dialer.clone(), settings), http2::Pool::new(dialer.clone(), settings));
        Self { dialer, settings, http1, http2, warnings: Throttle::default() }
    }

    /// Whether dropping this would cost a connection that has been used of late.
    pub(crate) fn is_in_use(&self) -> bool {
        Rc::strong_count(&self.http1) > 1 || self.http2.has_streams()
    }
}
