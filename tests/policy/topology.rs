use std::collections::BTreeMap;

use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use weirgate::{ClientSettings, Node};
use weirgate_core::Name;
use weirgate_store::{
    Store,
    registry::{EdgeKind, EdgeLog},
};
use weirgate_testkit::wait::eventually;

use crate::{
    app::{self, App, fetch, whole},
    rig::{Rig, columns, sees},
};

on_both_stores!(a_fleet_draws_exactly_its_own_graph, "needs python3");
async fn a_fleet_draws_exactly_its_own_graph(mut rig: Rig) {
    rig.run("addresses set office 127.0.0.1");
    let external = App::plain().await;
    let (first, orders) = App::layered(rig.node("orders").capability("sell")).await;
    let (_app, _second) = App::layered(rig.node("orders")).await;
    let (_app, _stock) = App::grpc(rig.node("stock").namespace("depot")).await;
    let (_python, upstream) = app::python();
    let web = rig.sidecar("web", &upstream, &["--egress", "127.0.0.1:0"]);
    let script = Node::anonymous().store(&rig.url).state_dir(rig.folder.path()).start().await.unwrap();
    sees(&script, "web", 1).await;

    let proxy = format!("http://{}", web.egress());
    for callee in ["orders", "ORDERS:80", "default.orders.weirgate", "sell.weirgate-any", &first.address.to_string()] {
        let response = fetch(&web.url(&format!("/call?http://{callee}/headers")), &[("x-proxy", &proxy)]).await;
        assert_eq!(response.body(), "weirgate-caller: web");
    }
    let client = orders.client(ClientSettings::default());
    for client in [client.clone(), script.client(ClientSettings::default())] {
        let mut stock = HealthClient::with_origin(client, "http://depot.stock.weirgate".parse().unwrap());
        stock.check(HealthCheckRequest::default()).await.unwrap();
    }
    for url in [external.url("/"), external.url("/fail"), "http://orders/".into()] {
        whole(client.get(&url).await.unwrap()).await;
    }

    let edges = [
        "_Client_ depot.stock 0 0",
        "office web 5 0",
        "orders 127.0.0.1 2 1",
        "orders depot.stock 1 0",
        "web orders 5 0",
    ];
    let drawn = async || {
        Some(rig.json("topology"))
            .filter(|graph| columns(&graph["edges"], &["caller", "callee", "requests", "failed"]) == edges)
    };
    let graph = eventually("the graph", drawn).await;
    let nodes = [
        "127.0.0.1 external null",
        "_Client_ client null",
        "depot.stock service 1",
        "office address-book null",
        "orders service 2",
        "web service 1",
    ];
    assert_eq!(columns(&graph["nodes"], &["name", "kind", "instances"]), nodes);
    let tree = rig.run("topology");
    assert!(
        tree.contains("office (address book)\n└─ web (1 instance)  ")
            && tree.contains("\n      ├─ 127.0.0.1 (external)  "),
        "{tree}"
    );
    assert!(rig.run("topology --format DOT").contains("\"web\" -> \"orders\""));
    assert!(rig.run("topology --format mermaid").contains("n4[\"orders (2 instances)\"]"));

    if rig.redis.is_some() {
        let mut hash = |key: &str| rig.server().query::<BTreeMap<String, u64>>(&["HGETALL", key]);
        assert_eq!(Vec::from_iter(hash("default:topology_idx").into_keys()), ["_Client_", "office", "orders", "web"]);
        let callees = hash("default:topology:orders");
        assert!(
            callees.keys().eq(["127.0.0.1", "depot.stock"]) && callees.values().all(|seconds| seconds.ilog10() == 9)
        );
        assert_eq!(hash("default:svc_stat"), [("orders".into(), 2), ("web".into(), 1)].into());
        assert_eq!(hash("depot:svc_stat"), [("stock".into(), 1)].into());
    }
}

on_both_stores!(edges_long_quiet_are_pruned_and_cycles_are_drawn);
async fn edges_long_quiet_are_pruned_and_cycles_are_drawn(rig: Rig) {
    let registry = Store::open(&rig.url).unwrap().registry(&Name::default_namespace());
    let now = registry.now().await.unwrap();
    let mut log = EdgeLog::default();
    for (caller, callee, days_ago) in [("a", "b", 29), ("b", "a", 0), ("a", "old", 31), ("older", "a", 40)] {
        log.note(caller, callee, EdgeKind::Service, now - days_ago * 86_400_000);
    }
    log.flush(&registry, now).await.unwrap();
    let _sweeper = rig.node("a").start().await.unwrap();
    eventually("the pruning", async || {
        (columns(&rig.json("topology")["edges"], &["caller", "callee"]) == ["a b", "b a"]).then_some(())
    })
    .await;
    assert!(rig.run("topology").ends_with("(its calls are above)\n"));
}
