//! What live engines refuse lies within a backtest's range.

use fastrand::Rng;
use weirgate_core::foresight::Cause;

use crate::trace::{Sent, Trace, WEB, rules, shapes, tried};

/// Another seed can be asked for in `SEED`.
fn seeds() -> Vec<u64> {
    std::env::var("SEED").map_or(vec![0, 1, 2], |seed| vec![seed.parse().unwrap()])
}

/// A limit from a third of `rate` to twice it.
fn limit(rng: &mut Rng, id: &str, rate: f64) -> String {
    let millis = [250, 1000, 3000, 4000, 4000, 10_000, 60_000][rng.usize(..7)];
    let count = (rate * f64::from(millis) / 1000.0 * 6_f64.powf(rng.f64()) / 3.0).ceil();
    let burst = format!("burst = {}", rng.u32(1..100));
    let (fleet, ranked) = ("scope = 'fleet'", "priority = { batch = 1 }");
    let more =
        ["", "fair = false", "per = 'caller'", "route = 'GET /a'", "per = 'address'", &burst, fleet, fleet, ranked];
    let more = more[rng.usize(..more.len())];
    format!("[rules.{id}]\nkind = 'limit'\nlimit = '{count}/{millis}ms'\n{more}\n")
}

#[test]
fn every_limit_on_every_shape_of_traffic() {
    let mut refusing = 0;
    for seed in seeds() {
        let (mut rng, rate) = (Rng::with_seed(seed), [20.0, 4.0, 40.0][seed as usize % 3]);
        for (shape, trace) in shapes(seed, rate) {
            let past = trace.past();
            for round in 0..5 {
                let file = limit(&mut rng, "one", rate)
                    + &if round == 0 { limit(&mut rng, "two", rate) } else { String::new() };
                refusing += u32::from(trace.check(&file, &past, &format!("{shape} {seed}")).1 > 0);
            }
        }
    }
    assert!(refusing > 15 * seeds().len() as u32, "{refusing}");
}

#[test]
fn steady_traffic_at_twice_the_limit_is_known_within_a_tenth() {
    let all = (1.3, 121.0);
    let traces = [
        ("even", Trace::new(1).even(WEB, 100.0, all, 1).clone()),
        ("random", Trace::new(2).random(WEB, 100.0, 1, all, &[1]).clone()),
        ("three nodes", Trace::new(3).random(WEB, 300.0, 1, all, &[1, 1, 1]).clone()),
        ("skewed", Trace::new(5).random(WEB, 100.0, 1, all, &[80, 15, 5]).clone()),
        (
            "two callers",
            Trace::new(4).random(WEB, 70.0, 1, all, &[1]).random(WEB.from("batch"), 30.0, 1, all, &[1]).clone(),
        ),
    ];
    for (shape, trace) in traces {
        let past = trace.past();
        for limit in ["'50/s'", "'150/3s'", "'200/4s'", "'500/10s'", "'3000/m'", "'50/s', burst = 40"] {
            // The first buckets of a fleet limit, before its shares settle, can go either way.
            let (scope, within) = if shape == "skewed" { ("fleet", 0.3) } else { ("node", 0.1) };
            let (found, truly) = trace.check(
                &format!("rules.cap = {{ kind = 'limit', scope = '{scope}', limit = {limit} }}"),
                &past,
                shape,
            );
            let (min, max) = (found.refused.min as f64, found.refused.max as f64);
            println!(
                "{shape}, {limit}: {:+.1}% to {:+.1}%",
                min / truly as f64 * 100.0 - 100.0,
                max / truly as f64 * 100.0 - 100.0
            );
            assert!(max - min <= within * (max + min), "{shape}, {limit}: {} for {truly}", found.refused);
        }
    }
}

#[test]
fn bursts_in_step_with_the_buckets_look_steady_and_stay_under_the_worst_case() {
    let mut trace = Trace::new(0);
    for pair in 0..15 {
        let edge = f64::from(pair) * 8.0 + 4.0;
        trace.even(WEB, 1000.0, (edge - 0.25, edge + 0.25), 1);
    }
    let cap = rules("rules.cap = { kind = 'limit', limit = '125/4s' }");
    let (trial, truly) = (&tried(&cap, &trace.past()).rules[0], trace.run(&cap, false).count(|_, _| true));
    assert!(trial.refused.min <= truly && truly <= trial.refused_worst, "{truly} {trial:?}");
    assert!(trial.unknowns.iter().any(|unknown| unknown.cause == Cause::Arrivals));
}

