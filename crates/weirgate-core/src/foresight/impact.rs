//! Who depends on a service or a route, and what nothing uses.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, VecDeque},
};

use serde::Serialize;
use serde_json::json;

use super::{
    millis,
    reach::{callers, covering, entries, is_network, reach},
};
use crate::{
    Name,
    document::Entry,
    history::{Point, Side, Sightings, Track},
    rules::{Kind, Rule, RuleSet, Template},
    traffic::{Bucket, Series},
};

/// Who would notice if a service or a route failed. Times are Unix milliseconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Impact {
    /// Who calls it, from the busiest.
    pub callers: Vec<User>,
    /// Who calls those, and so on, from the nearest.
    pub dependents: Vec<Dependent>,
    /// What of the service nothing has used in the range.
    pub unused: Vec<Unused>,
}

/// A direct caller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct User {
    /// Its name.
    pub caller: String,
    /// Whether only its address suggests that name.
    pub inferred: bool,
    /// Its requests in the range.
    pub requests: u64,
    /// The routes that it called.
    pub routes: Vec<String>,
    /// When it last did.
    pub last_seen: u64,
}

/// One that depends on a service through others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Dependent {
    /// Its name.
    pub name: String,
    /// How many calls away it is: 2 if it calls a direct caller.
    pub depth: u32,
    /// Whom it calls, on its shortest way.
    pub via: String,
}

/// Something that no request has needed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Unused {
    /// What it is.
    pub kind: UnusedKind,
    /// The route, the entry or the rule's id.
    pub name: String,
    /// The rule that has this entry or declares this route.
    pub rule: Option<String>,
    /// When a request last did, if that is within the history that is kept.
    pub last_seen: Option<u64>,
}

/// The kinds of [`Unused`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum UnusedKind {
    /// A route that has gone quiet, or that a rule declares.
    Route,
    /// A name or a glob in a whitelist. History cannot tell whether a network is used, so none is ever listed.
    WhitelistEntry,
    /// A rule that has matched no request.
    Rule,
}

/// The direct callers of a service or of one `route`, and what has been unused `since`. `points` are the requests from
/// then on, by route and caller. The [`dependents`] are left to be added.
pub fn impact(
    rules: &RuleSet,
    home: &Name,
    (seen, points): (&Sightings, &[Point]),
    route: Option<&Template>,
    since: Bucket,
) -> Impact {
    let rows = seen.iter().filter(|(track, ..)| track.side != Side::Rules);
    let tracks: Vec<_> = rows.map(|(track, first, last)| (track, first.0..last.0 + 1)).collect();
    let probe = Rule::from_value(&json!({"kind": "block", "route": route.map(Template::to_string)}));
    let probe: RuleSet = probe.into_iter().map(|rule| ("route".to_owned(), rule)).collect();
    let requests: BTreeMap<&Track, u64> = points.iter().map(|point| (&point.track, point.counts.total())).collect();

    let (mut users, mut routes) = (BTreeMap::<_, User>::new(), BTreeMap::<&str, u64>::new());
    for ((track, span), _) in tracks.iter().zip(reach(&probe, home, &tracks)).filter(|(_, met)| !met.is_empty()) {
        routes.entry(&track.name).and_modify(|end| *end = span.end.max(*end)).or_insert(span.end);
        if let Some(requests) = requests.get(track).filter(|_| span.end > since.0) {
            let (caller, inferred) = (track.peer.to_string(), track.inferred);
            let new = User { caller: caller.clone(), inferred, requests: 0, routes: Vec::new(), last_seen: 0 };
            let user = users.entry((caller, inferred)).or_insert(new);
            user.requests += requests;
            user.routes.push(track.name.to_string());
            user.last_seen = user.last_seen.max(millis(span.end - 1));
        }
    }
    let mut callers: Vec<_> = users.into_values().collect();
    callers.sort_by_key(|user| Reverse(user.requests));

    let mut unused = Vec::new();
    let mut note = |kind, name: &str, rule: Option<&String>, end: Option<u64>| {
        if end.is_none_or(|end| end <= since.0) {
            let last_seen = end.map(|end| millis(end - 1));
            unused.push(Unused { kind, name: name.to_owned(), rule: rule.cloned(), last_seen });
        }
    };
    routes.remove(Series::OVERFLOW);
    routes.iter().for_each(|(name, end)| note(UnusedKind::Route, name, None, Some(*end)));
    let mut rules = rules.clone();
    rules.retain(|_, rule| {
        route.is_none() || rule.route.as_ref().map(|own| &own.segments) == route.map(|asked| &asked.segments)
    });
    for ((id, rule), last) in rules.iter().zip(last_uses(&rules, home, &tracks)) {
        let end = last.values().copied().max();
        match (&rule.kind, rule.route.as_ref().map(Template::to_string)) {
            (Kind::Route, Some(name)) if routes.contains_key(&*name) => {}
            (Kind::Route, Some(name)) => note(UnusedKind::Route, &name, Some(id), end),
            _ => note(UnusedKind::Rule, id, None, end),
        }
        for entry in entries(rule).iter().filter(|entry| matches!(rule.kind, Kind::Whitelist) && !is_network(entry)) {
            note(UnusedKind::WhitelistEntry, entry, Some(id), last_use(entry, home, &last));
        }
    }
    unused.sort();
    Impact { callers, dependents: Vec::new(), unused }
}

/// Those that reach the `direct` callers of `service` along `edges`, which run from a caller to its callee.
pub fn dependents(service: &str, direct: &[User], edges: &[(String, String)]) -> Vec<Dependent> {
    let mut callers = BTreeMap::<&str, BTreeSet<&str>>::new();
    edges.iter().for_each(|(caller, callee)| _ = callers.entry(callee).or_default().insert(caller));
    let mut known: BTreeSet<&str> = direct.iter().map(|user| &*user.caller).collect();
    let mut waiting: VecDeque<_> = known.iter().filter(|name| **name != service).map(|name| (*name, 1)).collect();
    known.insert(service);
    let mut found = Vec::new();
    while let Some((via, depth)) = waiting.pop_front() {
        for name in callers.get(via).into_iter().flatten().filter(|name| known.insert(name)) {
            found.push(Dependent { name: (*name).to_owned(), depth: depth + 1, via: via.to_owned() });
            waiting.push_back((name, depth + 1));
        }
    }
    found
}

/// For each rule, the names that its requests proved, each with the end of its last bucket.
fn last_uses<'a>(
    rules: &RuleSet,
    home: &Name,
    tracks: &[(&'a Track, std::ops::Range<u64>)],
) -> Vec<BTreeMap<&'a str, u64>> {
    let mut uses = vec![BTreeMap::new(); rules.len()];
    let covering = covering(rules, |rule| !matches!(rule.kind, Kind::Whitelist));
    for ((track, span), reaches) in tracks.iter().zip(reach(&covering, home, tracks)) {
        for reach in reaches {
            let end = uses[reach.rule].entry(if track.inferred { Series::UNKNOWN } else { &*track.peer }).or_insert(0);
            *end = span.end.max(*end);
        }
    }
    uses
}

fn last_use(entry: &str, home: &Name, last: &BTreeMap<&str, u64>) -> Option<u64> {
    let listed = callers(entry)?.seen_from(home);
    let uses =
        last.iter().filter(|(name, _)| **name == Series::OVERFLOW || listed.has_address(None) || listed.has_name(name));
    uses.map(|(_, end)| *end).max()
}
