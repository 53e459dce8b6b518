//! Tries draft rules on a service's history.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::SystemTime,
};

use super::{
    Backtest, Cause, Past, Refused, Share, Spell, Trial,
    bounds::{Member, bounds},
    kind_and_mode, millis,
    reach::reach,
};
use crate::{
    Name,
    history::{Side, Track},
    rules::{Kind, Per, Rule, RuleSet},
    traffic::{Bucket, Outcome, Series},
};

const MOST_SHARES: usize = 50;
const MOST_STEPS: u64 = 119;
const STEP_SECONDS: [u64; 10] = [4, 12, 20, 60, 120, 300, 900, 1800, 7200, 28_800];

/// What a rule would have refused if no other budget or breaker had.
#[derive(Default)]
struct Alone<'a> {
    parts: Vec<Part<'a>>,
    refused: Refused,
    worst: u64,
    /// By the number of the step.
    times: BTreeMap<u64, Refused>,
    causes: BTreeSet<Cause>,
}

/// Rows that share a fate, each with those of its requests that came while some could be refused.
struct Part<'a> {
    exposed: Vec<(Member<'a>, u64)>,
    refused: Refused,
}

/// What `rules` would have refused, had they been put in force as `past` began, in a service of the namespace `home`.
///
/// Rules in shadow mode are tried as if they were enforced. Those that are off, or have ended by `now`, are not tried.
pub fn backtest(rules: &RuleSet, home: &Name, past: &Past, now: SystemTime) -> Backtest {
    let mut tried = rules.clone();
    tried.retain(|_, rule| rule.applies_at(now));
    let (members, surely_refused) = members(&tried, home, past, true);
    let span = past.span();
    let buckets = span.clone().map_or(0, |span| span.end - span.start);
    let mut steps = STEP_SECONDS.into_iter().map(|seconds| seconds / Bucket::SECONDS);
    let step = steps.find(|step| buckets <= step * MOST_STEPS).unwrap_or(buckets);
    let alone: Vec<_> =
        tried.values().zip(&members).map(|(rule, members)| Alone::new(rule, members, past, step)).collect();

    // For each row, the most that each rule takes of it.
    let mut takers = vec![Vec::new(); past.trails.len()];
    for (rule, part) in alone.iter().enumerate().flat_map(|(at, alone)| alone.parts.iter().map(move |part| (at, part)))
    {
        for (member, exposed) in part.exposed.iter().filter(|(_, exposed)| *exposed > 0 && part.refused.max > 0) {
            takers[member.number].push((rule, part.refused.max.min(*exposed)));
        }
    }
    let is_stateful: Vec<bool> = tried.values().map(has_state).collect();
    let overlap = |rule: usize| {
        let mut taken = BTreeMap::<usize, u64>::new();
        let rows = members[rule].iter().filter(|member| is_stateful[rule] && member.doubt.is_none());
        for (other, most) in rows.flat_map(|member| &takers[member.number]).filter(|(other, _)| *other != rule) {
            *taken.entry(*other).or_default() += most;
        }
        taken.into_iter().map(|(other, most)| most.min(alone[other].refused.max)).sum()
    };
    let mut trials: BTreeMap<&String, Trial> = BTreeMap::new();
    let (mut each_alone, mut all_apart) = (0, 0);
    for (at, (id, rule)) in tried.iter().enumerate() {
        let trial = alone[at].trial(id, rule, step, if alone[at].refused.min > 0 { overlap(at) } else { 0 });
        if is_stateful[at] {
            (each_alone, all_apart) = (alone[at].refused.min.max(each_alone), all_apart + trial.refused.min);
        }
        trials.insert(id, trial);
    }

    let by_row = past.trails.values().zip(&takers);
    let by_row =
        by_row.map(|(trail, takers)| takers.iter().map(|(_, most)| most).sum::<u64>().min(trail.counts.total()));
    let max = by_row.sum::<u64>().min(alone.iter().map(|alone| alone.refused.max).sum());
    let with_calls = tried.values().any(|rule| rule.callee.is_some());
    let rows = past.trails.iter().filter(|(track, _)| track.side == Side::Inbound || with_calls);
    let idle = Alone { causes: [Cause::Idle].into(), ..Alone::default() };
    Backtest {
        from: span.as_ref().map(|span| millis(span.start)),
        until: span.as_ref().map(|span| millis(span.end)),
        requests: rows.map(|(_, trail)| trail.counts.total()).sum(),
        refused: Refused { min: (surely_refused + each_alone.max(all_apart)).min(max), max },
        step_ms: millis(step),
        rules: rules
            .iter()
            .map(|(id, rule)| trials.remove(id).unwrap_or_else(|| idle.trial(id, rule, step, 0)))
            .collect(),
    }
}

/// The rows that reach each rule, and the requests that a block, a whitelist or a degrade rule surely refuses. Only
/// `in_turn` are those kept from the rules that are asked later.
pub(super) fn members<'a>(rules: &RuleSet, home: &Name, past: &'a Past, in_turn: bool) -> (Vec<Vec<Member<'a>>>, u64) {
    let tracks: Vec<_> = past.trails.iter().map(|(track, trail)| (track, trail.span(past.origin))).collect();
    let refuses: Vec<bool> = rules.values().map(|rule| in_turn && !has_state(rule)).collect();
    let (mut members, mut refused) = (vec![Vec::new(); rules.len()], 0);
    for (number, ((track, trail), reaches)) in past.trails.iter().zip(reach(rules, home, &tracks)).enumerate() {
        let mut earlier = None;
        for reach in reaches {
            members[reach.rule].push(Member { number, track, trail, doubt: reach.doubt.or(earlier) });
            if refuses[reach.rule] && reach.doubt.is_none() {
                refused += trail.counts.total();
                break;
            }
            earlier = earlier.or(reach.doubt.filter(|_| refuses[reach.rule]));
        }
    }
    (members, refused)
}

