use std::time::{Duration, UNIX_EPOCH};

use weirgate_core::{
    document::{self, Entry},
    engine::{Call, Caller},
    rules::Rule,
};

use crate::world::{World, from, named, nobody};

#[test]
fn a_rule_holds_however_the_path_is_spelled() {
    let world = World::new(r#"no = { kind = "block", route = "GET /orders/list" }"#);
    let spellings = [
        "/orders/list",
        "//orders/list",
        "/orders//list",
        "/orders/./list",
        "/orders/%6cist",
        "/orders/%256cist",
        "/x%2Fy/../orders%2Flist",
        "/orders/list;v=1",
        "/orders;a/list",
        "/Orders/LIST",
        "/orders/list/",
        "/x/../orders/list",
        "/x/%2e%2e/orders/list",
        "/orders%2Flist",
        "/x/..;/orders/list",
        "/orders%5Clist",
        "/orders/list?x=1",
        "/../orders/list",
        "/orders/x//../../list",
    ];
    for path in spellings {
        for verb in ["GET", "HEAD", "get"] {
            assert_eq!(world.decide(&format!("{verb} {path}"), nobody()), "no", "{verb} {path}");
        }
    }
    for line in ["POST /orders/list", "GET /orders/lists", "GET /orders", "GET /orders/list/7"] {
        assert_eq!(world.decide(line, nobody()), "pass", "{line}");
    }
}

#[test]
fn a_rule_holds_for_an_app_that_takes_only_some_of_the_steps() {
    let world = World::new(
        r#"admin = { kind = "block", route = "/admin/{*rest}" }
           items = { kind = "block", route = "/orders/{id}/items" }"#,
    );
    assert_eq!(world.decide("GET /%61dmin/../public", nobody()), "admin");
    assert_eq!(world.decide("GET /admin", nobody()), "admin");
    assert_eq!(world.decide("GET /orders/a%2Fb/%49TEMS", nobody()), "items");
}

#[test]
fn a_path_with_too_many_readings_meets_every_rule() {
    let world = World::new(r#"no = { kind = "block", route = "/secret" }"#);
    assert_eq!(world.decide("GET /a;b//%41/./x%2Fy%3Bz/p%5Cq/%2e%2e/r//../s%2F%2Ft", nobody()), "no");
    assert_eq!(world.decide("GET /files/a%20b%2Fc;v=1", nobody()), "pass");
}

#[test]
fn a_whitelist_admits_only_the_proven_name() {
    let world = World::new(
        r#"only = { kind = "whitelist", callers = ["Billing", "web-*", "default.shipping", "10.1.0.0/16", "::1"] }"#,
    );
    for caller in [named("billing"), named("web-eu"), named("shipping"), from("10.1.200.3"), from("::1")] {
        assert_eq!(world.decide("GET /", caller), "pass", "{caller:?}");
    }
    let inferred = Caller { inferred: true, ..named("billing") };
    for caller in [
        named("bill"),
        named("billing2"),
        named("shop.billing"),
        named("web-x.intruder"),
        nobody(),
        from("10.2.0.1"),
        inferred,
    ] {
        assert_eq!(world.decide("GET /", caller), "only", "{caller:?}");
    }
}

#[test]
fn the_most_specific_whitelist_decides() {
    let world = World::new(
        r#"closed = { kind = "whitelist" }
           public = { kind = "whitelist", route = "/public/{*rest}", callers = "*" }
           keys = { kind = "whitelist", route = "/public/keys/{id}", callers = "ops" }
           keys-too = { kind = "whitelist", route = "/public/keys/{id}", callers = "audit" }
           read = { kind = "whitelist", route = "GET /public/keys/{id}", callers = "reader" }
           menu = { kind = "whitelist", route = "/café/", callers = "*" }"#,
    );
    let cases = [
        ("GET /", "ops", "closed"),
        ("GET /public/a/b", "anyone", "pass"),
        ("GET /public/a%20b", "anyone", "pass"),
        ("GET /public/../admin", "anyone", "closed"),
        ("GET /admin/../public/a", "anyone", "closed"),
        ("GET /PUBLIC/a", "anyone", "closed"),
        ("PUT /public/keys/1", "ops", "pass"),
        ("PUT /public/keys/1", "audit", "pass"),
        ("PUT /public/keys/1", "reader", "keys"),
        ("PUT /public/KEYS/1", "reader", "keys"),
        ("HEAD /public/keys/1", "reader", "pass"),
        ("GET /public/keys/1", "ops", "read"),
        ("GET /caf%C3%A9/", "anyone", "pass"),
        ("GET /caf%c3%a9/", "anyone", "pass"),
    ];
    for (line, caller, expected) in cases {
        assert_eq!(world.decide(line, named(caller)), expected, "{line} from {caller}");
    }
}

#[test]
fn a_block_takes_in_inferred_and_unknown_callers() {
    let world = World::new(
        r#"noisy = { kind = "block", callers = "crawler" }
           strangers = { kind = "block", route = "/private", callers = "unknown" }"#,
    );
    let inferred = |name| Caller { inferred: true, ..named(name) };
    assert_eq!(world.decide("GET /", inferred("crawler")), "noisy");
    assert_eq!(world.decide("GET /", nobody()), "pass");
    assert_eq!(world.decide("GET /private", nobody()), "strangers");
    assert_eq!(world.decide("GET /private", inferred("billing")), "strangers");
    assert_eq!(world.decide("GET /private", named("billing")), "pass");
}

#[test]
fn shadow_rules_count_and_change_nothing() {
    let world = World::new(
        r#"closed = { kind = "whitelist", callers = "a, b" }
           draft = { kind = "whitelist", route = "/x", callers = "a, c", mode = "shadow" }
           cap = { kind = "limit", limit = "2/s", mode = "shadow" }
           idle = { kind = "degrade", mode = "off" }"#,
    );
    assert_eq!(world.passes("GET /x", named("b"), 5), 5);
    assert_eq!(world.decide("GET /x", named("c")), "closed");
    assert_eq!(world.tallies(), [("cap".into(), 0, 3), ("closed".into(), 1, 0), ("draft".into(), 0, 5)]);
    assert_eq!(world.tallies(), []);
}

#[test]
fn what_a_removed_rule_refused_is_still_reported() {
    let world = World::new(r#"off = { kind = "degrade" }"#);
    assert_eq!(world.passes("GET /", nobody(), 3), 0);
    world.load("");
    assert_eq!(world.tallies(), [("off".into(), 3, 0)]);
}

#[test]
fn a_rule_ends_at_its_time() {
    let world = World::new("");
    let rules =
        document::read_file("r", b"rules.off = { kind = 'degrade', until = 1970-01-01T02:00:00+01:00 }").unwrap();
    let end = UNIX_EPOCH + Duration::from_secs(3600);
    assert_eq!(world.engine.load(&[&rules], end - Duration::from_secs(1)), Some(end));
    assert!(world.get().is_err());
    assert_eq!(world.engine.load(&[&rules], end), None);
    assert!(world.get().is_ok());
}

#[test]
fn rules_on_a_callee_touch_only_calls_to_it() {
    let world = World::new(
        r#"off = { kind = "degrade", callee = "default.Payments" }
           host = { kind = "degrade", callee = "default.example.com" }"#,
    );
    let request = http::Request::new(());
    let call_to = |callee| {
        world.enter(&weirgate_core::gate::Visit {
            call: Call::new(&request, nobody()),
            matched: None,
            grpc: false,
            callee: Some(callee),
        })
    };
    assert!(call_to("payments").is_err());
    assert!(call_to("default.example.com").is_err());
    assert!(call_to("example.com").is_ok());
    assert!(world.get().is_ok());
}

#[test]
fn a_refusal_speaks_http_or_grpc() {
    let world = World::new(
        r#""tight €" = { kind = "limit", route = "/a", limit = "1/90s" }
           spare = { kind = "degrade", route = "/b", fallback = { content_type = "application/json", body = "[]" } }"#,
    );
    world.passes("GET /a", nobody(), 1);
    let limited = world.ask("GET /a", nobody()).err().unwrap();
    let http = limited.response(false);
    assert_eq!((http.status().as_u16(), &http.headers()["retry-after"]), (429, &90.into()));
    assert_eq!(http.headers()["weirgate-rule"], "tight %E2%82%AC");
    assert_eq!(serde_json::from_slice::<serde_json::Value>(http.body()).unwrap()["rule"], "tight €");
    let grpc = limited.response(true);
    assert_eq!((grpc.status().as_u16(), &grpc.headers()["grpc-status"], grpc.body().len()), (200, &8.into(), 0));

    let degraded = world.ask("GET /b", nobody()).err().unwrap();
    assert_eq!((degraded.response(false).status().as_u16(), &degraded.response(false).body()[..]), (200, &b"[]"[..]));
    assert_eq!(degraded.response(true).headers()["grpc-status"], "14");
}

#[test]
fn a_whitelist_that_never_parsed_closes_what_it_can_be_read_to_cover() {
    let closed = |json: &str| Rule::salvage(json.as_bytes()).map(|rule| rule.to_value().to_string());
    let cases = [
        (r#"{"kind":"whitelist","route":"GET /a","calers":["x"]}"#, Some(r#"{"kind":"whitelist","route":"GET /a"}"#)),
        (r#"{"kind":"whitlist","callers":["x"]}"#, Some(r#"{"kind":"whitelist"}"#)),
        (r#"{"kind":"whitelist","route":"/admin/:id"}"#, Some(r#"{"kind":"whitelist","route":"/admin/{*rest}"}"#)),
        (
            r#"{"kind":"whitelist","route":"/admin","callers":["#,
            Some(r#"{"kind":"whitelist","route":"/admin/{*rest}"}"#),
        ),
        (r#"{"kind":"whitelist","route":["/a","/b"]}"#, Some(r#"{"kind":"whitelist"}"#)),
        (r#"{"kind":"whitelist","route":"admin/users"}"#, Some(r#"{"kind":"whitelist"}"#)),
        (r#"{"kind":"whitelist","callers":["route-planner","10.0.0.0/80"]}"#, Some(r#"{"kind":"whitelist"}"#)),
        (r#"{"kind":"whitelist","mode":"shadow","callers":7.5}"#, Some(r#"{"kind":"whitelist","mode":"shadow"}"#)),
        (r#"{"kind":"limit","note":"like the whitelist"}"#, None),
    ];
    for (json, expected) in cases {
        assert_eq!(closed(json).as_deref(), expected, "{json}");
    }
}
