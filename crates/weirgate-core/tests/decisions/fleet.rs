//! Fleet limits: nodes on one manual clock, which exchange their demand as they would through the store.

use std::{collections::BTreeMap, time::Duration};

use weirgate_core::{Moment, engine::Demand};

use crate::world::{World, named};

const TICK: u64 = 20;
const BUCKET: u64 = 4000;

struct Fleet {
    rule: String,
    /// Each with what it has been offered and not yet sent.
    nodes: BTreeMap<String, (World, f64)>,
    told: BTreeMap<String, (u64, Demand)>,
    store_is_up: bool,
    millis: u64,
}

impl Fleet {
    fn new(fields: &str, size: usize) -> Self {
        let rule = format!("cap = {{ kind = 'limit', scope = 'fleet', {fields} }}");
        let mut fleet = Self { rule, nodes: BTreeMap::new(), told: BTreeMap::new(), store_is_up: true, millis: 0 };
        (0..size).for_each(|node| fleet.join(node));
        fleet
    }

    fn join(&mut self, node: usize) {
        self.nodes.insert(format!("{node:03}"), (World::new(&self.rule), node as f64 * 0.618 % 1.0));
        self.nodes.values().for_each(|(world, _)| world.engine.set_fleet_size(self.nodes.len()));
    }

    /// Offers each node, by its place, so many requests a second from `caller`, and tells how many all admitted.
    fn offer(&mut self, caller: &str, millis: u64, rate: impl Fn(usize) -> f64) -> f64 {
        let mut admitted = 0;
        for _ in 0..millis / TICK {
            self.millis += TICK;
            let (now, round) = (Moment(0) + Duration::from_millis(self.millis), self.millis / BUCKET);
            let hear = |(node, (told, demand)): (&String, &(u64, Demand))| {
                let age = Duration::from_millis((round - told) * BUCKET);
                (node.clone(), if told + 1 >= round { demand.clone() } else { demand.left_behind(age) })
            };
            let heard: Option<BTreeMap<_, _>> =
                (self.millis % BUCKET == 1000 && self.store_is_up).then(|| self.told.iter().map(hear).collect());
            for (place, (name, (world, due))) in self.nodes.iter_mut().enumerate() {
                world.now = now;
                if self.millis.is_multiple_of(BUCKET) {
                    self.told.insert(name.clone(), (round, world.engine.take_demand(now)));
                }
                heard.iter().for_each(|fleet| world.engine.divide(name, fleet));
                *due += rate(place) * TICK as f64 / 1000.0;
                admitted += world.passes("GET /", named(caller), *due as usize);
                *due = due.fract();
            }
        }
        admitted as f64
    }

    /// After three buckets, each of the next `spans` of `millis` admits `limit` a second within 5%.
    fn settles(&mut self, limit: f64, (spans, millis): (usize, u64), rate: impl Fn(usize) -> f64) {
        self.offer("web", 3 * BUCKET, &rate);
        for span in 0..spans {
            let share = self.offer("web", millis, &rate) / (limit * millis as f64 / 1000.0);
            assert!((0.95..=1.05).contains(&share), "{}: span {span} at {} ms had {share}", self.rule, self.millis);
        }
    }
}

#[test]
fn three_nodes_follow_a_change_of_split_a_join_and_a_death() {
    for fields in
        ["limit = '400/4s'", "limit = '100/s'", "limit = '100/s', burst = 20", "limit = '400/4s', per = 'caller'"]
    {
        let mut fleet = Fleet::new(fields, 3);
        let split = |parts: &'static [f64]| move |place: usize| 200.0 * parts[place];
        fleet.settles(100.0, (2, BUCKET), split(&[0.8, 0.15, 0.05]));
        fleet.offer("web", 100, split(&[0.8, 0.15, 0.05]));
        fleet.settles(100.0, (2, BUCKET), split(&[0.05, 0.15, 0.8]));
        fleet.join(3);
        fleet.settles(100.0, (2, BUCKET), split(&[0.05, 0.15, 0.3, 0.5]));
        fleet.nodes.remove("003");
        fleet.settles(100.0, (2, BUCKET), split(&[0.8, 0.15, 0.05]));
    }
}

