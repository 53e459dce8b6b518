//! A request's shape: all of it that its route's name and its rules can depend on, and little else.
//!
//! A segment of the path that no rule and no name has is left out, but for whether it looks like an id. An address is
//! reduced to which of the rules' networks it is in. Requests of one shape can then share a plan, and shapes are
//! compared byte for byte, so no request gets another's rules.

use std::net::IpAddr;

use foldhash::HashSet;
use http::Method;

use super::Visit;
use crate::{
    engine::Compiled,
    meter::{Meter, Target},
    segment::Scan,
};

const LONGEST: usize = 512;
const HEAD: usize = 8;
/// What stands for a segment that is left out. No URI has these bytes.
const ID: &[u8] = b"/\x01";
const WORD: &[u8] = b"/\x02";

pub(super) struct Shaper {
    /// The prints of the segments that matter. A print that two segments share only makes shapes finer.
    words: HashSet<u64>,
    /// In order, each address at which one of the rules' networks begins or has just ended.
    borders: Vec<u128>,
    has_routed_rules: bool,
    bytes: [u8; LONGEST],
}

impl Shaper {
    pub(super) fn restart(&mut self, rules: &Compiled, meter: &Meter) {
        self.words.clear();
        let mut add = |word: &str| self.words.extend([Scan::of(word.as_bytes()).print]);
        rules.routes().flat_map(|route| route.words()).chain([""]).for_each(&mut add);
        meter.words(&mut add);
        self.has_routed_rules = rules.routes().next().is_some();

        self.borders.clear();
        for network in rules.networks() {
            self.borders.extend([number(network.network()), number(network.broadcast()).wrapping_add(1)]);
        }
        self.borders.sort_unstable();
        self.borders.dedup();
    }

    /// Takes in the name of a route that was named by its path.
    pub(super) fn learn(&mut self, route: &str) {
        self.words.extend(route.split('/').skip(1).map(|word| Scan::of(word.as_bytes()).print));
    }

    /// None for a request that is too odd or too long to have one.
    #[inline]
    pub(super) fn shape(&mut self, visit: &Visit<'_>) -> Option<&[u8]> {
        let (peer, address) = (visit.peer().as_bytes(), visit.call.caller().address);
        let (kind, template, path) = match visit.target() {
            Target::Matched(template) => (0, template.as_bytes(), self.has_routed_rules.then(|| visit.call.path())),
            Target::Method(path) => (1, path.as_bytes(), None),
            Target::Path(path) => (2, &[][..], Some(path)),
        };
        let zone = address.map_or(0, |address| {
            let (number, family) = (number(address), 1 + u64::from(address.is_ipv4()));
            (self.borders.partition_point(|border| *border <= number) as u64) << 2 | family
        });
        let lengths = u64::from(u8::try_from(peer.len()).ok()?) << 8 | u64::from(u8::try_from(template.len()).ok()?);
        let sorts = verb(visit.call.verb())? << 4 | (visit.link() as u64) << 2 | kind;

        self.bytes[..HEAD].copy_from_slice(&(zone << 24 | lengths << 8 | sorts).to_ne_bytes());
        let mut len = self.put(HEAD, peer)?;
        if !template.is_empty() {
            len = self.put(len, template)?;
        }
        if let Some(path) = path.map(str::as_bytes) {
            // Runs of segments that stay are copied as one.
            let (mut rest, mut kept_from) = (Some(path.strip_prefix(b"/")?), 0);
            while let Some(after_slash) = rest {
                let scan = Some(Scan::of(after_slash)).filter(Scan::is_plain)?;
                if !self.words.contains(&scan.print) {
                    let slash = path.len() - after_slash.len() - 1;
                    len = self.put(len, &path[kept_from..slash])?;
                    len = self.put(len, if scan.is_id() { ID } else { WORD })?;
                    kept_from = slash + 1 + scan.text.len();
                }
                rest = scan.rest;
            }
            len = self.put(len, &path[kept_from..])?;
        }
        self.bytes.get(..len)
    }

    #[inline]
    fn put(&mut self, at: usize, bytes: &[u8]) -> Option<usize> {
        self.bytes.get_mut(at..at + bytes.len())?.copy_from_slice(bytes);
        Some(at + bytes.len())
    }
}

impl Default for Shaper {
    fn default() -> Self {
        Self { words: HashSet::default(), borders: Vec::new(), has_routed_rules: false, bytes: [0; LONGEST] }
    }
}

#[inline]
fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

#[inline]
fn verb(verb: &Method) -> Option<u64> {
    Some(match *verb {
        Method::GET => 0,
        Method::POST => 1,
        Method::PUT => 2,
        Method::DELETE => 3,
        Method::PATCH => 4,
        Method::HEAD => 5,
        Method::OPTIONS => 6,
        _ => return None,
    })
}
