//! Drafts rules that would have refused nothing of a service's history.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
    time::Duration,
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Past,
    backtest::members,
    bounds::{Load, Member, has_several_callers, latency, lookback, slow_counts, span_sums},
    reach::{callers, covering},
};
use crate::{
    Name,
    document::{self, Entry},
    engine::Allowance,
    history::Side,
    quantity::Rate,
    rules::{Kind, Rule, RuleSet, Template},
    traffic::{Bucket, Outcome, Series},
};

const MOST_ROUTES: usize = 100;
/// A route with fewer answers than this, such as a scanner's, gets no rules of its own.
const FEWEST_ANSWERS: u64 = 10;
/// Of limits, and of a breaker's window. It is long enough for buckets to bound it closely.
const PERIOD: Duration = Duration::from_secs(10);
const FEWEST_REQUESTS: u64 = 20;
const LEAST_SLOW_MILLIS: u64 = 100;

/// Rules that a service's history suggests.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Suggestions {
    /// A rules file: those that the service has, which applying it must not remove, and then the new ones.
    pub file: String,
    /// The new ones.
    pub rules: Vec<Suggestion>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// One suggested rule.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Suggestion {
    /// An id that the service does not use.
    pub id: String,
    /// Its fields. It is in shadow mode.
    pub rule: Value,
    /// What in the history it follows from.
    pub evidence: String,
}

/// How far a suggested limit is above its peak: from 0% to 10,000%, and 25% by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom(u16);

/// A route, or the whole service, with the rows that a rule on it is about.
struct Subject<'a> {
    route: Option<Template>,
    members: Vec<Member<'a>>,
}

/// Suggests whitelists, limits that are `headroom` above the peaks, and breakers.
///
/// Enforced, they refuse none of the requests that were served in `past`. What the service's `stored` rules already
/// cover is left to them.
pub fn suggest(stored: &RuleSet, home: &Name, past: &Past, headroom: Headroom) -> Suggestions {
    let (mut notes, mut rules) = (Vec::new(), Vec::<Suggestion>::new());
    let subjects = subjects(home, past, &mut notes);
    let has = |kind: fn(&Kind) -> bool, route: Option<&Option<Template>>| {
        let is_on = |rule: &Rule| route.is_none_or(|route| *route == rule.route);
        stored.values().any(|rule| rule.callee.is_none() && kind(&rule.kind) && is_on(rule))
    };
    // A new whitelist could open what one that is there keeps closed.
    let has_whitelist = has(|kind| matches!(kind, Kind::Whitelist), None);
    notes.extend(has_whitelist.then(|| "no whitelists: the service has its own".to_owned()));
    let everyone = subjects.first().map(Subject::callers).unwrap_or_default();
    for subject in &subjects {
        let listed = !has_whitelist && (subject.route.is_none() || subject.callers() != everyone);
        let limited = !has(|kind| matches!(kind, Kind::Limit { .. }), Some(&subject.route));
        let fused = subject.route.is_some() && !has(|kind| matches!(kind, Kind::Breaker(..)), Some(&subject.route));
        let load = Load::at_most(&subject.members, past);
        let drafts = [
            ("whitelist", listed.then(|| subject.whitelist())),
            ("limit", limited.then(|| subject.limit(&load, headroom))),
            ("breaker", fused.then(|| subject.breaker(&load, past))),
        ];
        for (kind, draft) in drafts.into_iter().filter_map(|(kind, draft)| Some((kind, draft?))) {
            let route = subject.route.as_ref().map(Template::to_string);
            let read = draft.and_then(|(mut fields, evidence)| {
                (fields["kind"], fields["route"], fields["mode"]) =
                    (kind.into(), route.clone().into(), "shadow".into());
                Ok((Rule::from_value(&fields).map_err(|error| error.message)?.to_value(), evidence))
            });
            match read {
                Ok((rule, evidence)) => {
                    let is_free = |id: &String| !stored.contains_key(id) && rules.iter().all(|other| other.id != *id);
                    rules.push(Suggestion { id: id(kind, route.as_deref(), is_free), rule, evidence });
                }
                Err(cause) => {
                    notes.push(format!("no {kind} for {}: {cause}", route.as_deref().unwrap_or("the service")))
                }
            }
        }
    }
    Suggestions { file: file(stored, &rules, &notes), rules, notes }
}

