use std::{convert::Infallible, time::Duration};

use axum::{Router, body::Body, routing::get};
use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tonic::{Code, transport::Channel};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tower::{Layer, ServiceExt, service_fn};
use weirgate::Node;
use weirgate_testkit::wait::eventually;

use crate::{
    app::{self, App, load, plain_client, status},
    rig::Rig,
};

const FIELDS: &[&str] = &["route", "caller", "requests", "ok", "failed", "cancelled", "limited", "denied", "degraded"];
const RULES: &str = r#"
    cap = { kind = "limit", route = "/capped", limit = "1000/1h" }
    no = { kind = "block", route = "/private" }
    off = { kind = "degrade", route = "/off" }
    orders = { kind = "route", route = "/orders/{order}" }"#;

async fn send_100_000(base: &str) {
    let paths = ["/fail", "/capped", "/private", "/off"];
    load(100_000, |serial| {
        paths.get(serial % 10).map_or_else(|| format!("{base}/orders/{serial}"), |path| format!("{base}{path}"))
    })
    .await;
}

fn assert_100_000(rig: &Rig) {
    let expected = [
        "GET /capped unknown 10000 1000 0 0 9000 0 0",
        "GET /fail unknown 10000 0 10000 0 0 0 0",
        "GET /off unknown 10000 0 0 0 0 0 10000",
        "GET /orders/{order} unknown 60000 60000 0 0 0 0 0",
        "GET /private unknown 10000 0 0 0 0 10000 0",
    ];
    assert_eq!(rig.rows("traffic --service orders --since 1h", FIELDS), expected);
}

on_both_stores!(an_axum_service_is_counted_exactly);
async fn an_axum_service_is_counted_exactly(rig: Rig) {
    rig.apply("orders", RULES);
    let (app, node) = App::layered(rig.node("orders")).await;
    send_100_000(&app.url("")).await;
    node.shutdown().await;
    assert_100_000(&rig);
}

on_both_stores!(a_python_app_behind_the_sidecar_is_counted_exactly, "needs python3");
async fn a_python_app_behind_the_sidecar_is_counted_exactly(rig: Rig) {
    rig.apply("orders", RULES);
    let (_python, upstream) = app::python();
    let mut sidecar = rig.sidecar("orders", &upstream, &[]);
    send_100_000(&sidecar.url("")).await;
    assert!(sidecar.stop().success());
    assert_100_000(&rig);
}

/// The node's counters, each as `route outcome count`.
fn counted(node: &Node) -> Vec<String> {
    let label = |line: &str, name: &str| {
        line.split(&format!("{name}=\"")).nth(1).unwrap().split('"').next().unwrap().to_owned()
    };
    let metrics = node.metrics();
    let lines = metrics.lines().filter(|line| line.starts_with("weirgate_requests_total"));
    lines
        .map(|line| format!("{} {} {}", label(line, "route"), label(line, "outcome"), line.rsplit(' ').next().unwrap()))
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_way_that_a_response_can_end_has_its_outcome() {
    let node = Node::builder("orders").start().await.unwrap();
    let chunks = |last: std::io::Result<&'static str>| Body::from_stream(stream::iter([Ok("a"), last]));
    let routes = |address| {
        app::routes(address)
            .route("/aborted", get(async move || chunks(Err(std::io::Error::other("gone")))))
            .route("/sized", get(async move || ([("content-length", "2")], chunks(Ok("b")))))
            .route("/short", get(async move || ([("content-length", "9")], chunks(Ok("b")))))
            .route("/panic", get(async || -> &'static str { panic!("on purpose") }))
            .layer(node.inbound())
    };
    let app = App::serve(app::listener().await, routes);
    for (verb, path) in ["/aborted", "/sized", "/short", "/panic", "/hang", "/stream"]
        .map(|path| ("GET", path))
        .into_iter()
        .chain([("HEAD", "/stream")])
    {
        let request = Request::builder().method(verb).uri(app.url(path)).body(Body::empty()).unwrap();
        let call = async { plain_client().request(request).await.ok()?.into_body().collect().await.ok() };
        let _ = tokio::time::timeout(Duration::from_secs(2), call).await;
    }
    let expected = [
        "GET /aborted failed 1",
        "GET /hang cancelled 1",
        "GET /panic failed 1",
        "GET /short failed 1",
        "GET /sized ok 1",
        "GET /stream cancelled 1",
        "HEAD /stream ok 1",
    ];
    eventually("every request to end", async || (counted(&node).len() == expected.len()).then_some(())).await;
    assert_eq!(counted(&node), expected);
}

#[tokio::test]
async fn a_panic_that_an_outer_layer_catches_is_a_failure() {
    use futures_util::FutureExt;
    let node = Node::builder("orders").start().await.unwrap();
    let app = service_fn(|_| {
        std::future::poll_fn(|_| -> std::task::Poll<Result<Response<Body>, Infallible>> { panic!("on purpose") })
    });
    let call = std::panic::AssertUnwindSafe(node.inbound().layer(app).oneshot(Request::new(())));
    assert!(call.catch_unwind().await.is_err());
    assert_eq!(counted(&node), ["GET / failed 1"]);
}

#[tokio::test]
async fn a_grpc_status_counts_wherever_it_comes_and_an_error_passes_through() {
    let node = Node::builder("stock").start().await.unwrap();
    let service = node.inbound().layer(service_fn(|request: Request<()>| async move {
        let code = request.uri().path().strip_prefix("/a.B/Code").ok_or("an error")?;
        let trailers =
            (!code.is_empty()).then(|| HeaderMap::from_iter([("grpc-status".parse().unwrap(), code.parse().unwrap())]));
        let frames = [Frame::data(Bytes::from("message"))].into_iter().chain(trailers.map(Frame::trailers));
        let body = StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>)));
        Ok::<_, &str>(Response::builder().header("content-type", "application/grpc").body(body).unwrap())
    }));
    for method in ["Code", "Code0", "Code1", "Code13", "Code5", "Error"] {
        let request =
            Request::post(format!("/a.B/{method}")).header("content-type", "application/grpc+proto").body(()).unwrap();
        match service.clone().oneshot(request).await {
            Ok(response) => drop(response.into_body().collect().await),
            Err(error) => assert_eq!((method, error), ("Error", "an error")),
        }
    }
    let expected = ["Code failed", "Code0 ok", "Code1 cancelled", "Code13 failed", "Code5 ok", "Error failed"];
    assert_eq!(counted(&node), expected.map(|row| format!("POST /a.B/{row} 1")));
}

