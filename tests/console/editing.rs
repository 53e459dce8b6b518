//! Changing rules and the address book.

use std::sync::atomic::Ordering;

use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};
use weirgate_testkit::{redis::RedisServer, wait::eventually};

use crate::rig::{ORDERS, Site, call, column, item};

#[tokio::test]
async fn a_limit_reaches_the_node_shows_its_refusals_and_is_rolled_back() {
    let site = Site::sqlite();
    let (console, rules) = (site.console("a", &[]), format!("{ORDERS}/rules"));
    let orders = site.app(site.node("orders")).await;
    let web = site.node("web").start().await.unwrap();
    let limit = json!({"kind": "Limit", "route": "get /list", "callers": "web", "limit": "0/s"});
    let breaker = json!({"kind": "breaker", "route": "/pay", "consecutive_failures": 1, "open_for": "1h"});
    let change = json!({"base_revision": 0, "set": {"cap": limit, "trip": breaker}, "lasts": "30m", "note": "noisy"});
    assert_eq!(console.ok(Method::PATCH, &rules, change).await["revision"], 1);
    console.once(&rules, |rules| rules["rollout"] == json!({"nodes": 1, "current": 1, "behind": []})).await;

    eventually("a refusal", async || (call(&web, "http://orders/list").await == Some(429)).then_some(())).await;
    orders.broken.store(true, Ordering::Relaxed);
    assert_eq!(call(&web, "http://orders/pay").await, Some(502));
    let seen = |rules: &Value| rules["rules"][0]["refused"] == 1 && rules["rules"][1]["breaker"]["open"] == 1;
    let shown = console.once(&rules, seen).await;
    let until = humantime::parse_rfc3339(shown["rules"][0]["rule"]["until"].as_str().unwrap()).unwrap();
    assert!((1500..=1801).contains(&until.duration_since(std::time::SystemTime::now()).unwrap().as_secs()));
    let overview = console.get("/namespaces/default/overview").await;
    assert_eq!(item(&overview["services"], "service", "orders")["open_breakers"], 1);
    assert_eq!(console.get(&format!("{ORDERS}/traffic")).await["changes"][0]["rules"], json!(["cap", "trip"]));

    console.ok(Method::POST, &format!("{rules}/rollback"), json!({"base_revision": 1, "revision": 0})).await;
    eventually("a pass", async || (call(&web, "http://orders/list").await == Some(200)).then_some(())).await;
    let history = console.get(&format!("{rules}/history")).await;
    assert_eq!(column(&history, "note"), json!(["rollback to revision 0", "noisy"]));
    assert_eq!(history[0]["changes"][0]["before"]["route"], "GET /list");
    orders.node.shutdown().await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_edit_of_an_old_revision_is_a_conflict() {
    let redis = RedisServer::start();
    let site = Site::at(redis.url());
    let (consoles, rules) = ([site.console("a", &[]), site.console("b", &[])], format!("{ORDERS}/rules"));
    let block = |base: u64, id: usize| json!({"base_revision": base, "set": {id.to_string(): {"kind": "block"}}});
    let answers = join_all((0..12).map(|n| consoles[n % 2].send(Method::PATCH, &rules, block(0, n)))).await;
    let (won, lost): (Vec<_>, Vec<_>) = answers.into_iter().partition(|(status, _)| *status == 200);
    assert_eq!(won.len(), 1);
    assert!(lost.iter().all(|(status, problem)| *status == 409 && problem["revision"] == 1), "{lost:?}");
    assert_eq!(column(&consoles[0].get(&rules).await["rules"], "id"), column(&won[0].1["changes"], "id"));

    redis.run(&["HSET", "weirgate:{default:orders}:rules", "typed", r#"{"kind":"degrade"}"#, "torn", "{"]);
    assert_eq!(consoles[0].send(Method::PUT, &rules, json!({"base_revision": 1, "file": "[rules]"})).await.0, 409);
    let shown = consoles[0].get(&rules).await;
    assert!(item(&shown["rules"], "id", "torn")["error"].as_str().unwrap().contains("not JSON"));
    consoles[1].ok(Method::PATCH, &rules, json!({"base_revision": shown["revision"], "remove": ["torn"]})).await;
}

#[tokio::test]
async fn a_mistake_is_named_and_changes_nothing() {
    let site = Site::sqlite();
    let (console, rules, book) = (site.console("a", &[]), format!("{ORDERS}/rules"), "/namespaces/default/addresses");
    let alerts = "/namespaces/default/alert-rules";
    let set = |set: Value| json!({"base_revision": 0, "set": set});
    let two = json!({"good": {"kind": "block"}, "bad": {"kind": "limit", "limit": "400"}});
    let (status, problem) = console.send(Method::PATCH, &rules, set(two)).await;
    assert_eq!((status, &problem["entry"], &problem["field"]), (422, &json!("bad"), &json!("limit")));
    for (method, path, body, status, cause) in [
        (Method::PATCH, &*rules, json!({"set": {}}), 422, "base_revision"),
        (Method::PATCH, &rules, json!({"base_revision": 0, "remove": ["none"]}), 422, "no rule `none`"),
        (Method::PATCH, &rules, json!({"base_revision": 0, "lasts": "30"}), 422, "no unit"),
        (Method::PUT, &rules, json!({"base_revision": 0, "file": "\n[rules.a]\nkind = 'blok'"}), 422, "file:3"),
        (Method::POST, &format!("{rules}/rollback"), json!({"base_revision": 0, "revision": 7}), 422, "no revision 7"),
        (Method::PUT, &rules, json!({"base_revision": 0, "file": " \n"}), 422, "[rules]"),
        (Method::PATCH, alerts, set(json!({"a": {"kind": "failure_rate", "above": 5}})), 422, "%"),
        (Method::PATCH, alerts, set(json!({"a": {"kind": "rate", "above": "5x", "below": "1/s"}})), 422, "of its own"),
        (Method::PATCH, alerts, set(json!({"a": {"kind": "p99", "abvoe": "1s"}})), 422, "did you mean `above`"),
        (Method::PATCH, alerts, set(json!({"a": {"kind": "breaker", "service": "shop.cart"}})), 422, "no service"),
        (Method::PATCH, book, set(json!({"a": "10.0.0.0/8", "b": ["10.0.0.0/8"]})), 422, "both a and b"),
        (Method::GET, &format!("{ORDERS}/traffic?caler=web"), Value::Null, 400, "`caler` is not a parameter"),
        (Method::GET, &format!("{ORDERS}/traffic?since=30d&step=4s"), Value::Null, 400, "longer step"),
        (Method::GET, &format!("{ORDERS}/traffic?since=9y"), Value::Null, 400, "400 days"),
        (Method::GET, &format!("{ORDERS}/traffic?from=1m&until=2m"), Value::Null, 400, "empty"),
        (Method::GET, &format!("{ORDERS}/traffic?from=1798900000"), Value::Null, 400, "milliseconds"),
        (Method::GET, "/namespaces/a.b/overview", Value::Null, 400, "not a name"),
        (Method::GET, "/nothing", Value::Null, 404, "openapi.json"),
        (Method::DELETE, &rules, Value::Null, 405, "verb"),
    ] {
        let answer = console.send(method, path, body).await;
        assert!(answer.0 == status && answer.1["detail"].as_str().unwrap().contains(cause), "{path}: {answer:?}");
    }
    let file = "\u{feff}[rules.a]\r\nkind = 'block'\r\n";
    let tried = console.ok(Method::PUT, &rules, json!({"base_revision": 0, "file": file, "dry_run": true})).await;
    assert_eq!(tried, json!({"revision": 0, "changes": [{"id": "a", "before": null, "after": {"kind": "block"}}]}));
    assert_eq!(console.get(&rules).await["revision"], 0);

    console.ok(Method::PATCH, book, set(json!({"Office": "10.0.0.1/8, 192.0.2.7"}))).await;
    assert_eq!(console.get(book).await["names"][0]["addresses"], json!(["10.0.0.0/8", "192.0.2.7"]));
    assert_eq!(console.get(&format!("{book}/file")).await["file"], site.run(&["addresses", "export"]));
}