/// The whole service, and then its busiest routes.
fn subjects<'a>(home: &Name, past: &'a Past, notes: &mut Vec<String>) -> Vec<Subject<'a>> {
    let mut answers = BTreeMap::<&str, u64>::new();
    for (track, trail) in past.trails.iter().filter(|(track, _)| track.side == Side::Inbound) {
        *answers.entry(&track.name).or_default() += trail.counts[Outcome::Ok];
    }
    let mut busiest: Vec<_> = answers.iter().filter(|(_, answers)| **answers >= FEWEST_ANSWERS).collect();
    busiest.sort_by_key(|(_, answers)| Reverse(**answers));
    let probe = |route: Option<&str>| Rule::from_value(&json!({"kind": "block", "route": route})).ok();
    let routes = busiest.into_iter().filter_map(|(name, _)| Some((name.to_string(), probe(Some(name))?)));
    let mut probes: RuleSet = routes.take(MOST_ROUTES).collect();
    match answers.len() - probes.len() {
        _ if answers.is_empty() => notes.push("no rules: the service received no requests in that time".to_owned()),
        0 => {}
        left => notes.push(format!(
            "{left} of {} routes have only the rules on the whole service: they are rare, or not plain paths",
            answers.len()
        )),
    }
    probes.extend(probe(None).filter(|_| !answers.is_empty()).map(|rule| (String::new(), rule)));
    let (members, _) = members(&covering(&probes, |_| false), home, past, false);
    probes.into_values().zip(members).map(|(rule, members)| Subject { route: rule.route, members }).collect()
}

impl Subject<'_> {
    /// The entries that let in every caller that was served.
    fn callers(&self) -> BTreeSet<&str> {
        self.served().into_keys().collect()
    }

    fn served(&self) -> BTreeMap<&str, u64> {
        let mut served = BTreeMap::new();
        for Member { track, trail, .. } in &self.members {
            let name = if track.inferred { Series::UNKNOWN } else { &track.peer };
            let entry = if callers(name).is_some() { name } else { "*" };
            *served.entry(entry).or_default() += trail.counts.total() - trail.counts[Outcome::Denied];
        }
        served.retain(|_, requests| *requests > 0);
        served
    }

    fn whitelist(&self) -> Result<(Value, String), String> {
        let served = self.served();
        if self.route.is_none() && (served.is_empty() || served.contains_key("*")) {
            return Err("it served nobody, or more callers than history keeps the names of".to_owned());
        }
        let counts: Vec<_> = served.iter().map(|(name, requests)| format!("{name} {requests}")).collect();
        let mut evidence = format!("Requests by caller: {}.", counts.join(", "));
        if served.contains_key(Series::UNKNOWN) {
            evidence += " `unknown` lets in anyone who proves no name: sign those callers or name their addresses.";
        }
        let denied = self.members.iter().filter(|member| !member.track.inferred).map(|member| &*member.track.peer);
        let denied: BTreeSet<_> =
            denied.filter(|name| !served.contains_key(name) && !served.contains_key("*")).collect();
        if !denied.is_empty() {
            evidence += &format!(" Left out, as they were always denied: {}.", Vec::from_iter(denied).join(", "));
        }
        Ok((json!({"callers": self.callers()}), evidence))
    }

    fn limit(&self, load: &Load, Headroom(percent): Headroom) -> Result<(Value, String), String> {
        let allowance = Allowance::new(Rate { count: 1, period: PERIOD }, None);
        let back = lookback(allowance.memory);
        let peak = span_sums(&load.busiest, back).into_iter().max().unwrap_or(0);
        let floor = if has_several_callers(&self.members) { allowance.fairness(false).begins } else { 1.0 };
        let count = round_up(
            ((peak as f64 * (1.0 + f64::from(percent) / 100.0).max(1.0 / floor)).ceil() as u64 + 1)
                .max(FEWEST_REQUESTS),
        );
        let (period, span) = (PERIOD.as_secs(), (back as u64 + 1) * Bucket::SECONDS);
        let evidence = format!(
            "No node had more than {peak} requests in {span} s, which can have come within {period} s. The limit is {:.0}% above that.",
            (count as f64 / peak.max(1) as f64 - 1.0) * 100.0
        );
        Ok((json!({"limit": format!("{count}/{period}s")}), evidence))
    }

    /// It takes half of `min_requests` to open it, which is more than any window had.
    fn breaker(&self, load: &Load, past: &Past) -> Result<(Value, String), String> {
        let back = lookback(PERIOD);
        let worst = |counts: &[u64]| span_sums(counts, back).into_iter().max().unwrap_or(0);
        let (requests, failed): (u64, u64) = (load.total.iter().sum(), load.bad.iter().sum());
        let min_requests = round_up((worst(&load.bad) * 2 + 1).max(FEWEST_REQUESTS));
        let at_peak = load.total.iter().zip(&past.fleet).map(|(total, fleet)| total / u64::from(fleet.nodes.max(1)));
        let reachable = worst(&at_peak.collect::<Vec<_>>()) * PERIOD.as_secs() / ((back as u64 + 1) * Bucket::SECONDS);
        if min_requests > reachable.max(FEWEST_REQUESTS) {
            return Err(format!(
                "{} of its requests failed within seconds, which would open any useful one",
                worst(&load.bad)
            ));
        }
        let mut fields = json!({"failure_rate": "50%", "min_requests": min_requests});
        let share = failed as f64 * 100.0 / requests.max(1) as f64;
        let mut evidence = format!(
            "{share:.2}% of {requests} requests failed or were given up, and at most {} in one window.",
            worst(&load.bad)
        );
        if let Some(p99) = latency(&self.members).quantile(0.99) {
            let least = round_up((p99.as_millis() as u64 * 3).max(LEAST_SLOW_MILLIS));
            let is_rare = |millis: &u64| {
                worst(&slow_counts(&self.members, load, Duration::from_millis(*millis))) * 2 < min_requests
            };
            if let Some(millis) = (0..8).map(|doublings| least << doublings).find(is_rare) {
                (fields["slow_rate"], fields["slower_than"]) = ("50%".into(), format!("{millis}ms").into());
            }
            evidence += &format!(" p99 was {:.1} ms.", p99.as_secs_f64() * 1000.0);
        }
        Ok((fields, evidence))
    }
}

