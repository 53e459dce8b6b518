use std::time::{Duration, Instant, SystemTime};

use axum::body::Body;
use http::{Request, Response};
use weirgate::{Caller, Node};
use weirgate_testkit::wait::eventually;

use crate::{
    app::{self, App, fetch, plain_client, status},
    rig::Rig,
};

/// Asks until the rule `id` answers.
async fn refused_by(id: &str, url: &str) -> Response<String> {
    let is_it = |response: &Response<String>| response.headers().get("weirgate-rule").is_some_and(|rule| rule == id);
    eventually(id, async || Some(fetch(url, &[]).await).filter(is_it)).await
}

async fn until_status(url: &str, wanted: u16) {
    eventually(&format!("{wanted} from {url}"), async || (status(url).await == wanted).then_some(())).await;
}

on_both_stores!(each_kind_refuses_through_the_layer_and_the_sidecar_on_a_hint);
async fn each_kind_refuses_through_the_layer_and_the_sidecar_on_a_hint(rig: Rig) {
    // So many rules are polled less often than a test waits: only a hint can bring a change in time.
    let filler: String = (0..60).map(|id| format!("r{id} = {{ kind = 'route', route = '/r{id}' }}\n")).collect();
    rig.apply("orders", &filler);
    let (layered, _node) = App::layered(rig.node("orders")).await;
    let plain = App::plain().await;
    let sidecar = rig.sidecar("orders", &plain.url(""), &[]);
    let cases = [
        ("kind = 'limit', limit = '1/h'", 429, "over the limit of 1/1h"),
        ("kind = 'limit', limit = '1/h', burst = 2, per = 'address'", 429, "over the limit of 1/1h"),
        ("kind = 'concurrency', max_in_flight = 0", 429, "over the limit of 0 at once"),
        ("kind = 'whitelist', callers = 'billing'", 403, "not on the whitelist"),
        ("kind = 'block', callers = '127.0.0.0/8'", 403, "blocked"),
        ("kind = 'breaker', consecutive_failures = 2", 503, "the breaker is open"),
        ("kind = 'breaker', failure_rate = '50%', min_requests = 2, fallback = { body = 'later' }", 200, "later"),
        ("kind = 'degrade'", 503, "switched off"),
        ("kind = 'degrade', fallback = { status = 202, body = 'cached' }", 202, "cached"),
    ];
    for (index, (fields, expected, body)) in cases.into_iter().enumerate() {
        let id = format!("case{index}");
        rig.apply("orders", &format!("{filler}{id} = {{ route = '/fail', {fields} }}"));
        let applied = Instant::now();
        for base in [layered.url(""), sidecar.url("")] {
            let response = refused_by(&id, &format!("{base}/fail")).await;
            assert!(response.status() == expected && response.body().contains(body), "{fields}: {response:?}");
            assert_eq!(status(&format!("{base}/orders/1")).await, 200);
        }
        println!("{fields}: in force in both after {:?}", applied.elapsed());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_holds_its_slot_until_the_caller_leaves() {
    let rig = Rig::sqlite();
    rig.apply("orders", "one = { kind = 'concurrency', max_in_flight = 1 }");
    let (layered, _node) = App::layered(rig.node("orders")).await;
    let plain = App::plain().await;
    let sidecar = rig.sidecar("orders", &plain.url(""), &[]);
    for base in [layered.url(""), sidecar.url("")] {
        let stream = plain_client().get(format!("{base}/stream").parse().unwrap()).await.unwrap();
        assert_eq!((stream.status().as_u16(), status(&base).await), (200, 429));
        drop(stream);
        until_status(&base, 200).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hung_app_opens_the_breaker() {
    let rules = "rules.fuse = { kind = 'breaker', consecutive_failures = 2, slower_than = '50ms', open_for = '1h' }";
    let (app, _node) = App::layered(Node::builder("orders").rules(rules)).await;
    let give_up = async || tokio::time::timeout(Duration::from_millis(300), status(&app.url("/hang"))).await.ok();
    assert_eq!(eventually("the breaker to open", give_up).await, 503);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_address_book_names_callers_and_only_trusted_proxies_are_believed() {
    let rig = Rig::sqlite();
    rig.run("addresses set Office 10.1.0.0/16");
    rig.apply("orders", "staff = { kind = 'whitelist', callers = 'office' }");
    let (direct, _node) = App::layered(rig.node("orders")).await;
    let (proxied, node) = App::layered(rig.node("orders").trusted_proxy("127.0.0.0/8".parse().unwrap())).await;
    let ask = async |app: &App, hops: &str| {
        fetch(&app.url("/headers"), &[("x-forwarded-for", hops), ("weirgate-caller", "office")]).await
    };

    assert_eq!(ask(&direct, "10.1.2.3").await.status(), 403);
    assert_eq!(ask(&proxied, "10.1.2.3, 127.0.0.9").await.body(), "weirgate-caller: office");
    for forged in ["10.1.2.3, 10.9.9.9", "10.1.2.3, junk", ""] {
        assert_eq!(ask(&proxied, forged).await.status(), 403, "{forged}");
    }
    rig.run("addresses set office 127.0.0.1");
    until_status(&direct.url("/"), 200).await;
    node.shutdown().await;
    assert!(
        rig.rows("traffic --service orders", &["route", "caller", "ok"]).contains(&"GET /headers office 1".to_owned())
    );
}

#[tokio::test]
async fn the_apps_own_authentication_can_name_the_caller() {
    use tower::{Layer, ServiceExt, service_fn};
    let node = Node::builder("orders")
        .rules("rules.only = { kind = 'whitelist', callers = 'billing' }")
        .start()
        .await
        .unwrap();
    let app = service_fn(|request: Request<Body>| async move {
        Response::builder().body(request.extensions().get::<Caller>().unwrap().to_string())
    });
    for (name, expected) in [("Billing", 200), ("bill", 403)] {
        let request = Request::get("/").extension(name.parse::<Caller>().unwrap()).body(Body::empty()).unwrap();
        let response = app::whole(node.inbound().layer(app).oneshot(request).await.unwrap()).await;
        assert!(response.status() == expected && (expected == 403 || response.body() == "billing"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_app_can_have_the_verified_caller_as_an_extension() {
    use tower::{Layer, ServiceExt, service_fn};
    let rig = Rig::sqlite();
    rig.write("book.toml", "[addresses]\noffice = '10.0.0.0/8'");
    rig.run("addresses apply book.toml");
    let node = rig.node("orders").start().await.unwrap();
    let app = service_fn(|request: Request<Body>| async move {
        Response::builder().body(request.extensions().get::<Caller>().map(Caller::to_string).unwrap_or_default())
    });
    let layer = node.inbound().peer(([10, 1, 1, 1], 1).into());
    for (layer, expected) in [(layer.clone().with_caller_extension(), "office"), (layer, "")] {
        assert_eq!(app::whole(layer.layer(app).oneshot(Request::default()).await.unwrap()).await.body(), expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rules_file_applies_beside_the_store_and_a_bad_edit_changes_nothing() {
    let rig = Rig::sqlite();
    rig.apply("orders", "same = { kind = 'block', route = '/a' }");
    rig.write("local.toml", "rules.same = { kind = 'block', route = '/b' }");
    let (app, node) = App::layered(rig.node("orders").rules_file(rig.folder.path().join("local.toml"))).await;
    assert_eq!([status(&app.url("/a")).await, status(&app.url("/b")).await], [403, 403]);

    rig.write("local.toml", "rules.same = { kind = 'blok' }");
    let is_flagged =
        || node.metrics().lines().any(|line| line.starts_with("weirgate_rules_file_broken") && line.ends_with(" 1"));
    eventually("the mistake to be noticed", async || is_flagged().then_some(())).await;
    assert_eq!(status(&app.url("/b")).await, 403);

    let end = humantime::format_rfc3339(SystemTime::now() + Duration::from_secs(4));
    rig.write("local.toml", &format!("rules.brief = {{ kind = 'degrade', route = '/b', until = '{end}' }}"));
    refused_by("brief", &app.url("/b")).await;
    until_status(&app.url("/b"), 200).await;
}
