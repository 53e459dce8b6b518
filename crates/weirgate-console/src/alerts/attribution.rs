//! Which route, and which caller on it, accounts for a change.

use std::collections::BTreeMap;

use super::evidence::{Sum, View};

pub(super) struct Blame {
    pub(super) route: String,
    pub(super) caller: String,
    /// The caller's share of the route's change.
    pub(super) share: f64,
}

/// Finds where what `count` counts has grown most from `before` to `after`, on `route` if that is given. Where nothing
/// has grown, it finds where there is most of it.
pub(super) fn blame(
    before: &View<'_>,
    after: &View<'_>,
    route: Option<&str>,
    count: impl Fn(&Sum) -> u64,
) -> Option<Blame> {
    let nothing = View { seconds: 1.0, pairs: Vec::new() };
    [before, &nothing].into_iter().find_map(|before| {
        let mut growth = BTreeMap::<&str, BTreeMap<&str, f64>>::new();
        for (view, sign) in [(after, 1.0), (before, -1.0)] {
            for (own, caller, sum) in view.pairs.iter().filter(|pair| route.is_none_or(|route| pair.0 == route)) {
                *growth.entry(own).or_default().entry(caller).or_default() += sign * count(sum) as f64 / view.seconds;
            }
        }
        let gain = |callers: &BTreeMap<&str, f64>| callers.values().map(|growth| growth.max(0.0)).sum::<f64>();
        let (route, callers) = growth.iter().max_by(|a, b| gain(a.1).total_cmp(&gain(b.1)))?;
        let (caller, most) = callers.iter().max_by(|a, b| a.1.total_cmp(b.1)).filter(|(_, most)| **most > 0.0)?;
        Some(Blame { route: (*route).to_owned(), caller: (*caller).to_owned(), share: most / gain(callers) })
    })
}

/// A caller that has at least tripled its requests and added half to the service's, with its rates before and after.
/// Those who get the failures are often not who causes them.
pub(super) fn noisy_caller<'a>(before: &View<'a>, after: &View<'a>) -> Option<(&'a str, f64, f64)> {
    let (usual, total) = (before.callers(), before.sum(None));
    let rates = after.callers().into_iter().map(|(caller, sum)| {
        let was = usual.get(caller).map_or(0, Sum::requests) as f64 / before.seconds;
        (caller, was, sum.requests() as f64 / after.seconds)
    });
    let (caller, was, is) = rates.max_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1)))?;
    let is_noisy = total.is_steady() && is >= 3.0 * was && is - was >= total.requests() as f64 / before.seconds / 2.0;
    is_noisy.then_some((caller, was, is))
}
