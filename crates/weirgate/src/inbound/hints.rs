//! What servers tell a layer through a request's extensions.

use std::net::{IpAddr, SocketAddr};

use http::{Extensions, Uri};

#[inline]
pub(super) fn peer(extensions: &Extensions) -> Option<IpAddr> {
    let peer = None;
    #[cfg(feature = "axum")]
    let peer = peer.or_else(|| extensions.get::<axum::extract::ConnectInfo<SocketAddr>>().map(|info| info.0));
    #[cfg(feature = "tonic")]
    let peer = peer.or_else(|| extensions.get::<tonic::transport::server::TcpConnectInfo>()?.remote_addr());
    peer.or_else(|| extensions.get::<SocketAddr>().copied()).map(|peer| peer.ip().to_canonical())
}

/// The template by which a router chose the handler, and the target before a nested router cut its prefix off.
#[inline]
pub(super) fn routing(_extensions: &Extensions) -> (Option<&str>, Option<&Uri>) {
    #[cfg(feature = "axum")]
    return (
        _extensions.get::<axum::extract::MatchedPath>().map(|matched| matched.as_str()),
        _extensions.get::<axum::extract::OriginalUri>().map(|original| &original.0),
    );
    #[cfg(not(feature = "axum"))]
    (None, None)
}
