//! What becomes of one request.

use std::{collections::BTreeMap, net::IpAddr, time::SystemTime};

use http::{Method, Request, Uri};
use serde::Serialize;

use super::{
    kind_and_mode,
    reach::{covering, enforcing},
};
use crate::{
    Moment, Name, ServiceId, addresses,
    engine::{Call, Caller, Engine},
    meter::{Ending, Meter, Target},
    rules::{Kind, Mode, Rule, RuleSet, Template},
    traffic::{Link, Outcome, Series},
};

/// A request to a service.
#[derive(Debug)]
pub struct Question {
    request: Request<()>,
    /// The name that its caller proves.
    pub caller: Option<String>,
    /// Where it comes from.
    pub address: Option<IpAddr>,
}

/// What a node with full budgets and closed breakers does with a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Explanation {
    /// The route that it is counted under.
    pub route: String,
    /// The caller that it is counted under.
    pub caller: String,
    /// `ok` if it reaches the app, or else `limited`, `denied` or `degraded`.
    pub verdict: String,
    /// The HTTP status of the refusal.
    pub status: Option<u16>,
    /// The rule that refuses it.
    pub rule: Option<String>,
    /// The rules on its route: those that act in the order of asking, and then the others.
    pub rules: Vec<Meeting>,
}

/// What one rule does with a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Meeting {
    /// Its id.
    pub rule: String,
    /// Its kind.
    pub kind: String,
    /// Its mode.
    pub mode: String,
    /// What it does.
    pub effect: Effect,
    /// The same in words.
    pub text: String,
}

/// What a rule can do with a request on its route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It is the one that refuses.
    Refuses,
    /// It would, but is in shadow mode or is asked after one that does.
    WouldRefuse,
    /// It is a whitelist that lists the caller.
    Admits,
    /// It is a whitelist that does not, and another decides.
    Overridden,
    /// The request spends from its budget.
    Counts,
    /// It is a breaker.
    Watches,
    /// It is about other callers.
    Spares,
    /// It only names the route.
    Names,
}

impl Question {
    /// Reads a request as people type it. `target` is a path or a URL, and `caller` is a name as `home` says it.
    pub fn read(
        verb: &str,
        target: &str,
        caller: Option<&str>,
        address: Option<&str>,
        home: &Name,
    ) -> Result<Self, String> {
        let (verb, target) = (verb.trim().to_uppercase(), target.trim());
        let mut request = Request::new(());
        *request.method_mut() = verb.parse().map_err(|_| format!("{verb:?} is not a verb; write one such as GET"))?;
        let uri = target.parse::<Uri>().ok().filter(|uri| uri.path().starts_with('/'));
        *request.uri_mut() = uri.ok_or_else(|| format!("{target:?} is not a path; write one such as /orders/7"))?;
        let [caller, address] = [caller, address].map(|text| text.map(str::trim).filter(|text| !text.is_empty()));
        let name = |text| {
            ServiceId::parse(text, home).map(|id| id.seen_from(home)).map_err(|error| format!("the caller {error}"))
        };
        let host = |text: &str| match addresses::network(text) {
            Ok(net) if net.prefix_len() == net.max_prefix_len() => Ok(net.addr()),
            _ => Err(format!("{text:?} is not one address; write one such as 10.1.2.3")),
        };
        Ok(Self { request, caller: caller.map(name).transpose()?, address: address.map(host).transpose()? })
    }
}