#[tokio::test(flavor = "multi_thread")]
async fn tonic_is_counted_by_method_and_refused_with_statuses() {
    let rules = "rules.local = { kind = 'whitelist', callers = '127.0.0.1' }
                 rules.cap = { kind = 'limit', route = '/grpc.health.v1.Health/Check', limit = '2/h' }
                 rules.no = { kind = 'block', route = '/grpc.health.v1.Health/Watch' }";
    let (app, node) = App::grpc(Node::builder("stock").rules(rules)).await;
    let mut client = HealthClient::new(Channel::from_shared(app.url("")).unwrap().connect().await.unwrap());
    let about = |service: &str| HealthCheckRequest { service: service.to_owned() };
    client.check(about("")).await.unwrap();
    assert_eq!(client.check(about("other")).await.unwrap_err().code(), Code::NotFound);
    let limited = client.check(about("")).await.unwrap_err();
    assert_eq!(
        (limited.code(), limited.message()),
        (Code::ResourceExhausted, "refused by rule cap: over the limit of 2/1h")
    );
    assert_eq!(client.watch(about("")).await.unwrap_err().code(), Code::PermissionDenied);
    assert_eq!(
        counted(&node),
        ["Check limited 1", "Check ok 2", "Watch denied 1"].map(|row| format!("POST /grpc.health.v1.Health/{row}"))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn in_a_nested_router_rules_and_names_have_the_whole_path() {
    let node =
        Node::builder("orders").rules("rules.no = { kind = 'block', route = '/api/orders/7' }").start().await.unwrap();
    let app = App::serve(app::listener().await, |address| {
        Router::new().nest("/api", app::routes(address).layer(node.inbound()))
    });
    assert_eq!([status(&app.url("/api/orders/7")).await, status(&app.url("/api/orders/8")).await], [403, 200]);
    assert_eq!(counted(&node), ["GET /api/orders/{order} denied 1", "GET /api/orders/{order} ok 1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_endless_paths_the_totals_are_exact_and_a_rule_still_applies() {
    let rig = Rig::sqlite();
    rig.apply("orders", "no = { kind = 'block', route = '/private/{*rest}' }");
    let node = rig.node("orders").start().await.unwrap();
    let answer = async |uri: http::Uri| {
        if uri.path().starts_with("/user/") { http::StatusCode::OK } else { http::StatusCode::NOT_FOUND }
    };
    let app = App::serve(app::listener().await, |_| Router::new().fallback(answer).layer(node.inbound()));
    load(20_000, |serial| {
        app.url(&if serial % 2 == 0 { format!("/user/{serial}") } else { format!("/x{serial}.php") })
    })
    .await;
    assert_eq!(status(&app.url("/private/key")).await, 403);
    node.shutdown().await;
    let rows = rig.rows("traffic --service orders", &["requests", "route"]);
    assert!(rows.len() <= 202 && rows.contains(&"10000 GET /user/{id}".to_owned()), "{rows:?}");
    assert_eq!(rows.iter().map(|row| row.split(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>(), 20_001);
}
