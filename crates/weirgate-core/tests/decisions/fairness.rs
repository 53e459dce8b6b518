//! Who is refused when a shared limit is reached.

use std::time::Duration;

use weirgate_core::Moment;

use crate::world::{World, named, nobody};

/// A caller that sends at `rate` a second from second `from` on, evenly or at random.
#[derive(Clone, Copy)]
struct Sender {
    name: &'static str,
    rate: f64,
    from: f64,
    random: bool,
}

const fn even(name: &'static str, rate: f64) -> Sender {
    Sender { name, rate, from: 0.0, random: false }
}

/// Each request's second, and whether it passed.
type Log = Vec<(f64, bool)>;

fn run<const N: usize>(fields: &str, senders: [Sender; N], seconds: f64) -> [Log; N] {
    let mut world = World::new(&format!("cap = {{ kind = 'limit', {fields} }}"));
    let (mut dice, mut logs) = (fastrand::Rng::with_seed(7), [(); N].map(|()| Log::new()));
    let mut next = senders.map(|sender| sender.from);
    while let Some(who) = (0..N).min_by(|a, b| next[*a].total_cmp(&next[*b])).filter(|who| next[*who] < seconds) {
        let Sender { name, rate, random, .. } = senders[who];
        world.now = Moment(1) + Duration::from_secs_f64(next[who]);
        logs[who].push((next[who], world.ask("GET /", named(name)).is_ok()));
        next[who] += if random { -(1.0 - dice.f64()).ln() } else { 1.0 } / rate;
    }
    logs
}

fn passed(log: &Log, from: f64) -> f64 {
    log.iter().filter(|(at, passed)| *at >= from && *passed).count() as f64
}

fn served(log: &Log, from: f64) -> f64 {
    passed(log, from) / log.iter().filter(|(at, _)| *at >= from).count() as f64
}

fn assert_holds(logs: &[Log], limit: usize, period: f64) {
    let mut times: Vec<f64> = logs.iter().flatten().filter(|(_, passed)| *passed).map(|(at, _)| *at).collect();
    times.sort_by(f64::total_cmp);
    assert!(times.len() > limit && times.windows(limit + 1).all(|span| span[limit] - span[0] >= period));
}

#[test]
fn a_quiet_caller_is_served_beside_one_that_sends_ten_times_the_limit() {
    for (limit, period, periods) in [(100, 1.0, 20.0), (400, 4.0, 12.0), (1000, 1.0, 6.0), (120, 60.0, 20.0)] {
        let rate = limit as f64 / period;
        for (random, noise_from) in [(false, 0.0), (false, 1.3), (true, 1.3)] {
            let quiet = Sender { random, ..even("quiet", rate / 10.0) };
            let noisy = Sender { random, from: noise_from * period, ..even("noisy", rate * 10.0) };
            let logs = run(&format!("limit = '{limit}/{period}s'"), [quiet, noisy], periods * period);
            let case = format!("{limit}/{period}s, random: {random}, noise from {noise_from}");
            // In the period in which the noise first fills the limit, a quiet caller has only the room that it had.
            let from = if random { (noise_from + 1.2) * period } else { 0.0 };
            assert!(served(&logs[0], from) >= 0.99, "{case}: {}", served(&logs[0], from));
            let used = logs.iter().map(|log| passed(log, 3.0 * period)).sum::<f64>() / (periods - 3.0) / limit as f64;
            assert!(used > 0.86, "{case}: {used}");
            assert_holds(&logs, limit, period);
        }
    }
}

#[test]
fn a_quiet_caller_that_begins_with_the_noise_loses_nothing() {
    let [quiet, _] = run("limit = '400/4s'", [even("quiet", 10.0), even("noisy", 1000.0)], 12.0);
    assert_eq!(served(&quiet, 0.0), 1.0);
}

#[test]
fn a_caller_that_comes_to_a_full_limit_waits_one_period_at_most() {
    let late = Sender { from: 5.2, ..even("quiet", 10.0) };
    let [quiet, _] = run("limit = '100/s'", [late, even("noisy", 1000.0)], 20.0);
    assert_eq!(served(&quiet, 6.25), 1.0);
}

#[test]
fn a_caller_that_is_seldom_heard_from_is_remembered() {
    let [rare, _] = run("limit = '100/s'", [even("rare", 1.0 / 7.3), even("noisy", 300.0)], 60.0);
    assert_eq!(served(&rare, 0.0), 1.0);
}

