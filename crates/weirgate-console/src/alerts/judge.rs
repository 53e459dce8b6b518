//! Whether an alert's condition holds for a service.

use std::collections::BTreeMap;

use weirgate_core::{
    document::Entry,
    quantity::Percent,
    rules::{Alert, Condition, Level, Template},
    traffic::{Outcome, Series},
};
use weirgate_store::registry::{Listing, Status};

use super::{
    attribution::{Blame, blame, noisy_caller},
    case::Suspicion,
    evidence::{Evidence, Sum, View},
    incident::Finding,
};
use crate::api::refused;

/// After this many milliseconds, what was unusual is the new usual.
const HABIT: u64 = 86_400_000;
/// A p99 of fewer seconds is never slow by comparison alone.
const QUICK: f64 = 0.25;

/// One alert, the evidence, and what the alert has already found.
pub(super) struct Trial<'a> {
    pub(super) id: &'a str,
    pub(super) alert: &'a Alert,
    pub(super) evidence: Evidence<'a>,
    pub(super) earlier: Vec<&'a Suspicion>,
}

impl Trial<'_> {
    pub(super) fn judge(&self) -> Vec<Suspicion> {
        let failed = |sum: &Sum| sum.counts[Outcome::Failed];
        match self.alert.condition {
            Condition::RateAbove(level) => Vec::from_iter(self.rate(level, true)),
            Condition::RateBelow(level) => Vec::from_iter(self.rate(level, false)),
            Condition::FailureRate(share) => Vec::from_iter(self.share(share, "fail", failed)),
            Condition::Refusals(share) => Vec::from_iter(self.share(share, "are refused", |sum| refused(&sum.counts))),
            Condition::P99(level) => Vec::from_iter(self.latency(level)),
            Condition::InstancesAbove(most) => Vec::from_iter(self.instances(most, true)),
            Condition::InstancesBelow(fewest) => Vec::from_iter(self.instances(fewest, false)),
            Condition::Breaker => self.breakers(),
            Condition::NewCaller => self.new_callers(),
            Condition::SilentCaller => self.silent_callers(),
            Condition::StoreAway => Vec::new(),
        }
    }

    fn rate(&self, level: Level, is_above: bool) -> Option<Suspicion> {
        let Evidence { recent, usual, .. } = &self.evidence;
        let (now, before) = (recent.sum(None).requests(), usual.sum(None));
        let rate = now as f64 / recent.seconds;
        let usual_rate = self.usual(None, before.is_steady().then(|| before.requests() as f64 / usual.seconds));
        let limit = level.given(usual_rate)?;
        let most = rate.max(usual_rate.unwrap_or(0.0)) * recent.seconds;
        let is_enough = matches!(level, Level::Fixed(_)) || most >= self.alert.min_requests as f64;
        if !is_enough || if is_above { rate <= limit } else { rate >= limit } {
            return None;
        }
        let (side, from, to) = if is_above { ("above", usual, recent) } else { ("below", recent, usual) };
        let usually = usual_rate.map(|usual| format!(" (usually {})", short(usual))).unwrap_or_default();
        let summary = format!("{} requests a second{usually}, which is {side} {}", short(rate), short(limit));
        Some(Suspicion { usual: usual_rate, ..self.blamed(summary, blame(from, to, None, Sum::requests)) })
    }

    fn share(&self, share: Percent, verb: &str, count: impl Fn(&Sum) -> u64) -> Option<Suspicion> {
        let Evidence { recent, usual, .. } = &self.evidence;
        self.on_any_scope(|scope, fewest| {
            let sum = recent.sum(scope);
            let (bad, all) = (count(&sum), sum.requests());
            (bad >= fewest && share.reached_by(bad, all)).then(|| {
                let to = scope.map(|route| format!(" to {route}")).unwrap_or_default();
                let summary =
                    format!("{}% of requests{to} {verb} ({bad} of {all})", short(bad as f64 * 100.0 / all as f64));
                (bad, self.blamed(summary, blame(usual, recent, scope, &count)))
            })
        })
    }

    fn latency(&self, level: Level) -> Option<Suspicion> {
        let Evidence { recent, usual, .. } = &self.evidence;
        self.on_any_scope(|scope, fewest| {
            let (sum, before) = (recent.sum(scope), usual.sum(scope));
            let usual_p99 = before.p99().filter(|_| before.is_steady() && before.latency.total() >= 100);
            let usual_p99 = self.usual(scope, usual_p99);
            let limit = level.given(usual_p99)?;
            let limit = if matches!(level, Level::TimesUsual(_)) { limit.max(QUICK) } else { limit };
            let (p99, slow) = (sum.p99()?, sum.slower_than(limit));
            (p99 > limit && slow >= fewest).then(|| {
                let of = scope.map(|route| format!(" of {route}")).unwrap_or_default();
                let usually =
                    usual_p99.map(|usual| format!(" (usually {} ms)", short(usual * 1e3))).unwrap_or_default();
                let summary = format!(
                    "the p99{of} is {} ms{usually}, which is above {} ms",
                    short(p99 * 1e3),
                    short(limit * 1e3)
                );
                let blame = blame(usual, recent, scope, |sum| sum.slower_than(limit));
                (slow, Suspicion { usual: usual_p99, ..self.blamed(summary, blame) })
            })
        })
    }

    fn instances(&self, bound: u32, is_above: bool) -> Option<Suspicion> {
        let Evidence { recent, usual, listings, .. } = &self.evidence;
        let listings = (*listings)?;
        let count = active(listings).count();
        // A job with no address that has finished is no outage, unless the alert is about chosen services.
        let is_missed =
            |Listing { record, .. }: &Listing| record.instance.address.is_some() || record.status != Status::Left;
        let matters = !self.alert.watches_all() || !self.earlier.is_empty() || listings.iter().any(is_missed);
        (matters && if is_above { count > bound as usize } else { count < bound as usize }).then(|| {
            let summary = match count {
                0 => "no instance is active".to_owned(),
                1 => format!("1 instance is active, which is {} {bound}", if is_above { "above" } else { "below" }),
                _ => format!(
                    "{count} instances are active, which is {} {bound}",
                    if is_above { "above" } else { "below" }
                ),
            };
            let busiest =
                blame(recent, usual, None, Sum::requests).or_else(|| blame(usual, recent, None, Sum::requests));
            let Some(Blame { route, caller, .. }) = busiest else { return self.found(summary, None, None) };
            self.found(format!("{summary}; the most affected is {caller} on {route}"), Some(route), Some(caller))
        })
    }

    fn breakers(&self) -> Vec<Suspicion> {
        let Evidence { recent, usual, listings, rules, .. } = &self.evidence;
        let nodes: Vec<_> = active(listings.unwrap_or_default()).collect();
        let mut open = BTreeMap::<&String, usize>::new();
        nodes.iter().flat_map(|node| node.breakers.ids()).for_each(|id| *open.entry(id).or_default() += 1);
        let suspicion = |(id, count): (&String, usize)| {
            let rule = rules.get(id).map(Entry::to_value).unwrap_or_default();
            let on = rule["callee"].as_str().map(|callee| format!(" on calls to {callee}")).unwrap_or_default();
            let summary = format!("the breaker {id}{on} is open on {count} of {} nodes", nodes.len());
            let route = rule["route"].as_str();
            let template = route.and_then(|route| route.parse::<Template>().ok());
            // Requests to this service say nothing of a breaker on the calls that it makes.
            let is_guarded = |route: &str| on.is_empty() && template.as_ref().is_none_or(|own| own.covers_chart(route));
            let [before, after] = [usual, recent].map(|view| View {
                seconds: view.seconds,
                pairs: view.pairs.iter().copied().filter(|pair| is_guarded(pair.0)).collect(),
            });
            let lost = |sum: &Sum| sum.counts[Outcome::Failed].saturating_add(sum.counts[Outcome::Degraded]);
            let mut suspicion = self.blamed(summary, blame(&before, &after, None, lost));
            suspicion.finding.route = suspicion.finding.route.or_else(|| route.map(str::to_owned));
            (rule["mode"] != "shadow").then(|| Suspicion { subject: id.clone(), ..suspicion })
        };
        open.into_iter().filter_map(suspicion).collect()
    }

    fn new_callers(&self) -> Vec<Suspicion> {
        let Evidence { recent, usual, first_seen, start, .. } = &self.evidence;
        let suspicion = |(caller, sum): (&str, Sum)| {
            let is_held = self.earlier.iter().any(|earlier| earlier.subject == caller && earlier.incident.is_none());
            let is_new = first_seen.get(caller).is_some_and(|first| first >= start);
            if !(is_new || is_held) || caller == Series::OVERFLOW || sum.requests() < self.alert.min_requests {
                return None;
            }
            let route = blame(usual, &recent.of_caller(caller), None, Sum::requests)?.route;
            let summary = format!("{caller} is a new caller, mostly of {route}");
            Some(Suspicion { subject: caller.to_owned(), ..self.found(summary, Some(route), Some(caller.to_owned())) })
        };
        recent.callers().into_iter().filter_map(suspicion).collect()
    }

    fn silent_callers(&self) -> Vec<Suspicion> {
        let Evidence { recent, usual, now, .. } = &self.evidence;
        let calling = recent.callers();
        let suspicion = |(caller, sum): (&str, Sum)| {
            let rate = sum.requests() as f64 / usual.seconds;
            let is_regular = sum.is_steady() && rate * recent.seconds >= self.alert.min_requests as f64;
            if !is_regular || caller == Series::OVERFLOW || self.earlier.iter().any(|earlier| earlier.subject == caller)
            {
                return None;
            }
            let route = blame(recent, &usual.of_caller(caller), None, Sum::requests)?.route;
            let summary =
                format!("{caller} has gone silent; it made {} requests a second, mostly to {route}", short(rate));
            Some(Suspicion { subject: caller.to_owned(), ..self.found(summary, Some(route), Some(caller.to_owned())) })
        };
        let earlier = self.earlier.iter().filter(|earlier| *now < earlier.finding.since + HABIT).copied().cloned();
        let silent = usual.callers().into_iter().filter_map(suspicion).chain(earlier);
        silent.filter(|silent| !calling.contains_key(&*silent.subject)).collect()
    }

    /// Tries the whole service, and then each route, so that a small route is not lost among the large. `test` gets the
    /// fewest requests that count, and gives how many it found. One that has fired holds for as long as any remain.
    fn on_any_scope(&self, test: impl Fn(Option<&str>, u64) -> Option<(u64, Suspicion)>) -> Option<Suspicion> {
        let on = |scope: Option<&str>, fewest: u64| {
            test(scope, fewest).map(|(count, found)| (count, Suspicion { scope: scope.map(str::to_owned), ..found }))
        };
        let (fired, fewest) = (self.earlier.iter().find(|earlier| earlier.incident.is_some()), self.alert.min_requests);
        let routes =
            || self.evidence.recent.routes().filter_map(|route| on(Some(route), fewest)).max_by_key(|found| found.0);
        let found = fired.and_then(|fired| on(fired.scope.as_deref(), 1)).or_else(|| on(None, fewest)).or_else(routes);
        found.map(|(_, suspicion)| suspicion)
    }

    /// The usual figure as it was when the condition began to hold, or else the `latest`.
    fn usual(&self, scope: Option<&str>, latest: Option<f64>) -> Option<f64> {
        let mut kept = self.earlier.iter().filter(|earlier| self.evidence.now < earlier.finding.since + HABIT);
        kept.find(|kept| kept.scope.as_deref() == scope).and_then(|kept| kept.usual).or(latest)
    }

    fn blamed(&self, mut summary: String, blame: Option<Blame>) -> Suspicion {
        let Some(Blame { route, caller, share }) = blame else { return self.found(summary, None, None) };
        summary += &format!("; {caller} accounts for {:.0}% of the change on {route}", share * 100.0);
        if let Some((noisy, was, is)) = noisy_caller(&self.evidence.usual, &self.evidence.recent) {
            summary += &format!("; {noisy} has gone from {} to {} requests a second", short(was), short(is));
        }
        self.found(summary, Some(route), Some(caller))
    }

    fn found(&self, summary: String, route: Option<String>, caller: Option<String>) -> Suspicion {
        let (rule, kind) = (self.id.to_owned(), self.alert.kind().to_owned());
        let finding =
            Finding { rule, kind, summary, route, caller, since: self.evidence.now, active: true, latest: None };
        Suspicion { finding, ..Suspicion::default() }
    }
}

fn active(listings: &[Listing]) -> impl Iterator<Item = &Listing> {
    listings.iter().filter(|listing| listing.record.status == Status::Active)
}

/// To about three digits.
fn short(number: f64) -> String {
    let scale = if number >= 100.0 {
        1.0
    } else if number >= 1.0 {
        10.0
    } else {
        1000.0
    };
    ((number * scale).round() / scale).to_string()
}
