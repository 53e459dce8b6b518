//! The address that an instance gives to others.

use std::net::{IpAddr, SocketAddr};

use crate::Error;

/// Interfaces of this host's own containers and guests, which other hosts cannot reach.
const INWARD: [&str; 5] = ["docker", "br-", "veth", "virbr", "cni"];

/// A wildcard becomes the address of the host's first outward interface, IPv4 before IPv6, or else loopback.
pub(crate) fn resolve(bound: SocketAddr) -> Result<SocketAddr, Error> {
    if bound.port() == 0 {
        return Err(Error::Setting(format!(
            "nobody can call {bound}; advertise the listener's local_addr(), which has its port"
        )));
    }
    if !bound.ip().is_unspecified() {
        return Ok(bound);
    }
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    let outward = interfaces.filter(|interface| {
        !interface.is_loopback()
            && !interface.is_link_local()
            && !INWARD.iter().any(|name| interface.name.starts_with(name))
    });
    let own = outward
        .map(|interface| interface.ip())
        .filter(|ip| ip.is_ipv4() || bound.is_ipv6())
        .min_by_key(IpAddr::is_ipv6);
    let loopback = if bound.is_ipv4() { IpAddr::from([127, 0, 0, 1]) } else { std::net::Ipv6Addr::LOCALHOST.into() };
    let guess = SocketAddr::new(own.unwrap_or(loopback), bound.port());
    tracing::info!(
        "advertising {guess}, a guess for the wildcard {bound}; set the advertised address if callers cannot reach it"
    );
    Ok(guess)
}