fn has_state(rule: &Rule) -> bool {
    matches!(rule.kind, Kind::Limit { .. } | Kind::Concurrency { .. } | Kind::Breaker(..))
}

impl<'a> Alone<'a> {
    fn new(rule: &Rule, members: &[Member<'a>], past: &Past, step: u64) -> Self {
        let mut alone = Self::default();
        let step_of = |at: usize| (past.origin + at as u64) / step;
        match &rule.kind {
            _ if members.is_empty() => {}
            Kind::Limit { per: Per::Caller, .. } | Kind::Concurrency { per: Per::Caller, .. } => {
                let mut members = members.to_vec();
                members.sort_by_key(|member| &member.track.peer);
                for member in members.iter_mut().filter(|member| &*member.track.peer == Series::OVERFLOW) {
                    member.doubt = Some(Cause::Overflow);
                }
                members
                    .chunk_by(|a, b| a.track.peer == b.track.peer)
                    .for_each(|own| alone.share(rule, own, past, step_of));
            }
            _ if has_state(rule) => alone.share(rule, members, past, step_of),
            _ => members.iter().for_each(|member| alone.refuse(*member, step_of)),
        }
        for part in alone.parts.iter().filter(|part| part.refused.max > 0) {
            alone.refused += part.refused;
            for (Member { trail, doubt, .. }, _) in part.exposed.iter().filter(|(_, exposed)| *exposed > 0) {
                let refused_then = [Outcome::Limited, Outcome::Denied, Outcome::Degraded].map(|o| trail.counts[o]);
                alone
                    .causes
                    .extend(doubt.iter().copied().chain((refused_then != [0; 3]).then_some(Cause::RefusedThen)));
            }
        }
        alone
    }

    /// Adds a row that the rule refuses outright.
    fn refuse(&mut self, member: Member<'a>, step_of: impl Fn(usize) -> u64) {
        let refused = |max: u64| Refused { min: if member.doubt.is_none() { max } else { 0 }, max };
        for cells in member.trail.cells.chunk_by(|a, b| step_of(a.at as usize) == step_of(b.at as usize)) {
            let requests = cells.iter().map(|cell| u64::from(cell.total)).sum();
            *self.times.entry(step_of(cells[0].at as usize)).or_default() += refused(requests);
        }
        let requests = member.trail.counts.total();
        self.worst += requests;
        self.parts.push(Part { exposed: vec![(member, requests)], refused: refused(requests) });
    }

    /// Adds rows that share one budget or breaker.
    fn share(&mut self, rule: &Rule, members: &[Member<'a>], past: &Past, step_of: impl Fn(usize) -> u64) {
        let bounds = bounds(rule, members, past);
        let mut refused = Refused::default();
        for (at, max) in bounds.most.iter().copied().enumerate() {
            let now = Refused { min: bounds.least.get(at).copied().unwrap_or(0), max };
            if now != Refused::default() {
                refused += now;
                *self.times.entry(step_of(at)).or_default() += now;
            }
        }
        refused.max = refused.max.max(refused.min);
        let exposed = |member: &Member<'a>| {
            let cells =
                member.trail.cells.iter().take_while(|_| refused.max > 0).filter(|cell| bounds.hot[cell.at as usize]);
            (*member, cells.map(|cell| u64::from(cell.total)).sum())
        };
        self.parts.push(Part { exposed: members.iter().map(exposed).collect(), refused });
        self.worst += bounds.worst.max(refused.max);
        self.causes.extend(bounds.causes);
    }

    /// `overlap` is the most that other rules take of the same requests.
    fn trial(&self, id: &str, rule: &Rule, step: u64, overlap: u64) -> Trial {
        let less = |Refused { min, max }| Refused { min: min.saturating_sub(overlap), max: max.max(min) };
        let shares = |name: fn(&Track) -> &str| {
            let mut all = BTreeMap::<&str, (u64, Refused)>::new();
            for part in &self.parts {
                let mut own = BTreeMap::<&str, u64>::new();
                for (member, exposed) in &part.exposed {
                    all.entry(name(member.track)).or_default().0 += member.trail.counts.total();
                    *own.entry(name(member.track)).or_default() += exposed;
                }
                let exposed: u64 = own.values().sum();
                for (name, own) in own {
                    let min = part.refused.min.saturating_sub(exposed - own).min(own);
                    all.entry(name).or_default().1 += Refused { min, max: part.refused.max.min(own) };
                }
            }
            let share =
                |(name, (requests, refused)): (&str, _)| Share { name: name.into(), requests, refused: less(refused) };
            let mut shares: Vec<_> = all.into_iter().map(share).filter(|share| share.refused.max > 0).collect();
            shares.sort_by_key(|share| Reverse((share.refused.min, share.refused.max, share.requests)));
            shares.truncate(MOST_SHARES);
            shares
        };
        let (kind, mode) = kind_and_mode(rule);
        let rows = self.parts.iter().flat_map(|part| &part.exposed);
        let causes = self.causes.iter().copied().chain((overlap > 0).then_some(Cause::Overlap));
        Trial {
            rule: id.to_owned(),
            kind,
            mode,
            requests: rows.map(|(member, _)| member.trail.counts.total()).sum(),
            refused: less(self.refused),
            refused_worst: self.worst,
            callers: shares(|track| &track.peer),
            routes: shares(|track| &track.name),
            times: self
                .times
                .iter()
                .map(|(at, refused)| Spell { at: millis(at * step), refused: less(*refused) })
                .collect(),
            unknowns: causes.map(Into::into).collect(),
        }
    }
}
