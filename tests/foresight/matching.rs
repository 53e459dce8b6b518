//! Rules match requests, and history keeps only the names of routes and callers.

use fastrand::Rng;
use weirgate_core::foresight::Cause;

use crate::trace::{Sent, Trace, WEB, rules, tried};

const LINES: [&str; 12] = [
    "GET /",
    "GET /orders",
    "HEAD /orders",
    "get /orders",
    "POST /orders/",
    "GET /orders/7",
    "GET /orders/8/lines",
    "GET /orders/export",
    "GET //admin/users",
    "DELETE /ADMIN/users/9",
    "GET /x/../admin",
    "GET /caf%C3%A9",
];
const CALLERS: [&str; 5] = ["web", "web-2", "billing", "shop.billing", "unknown"];

fn everyone_on(lines: &[&'static str]) -> Trace {
    let mut trace = Trace::new(0);
    for (n, line) in lines.iter().enumerate() {
        for (m, caller) in CALLERS.iter().enumerate() {
            let address = Some([10, m as u8, 0, 1].into());
            trace.even(Sent { address, ..WEB.to(line).from(caller) }, 0.1 * (1 + (n + m) % 3) as f64, (0.0, 20.0), 2);
        }
        trace.even(Sent { inferred: true, ..WEB.to(line) }, 0.1, (0.0, 20.0), 1);
    }
    trace
}

fn draft(rng: &mut Rng, routes: &[&str], entries: &[&str]) -> String {
    let rule = |id| {
        let kind = ["whitelist", "whitelist", "block", "degrade"][rng.usize(..4)];
        let route = routes.get(rng.usize(..=routes.len())).map_or(String::new(), |route| format!("route = '{route}'"));
        let callers: Vec<_> = (0..rng.usize(1..4)).map(|_| entries[rng.usize(..entries.len())]).collect();
        format!("[rules.r{id}]\nkind = '{kind}'\n{route}\ncallers = {callers:?}\n")
    };
    (0..4).map(rule).collect()
}

#[test]
fn whitelists_and_blocks_by_name_are_exact() {
    let lines: Vec<_> = LINES.into_iter().filter(|line| !line.starts_with("get")).collect();
    let (trace, mut rng) = (everyone_on(&lines), Rng::with_seed(1));
    let routes =
        ["GET /orders", "/orders/{id}", "GET /orders/export", "/orders/{*rest}", "/admin/{*rest}", "/café", "/"];
    let (past, mut refused) = (trace.past(), 0);
    for _ in 0..150 {
        let file = draft(&mut rng, &routes, &["web", "web*", "billing", "shop.*", "unknown", "*", "default.web-2"]);
        let (found, truly) = trace.check(&file, &past, "by name");
        assert!(found.rules.iter().all(|trial| trial.refused.min == trial.refused.max), "{file}\n{found:#?}");
        assert_eq!((found.refused.min, found.refused.max), (truly, truly));
        refused += truly;
    }
    assert!(refused > 5000);
}

#[test]
fn networks_and_values_of_parameters_give_a_range() {
    let (trace, mut rng) = (everyone_on(&LINES), Rng::with_seed(2));
    let routes = ["GET /orders", "/orders/7", "/orders/9", "/orders/{id}", "/{a}/8/{*rest}", "/admin/users/9"];
    let past = trace.past();
    for _ in 0..150 {
        trace.check(
            &draft(&mut rng, &routes, &["web", "billing", "10.1.0.0/16", "10.2.0.1", "unknown"]),
            &past,
            "unsure",
        );
    }
    let (found, truly) = trace.check("rules.one = { kind = 'block', route = '/orders/7' }", &past, "one id");
    assert!(truly > 0 && found.refused.min == 0);
    assert_eq!(found.rules[0].unknowns.iter().map(|unknown| unknown.cause).collect::<Vec<_>>(), [Cause::Route]);
    assert_eq!(found.rules[0].routes.iter().map(|share| &*share.name).collect::<Vec<_>>(), ["GET /orders/{id}"]);
}

#[test]
fn the_overflow_row_may_be_any_route_or_caller() {
    let mut trace = Trace::new(0);
    for n in 0..1100 {
        trace.even(
            WEB.from(format!("caller-{n}").leak()),
            1.0,
            (f64::from(n) / 1000.0, 1.0 + f64::from(n) / 1000.0 + 1e-6),
            1,
        );
    }
    let mut past = trace.past();
    assert_eq!(tried(&rules("rules.all = { kind = 'block', route = '/a' }"), &past).refused.to_string(), "1100");

    let late = rules("rules.late = { kind = 'block', callers = 'caller-1050' }");
    let trial = &tried(&late, &past).rules[0];
    assert_eq!((trial.refused.to_string(), trial.unknowns[0].cause), ("0 to 100".to_owned(), Cause::Overflow));

    // Refused requests teach the meter no routes, so it keeps only so many of their names.
    trace
        .sent
        .iter_mut()
        .zip(0..)
        .for_each(|(sent, n)| *sent = Sent { at: sent.at, ..WEB.to(format!("GET /page-{n}").leak()) });
    past = trace.run(&rules("rules.shut = { kind = 'degrade' }"), true).past.unwrap();
    let (found, truly) = trace.check("rules.one = { kind = 'block', route = '/page-900' }", &past, "any route");
    assert_eq!((found.refused.to_string(), truly), ("0 to 900".to_owned(), 1));
}
