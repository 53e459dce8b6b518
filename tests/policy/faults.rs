//! Rules through edits by hand and the store's faults.

use serde_json::json;
use weirgate::NotReady;
use weirgate_testkit::wait::eventually;

use crate::{
    app::{App, fetch, status},
    rig::Rig,
};

const KEY: &str = "weirgate:{default:orders}:rules";

async fn becomes(app: &App, path: &str, wanted: u16) {
    eventually(&format!("{wanted} from {path}"), async || (status(&app.url(path)).await == wanted).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn a_rule_typed_into_redis_applies_and_a_bad_one_leaves_the_last_good() {
    let mut rig = Rig::redis();
    let (app, node) = App::layered(rig.node("orders")).await;
    rig.server().run(&["HSET", KEY, "cap", r#"{"kind":"limit","route":"GET /search","limit":"0/4s"}"#]);
    becomes(&app, "/search", 429).await;
    assert_eq!(rig.rows("rules history --service orders", &["revision", "author"]), ["1 (edited in the store)"]);

    let never_good = r#"{"kind":"whitelist","route":"/admin","calers":["*"]}"#;
    rig.server().run(&[
        "HSET",
        KEY,
        "cap",
        r#"{"kind":"limit","limit":"400"}"#,
        "staff",
        never_good,
        "off",
        r#"{"kind":"degrade","route":"/off"}"#,
    ]);
    becomes(&app, "/off", 503).await;
    let (fresh, _node) = App::layered(rig.node("orders").state_dir(rig.folder.path().join("other"))).await;
    for app in [&app, &fresh] {
        assert_eq!(
            [status(&app.url("/search")).await, status(&app.url("/admin")).await, status(&app.url("/")).await],
            [429, 403, 200]
        );
    }
    assert!(node.metrics().contains(r#"rule="cap",field="limit"} 1"#));
    let warnings = String::from_utf8(rig.try_run("rules export --service orders").stderr).unwrap();
    assert!(
        warnings.contains(r#"rule "cap" cannot be read, and its last good version holds: limit "400" has no period"#),
        "{warnings}"
    );

    rig.server().run(&["DEL", KEY]);
    becomes(&app, "/admin", 200).await;
    assert_eq!(rig.json("rules export --service orders"), json!({}));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn rules_that_the_store_loses_hold_and_are_put_back() {
    let mut rig = Rig::redis();
    rig.run("addresses set lab 10.0.0.0/8");
    rig.apply("orders", "");
    rig.apply("orders", "old = { kind = 'route', route = '/old' }");
    rig.server().run(&["SAVE"]);
    rig.apply("orders", "closed = { kind = 'whitelist' }");
    let (app, _node) = App::layered(rig.node("orders")).await;

    for wiped in [false, true] {
        rig.server().kill();
        if wiped {
            rig.server().restart_empty()
        } else {
            rig.server().restart()
        }
        let is_back = async || {
            assert_eq!(status(&app.url("/")).await, 403);
            (rig.json("rules export --service orders") == json!({"closed": {"kind": "whitelist"}})).then_some(())
        };
        eventually("the rules to be put back", is_back).await;
        eventually("the address book to be put back", async || {
            (rig.rows("addresses", &["name"]) == ["lab"]).then_some(())
        })
        .await;
    }
    rig.apply("orders", "");
    becomes(&app, "/", 200).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn a_node_that_starts_while_the_store_is_away_uses_its_last_rules_or_says_why_not() {
    let mut rig = Rig::redis();
    rig.apply("orders", "no = { kind = 'block', route = '/private' }");
    rig.node("orders").start().await.unwrap().shutdown().await;
    rig.server().kill();

    let (seasoned, _node) = App::layered(rig.node("orders")).await;
    assert_eq!([status(&seasoned.url("/private")).await, status(&seasoned.url("/")).await], [403, 200]);
    let (open, _node) = App::layered(rig.node("stock").fail_open(true)).await;
    assert_eq!(status(&open.url("/")).await, 200);
    let (new, node) = App::layered(rig.node("stock")).await;
    let response = fetch(&new.url("/"), &[]).await;
    assert!(response.status() == 503 && response.body().contains("store is away"), "{response:?}");
    assert!(matches!(node.readiness(), Err(NotReady::NoRules(_))));

    rig.server().restart_empty();
    becomes(&new, "/", 200).await;
    assert_eq!(node.readiness(), Ok(()));
}
