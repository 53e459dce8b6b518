//! Traffic, topology and instances, as the API gives them.

use serde_json::{Value, json};
use weirgate_core::traffic::Outcome::{Failed, Limited, Ok};
use weirgate_testkit::wait::eventually;

use crate::rig::{ORDERS, Site, call, column, item, row};

fn requests(rates: &Value, step_ms: &Value) -> f64 {
    rates.as_array().unwrap().iter().map(|rate| rate.as_f64().unwrap() * step_ms.as_f64().unwrap() / 1000.0).sum()
}

#[tokio::test]
async fn charts_add_up_at_every_step() {
    let site = Site::sqlite();
    let rows = |_| {
        let odd = row("GET /<b>", "web", Failed, 4, 900);
        vec![
            odd,
            row("GET /a", "batch", Limited, 40, 1),
            row("GET /a", "web", Ok, 8, 10),
            row("GET /b", "web", Ok, 12, 10),
        ]
    };
    site.record("orders", -7600..-7200, rows).await;
    let console = site.console("a", &[]);
    for range in ["from=7700s&until=7000s&step=4s", "since=3h", "since=2d", "since=30d&until=now"] {
        let charts = console.get(&format!("{ORDERS}/traffic?{range}&top=2&route=")).await;
        let totals = &charts["totals"];
        assert_eq!((&totals["requests"], &totals["refused"]), (&json!(6400), &json!(4000)));
        assert_eq!(column(&charts["routes"], "name"), json!(["GET /a", "GET /b", "1 more"]));
        assert_eq!(column(&charts["callers"], "name"), json!(["batch", "web"]));
        assert_eq!(charts["pairs"][0]["peak_rate"], 10.0);
        assert!((840.0..960.0).contains(&totals["p99_ms"].as_f64().unwrap()));
        assert_eq!(charts["latency"]["p99_ms"].as_array().unwrap().len(), charts["times"].as_array().unwrap().len());
        // A last step that is not over has a rate of its own length.
        for line in charts["routes"].as_array().unwrap().iter().filter(|_| !range.contains("30d")) {
            let share = requests(&line["rates"], &charts["step_ms"]) / line["requests"].as_f64().unwrap();
            assert!((share - 1.0).abs() < 0.001, "{range}: {share}");
        }
    }
    let one = console.get(&format!("{ORDERS}/traffic?since=3h&route=get+/a&caller=WEB")).await;
    assert_eq!((column(&one["pairs"], "route"), &one["totals"]["refused"]), (json!(["GET /a"]), &json!(0)));
}

#[tokio::test]
async fn the_overview_puts_the_worst_first() {
    let site = Site::sqlite();
    let mut nodes = Vec::new();
    for (service, outcome, count) in
        [("busy", Ok, 900), ("gone", Ok, 1), ("refusing", Limited, 90), ("failing", Failed, 9)]
    {
        site.record(service, -120..240, |_| vec![row("GET /", "web", outcome, count, 5)]).await;
        if service != "gone" {
            nodes.push(site.node(service).start().await.unwrap());
        }
    }
    site.record("shop.cart", -8..0, |_| vec![row("GET /", "web", Ok, 1, 5)]).await;
    let console = site.console("a", &[]);
    let all_up = |overview: &Value| column(&overview["services"], "instances") == json!([0, 1, 1, 1, 1]);
    let overview = console.once("/namespaces/default/overview", all_up).await;
    let services = &overview["services"];
    assert_eq!(column(services, "service"), json!(["gone", "failing", "refusing", "busy", "weirgate-console"]));
    assert_eq!(column(services, "health"), json!(["down", "failing", "refusing", "ok", "idle"]));
    assert!(services[3]["spark"]["rate"].as_array().unwrap().contains(&json!(225.0)));
    console.once("/session", |session| session["namespaces"] == json!(["default", "shop"])).await;
}

#[tokio::test]
async fn the_topology_and_instances_follow_a_real_fleet() {
    let site = Site::sqlite();
    site.record("orders", -3700..-3600, |_| vec![row("GET /list", "unknown", Ok, 1, 5)]).await;
    let console = site.console("a", &[]);
    let _orders = site.app(site.node("orders").label("region", "eu")).await;
    let leaving = site.app(site.node("orders").label("region", "us")).await;
    let _cart = site.app(site.node("cart").namespace("shop")).await;
    let web = site.node("web").calls_into("shop").start().await.unwrap();
    for url in ["http://orders/list", "http://shop.cart.weirgate/list"] {
        eventually(url, async || (call(&web, url).await == Some(200)).then_some(())).await;
    }
    let from_web = |graph: &Value| {
        let edges = graph["edges"].as_array().unwrap().iter().filter(|edge| edge["caller"] == "web" && edge["ok"] == 1);
        edges.map(|edge| edge["callee"].clone()).collect::<Value>()
    };
    let graph =
        console.once("/namespaces/default/topology", |graph| from_web(graph) == json!(["orders", "shop.cart"])).await;
    assert_eq!(item(&graph["nodes"], "name", "orders")["instances"], 2);
    assert_eq!(item(&graph["nodes"], "name", "shop.cart")["foreign"], true);

    let past = console.get("/namespaces/default/topology?from=2h&until=30m").await;
    assert_eq!(column(&past["nodes"], "kind"), json!(["service", "client"]));
    assert_eq!((column(&past["edges"], "caller"), &past["nodes"][0]["instances"]), (json!(["unknown"]), &json!(0)));

    leaving.node.shutdown().await;
    let instances = "/namespaces/default/instances";
    assert_eq!(console.get("/namespaces/default/lookup?service=Orders").await["labels"]["region"], "eu");
    assert_eq!(console.get(&format!("{instances}?filter=region=us")).await, json!([]));
    assert_eq!(
        column(&console.get(&format!("{instances}?filter=region=us&all=true")).await, "status"),
        json!(["left"])
    );
    assert_eq!(console.get(&format!("{instances}/history?filter=region=us")).await[0]["event"], "left");
    let own = console.get(&format!("{instances}?service=weirgate-console")).await;
    assert_eq!(column(&own, "address"), json!([console.address]));
}
