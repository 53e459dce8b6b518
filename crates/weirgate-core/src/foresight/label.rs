//! From a route's name on a chart to requests that stand for all that it may have counted.
//!
//! Rules match requests, and history keeps only names. `GET /orders/{id}` meets a rule on `/orders/export` for one
//! value of `id` and no other, so the engine is asked about that value and about one that no rule names.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{
    rules::{Segment, Template},
    traffic::Series,
};

/// The verb of requests whose own is made up, or in lower case.
const ANY_VERB: &str = "OTHER";
const ANY_VALUE: &str = "~any~value~";
/// More segments than a rule's route can have.
const DEEP: usize = 65;
const NOT_IN_URI: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'?').add(b'`');

/// A verb and a path.
pub(super) type Sample = (String, String);

pub(super) struct Label<'a> {
    verb: &'a str,
    parts: Vec<Part<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part<'a> {
    Literal(&'a str),
    One,
    Rest,
}

impl<'a> Label<'a> {
    pub(super) fn new(name: &'a str) -> Self {
        let Some((verb, path)) = name.split_once(' ').filter(|_| name != Series::OVERFLOW) else {
            return Self { verb: ANY_VERB, parts: vec![Part::Rest] };
        };
        let part = |text: &'a str| match text {
            _ if text.contains("{*") => Part::Rest,
            _ if text.contains('{') && text.contains('}') => Part::One,
            _ => Part::Literal(text),
        };
        Self { verb, parts: path.strip_prefix('/').unwrap_or(path).split('/').map(part).collect() }
    }

    /// Requests with values that no rule names.
    pub(super) fn plain_samples(&self) -> BTreeSet<Sample> {
        let lengths = [1, self.parts.len() + DEEP].into_iter();
        lengths.filter_map(|len| Some((self.verb.to_owned(), self.fill(&vec![Segment::One; len])?))).collect()
    }

    /// The request that comes nearest to `template`, unless all are alike or none can match it.
    pub(super) fn sample_for(&self, template: &Template) -> Option<Sample> {
        let is_fixed = self.verb != ANY_VERB && self.parts.iter().all(|part| matches!(part, Part::Literal(_)));
        let verb = template.verb.filter(|_| self.verb == ANY_VERB).unwrap_or(self.verb);
        if is_fixed { None } else { Some((verb.to_owned(), self.fill(&template.segments)?)) }
    }

    /// Whether a router that has both routes gives `sample` to this one, and not to `other`.
    pub(super) fn takes_from(&self, other: &Self, (verb, path): &Sample) -> bool {
        let rank = |part: &Part<'_>| u8::from(!matches!(part, Part::Literal(_))) + u8::from(*part == Part::Rest);
        let mut segments = path.split('/').skip(1);
        let fits = |part: &Part<'_>| match (part, segments.next()) {
            (Part::Literal(text), Some(segment)) => decoded(text) == decoded(segment),
            (_, segment) => segment.is_some(),
        };
        self.verb == verb
            && self.parts.iter().all(fits)
            && (self.parts.contains(&Part::Rest) || segments.next().is_none())
            && self.parts.iter().map(rank).lt(other.parts.iter().map(rank))
    }

    fn fill(&self, theirs: &[Segment]) -> Option<String> {
        let value = |segment: Option<&Segment>| match segment {
            Some(Segment::Literal(text)) => utf8_percent_encode(text, NON_ALPHANUMERIC).to_string(),
            _ => ANY_VALUE.to_owned(),
        };
        let mut path = String::new();
        for (at, part) in self.parts.iter().enumerate() {
            let named = theirs.get(at).filter(|segment| matches!(segment, Segment::Literal(text) if !text.is_empty()));
            path.push('/');
            match (part, named) {
                (Part::Literal(own), Some(Segment::Literal(text))) if !decoded(own).eq_ignore_ascii_case(text) => {
                    return None;
                }
                (Part::Literal(own), _) => path.extend(utf8_percent_encode(own, NOT_IN_URI)),
                (Part::One, _) => path += &value(named),
                (Part::Rest, _) => {
                    let values = (at..theirs.len().max(at + 1)).map(|at| value(theirs.get(at)));
                    return Some(path + &values.collect::<Vec<_>>().join("/"));
                }
            }
        }
        Some(path)
    }
}

fn decoded(text: &str) -> std::borrow::Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}
