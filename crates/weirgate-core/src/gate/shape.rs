//! A request's shape: all of it that its route's name and its rules can depend on, and little else.
//!
//! A segment of the path that no rule and no name has is left out, but for whether it looks like an id. An address is
//! reduced to which of the rules' networks it is in. Requests of one shape can then share a plan, and shapes are
//! compared byte for byte, so no request gets another's rules.

use std::{
    hash::{BuildHasher, Hasher},
    net::IpAddr,
};

use foldhash::fast::RandomState;
use http::Method;

use super::{Visit, words::Words};
use crate::{
    engine::Compiled,
    meter::{Meter, Target},
    segment::Scan,
};

const LONGEST: usize = 512;
/// What stands for a segment that is left out. No URI has these bytes.
const ID: u8 = 1;
const WORD: u8 = 2;

/// Equal for requests that can share a plan.
pub(super) struct Shape<'a> {
    pub(super) hash: u64,
    /// The verb, the kind of name, where the address is, and the lengths of the first two parts of the text.
    pub(super) head: u64,
    /// The peer's name, the router's template and what is left of the path, as far as there are any.
    pub(super) text: &'a [u8],
}

pub(super) struct Shaper {
    words: Words,
    hasher: RandomState,
    /// In order, each address at which one of the rules' networks begins or has just ended.
    borders: Vec<u128>,
    has_routed_rules: bool,
    bytes: [u8; LONGEST],
}

impl Shaper {
    pub(super) fn restart(&mut self, rules: &Compiled, meter: &Meter) {
        self.words = Words::default();
        let mut add = |word: &str| self.words.add(word);
        rules.routes().flat_map(|route| route.words()).chain([""]).for_each(&mut add);
        meter.words(&mut add);
        self.has_routed_rules = rules.routes().next().is_some();

        self.borders.clear();
        for network in rules.networks() {
            self.borders.extend([number(&network.network()), number(&network.broadcast()).wrapping_add(1)]);
        }
        self.borders.sort_unstable();
        self.borders.dedup();
    }

    /// Takes in the name of a route that was named by its path.
    pub(super) fn learn(&mut self, route: &str) {
        route.split('/').skip(1).for_each(|word| self.words.add(word));
    }

    /// None for a request that is too odd or too long to have one.
    #[inline(always)]
    pub(super) fn shape(&mut self, visit: &Visit<'_>) -> Option<Shape<'_>> {
        let caller = visit.call.caller();
        let peer = visit.callee.or(caller.name).unwrap_or_default().as_bytes();
        let (kind, template, path) = match visit.target() {
            Target::Matched(template) => (0, template.as_bytes(), self.has_routed_rules.then(|| visit.call.path())),
            Target::Method(path) => (1, path.as_bytes(), None),
            Target::Path(path) => (2, &[][..], Some(path)),
        };
        let zone = caller.address.as_ref().map_or(0, |address| {
            let (number, family) = (number(address), 1 + u64::from(address.is_ipv4()));
            (self.borders.partition_point(|border| *border <= number) as u64) << 2 | family
        });
        let mut len = peer.len() + template.len();
        if peer.len().max(template.len()) > u8::MAX.into() || len + path.map_or(0, str::len) >= LONGEST {
            return None;
        }
        let sorts =
            verb(visit.call.verb())? << 5 | (visit.link() as u64) << 3 | u64::from(caller.name.is_some()) << 2 | kind;
        let head = zone << 24 | (peer.len() as u64) << 16 | (template.len() as u64) << 8 | sorts;

        let mut hasher = self.hasher.build_hasher();
        for (at, part) in [(0, peer), (peer.len(), template)] {
            if !part.is_empty() {
                self.bytes[at..at + part.len()].copy_from_slice(part);
                hasher.write(part);
            }
        }
        let mut prints = 0_u64;
        let mut rest = match path {
            Some(path) => Some(path.as_bytes().strip_prefix(b"/")?),
            None => None,
        };
        while let Some(after_slash) = rest {
            let (bytes, start) = (&mut self.bytes, len + 1);
            bytes[len % LONGEST] = b'/';
            let scan = Scan::copying(after_slash, |at, byte| bytes[(start + at) % LONGEST] = byte);
            if !scan.is_plain() {
                return None;
            }
            let (kept, print) = if self.words.has(scan.print) {
                (scan.text.len(), scan.print)
            } else {
                let mark = if scan.is_id() { ID } else { WORD };
                bytes[start % LONGEST] = mark;
                (1, mark.into())
            };
            (len, prints, rest) = (start + kept, self.words.mix(prints ^ print).rotate_left(32), scan.rest);
        }
        hasher.write_u64(head);
        hasher.write_u64(prints);
        Some(Shape { hash: hasher.finish(), head, text: self.bytes.get(..len)? })
    }
}

impl Default for Shaper {
    fn default() -> Self {
        Self {
            words: Words::default(),
            hasher: RandomState::default(),
            borders: Vec::new(),
            has_routed_rules: false,
            bytes: [0; LONGEST],
        }
    }
}

#[inline]
fn number(address: &IpAddr) -> u128 {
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