#[test]
fn two_hundred_nodes_do_the_same() {
    let mut fleet = Fleet::new("limit = '8000/4s'", 200);
    // Three groups of nodes take 80%, 15% and 5% of twice the limit.
    let split = |parts: [f64; 3], nodes: f64| move |place: usize| 4000.0 * parts[place % 3] / (nodes / 3.0);
    fleet.settles(2000.0, (1, BUCKET), split([0.8, 0.15, 0.05], 200.0));
    fleet.settles(2000.0, (1, BUCKET), split([0.05, 0.15, 0.8], 200.0));
    (200..230).for_each(|node| fleet.join(node));
    fleet.settles(2000.0, (1, BUCKET), split([0.05, 0.15, 0.8], 230.0));
    fleet.nodes.retain(|name, _| name.as_str() < "170");
    fleet.settles(2000.0, (1, BUCKET), split([0.05, 0.15, 0.8], 170.0));
}

#[test]
fn below_the_limit_nothing_is_refused_once_the_split_is_known() {
    let mut fleet = Fleet::new("limit = '1000/s'", 3);
    let rate = |place: usize| [600.0, 150.0, 50.0][place];
    fleet.offer("web", 2 * BUCKET, rate);
    assert_eq!(fleet.offer("web", 3 * BUCKET, rate), 800.0 * 12.0);
}

#[test]
fn each_node_keeps_its_share_through_an_outage_and_an_edit() {
    let mut fleet = Fleet::new("limit = '400/4s'", 3);
    let rate = |place: usize| [320.0, 60.0, 20.0][place];
    fleet.settles(100.0, (1, 2 * BUCKET), rate);
    fleet.store_is_up = false;
    fleet.settles(100.0, (2, 2 * BUCKET), rate);
    fleet.nodes.values().for_each(|(world, _)| world.load(&fleet.rule.replace("400", "800")));
    fleet.settles(200.0, (1, 2 * BUCKET), rate);
}

#[test]
fn a_long_period_is_not_spent_again_when_the_traffic_moves() {
    let mut fleet = Fleet::new("limit = '3000/h'", 3);
    let admitted: f64 = (0..3).map(|busy| fleet.offer("web", 60_000, |place| f64::from(place == busy) * 100.0)).sum();
    assert!((2990.0..=3000.0).contains(&admitted), "{admitted}");
}

#[test]
fn a_node_that_dies_gives_back_only_what_runs_out() {
    let mut fleet = Fleet::new("limit = '1000/h'", 2);
    assert_eq!(fleet.offer("web", 30_000, |_| 100.0), 1000.0);
    fleet.nodes.remove("001");
    // In 36 s, a hundredth of its 500 is taken to have run out.
    assert!(fleet.offer("web", 36_000, |_| 100.0) <= 6.0);
}

#[test]
fn among_many_keys_those_below_their_limit_are_not_refused() {
    let mut fleet = Fleet::new("limit = '40/4s', per = 'caller'", 4);
    let mut dice = fastrand::Rng::with_seed(3);
    for _ in 0..3 {
        for (world, _) in fleet.nodes.values() {
            for caller in (0..400).map(|caller| format!("c{caller}")) {
                let count = dice.usize(4..=7);
                assert_eq!(world.passes("GET /", named(&caller), count), count);
            }
        }
        fleet.offer("web", BUCKET + 1020, |_| 0.0);
    }
}

#[test]
fn each_key_is_divided_by_its_own_demand() {
    let mut fleet = Fleet::new("limit = '400/4s', per = 'caller'", 3);
    fleet.settles(100.0, (1, 2 * BUCKET), |_| 100.0);
    // A new key that keeps to one node is not held to a third.
    assert_eq!(fleet.offer("sticky", 5 * BUCKET, |place| f64::from(place == 0) * 50.0), 1000.0);
}
