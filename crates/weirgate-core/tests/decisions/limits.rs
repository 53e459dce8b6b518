use std::time::Duration;

use http::Request;
use proptest::prelude::*;
use weirgate_core::Moment;

use crate::world::{OK, World, from, named, nobody, seeded};

fn keyed(world: &World, keys: &[&str]) -> bool {
    let request = keys.iter().fold(Request::builder(), |request, key| request.header("x-key", *key));
    world.send(&request.body(()).unwrap(), nobody()).is_ok()
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn no_span_admits_more_than_a_strict_limit(
        limit in 1_usize..40,
        millis in 1_u64..5000,
        gaps in prop::collection::vec(prop_oneof![Just(0.0), 0.0..0.05, 0.0..1.2], 1..600),
    ) {
        let mut world = World::new(&format!("cap = {{ kind = 'limit', limit = '{limit}/{millis}ms' }}"));
        let period = Duration::from_millis(millis);
        let mut admitted = Vec::new();
        for gap in gaps {
            world.now = world.now + period.mul_f64(gap);
            admitted.extend(world.get().ok().map(|_| world.now));
        }
        prop_assert!(!admitted.is_empty());
        for span in admitted.windows(limit + 1) {
            prop_assert!(span[limit].since(span[0]) > period);
        }
    }

    #[test]
    fn even_traffic_at_95_percent_of_a_strict_limit_is_never_refused(limit in 1_u64..800, millis in 1_u64..60_000) {
        let mut world = World::new(&format!("cap = {{ kind = 'limit', limit = '{limit}/{millis}ms' }}"));
        for index in 0..limit * 4 {
            world.now = Moment(index * millis * 1_000_000 * 100 / (limit * 95));
            prop_assert!(world.get().is_ok(), "request {index}");
        }
    }
}

#[test]
fn a_bucket_boundary_gives_no_second_budget() {
    let mut world = World::new("cap = { kind = 'limit', limit = '100/4s' }");
    world.wait(3990);
    assert_eq!(world.serve(100, OK), 100);
    world.wait(20);
    assert_eq!(world.serve(100, OK), 0);
    assert_eq!(world.get().err().unwrap().retry_after(), Some(Duration::from_millis(3980)));
    world.wait(3981);
    assert_eq!(world.serve(200, OK), 100);
}

#[test]
fn threads_together_get_exactly_the_limit() {
    let world = World::new("cap = { kind = 'limit', limit = '5000/4s' }");
    let passed = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| world.serve(4000, OK))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(passed.iter().sum::<usize>(), 5000);
}

#[test]
fn a_paced_limit_gives_its_burst_and_then_its_rate() {
    let mut world = World::new("cap = { kind = 'limit', limit = '10/s', burst = 3 }");
    assert_eq!(world.serve(10, OK), 3);
    assert_eq!(world.get().err().unwrap().retry_after(), Some(Duration::from_millis(100)));
    world.wait(250);
    assert_eq!(world.serve(10, OK), 2);
    world.wait(60_000);
    assert_eq!(world.serve(10, OK), 3);
}

#[test]
fn raising_a_paced_limit_refills_it_at_the_new_rate() {
    let mut world = World::new("cap = { kind = 'limit', limit = '10/h', burst = 10 }");
    assert_eq!(world.serve(20, OK), 10);
    world.load("cap = { kind = 'limit', limit = '1000/s', burst = 10 }");
    assert_eq!(world.serve(20, OK), 0);
    world.wait(3);
    assert_eq!(world.serve(20, OK), 3);
}

#[test]
fn each_key_has_its_own_budget() {
    let limit = |per: &str| World::new(&format!("cap = {{ kind = 'limit', limit = '2/m', per = '{per}' }}"));
    let world = limit("caller");
    assert_eq!(
        [named("a"), named("b"), from("10.0.0.1"), from("10.0.0.2")].map(|who| world.passes("GET /", who, 5)),
        [2, 2, 2, 0]
    );
    let world = limit("address");
    assert_eq!(["10.0.0.1", "10.0.0.2", "10.0.0.1"].map(|address| world.passes("GET /", from(address), 5)), [2, 2, 0]);
    let world = limit("query:user");
    let lines =
        ["GET /?user=a+b", "GET /?x=1&%75ser=a%20b", "GET /?user=c", "GET /?user=new&user=c", "GET /", "GET /?x=1"];
    assert_eq!(lines.map(|line| world.passes(line, nobody(), 5)), [2, 0, 2, 0, 2, 0]);
    let world = limit("Header: X-Key");
    let keys: [&[&str]; 5] = [&["a"], &["a", "a"], &["a"], &["fresh", "a"], &["fresh"]];
    assert_eq!(keys.map(|keys| keyed(&world, keys)), [true, true, false, false, true]);
}

#[test]
fn a_refused_request_spends_nothing_of_other_rules() {
    let world = World::new(
        "a-strict = { kind = 'limit', limit = '10/m' }
         b-paced = { kind = 'limit', limit = '1/m', burst = 10 }
         c-slots = { kind = 'concurrency', max_in_flight = 1 }
         d-tight = { kind = 'limit', route = '/tight', limit = '1/m' }",
    );
    assert_eq!(world.passes("GET /tight", nobody(), 100), 1);
    assert_eq!(world.passes("GET /other", nobody(), 100), 9);
}

#[test]
fn a_slot_is_free_again_however_its_request_ends() {
    let world = World::new("slots = { kind = 'concurrency', max_in_flight = 2, per = 'caller' }");
    let [first, second] = [(); 2].map(|()| world.get().unwrap());
    assert!(world.get().is_err());
    assert_eq!(world.decide("GET /", named("other")), "pass");
    drop(first);
    let third = world.get().unwrap();
    world.load("slots = { kind = 'concurrency', max_in_flight = 2, per = 'caller', note = 'edited' }");
    assert!(world.get().is_err());
    world.answer(second, OK);
    world.answer(third, OK);
    assert_eq!([(); 3].map(|()| world.get().ok()).iter().flatten().count(), 2);
}

#[test]
fn spending_follows_the_rule_through_edits() {
    let world = World::new("cap = { kind = 'limit', limit = '3/m' }");
    assert_eq!(world.serve(9, OK), 3);
    world.load("cap = { kind = 'limit', limit = '3/m' }\nother = { kind = 'route', route = '/x' }");
    assert_eq!(world.serve(9, OK), 0);
    world.load("cap = { kind = 'limit', limit = '5/m' }");
    assert_eq!(world.serve(9, OK), 2);
    world.load("renamed = { kind = 'limit', limit = '5/m' }");
    assert_eq!(world.serve(9, OK), 5);
}

#[test]
fn a_flood_of_keys_is_bounded_and_buys_a_heavy_key_nothing() {
    let mut world = World::new("cap = { kind = 'limit', limit = '1/h', per = 'header:x-key' }");
    assert!(keyed(&world, &["heavy"]));
    for round in 0..3 {
        assert!(!keyed(&world, &["heavy"]));
        assert!((0..100_000).all(|key| keyed(&world, &[&format!("{round}-{key}")])));
        world.wait(1000);
    }
    assert!(!keyed(&world, &["heavy"]));
    assert_eq!(world.engine.statuses(world.now)[0].forgotten_keys, 300_001 - 65_536);
}