/// Puts a request to the engine. `routes` are the names that the service's history has, which show its app's templates.
pub fn explain<'a>(
    rules: &RuleSet,
    home: &Name,
    question: &Question,
    routes: impl Iterator<Item = &'a str>,
    now: SystemTime,
) -> Explanation {
    let caller = Caller { name: question.caller.as_deref(), inferred: false, address: question.address };
    let call = Call::new(&question.request, caller);
    let mut rules = rules.clone();
    rules.retain(|_, rule| rule.applies_at(now) && rule.callee.is_none());
    let engine = Engine::new(home.clone());
    engine.load(&[&rules], now);
    let refusal = engine.admit(&call, Moment(0)).err();

    let met = |engine: &Engine| {
        let mut places = BTreeMap::new();
        engine.concerned(None, &call, |place, id| _ = places.insert(id.to_owned(), place));
        places
    };
    let [on_route, listed] = [false, true].map(|keeps| met(&enforcing(&covering(&rules, |_| keeps), home, |_| false)));
    let acting = met(&engine);
    let meeting = |id: &String| {
        let rule = &rules[id];
        let effect = match &rule.kind {
            _ if refusal.as_ref().is_some_and(|refusal| refusal.rule() == id) => Effect::Refuses,
            Kind::Route => Effect::Names,
            Kind::Whitelist if acting.contains_key(id) => Effect::WouldRefuse,
            Kind::Whitelist if rule.callers.is_some() && listed.contains_key(id) => Effect::Admits,
            Kind::Whitelist => Effect::Overridden,
            _ if !acting.contains_key(id) => Effect::Spares,
            Kind::Breaker(..) => Effect::Watches,
            Kind::Limit { .. } | Kind::Concurrency { .. } => Effect::Counts,
            _ => Effect::WouldRefuse,
        };
        let (kind, mode) = kind_and_mode(rule);
        Meeting { rule: id.clone(), kind, mode, effect, text: words(rule, effect) }
    };
    let mut ids: Vec<_> = on_route.keys().collect();
    ids.sort_by_key(|id| acting.get(*id).copied().unwrap_or(u32::MAX));
    let templates = engine.templates(false).into_iter().chain(routes.filter_map(|name| name.parse().ok()));
    Explanation {
        route: route_name(question.request.method(), question.request.uri().path(), templates.collect()),
        caller: caller.label().to_owned(),
        verdict: refusal.as_ref().map_or(Outcome::Ok, |refusal| refusal.outcome()).name().to_owned(),
        status: refusal.as_ref().map(|refusal| refusal.response(false).status().as_u16()),
        rule: refusal.as_ref().map(|refusal| refusal.rule().to_owned()),
        rules: ids.into_iter().map(meeting).collect(),
    }
}

fn route_name(verb: &Method, path: &str, templates: Vec<Template>) -> String {
    let meter = Meter::default();
    meter.declare(templates);
    let ending = Ending { outcome: Outcome::Ok, latency: None, routed: true };
    meter.tally(verb, Target::Path(path), Link::Caller, Series::UNKNOWN).record(ending);
    meter.close().pop().map(|row| row.series.route).unwrap_or_default()
}

fn words(rule: &Rule, effect: Effect) -> String {
    let objection = match &rule.kind {
        Kind::Whitelist => "the caller is not listed".to_owned(),
        Kind::Block => "the caller is blocked".to_owned(),
        Kind::Limit { rate, per, .. } => format!("over {rate} per {per}"),
        Kind::Concurrency { max_in_flight, per } => format!("over {max_in_flight} at once per {per}"),
        Kind::Breaker(..) => "the breaker is open".to_owned(),
        Kind::Degrade(_) | Kind::Route => "the route is switched off".to_owned(),
    };
    let verb = if rule.mode == Mode::Shadow { "would refuse" } else { "refuses" };
    match effect {
        Effect::Refuses => format!("refuses it: {objection}"),
        Effect::WouldRefuse => format!("would refuse it: {objection}"),
        Effect::Admits => "lists the caller".to_owned(),
        Effect::Overridden => "does not list the caller, but another whitelist decides".to_owned(),
        Effect::Counts => format!("counts it, and {verb} it when {objection}"),
        Effect::Watches => format!("{verb} it while {objection}"),
        Effect::Spares => "is about other callers".to_owned(),
        Effect::Names => "only names the route".to_owned(),
    }
}
