use std::time::Duration;

use http::StatusCode;
use weirgate_core::engine::{BreakerState, Verdict};

use crate::world::{FAILURE, OK, World, nobody};

const RATE: &str = "fuse = { kind = 'breaker', failure_rate = '50%', min_requests = 10, open_for = '5s', probes = 2 }";

fn state(world: &World) -> BreakerState {
    world.engine.statuses(world.now).iter().find_map(|status| status.breaker).unwrap()
}

fn half_open(rules: &str) -> World {
    let mut world = World::new(rules);
    assert_eq!(world.serve(50, FAILURE), 10);
    world.wait(5000);
    assert_eq!(state(&world), BreakerState::HalfOpen);
    world
}

#[test]
fn it_opens_on_the_failure_rate_within_its_window() {
    let mut world = World::new(RATE);
    world.serve(9, FAILURE);
    world.wait(11_000);
    assert_eq!(world.serve(6, OK) + world.serve(50, FAILURE), 12);
    assert_eq!(world.get().err().unwrap().retry_after(), Some(Duration::from_secs(5)));
}

#[test]
fn it_opens_on_consecutive_failures() {
    let world = World::new("fuse = { kind = 'breaker', consecutive_failures = 3 }");
    assert_eq!([(2, FAILURE), (1, OK), (9, FAILURE)].map(|(count, verdict)| world.serve(count, verdict)), [2, 1, 3]);
}

#[test]
fn it_opens_on_the_slow_rate_and_a_long_body_is_not_slow() {
    let mut world =
        World::new("fuse = { kind = 'breaker', slow_rate = '50%', slower_than = '100ms', min_requests = 2 }");
    for _ in 0..2 {
        let mut stream = world.get().unwrap();
        stream.answered(world.now);
        world.wait(500);
        stream.finish(OK, true, || world.now);
    }
    for _ in 0..2 {
        let slow = world.get().unwrap();
        world.wait(101);
        world.answer(slow, OK);
    }
    assert_eq!(state(&world), BreakerState::Open);
}

#[test]
fn failure_statuses_replace_the_5xx() {
    let world =
        World::new("fuse = { kind = 'breaker', consecutive_failures = 2, failure_statuses = [429, '502-504'] }");
    assert_eq!(world.serve(9, FAILURE), 9);
    assert_eq!(world.serve(9, Verdict::Status(StatusCode::TOO_MANY_REQUESTS)), 2);
}

#[test]
fn good_probes_close_it_and_a_bad_one_opens_it_again() {
    let mut world = half_open(RATE);
    assert_eq!(world.serve(1, OK) + world.serve(9, FAILURE), 2);
    world.wait(5000);
    let probes = [(); 3].map(|()| world.get().ok());
    assert_eq!(probes.each_ref().map(Option::is_some), [true, true, false]);
    probes.into_iter().flatten().for_each(|probe| world.answer(probe, OK));
    assert_eq!(state(&world), BreakerState::Closed);
}

#[test]
fn a_probe_that_another_rule_refuses_or_that_is_cancelled_is_given_back() {
    let world = half_open(&format!("{RATE}\nnone = {{ kind = 'limit', route = '/none', limit = '0/s' }}"));
    for _ in 0..5 {
        assert_eq!(world.decide("GET /none", nobody()), "none");
        world.get().unwrap().finish(Verdict::Cancelled, true, || world.now);
    }
    assert_eq!(state(&world), BreakerState::HalfOpen);
    assert_eq!(world.serve(9, OK), 9);
}

#[test]
fn probes_that_hang_give_way_to_new_ones() {
    let mut world = half_open(RATE);
    let _hung = [(); 2].map(|()| world.get().unwrap());
    world.wait(4000);
    assert!(world.get().is_err());
    world.wait(1000);
    assert_eq!(world.serve(9, OK), 9);
}

#[test]
fn probes_that_stream_for_ever_close_it() {
    let mut world = half_open(RATE);
    let mut streams = [(); 2].map(|()| world.get().unwrap());
    streams.iter_mut().for_each(|stream| stream.answered(world.now));
    assert!(world.get().is_err());
    world.wait(1000);
    assert!(world.get().is_ok());
    assert_eq!(state(&world), BreakerState::Closed);
}

#[test]
fn a_streaming_probe_is_one_success() {
    let mut world = half_open(RATE);
    let mut stream = world.get().unwrap();
    stream.answered(world.now);
    world.wait(1000);
    let _second = world.get().unwrap();
    stream.finish(OK, true, || world.now);
    assert_eq!(state(&world), BreakerState::HalfOpen);
}

#[test]
fn requests_from_before_it_opened_do_not_decide_its_probes() {
    let mut world = World::new(RATE);
    let early = [(); 2].map(|()| world.get().unwrap());
    world.serve(10, FAILURE);
    world.wait(5000);
    early.into_iter().for_each(|permit| world.answer(permit, OK));
    assert_eq!(state(&world), BreakerState::HalfOpen);
}

#[test]
fn what_is_not_the_apps_fault_does_not_open_it() {
    let mut world = World::new(&format!("{RATE}\nnone = {{ kind = 'limit', route = '/none', limit = '0/s' }}"));
    for verdict in [Verdict::Status(StatusCode::BAD_REQUEST), Verdict::Grpc(3), Verdict::Grpc(12), Verdict::Grpc(1)] {
        assert_eq!(world.serve(50, verdict), 50);
    }
    assert_eq!(world.passes("GET /none", nobody(), 500), 0);
    world.wait(20_000);
    // Callers give up quickly; then they give up slowly, while the app answers others.
    for (patience, others) in [(50, 0), (3000, 1)] {
        for _ in 0..10 {
            let impatient = [(); 30].map(|()| world.get().unwrap());
            world.wait(patience);
            world.serve(others, OK);
            impatient.into_iter().for_each(|mut permit| permit.finish(Verdict::Cancelled, true, || world.now));
        }
    }
    assert_eq!(state(&world), BreakerState::Closed);
}

#[test]
fn a_hung_app_opens_it_whether_or_not_callers_give_up() {
    let mut world = World::new(RATE);
    let waiting = [(); 10].map(|()| world.get().unwrap());
    world.wait(1000);
    waiting.into_iter().for_each(|mut permit| permit.finish(Verdict::Cancelled, true, || world.now));
    assert_eq!(state(&world), BreakerState::Open);

    let mut world =
        World::new("fuse = { kind = 'breaker', failure_rate = '50%', min_requests = 10, slower_than = '2s' }");
    let _waiting = [(); 10].map(|()| world.get().unwrap());
    world.wait(2001);
    assert!(world.get().is_err());
}

#[test]
fn it_stays_open_through_edits_until_it_is_reset() {
    let world = World::new(RATE);
    world.serve(10, FAILURE);
    world.load(&format!("{}\nother = {{ kind = 'route', route = '/x' }}", RATE.replace("50%", "60%")));
    assert_eq!(state(&world), BreakerState::Open);
    world.engine.reset_breakers();
    assert_eq!(world.serve(9, FAILURE), 9);
}
