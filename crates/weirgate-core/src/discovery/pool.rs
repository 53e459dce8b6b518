use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use super::Health;
use crate::Moment;

/// How many turns are tried before looking at every member.
const TURNS: usize = 4;
const LISTED_POINTS: u64 = 16_384;

/// How a caller chooses among instances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Balance {
    /// Each in turn, exactly as often as its weight says.
    #[default]
    RoundRobin,
    /// Of two drawn by weight, the one with fewer calls in flight for its weight. Only calls chosen this way count.
    LeastLoaded,
}

/// What a [`Pool`] chooses among.
pub trait Member {
    /// At least 1.
    fn weight(&self) -> u32;
    /// What has been seen of it.
    fn health(&self) -> &Health;
}

/// Instances that can take the same calls.
#[derive(Debug)]
pub struct Pool<M> {
    members: Vec<M>,
    /// Laid end to end, each as long as its weight: where each member ends. Empty if all weigh the same.
    ends: Vec<u64>,
    /// The member at each point, where that is a short enough list to spare a search of `ends`.
    owners: Vec<u32>,
    length: u64,
    /// Shares no factor with the length, so that a round visits each point once, and is near its golden section, so
    /// that a heavy member's turns are spread out.
    stride: u64,
    turn: Arc<AtomicU64>,
}

impl<M: Member> Pool<M> {
    /// A pool that starts at a random turn, so that callers do not move in step.
    pub fn new(members: Vec<M>) -> Self {
        let mut ends = Vec::new();
        if members.windows(2).any(|pair| pair[0].weight() != pair[1].weight()) {
            members.iter().for_each(|member| ends.push(ends.last().unwrap_or(&0) + u64::from(member.weight())));
        }
        let length = ends.last().copied().unwrap_or(members.len() as u64).max(1);
        let stride = (length * 618 / 1000..length).find(|stride| gcd(*stride, length) == 1).unwrap_or(1);
        let listed = if ends.is_empty() || length > LISTED_POINTS { 0 } else { length };
        let owners = (0..listed).map(|point| ends.partition_point(|end| *end <= point) as u32).collect();
        Self { members, ends, owners, length, stride, turn: Arc::new(fastrand::u64(..length).into()) }
    }

    /// Goes on with the turns of the pool that it replaces, so that the same members keep their exact shares.
    #[must_use]
    pub fn following(self, earlier: &Self) -> Self {
        Self { turn: Arc::clone(&earlier.turn), ..self }
    }

    /// All of them, ejected or not.
    #[inline]
    pub fn members(&self) -> &[M] {
        &self.members
    }

    /// The place of the member to call, among those not `tried`. An ejected one is chosen only if all are.
    #[inline(always)]
    pub fn choose(&self, balance: Balance, tried: impl Fn(&M) -> bool, now: Moment) -> Option<usize> {
        let untried = |place: &usize| self.members.get(*place).is_some_and(|member| !tried(member));
        let fit = |place: &usize| untried(place) && !self.members[*place].health().is_ejected(now);
        let first = Some(self.next_turn()).filter(fit).or_else(|| self.search(fit, untried))?;
        Some(if balance == Balance::RoundRobin { first } else { self.less_loaded(first, fit) })
    }

    #[inline(always)]
    fn next_turn(&self) -> usize {
        self.at(self.turn.fetch_add(self.stride, Relaxed) % self.length)
    }

    #[cold]
    fn search(&self, fit: impl Fn(&usize) -> bool, untried: impl Fn(&usize) -> bool) -> Option<usize> {
        std::iter::repeat_with(|| self.next_turn()).take(TURNS - 1).find(&fit).or_else(|| {
            let start = self.next_turn();
            let mut places = (start..self.members.len()).chain(0..start);
            places.clone().find(fit).or_else(|| places.find(untried))
        })
    }

    fn less_loaded(&self, first: usize, fit: impl Fn(&usize) -> bool) -> usize {
        let draws = std::iter::repeat_with(|| self.at(fastrand::u64(..self.length))).take(2 * TURNS);
        let load = |place: usize, other: usize| {
            u64::from(self.members[place].health().in_flight()) * u64::from(self.members[other].weight())
        };
        let second = draws.filter(|place| *place != first).find(fit);
        second.filter(|second| load(*second, first) < load(first, *second)).unwrap_or(first)
    }

    /// Notes that the member at `place` failed a call. Too many in a row eject it, while half the pool would remain:
    /// when most fail, the fault is not theirs, and the rest could not bear the load.
    pub fn failed(&self, place: usize, now: Moment) {
        let health = self.members[place].health();
        let ejected = || self.members.iter().filter(|member| member.health().is_ejected(now)).count();
        if health.failed() && (ejected() + 1) * 2 <= self.members.len() {
            health.eject(now);
        }
    }

    #[inline]
    fn at(&self, point: u64) -> usize {
        match self.owners.get(point as usize) {
            Some(owner) => *owner as usize,
            None if self.ends.is_empty() => point as usize,
            None => self.ends.partition_point(|end| *end <= point),
        }
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
