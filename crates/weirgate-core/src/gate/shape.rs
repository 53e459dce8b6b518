//! A request's shape: all of it that its route's name and its rules can depend on, and little else.
//!
//! A segment of the path that no rule and no name has is left out, but for whether it looks like an id. An address is
//! reduced to which of the rules' networks it is in. Requests of one shape can then share a plan, and shapes are
//! compared whole, so no request gets another's rules.

use std::net::IpAddr;

use http::Method;

use super::{Visit, chunks, words::Words};
use crate::{
    engine::Compiled,
    meter::{Meter, Target},
    segment::Scan,
};

/// In chunks of eight bytes.
const LONGEST: usize = 64;
/// What stands for a segment that is left out. No URI has these bytes.
const ID: u64 = 1;
const WORD: u64 = 2;

pub(super) struct Shaper {
    words: Words,
    /// In order, each address at which one of the rules' networks begins or has just ended.
    borders: Vec<u128>,
    has_routed_rules: bool,
    chunks: [u64; LONGEST],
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

    /// The first chunk has the verb, the kind of name, where the address is, and the lengths of the next two parts: the
    /// peer's name and the router's template. What is left of the path follows.
    ///
    /// None for a request that is too odd or too long to have one.
    #[inline(always)]
    pub(super) fn shape(&mut self, visit: &Visit<'_>) -> Option<&[u64]> {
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
        if peer.len().max(template.len()) > u8::MAX.into() {
            return None;
        }
        let sorts =
            verb(visit.call.verb())? << 5 | (visit.link() as u64) << 3 | u64::from(caller.name.is_some()) << 2 | kind;
        self.chunks[0] = zone << 24 | (peer.len() as u64) << 16 | (template.len() as u64) << 8 | sorts;

        let (mut len, shape) = (1, &mut self.chunks);
        let mut add = |len: &mut usize, chunk: u64| {
            // A shape that is too long spoils the last place, and is refused below.
            shape[(*len).min(LONGEST - 1)] = chunk;
            *len += 1;
        };
        chunks::whole(peer, |chunk| add(&mut len, chunk));
        chunks::whole(template, |chunk| add(&mut len, chunk));
        if let Some(path) = path.map(str::as_bytes) {
            let mut slash = (path.first() == Some(&b'/')).then_some(0)?;
            while slash < path.len() {
                let (before, mut last) = (len, 0);
                let (end, print) = chunks::segment(path, slash + 1, |chunk| {
                    last = chunk;
                    add(&mut len, chunk);
                });
                if !self.words.has(print) {
                    let text = &path[slash + 1..end];
                    let is_id = ((1..8).contains(&text.len()) && chunks::is_number(last, text.len()))
                        // What an app may read as something else could be a word after all.
                        || Some(Scan::of(text)).filter(Scan::is_plain)?.is_id();
                    len = before;
                    add(&mut len, if is_id { ID } else { WORD });
                }
                slash = end;
            }
        }
        self.chunks[..LONGEST - 1].get(..len)
    }
}

impl Default for Shaper {
    fn default() -> Self {
        Self { words: Words::default(), borders: Vec::new(), has_routed_rules: false, chunks: [0; LONGEST] }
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
