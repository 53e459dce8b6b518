//! Which rules the requests of each row of history meet, by the engine's own matching.

use std::{collections::BTreeMap, ops::Range, time::UNIX_EPOCH};

use foldhash::HashMap;
use http::Request;
use serde_json::json;

use super::{Cause, label::Label};
use crate::{
    Name, addresses,
    document::Entry,
    engine::{Call, Caller, Engine},
    history::{Side, Track, Window},
    rules::{Callers, Kind, Mode, Rule, RuleSet},
    traffic::{Bucket, Series},
};

/// A rule, by its place in its set, that a row's requests meet: all of them, unless there is a doubt.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reach {
    pub(super) rule: usize,
    pub(super) doubt: Option<Cause>,
}

/// For each track, with the buckets from its first to its last: the rules that it meets, in the order of asking.
///
/// Every rule is taken as enforced. A whitelist is met only by the requests that it is against.
pub(super) fn reach(rules: &RuleSet, home: &Name, tracks: &[(&Track, Range<u64>)]) -> Vec<Vec<Reach>> {
    let numbers: HashMap<&str, usize> = rules.keys().map(String::as_str).zip(0..).collect();
    let mut callees: Vec<&str> = rules.values().filter_map(|rule| Some(home.shorten(rule.callee.as_ref()?))).collect();
    callees.sort_unstable();
    callees.dedup();
    // History keeps no address, so a request may be from every listed network or from none. One whose caller is in the
    // overflow row may be from anyone listed.
    let as_written = enforcing(rules, home, |_| false);
    let in_networks = enforcing(rules, home, |rule| entries(rule).iter().any(|entry| is_network(entry)));
    let all_listed = enforcing(rules, home, |rule| !entries(rule).is_empty());

    let requests = requests(rules, tracks);
    let meets = |(track, _): &(&Track, Range<u64>)| {
        let (requests, lost_peer) = (&requests[&Route::of(track)], &*track.peer == Series::OVERFLOW);
        let name = if lost_peer { "" } else { &track.peer };
        let (caller, indexes) = match track.side {
            Side::Inbound => (Caller { name: Some(name), inferred: track.inferred, address: None }, vec![None]),
            _ if lost_peer => (Caller::default(), callees.iter().copied().map(Some).collect()),
            _ => (Caller::default(), vec![Some(name)]),
        };
        let mut met = BTreeMap::<(u32, usize), [usize; 2]>::new();
        for (side, engine) in [&as_written, if lost_peer { &all_listed } else { &in_networks }].into_iter().enumerate()
        {
            for (request, callee) in requests.iter().flat_map(|request| indexes.iter().map(move |at| (request, *at))) {
                engine.concerned(callee, &Call::new(request, caller), |place, id| {
                    met.entry((place, numbers[id])).or_default()[side] += 1;
                });
            }
        }
        let doubt = |[without, with]: [usize; 2]| match () {
            () if lost_peer && track.side == Side::Outbound => Some(Cause::Overflow),
            () if without + with == 2 * requests.len() => None,
            () if &*track.name == Series::OVERFLOW || (lost_peer && without != with) => Some(Cause::Overflow),
            () if without != with => Some(Cause::Network),
            () => Some(Cause::Route),
        };
        met.into_iter().map(|((_, rule), times)| Reach { rule, doubt: doubt(times) }).collect()
    };
    tracks.iter().map(meets).collect()
}

/// The same rules, each made one that is met by every request on its route: from its callers if `keeps_callers`.
pub(super) fn covering(rules: &RuleSet, keeps_callers: impl Fn(&Rule) -> bool) -> RuleSet {
    let mut rules = rules.clone();
    for rule in rules.values_mut() {
        rule.callers = rule.callers.take().filter(|_| keeps_callers(rule));
        rule.kind = Kind::Block;
    }
    rules
}

/// An engine that enforces every rule for ever. Those that are `widened` list anyone.
pub(super) fn enforcing(rules: &RuleSet, home: &Name, widened: impl Fn(&Rule) -> bool) -> Engine {
    let (mut rules, anyone) = (rules.clone(), callers("*"));
    for rule in rules.values_mut() {
        (rule.mode, rule.until) = (Mode::Enforce, None);
        if rule.callers.is_some() && widened(rule) {
            rule.callers.clone_from(&anyone);
        }
    }
    let engine = Engine::new(home.clone());
    engine.load(&[&rules], UNIX_EPOCH);
    engine
}

/// The entries of a rule's `callers`.
pub(super) fn entries(rule: &Rule) -> Vec<String> {
    serde_json::from_value(rule.to_value()["callers"].take()).unwrap_or_default()
}

/// What a list with this one entry takes in.
pub(super) fn callers(entry: &str) -> Option<Callers> {
    Rule::from_value(&json!({"kind": "block", "callers": [entry]})).ok()?.callers
}

pub(super) fn is_network(entry: &str) -> bool {
    addresses::network(entry).is_ok()
}

/// A route of this service, or of one callee.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Route<'a> {
    callee: Option<&'a str>,
    name: &'a str,
}

impl<'a> Route<'a> {
    fn of(track: &'a Track) -> Self {
        Self { callee: (track.side == Side::Outbound).then_some(&track.peer), name: &track.name }
    }
}

/// For each route, requests that between them meet the rules in every way that its own can have.
fn requests<'a>(rules: &RuleSet, tracks: &[(&'a Track, Range<u64>)]) -> BTreeMap<Route<'a>, Vec<Request<()>>> {
    let mut spans = BTreeMap::<Route<'_>, Range<u64>>::new();
    for (track, span) in tracks {
        let known = spans.entry(Route::of(track)).or_insert(span.clone());
        *known = known.start.min(span.start)..known.end.max(span.end);
    }
    let labels: Vec<_> = spans.into_iter().map(|(route, span)| (route, span, Label::new(route.name))).collect();
    let mut templates: Vec<_> = rules.values().filter_map(|rule| rule.route.as_ref()).collect();
    templates.sort_by_key(|template| (&template.path, template.verb));
    templates.dedup();

    let slack = Window::SECONDS / Bucket::SECONDS;
    let requests = |(route, span, label): &(Route<'a>, Range<u64>, Label<'_>)| {
        // A request is not in this row if a narrower route was there all along to take it.
        let was_there = |(other, theirs, _): &&(Route<'_>, Range<u64>, _)| {
            other.callee == route.callee && theirs.start <= span.start + slack && span.end <= theirs.end + slack
        };
        let mut samples = label.plain_samples();
        for sample in templates.iter().filter_map(|template| label.sample_for(template)) {
            let is_taken = || labels.iter().filter(was_there).any(|(.., other)| other.takes_from(label, &sample));
            if !samples.contains(&sample) && (route.name == Series::OVERFLOW || !is_taken()) {
                samples.insert(sample);
            }
        }
        let request = |(verb, path): (String, String)| Request::builder().method(&*verb).uri(path).body(()).ok();
        let requests: Vec<_> = samples.into_iter().filter_map(request).collect();
        // A name that is no request at all still meets the rules on every route.
        (*route, if requests.is_empty() { vec![Request::new(())] } else { requests })
    };
    labels.iter().map(requests).collect()
}
