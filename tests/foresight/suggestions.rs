//! Suggested rules, enforced, refuse nothing of the traffic that they came from.

use std::time::Duration;

use weirgate_core::{
    Name,
    document::Entry,
    foresight::{Past, Suggestions, promote, suggest},
    rules::{Rule, RuleSet},
};

use crate::trace::{Sent, Trace, WEB, rules, shapes, tried};

fn suggested(stored: &RuleSet, past: &Past, headroom: &str) -> (Suggestions, RuleSet) {
    let suggestions = suggest(stored, &Name::default_namespace(), past, headroom.parse().unwrap());
    assert!(
        suggestions.rules.iter().all(|new| new.rule["mode"] == "shadow" && suggestions.file.contains(&new.evidence))
    );
    let mut values = rules(&suggestions.file).iter().map(|(id, rule)| (id.clone(), rule.to_value())).collect();
    promote(&mut values, &[]).unwrap();
    assert!(values.values().all(|rule| rule["mode"].is_null()));
    let enforced = values.iter().map(|(id, value)| (id.clone(), Rule::from_value(value).unwrap())).collect();
    (suggestions, enforced)
}

#[test]
fn they_refuse_nothing_of_any_shape_even_with_no_headroom() {
    for (seed, rate) in [(0, 20.0), (1, 3.0)] {
        for (shape, mut trace) in shapes(seed, rate) {
            let slow = Sent { latency: Duration::from_millis(900), ..WEB.to("GET /b/export").from("shop.cron") };
            trace.random(slow, 0.5, 1, (0.0, 120.0), &[1]).even(
                Sent { inferred: true, ..WEB.to("HEAD /a") },
                0.2,
                (0.0, 99.0),
                1,
            );
            let past = trace.past();
            let (suggestions, enforced) = suggested(&RuleSet::new(), &past, "0%");
            assert!(enforced.len() >= 6, "{}", suggestions.file);
            assert_eq!(trace.run(&enforced, false).count(|_, _| true), 0, "{shape}\n{}", suggestions.file);
            assert!(
                tried(&enforced, &past).rules.iter().all(|trial| trial.refused_worst == 0),
                "{shape}\n{}",
                suggestions.file
            );
        }
    }
}

#[test]
fn they_refuse_a_stranger_a_flood_and_an_outage() {
    let (mut usual, all) = (Trace::new(0), (0.0, 60.0));
    usual.random(WEB, 30.0, 1, all, &[1]).random(WEB.from("billing").to("POST /pay"), 10.0, 1, all, &[1]);
    let (_, enforced) = suggested(&RuleSet::new(), &usual.past(), "25%");
    for (like, rate, rule) in [
        (WEB.from("stranger").to("GET /new"), 1.0, "whitelist-all"),
        (WEB.to("POST /pay"), 1.0, "whitelist-post-pay"),
        (WEB, 90.0, "limit-get-a"),
        (Sent { fails: true, ..WEB }, 30.0, "breaker-get-a"),
        (Sent { latency: Duration::from_secs(2), ..WEB }, 30.0, "breaker-get-a"),
    ] {
        let truth = Trace::new(1).even(like, rate, all, 1).run(&enforced, false);
        assert!(truth.count(|refuser, _| refuser == rule) > 0, "{rule}");
    }
}

#[test]
fn a_caller_that_was_always_denied_is_not_let_in() {
    let mut trace = Trace::new(0);
    trace.even(WEB, 5.0, (0.0, 20.0), 1).even(WEB.from("intruder"), 5.0, (0.0, 20.0), 1);
    let past = trace.run(&rules("rules.stop = { kind = 'block', callers = 'intruder' }"), true).past.unwrap();
    let (suggestions, enforced) = suggested(&RuleSet::new(), &past, "25%");
    assert!(suggestions.file.contains("always denied: intruder"));
    let truth = trace.run(&enforced, false);
    assert_eq!((truth.count(|_, _| true), truth.count(|_, sent| sent.caller == "intruder")), (100, 100));
}

#[test]
fn stored_rules_stay_in_the_file_and_are_not_widened() {
    let stored = rules(
        "rules.limit-all = { kind = 'whitelist', callers = '10.0.0.0/8' }\nrules.a = { kind = 'limit', route = 'GET /a', limit = '9/s' }",
    );
    let past = Trace::new(0).even(WEB, 5.0, (0.0, 20.0), 1).past();
    let (suggestions, enforced) = suggested(&stored, &past, "25%");
    assert!(stored.iter().all(|(id, rule)| enforced[id] == *rule));
    assert_eq!(suggestions.rules.iter().map(|new| &*new.id).collect::<Vec<_>>(), ["limit-all-2", "breaker-get-a"]);
}

#[test]
fn a_route_that_had_an_outage_gets_no_breaker_and_a_reason() {
    let (_, trace) = shapes(0, 30.0).pop().unwrap();
    let (suggestions, _) = suggested(&RuleSet::new(), &trace.past(), "25%");
    assert!(suggestions.notes[0].starts_with("no breaker for GET /a"), "{:?}", suggestions.notes);
}