#[test]
fn a_lone_burst_is_exact_and_has_its_time() {
    let mut trace = Trace::new(0);
    let past = trace.even(WEB, 0.05, (0.0, 40.0), 1).even(WEB.from("batch"), 500.0, (61.0, 62.0), 1).past();
    let (found, truly) = trace.check("rules.cap = { kind = 'limit', limit = '100/4s', fair = false }", &past, "burst");
    let trial = &found.rules[0];
    assert_eq!((trial.refused.min, truly, trial.refused.max), (400, 400, 400));
    assert_eq!(trial.times.iter().map(|spell| spell.at - found.from.unwrap()).collect::<Vec<_>>(), [60_000]);
    assert_eq!((trial.callers.len(), &*trial.callers[0].name, &*trial.routes[0].name), (1, "batch", "GET /a"));
}

#[test]
fn requests_that_were_refused_at_the_time_count_as_offered() {
    let mut trace = Trace::new(0);
    trace.random(WEB, 60.0, 1, (0.0, 80.0), &[1]);
    let past = trace.run(&rules("rules.old = { kind = 'limit', limit = '10/s' }"), true).past.unwrap();
    let (found, truly) = trace.check("rules.new = { kind = 'limit', limit = '120/4s' }", &past, "raised");
    assert!(truly > 2000 && found.refused.min > 2000);
    assert!(found.rules[0].unknowns.iter().any(|unknown| unknown.cause == Cause::RefusedThen));
}

#[test]
fn a_blocked_caller_spends_nothing_of_a_limit() {
    let mut trace = Trace::new(0);
    let past = trace.even(WEB, 5.0, (0.0, 60.0), 1).even(WEB.from("batch"), 100.0, (0.0, 60.0), 1).past();
    let file = "rules.cap = { kind = 'limit', limit = '100/4s' }\nrules.stop = { kind = 'block', callers = 'batch' }";
    let (found, _) = trace.check(file, &past, "blocked");
    assert_eq!(found.rules.iter().map(|trial| trial.refused.to_string()).collect::<Vec<_>>(), ["0", "6000"]);
}

#[test]
fn a_breaker_opens_only_around_an_outage() {
    for seed in seeds() {
        let (_, trace) = shapes(seed, 60.0).pop().unwrap();
        let past = trace.past();
        for fields in
            ["failure_rate = '50%'", "consecutive_failures = 8", "failure_rate = '30%', open_for = '20s', probes = 3"]
        {
            let (found, truly) =
                trace.check(&format!("rules.fuse = {{ kind = 'breaker', {fields} }}"), &past, "outage");
            assert!(truly > 0 && found.refused.max < found.requests * 2 / 3, "{fields}: {truly} {}", found.refused);
        }
    }
    let mut trace = Trace::new(0);
    trace.even(WEB, 20.0, (0.0, 60.0), 1).even(
        Sent { latency: std::time::Duration::from_secs(1), ..WEB },
        20.0,
        (60.0, 80.0),
        1,
    );
    let slow = |limit| format!("rules.fuse = {{ kind = 'breaker', slow_rate = '50%', slower_than = '{limit}' }}");
    assert!(trace.check(&slow("500ms"), &trace.past(), "slow").1 > 0);
    assert_eq!(trace.check(&slow("2s"), &trace.past(), "slow").0.refused.max, 0);
}

#[test]
fn what_history_cannot_tell_is_said() {
    let past = Trace::new(0).even(WEB, 50.0, (0.0, 40.0), 1).past();
    for (fields, cause, min, refuses) in [
        ("kind = 'limit', limit = '10/s', per = 'header:api-key'", Cause::Key, 0, true),
        ("kind = 'block', callers = '10.0.0.0/8'", Cause::Network, 0, true),
        ("kind = 'concurrency', max_in_flight = 1", Cause::InFlight, 0, true),
        ("kind = 'breaker', failure_rate = '50%', failure_statuses = [404]", Cause::Failures, 0, true),
        ("kind = 'degrade', mode = 'off'", Cause::Idle, 0, false),
    ] {
        let trial = &tried(&rules(&format!("rules.draft = {{ {fields} }}")), &past).rules[0];
        assert!(trial.unknowns.iter().any(|unknown| unknown.cause == cause), "{fields}: {trial:?}");
        assert_eq!((trial.refused.min, trial.refused.max > 0), (min, refuses), "{fields}");
    }
}
