//! What servers and outer layers tell a layer through a request's extensions.

use std::net::SocketAddr;

use http::{Extensions, Uri};

use crate::Caller;

#[derive(Default)]
pub(super) struct Hints<'a> {
    pub(super) peer: Option<&'a SocketAddr>,
    pub(super) caller: Option<&'a Caller>,
    /// The template by which a router chose the handler.
    pub(super) matched: Option<&'a str>,
    /// The target before a nested router cut its prefix off.
    pub(super) original: Option<&'a Uri>,
}

/// Extensions, and how many of them have not been found. With none left, there is nothing to look up.
struct Search<'a>(&'a Extensions, usize);

impl<'a> Hints<'a> {
    #[inline(always)]
    pub(super) fn of(extensions: &'a Extensions) -> Self {
        let (mut search, mut hints) = (Search(extensions, extensions.len()), Self::default());
        #[cfg(feature = "axum")]
        {
            hints.peer = search.find::<axum::extract::ConnectInfo<SocketAddr>>().map(|info| &info.0);
            hints.matched = search.find::<axum::extract::MatchedPath>().map(|matched| matched.as_str());
            hints.original = search.find::<axum::extract::OriginalUri>().map(|original| &original.0);
        }
        #[cfg(feature = "tonic")]
        {
            hints.peer =
                hints.peer.or_else(|| search.find::<tonic::transport::server::TcpConnectInfo>()?.remote_addr.as_ref());
        }
        hints.peer = hints.peer.or_else(|| search.find());
        hints.caller = search.find();
        hints
    }
}

impl<'a> Search<'a> {
    #[inline(always)]
    fn find<T: Send + Sync + 'static>(&mut self) -> Option<&'a T> {
        let found = if self.1 > 0 { self.0.get() } else { None };
        self.1 -= usize::from(found.is_some());
        found
    }
}
