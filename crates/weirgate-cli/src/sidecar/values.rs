//! The sidecar's flag values, as people type them.

use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    num::NonZeroUsize,
    str::FromStr,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tracing::level_filters::LevelFilter;
use weirgate_core::quantity;
use weirgate_sidecar::Timeouts;

/// An address whose port may be left to the listener.
#[derive(Clone, Copy)]
pub(super) struct Advertised(SocketAddr);

impl Advertised {
    pub(super) fn or_port_of(self, listener: SocketAddr) -> SocketAddr {
        if self.0.port() == 0 { SocketAddr::new(self.0.ip(), listener.port()) } else { self.0 }
    }
}

impl FromStr for Advertised {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        text.trim().parse().map(|ip| SocketAddr::new(ip, 0)).or_else(|_| public_address(text)).map(Self)
    }
}

pub(super) fn public_address(text: &str) -> Result<SocketAddr> {
    address(text, Ipv4Addr::UNSPECIFIED)
}

pub(crate) fn private_address(text: &str) -> Result<SocketAddr> {
    address(text, Ipv4Addr::LOCALHOST)
}

pub(super) fn path(text: &str) -> Result<String> {
    let text = text.trim();
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>`\"#".contains(&byte));
    ensure!(is_plain && !text.contains("://"), "write a path on the upstream, such as /healthz");
    Ok(format!("/{}", text.strip_prefix('/').unwrap_or(text)))
}

pub(crate) fn level(text: &str) -> Result<LevelFilter> {
    let level = text.trim().to_lowercase().replace("warning", "warn").parse();
    level.ok().context("write off, error, warn, info or debug")
}

pub(super) fn count_up_to<const MOST: usize>(text: &str) -> Result<NonZeroUsize> {
    let count = quantity::count(text).ok().and_then(|count| NonZeroUsize::new(count as usize));
    count.filter(|count| count.get() <= MOST).with_context(|| format!("write a whole number from 1 to {MOST}"))
}

pub(super) fn header_size(text: &str) -> Result<usize> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match unit {
        "" | "b" => Some(1),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        _ => None,
    };
    let size = quantity::count(number).ok().zip(unit).and_then(|(number, unit)| number.checked_mul(unit));
    let size = size.filter(|size| (1 << 10..=16 << 20).contains(size));
    Ok(size.context("write a size from 1KiB to 16MiB, such as 64KiB")? as usize)
}

/// Zero switches a timeout off, as it does in most servers.
pub(super) fn timeout(text: &str) -> Result<Duration> {
    delay(text).map(|time| if time.is_zero() { Timeouts::NEVER } else { time })
}

pub(super) fn delay(text: &str) -> Result<Duration> {
    match text.trim().to_lowercase().as_str() {
        "0" | "off" | "none" | "never" => Ok(Duration::ZERO),
        text => Ok(quantity::duration(text)?.min(Timeouts::NEVER)),
    }
}

fn address(text: &str, unless_named: Ipv4Addr) -> Result<SocketAddr> {
    let text = text.trim().to_lowercase();
    let text = text.trim_start_matches("http://").trim_end_matches('/').replace("*:", "0.0.0.0:");
    if let Ok(port) = text.strip_prefix(':').unwrap_or(&text).parse() {
        return Ok((unless_named, port).into());
    }
    match text.to_socket_addrs() {
        Ok(found) => found.min_by_key(SocketAddr::is_ipv6).context("the name has no address"),
        Err(error) => bail!("{error}; write HOST:PORT or PORT, such as 127.0.0.1:8080"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_port_is_public_for_the_listener_and_private_for_admin() {
        for text in ["9901", " :9901 "] {
            assert_eq!(public_address(text).unwrap().to_string(), "0.0.0.0:9901");
            assert_eq!(private_address(text).unwrap().to_string(), "127.0.0.1:9901");
        }
        assert_eq!(private_address("*:9901").unwrap().to_string(), "0.0.0.0:9901");
        assert_eq!(public_address("HTTP://LocalHost:80/").unwrap().to_string(), "127.0.0.1:80");
        assert!(public_address("127.0.0.1").is_err());
    }

    #[test]
    fn sizes_and_times_are_read_as_typed() {
        for text in ["64KiB", "64 kb", "64K", "65_536"] {
            assert_eq!(header_size(text).unwrap(), 65_536);
        }
        for text in ["", "64", "1GiB", "4000000M", "-1k"] {
            assert!(header_size(text).is_err(), "{text}");
        }
        for text in ["Off", "0", "0s", "9999 years"] {
            assert_eq!(timeout(text).unwrap(), Timeouts::NEVER);
        }
        assert_eq!(delay("0").unwrap(), Duration::ZERO);
        assert!(timeout("30").unwrap_err().to_string().contains("no unit"));
    }
}