impl Default for Headroom {
    fn default() -> Self {
        Self(25)
    }
}

impl FromStr for Headroom {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().strip_suffix('%').map(|number| number.trim().parse::<f64>()) {
            Some(Ok(percent @ 0.0..=10_000.0)) => Ok(Self(percent.ceil() as u16)),
            _ => Err(format!("{text:.40?} is not from 0% to 10000%, with its sign; write half as much again as 50%")),
        }
    }
}

impl fmt::Display for Headroom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", self.0)
    }
}

/// To two significant digits.
fn round_up(number: u64) -> u64 {
    number.next_multiple_of(10_u64.pow(number.max(10).ilog10() - 1))
}

/// Such as `limit-get-orders-id`.
fn id(kind: &str, route: Option<&str>, is_free: impl Fn(&String) -> bool) -> String {
    let route = route.unwrap_or("all").to_ascii_lowercase();
    let words = route.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = [kind].into_iter().chain(words).collect::<Vec<_>>().join("-");
    stem.truncate(100);
    let numbered = (2_u32..).map(|number| format!("{stem}-{number}"));
    [stem.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
}

fn file(stored: &RuleSet, rules: &[Suggestion], notes: &[String]) -> String {
    // Names come from the network, and must not end the comment.
    let comment = |text: &str| format!("# {}\n", text.replace(char::is_control, " "));
    let mut parts = vec![notes.iter().map(|note| comment(note)).collect::<String>()];
    if !stored.is_empty() {
        parts.push(comment("The service's rules, as they are.") + &document::write_file(stored));
    }
    for Suggestion { id, rule, evidence } in rules {
        let alone: RuleSet = Rule::from_value(rule).into_iter().map(|rule| (id.clone(), rule)).collect();
        parts.push(comment(evidence) + &document::write_file(&alone));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
