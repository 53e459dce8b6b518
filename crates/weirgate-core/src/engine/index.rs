//! Finds the rules that are about a request, in time that does not grow with those that are not.

use std::{cell::RefCell, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Call, Caller, live::Live, readings::Readings};
use crate::{
    route_tree::{Match, RouteTree},
    rules::{Callers, Kind, Mode},
};

thread_local! {
    static READINGS: RefCell<Readings> = RefCell::default();
}

/// Places in [`Index::rules`].
pub(crate) type Places = SmallVec<[u32; 12]>;

pub(crate) struct Index {
    /// In the order in which they are asked.
    pub(super) rules: Vec<Arc<Live>>,
    /// Rules on every route, but for those in `by_name`.
    everywhere: Vec<u32>,
    /// Rules on every route that list their callers by name alone.
    by_name: HashMap<String, Vec<u32>>,
    routed: RouteTree,
    whitelists: Whitelists,
}

/// Unlike other rules, which all apply, only the most specific whitelists decide.
struct Whitelists {
    everywhere: Vec<u32>,
    loose: RouteTree,
    exact: RouteTree,
    /// For each rule: the lower, the more specific its route.
    ranks: Vec<usize>,
}

impl Index {
    pub(super) fn new(mut rules: Vec<Arc<Live>>) -> Self {
        rules.sort_by(|a, b| a.order().cmp(&b.order()));
        let acting = rules.iter().zip(0..).filter(|(live, _)| !matches!(live.rule.kind, Kind::Route));
        let (whitelists, others): (Vec<_>, Vec<_>) =
            acting.partition(|(live, _)| matches!(live.rule.kind, Kind::Whitelist));
        let tree = |how: Match, rules: &[(&Arc<Live>, u32)]| {
            RouteTree::new(how, rules.iter().filter_map(|(live, place)| Some((live.rule.route.as_ref()?, *place))))
        };

        let (mut everywhere, mut by_name) = (Vec::new(), HashMap::<String, Vec<u32>>::default());
        for (live, place) in others.iter().filter(|(live, _)| live.rule.route.is_none()) {
            match live.callers.as_ref().and_then(Callers::only_names) {
                Some(names) => names.iter().for_each(|name| by_name.entry(name.clone()).or_default().push(*place)),
                None => everywhere.push(*place),
            }
        }
        let specificity =
            |live: &Arc<Live>| live.rule.route.as_ref().map_or((vec![u8::MAX], 0), |route| route.specificity());
        let mut order: Vec<_> = rules.iter().map(specificity).collect();
        order.sort();
        let whitelists = Whitelists {
            everywhere: whitelists
                .iter()
                .filter(|(live, _)| live.rule.route.is_none())
                .map(|(_, place)| *place)
                .collect(),
            loose: tree(Match::Loose, &whitelists),
            exact: tree(Match::Exact, &whitelists),
            ranks: rules.iter().map(specificity).map(|own| order.partition_point(|other| *other < own)).collect(),
        };
        Self { everywhere, by_name, routed: tree(Match::Loose, &others), whitelists, rules }
    }

    /// Adds, in order, each rule whose route matches some reading of the path, and each whitelist that is against the
    /// request. The callers of the former are still to be checked.
    #[inline]
    pub(super) fn find(&self, call: &Call<'_>, found: &mut Places) {
        self.everywhere.iter().for_each(|place| found.push(*place));
        let sorted = found.len();
        if !self.by_name.is_empty() {
            let names = [call.caller.proven(), call.caller.label()];
            found.extend(names.iter().filter_map(|name| self.by_name.get(*name)).flatten().copied());
        }
        if self.whitelists.loose.is_empty() {
            self.objectors(&self.whitelists.everywhere, &call.caller, found);
        }
        if !self.routed.is_empty() || !self.whitelists.loose.is_empty() {
            READINGS.with_borrow_mut(|readings| self.find_by_route(readings, call, found));
        }
        if found.len() > sorted {
            found.sort_unstable();
            found.dedup();
        }
    }

    fn find_by_route(&self, readings: &mut Readings, call: &Call<'_>, found: &mut Places) {
        let Whitelists { everywhere, loose, exact, .. } = &self.whitelists;
        let all_read = readings.each(call.uri.path().as_bytes(), |path, lower_case| {
            self.routed.search(call.verb, lower_case, &mut |place| found.push(place));
            for (tree, path) in [(loose, lower_case), (exact, path)].into_iter().filter(|(tree, _)| !tree.is_empty()) {
                let mut covering = Places::from_slice(everywhere);
                tree.search(call.verb, path, &mut |place| covering.push(place));
                self.objectors(&covering, &call.caller, found);
            }
        });
        if !all_read {
            // No real path has so many readings, and this one could be any route.
            for (live, place) in self.rules.iter().zip(0..) {
                match live.rule.kind {
                    Kind::Whitelist => self.objectors(&[place], &call.caller, found),
                    _ => found.push(place),
                }
            }
        }
    }

    /// Of the whitelists that cover a route, adds the one that refuses `caller`, and the shadow one that would. Any of
    /// the most specific can let a caller in. One in shadow mode changes nothing of what the others decide.
    #[inline]
    fn objectors(&self, covering: &[u32], caller: &Caller<'_>, found: &mut Places) {
        let live = |place: u32| &self.rules[place as usize];
        let enforced = |place: &u32| live(*place).rule.mode == Mode::Enforce;
        let admits = |place: u32| live(place).callers.as_ref().is_some_and(|callers| caller.is_surely_among(callers));
        if let [only] = covering {
            if !admits(*only) {
                found.push(*only);
            }
            return;
        }
        for with_shadows in [false, true] {
            let rank = |place: &u32| self.whitelists.ranks[*place as usize];
            let counted = covering.iter().copied().filter(|place| with_shadows || enforced(place));
            let best = counted.clone().map(|place| rank(&place)).min();
            let deciding = counted.filter(|place| Some(rank(place)) == best);
            if !deciding.clone().any(admits) {
                found.extend(deciding.filter(|place| enforced(place) != with_shadows).min());
            }
        }
    }
}

impl Default for Index {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}
