//! Backtest, suggest, promote, explain and impact.

use http::Method;
use serde_json::json;
use weirgate_core::traffic::Outcome;

use crate::rig::{ORDERS, Site, column, item, row};

#[tokio::test]
async fn suggested_rules_are_tried_adopted_promoted_and_explained() {
    let site = Site::sqlite();
    let rows = |_| vec![row("GET /list", "web", Outcome::Ok, 200, 5), row("GET /pay", "batch", Outcome::Ok, 10, 5)];
    // Older than the other calls' usual range.
    site.record("orders", -3800..-3600, rows).await;
    let (console, rules) = (site.console("a", &[]), format!("{ORDERS}/rules"));
    let (backtest, promote) = (format!("{rules}/backtest"), format!("{rules}/promote"));

    let suggested = console.get(&format!("{rules}/suggest?headroom=50%25")).await;
    assert_eq!(item(&suggested["rules"], "id", "limit-get-list")["rule"]["limit"], "1300/10s");
    let all = console.ok(Method::POST, &backtest, json!({"file": suggested["file"]})).await;
    assert!(all["refused_max"] == 0 && all["requests"].as_u64() > Some(10_000), "{all}");

    let list = &item(&suggested["rules"], "id", "whitelist-get-pay")["rule"];
    console.ok(Method::PATCH, &rules, json!({"base_revision": suggested["revision"], "set": {"pay": list}})).await;
    let draft = json!({"set": {"stop": {"kind": "block", "callers": "batch"}}});
    let tried = console.ok(Method::POST, &backtest, draft).await;
    assert_eq!(column(&tried["rules"], "rule"), json!(["pay", "stop"]));
    assert_eq!(tried["refused_min"].as_u64().unwrap() * 21, tried["requests"]);
    let (status, problem) = console.send(Method::POST, &backtest, json!({"set": {"x": {"kind": "limit"}}})).await;
    assert_eq!((status, &problem["entry"], &problem["field"]), (422, &json!("x"), &json!("limit")));

    let explain = format!("{ORDERS}/explain?path=/pay&caller=web");
    assert_eq!(column(&console.get(&explain).await["rules"], "effect"), json!(["would_refuse"]));
    assert_eq!(console.send(Method::POST, &promote, json!({"base_revision": 0})).await.0, 409);
    assert_eq!(console.send(Method::POST, &promote, json!({"base_revision": 1, "rules": []})).await.0, 422);
    assert_eq!(console.ok(Method::POST, &promote, json!({"base_revision": 1})).await["revision"], 2);
    assert_eq!(console.get(&explain).await["status"], 403);

    assert_eq!(
        column(&console.get(&format!("{ORDERS}/impact?route=/pay")).await["callers"], "caller"),
        json!(["batch"])
    );
    let lately = console.get(&format!("{ORDERS}/impact?since=10m")).await;
    assert_eq!(column(&lately["unused"], "name"), json!(["GET /list", "GET /pay", "batch", "pay"]));
}
