//! Finds every template that matches a path. A router finds only the best one, and all of a request's rules apply.

use std::borrow::Cow;

use foldhash::HashMap;
use http::Method;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::rules::{Segment, Template};

/// What every client escapes in a path, and what a careful one does.
const SPELLINGS: [&AsciiSet; 2] = [
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'`').add(b'{').add(b'}'),
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~'),
];

/// How closely a path must follow a template.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Match {
    Exact,
    /// Whatever the letter case and the last slash. Paths must come in lower case.
    Loose,
}

/// Templates, each with a number.
pub(crate) struct RouteTree {
    how: Match,
    /// The root is first.
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    literals: HashMap<Box<[u8]>, usize>,
    one: Option<usize>,
    ends: Vec<Leaf>,
    rests: Vec<Leaf>,
}

struct Leaf {
    verb: Option<&'static str>,
    number: u32,
}

impl Template {
    /// Its literal segments.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Literal(text) => Some(text.as_str()),
            Segment::One | Segment::Rest => None,
        })
    }
}

impl RouteTree {
    pub(crate) fn new<'a>(how: Match, templates: impl IntoIterator<Item = (&'a Template, u32)>) -> Self {
        let mut tree = Self { how, nodes: Vec::new() };
        templates.into_iter().for_each(|(template, number)| tree.insert(template, number));
        tree
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Calls `found` with the number of each template that matches.
    #[inline]
    pub(crate) fn search(&self, verb: &Method, path: &[u8], found: &mut impl FnMut(u32)) {
        if self.is_empty() {
            return;
        }
        let path = path.strip_prefix(b"/").unwrap_or(path);
        let rest = match self.how {
            Match::Exact => Some(path),
            Match::Loose => Some(path.strip_suffix(b"/").unwrap_or(path)).filter(|rest| !rest.is_empty()),
        };
        self.descend(0, verb, rest, found);
    }

    fn descend(&self, at: usize, verb: &Method, rest: Option<&[u8]>, found: &mut impl FnMut(u32)) {
        let node = &self.nodes[at];
        let mut report = |leaves: &[Leaf]| {
            leaves.iter().filter(|leaf| Template::covers(leaf.verb, verb)).for_each(|leaf| found(leaf.number));
        };
        if rest.is_some() || self.how == Match::Loose {
            report(&node.rests);
        }
        let Some(rest) = rest else { return report(&node.ends) };
        let (segment, rest) = match rest.iter().position(|byte| *byte == b'/') {
            Some(slash) => (&rest[..slash], Some(&rest[slash + 1..])),
            None => (rest, None),
        };
        if let Some(&next) = node.literals.get(segment) {
            self.descend(next, verb, rest, found);
        }
        if let Some(next) = node.one.filter(|_| !segment.is_empty()) {
            self.descend(next, verb, rest, found);
        }
    }

    fn insert(&mut self, template: &Template, number: u32) {
        let leaf = Leaf { verb: template.verb, number };
        let mut at = if self.is_empty() { self.grow() } else { 0 };
        for segment in &template.segments {
            at = match segment {
                Segment::Rest => return self.nodes[at].rests.push(leaf),
                Segment::Literal(text) if text.is_empty() && self.how == Match::Loose => at,
                Segment::Literal(text) => self.literal(at, text),
                Segment::One => {
                    let next = self.nodes[at].one.unwrap_or_else(|| self.grow());
                    *self.nodes[at].one.insert(next)
                }
            };
        }
        self.nodes[at].ends.push(leaf);
    }

    /// The node for a literal segment, which its escaped spellings lead to as well.
    fn literal(&mut self, at: usize, text: &str) -> usize {
        let how = self.how;
        let key = |text: Cow<'_, str>| match how {
            Match::Exact => Box::from(text.as_bytes()),
            Match::Loose => Box::from(text.to_ascii_lowercase().as_bytes()),
        };
        let next = self.nodes[at].literals.get(&key(text.into())).copied().unwrap_or_else(|| self.grow());
        let lower_hex = |part: &str| if part.starts_with('%') { part.to_ascii_lowercase() } else { part.to_owned() };
        let escaped = SPELLINGS.iter().map(|set| utf8_percent_encode(text, set));
        for spelling in
            escaped.flat_map(|parts| [parts.clone().into(), parts.map(lower_hex).collect()]).chain([text.into()])
        {
            self.nodes[at].literals.entry(key(spelling)).or_insert(next);
        }
        next
    }

    fn grow(&mut self) -> usize {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }
}
