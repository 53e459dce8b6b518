//! A gate keeps plans and tabs. It must decide and count just as the engine and the meter do without them.

use std::time::Duration;

use http::{Request, StatusCode};
use proptest::prelude::*;
use weirgate_core::{
    engine::{Call, Caller, Verdict},
    gate::Visit,
    meter::{Ending, Meter, Target},
    traffic::{Link, Outcome},
};

use crate::world::{FAILURE, OK, World, nobody, seeded};

const RULES: [&str; 2] = [
    "open = { kind = 'whitelist', route = '/users/{id}', callers = ['web', '10.1.0.0/16'] }
     closed = { kind = 'whitelist', route = '/users/me', callers = '::/0' }
     year = { kind = 'block', route = 'GET /{area}/2024' }
     deep = { kind = 'degrade', route = 'POST /Orders/{*rest}', callers = ['10.0.0.0/8', 'bat*'] }
     grpc = { kind = 'block', route = '/shop.Cart/Add', callers = '10.1.2.3' }",
    "year = { kind = 'block', route = '/users/7' }
     name = { kind = 'route', route = '/{area}/alice/{*rest}' }",
];
const SEGMENTS: &[&str] = &[
    "users",
    "Users",
    "orders",
    "me",
    "ME",
    "%6de",
    "me;v=1",
    "alice",
    "bob",
    "7",
    "8",
    "2024",
    "",
    "..",
    "{id}",
    "shop.Cart",
    "Add",
    "deadbeef01",
    "a-word-of-several-chunks",
    "%2e%2e",
];
const ADDRESSES: &[&str] = &["10.1.2.3", "10.1.2.4", "10.2.0.0", "10.1.255.255", "11.0.0.0", "::1", "::ffff:10.1.2.3"];

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(4) })]

    #[test]
    fn requests_of_one_shape_get_the_same_rules_and_name(seed: u64) {
        let (world, meter, mut dice) = (World::new(""), Meter::default(), fastrand::Rng::with_seed(seed));
        for round in 0..8000 {
            if round % 4000 == 0 {
                world.load(RULES[round / 4000]);
                [&meter, world.gate.meter()].iter().for_each(|meter| meter.declare(world.engine.templates(false)));
            }
            let mut segment = || match dice.choice(SEGMENTS).unwrap() {
                // So many names that their segment proves to be an id.
                &"bob" => (0..3).map(|_| dice.lowercase()).collect(),
                segment => segment.to_string(),
            };
            let path = if round % 3 == 0 { format!("/users/{}", segment()) } else { format!("/{}/{}", segment(), segment()) };
            let verb = *dice.choice(&["GET", "GET", "POST", "get"]).unwrap();
            let Ok(request) = Request::builder().method(verb).uri(format!("http://app{path}")).body(()) else { continue };
            let name = *dice.choice(&[None, None, Some("web"), Some("batch")]).unwrap();
            let address = dice.choice(ADDRESSES).unwrap().parse().ok().filter(|_| dice.u8(..9) > 0);
            let caller = Caller { name, inferred: name.is_some() && dice.u8(..4) == 0, address };
            let (matched, grpc) = ((dice.u8(..4) == 0).then_some("/{a}/{b}"), dice.u8(..6) == 0);

            let plain = world.engine.admit(&Call::new(&request, caller), world.now).err();
            let planned = world.enter(&Visit { call: Call::new(&request, caller), matched, grpc, callee: None });
            let refusal = planned.map(|mut passage| passage.finish(OK, true, || world.now)).err();
            prop_assert_eq!(refusal.as_ref().map(|no| no.rule()), plain.as_ref().map(|no| no.rule()), "{:?} {:?}", request, caller);

            let target = matched.map_or(if grpc { Target::Method(&path) } else { Target::Path(&path) }, Target::Matched);
            let link = if caller.inferred { Link::InferredCaller } else { Link::Caller };
            let outcome = plain.map_or(Outcome::Ok, |refusal| refusal.outcome());
            let ending = Ending { outcome, latency: None, routed: outcome == Outcome::Ok };
            meter.tally(request.method(), target, link, caller.label()).record(ending);
        }
        prop_assert_eq!(world.gate.meter().close(), meter.close());
    }

    #[test]
    fn tabs_change_no_decision_of_a_limit_or_a_breaker(seed: u64) {
        let rules = &format!(
            "cap = {{ kind = 'limit', {} }}
             fuse = {{ kind = 'breaker', failure_rate = '30%', consecutive_failures = 7, window = '1s', open_for = '50ms' }}",
            ["limit = '900/s', per = 'caller'", "limit = '3000/4s'"][seed as usize % 2]
        );
        let (mut planned, plain, mut dice) = (World::new(rules), World::new(rules), fastrand::Rng::with_seed(seed));
        let (request, mut differences) = (Request::new(()), 0);
        for _ in 0..20 {
            let (gap, failures) = (dice.u64(100..3000), *dice.choice(&[0, 0, 2, 50]).unwrap());
            for _ in 0..1000 {
                planned.now = planned.now + Duration::from_micros(dice.u64(..gap));
                let verdict = if dice.u8(..100) < failures { FAILURE } else { Verdict::Status(StatusCode::OK) };
                let expected = plain.engine.admit(&Call::new(&request, nobody()), planned.now).map(|mut permit| {
                    permit.answered(planned.now);
                    permit.finish(verdict, || planned.now);
                });
                let got = planned.send(&request, nobody()).map(|passage| planned.answer(passage, verdict));
                let [got, expected] = [got, expected].map(|result| result.map_err(|no| (no.rule().to_owned(), no.retry_after())));
                differences += usize::from(got != expected);
            }
        }
        prop_assert_eq!(differences, 0);
        prop_assert_eq!(planned.tallies(), plain.tallies());
    }
}

#[test]
fn room_on_an_idle_threads_tab_is_not_lost() {
    let world = World::new("cap = { kind = 'limit', limit = '10000/4s' }");
    std::thread::scope(|scope| assert_eq!(scope.spawn(|| world.serve(3, OK)).join().unwrap(), 3));
    assert_eq!(world.serve(20_000, OK), 9997);
}

#[test]
fn a_refused_request_is_taken_off_the_tabs_of_other_limits() {
    let world = World::new(
        "a-wide = { kind = 'limit', limit = '2000/m' }
         b-tight = { kind = 'limit', route = '/tight', limit = '1/m' }",
    );
    assert_eq!(world.passes("GET /tight", nobody(), 500), 1);
    assert_eq!(world.passes("GET /other", nobody(), 3000), 1999);
}

#[test]
fn a_lowered_limit_holds_at_once() {
    let world = World::new("cap = { kind = 'limit', limit = '100000/4s' }");
    assert_eq!(world.serve(10, OK), 10);
    world.load("cap = { kind = 'limit', limit = '15/4s' }");
    assert_eq!(world.serve(100, OK), 5);
}

#[test]
fn a_breaker_invents_no_successes_from_a_run_of_client_errors() {
    let world = World::new("fuse = { kind = 'breaker', failure_rate = '1%', window = '1h' }");
    assert_eq!(world.serve(39_600, Verdict::Grpc(5)), 39_600);
    assert_eq!(world.serve(1000, FAILURE), 400);
}

#[test]
fn a_breaker_counts_the_successes_of_every_thread() {
    let world = World::new("fuse = { kind = 'breaker', failure_rate = '50%', min_requests = 10 }");
    std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| world.serve(100, OK))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(world.serve(1000, FAILURE), 300);
}