#[test]
fn without_fairness_the_noisy_caller_takes_it_all() {
    let [quiet, _] = run("limit = '100/s', fair = false", [even("quiet", 10.0), even("noisy", 1000.0)], 20.0);
    assert!(served(&quiet, 0.0) < 0.5);
}

#[test]
fn one_caller_alone_has_the_whole_limit() {
    let mut world = World::new("cap = { kind = 'limit', limit = '100/s' }");
    for _ in 0..5 {
        assert_eq!(world.passes("GET /", named("alone"), 1000), 100);
        world.wait(1001);
    }
}

#[test]
fn nobody_is_refused_below_the_limit() {
    let logs = run("limit = '1000/s'", [even("a", 700.0), even("b", 200.0), even("c", 45.0), even("d", 5.0)], 10.0);
    assert_eq!(logs.map(|log| served(&log, 0.0)), [1.0; 4]);

    let mut world = World::new("cap = { kind = 'limit', limit = '100/4s' }");
    assert_eq!(world.passes("GET /", nobody(), 1), 1);
    world.wait(300);
    assert_eq!(world.passes("GET /", named("a"), 9), 9);
    world.wait(300);
    assert_eq!(world.passes("GET /", named("b"), 200), 90);
}

#[test]
fn a_stray_request_takes_nothing_from_steady_traffic_below_the_limit() {
    for from in [3.4, 3.6, 9.0] {
        let [steady, _] = run("limit = '400/4s'", [even("steady", 95.0), Sender { from, ..even("stray", 0.01) }], 14.0);
        assert_eq!(served(&steady, 0.0), 1.0, "at {from}");
    }
}

#[test]
fn nobody_is_starved_when_callers_outnumber_the_limit() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let senders: [_; 8] = std::array::from_fn(|at| Sender { random: true, ..even(names[at], 2.0 + at as f64) });
    let counts = run("limit = '4/s'", senders, 100.0).map(|log| passed(&log, 0.0));
    assert!(
        counts.iter().all(|count| (15.0..=100.0).contains(count)) && counts.iter().sum::<f64>() > 330.0,
        "{counts:?}"
    );
}

#[test]
fn refusals_end_when_the_noise_does() {
    let mut world = World::new("cap = { kind = 'limit', limit = '100/s' }");
    assert_eq!(world.passes("GET /", named("a"), 1000), 100);
    let refused_at = |tick: u64| {
        world.wait(11);
        world.ask("GET /", named(if tick.is_multiple_of(10) { "b" } else { "a" })).is_err().then_some(tick * 11)
    };
    let last = (0..1000).filter_map(refused_at).max().unwrap();
    assert!(last < 3500, "{last} ms");
}

#[test]
fn heavy_callers_get_equal_parts_however_hard_they_push() {
    for fields in ["limit = '300/s'", "limit = '300/s', burst = 40"] {
        let senders = [even("a", 2000.0), Sender { from: 2.5, ..even("b", 400.0) }, even("light", 30.0)];
        let [a, b, light] = run(fields, senders, 11.0);
        let rates = [passed(&a, 5.0) / 6.0, passed(&b, 5.0) / 6.0];
        assert!(rates.iter().all(|rate| (105.0..150.0).contains(rate)), "{fields}: {rates:?}");
        assert!(served(&light, 0.0) >= 0.99, "{fields}: {}", served(&light, 0.0));
    }
}

#[test]
fn a_higher_priority_is_served_first() {
    let fields = "limit = '100/s', priority = { Checkout = 1, 'batch-*' = -1 }";
    let [checkout, web, batch] = run(fields, [even("checkout", 70.0), even("web", 500.0), even("batch-1", 10.0)], 20.0);
    assert!(served(&checkout, 3.0) >= 0.99);
    assert!((15.0..=30.0).contains(&(passed(&web, 3.0) / 17.0)));
    assert!(served(&batch, 3.0) < 0.1);
}

#[test]
fn endless_callers_are_bounded_and_the_limit_holds() {
    let world = World::new("cap = { kind = 'limit', limit = '3000/m' }");
    assert_eq!((0..5000).filter(|caller| world.ask("GET /", named(&format!("c{caller}"))).is_ok()).count(), 3000);
}
