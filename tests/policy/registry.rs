use std::{net::SocketAddr, time::Duration};

use futures_util::StreamExt;
use tower::discover::Change;
use weirgate::{CallError, ClientSettings, Filter, Node};
use weirgate_testkit::{process::Signal, wait::eventually};

use crate::{
    app::{self, App},
    rig::{PULSE, Rig, sees},
};

fn port(port: u16) -> SocketAddr {
    ([127, 0, 0, 1], port).into()
}

on_both_stores!(lookups_filter_and_leave_out_the_asker);
async fn lookups_filter_and_leave_out_the_asker(rig: Rig) {
    let eu = rig.node("print").instance_name("web-1").label("region", "eu").capability("pdf").version("2");
    let eu = eu.advertise(port(1)).start().await.unwrap();
    let _us = rig.node("print").instance_name("web-2").label("region", "us").advertise(port(2)).start().await.unwrap();
    let _far = rig.node("print").namespace("shop").advertise(port(3)).start().await.unwrap();
    rig.run("instances add 127.0.0.1:4 --service db --region eu --name main");
    let client = Node::anonymous().store(&rig.url).state_dir(rig.folder.path()).start().await.unwrap();
    let ports = async |node: &Node, filter: Filter| {
        let mut ports: Vec<u16> =
            node.lookup(&filter).await.iter().map(|found| found.authority().unwrap().port_u16().unwrap()).collect();
        ports.sort();
        ports
    };
    let all = Filter::default;
    assert_eq!(ports(&client, all()).await, [1, 2, 4]);
    assert_eq!(ports(&client, all().region("EU")).await, [1, 4]);
    assert_eq!(ports(&client, all().name("web-*").capability("pdf").version("2")).await, [1]);
    assert_eq!(ports(&client, all().namespace("shop")).await, [3]);
    assert_eq!(client.lookup_one(&all().service("nothing")).await, None);
    sees(&eu, "print", 1).await;
    assert_eq!(ports(&eu, all().service("print")).await, [2]);

    let listed = rig.rows("instances --region eu", &["service", "address", "pid"]);
    assert_eq!(listed, ["db 127.0.0.1:4 null".to_owned(), format!("print 127.0.0.1:1 {}", std::process::id())]);
    assert_eq!(rig.rows("instances --service print --one", &["service"]), ["print"]);
    assert!(rig.refusal("instances remove web-1").contains("runs a node"));
    rig.run("instances remove main");
    sees(&client, "db", 0).await;
}

on_both_stores!(an_instances_life_is_followed_and_recorded);
async fn an_instances_life_is_followed_and_recorded(rig: Rig) {
    let watcher = rig.node("watcher").start().await.unwrap();
    let mut changes =
        watcher.discover(Filter::default().service("print"), |instance| instance.version.clone().unwrap());
    let mut next =
        async || match tokio::time::timeout(Duration::from_secs(30), changes.next()).await.unwrap().unwrap().unwrap() {
            Change::Insert(_, version) => version,
            Change::Remove(_) => "gone".to_owned(),
        };
    let start = async |version: &str, at: u16| {
        rig.node("print").instance_name("one").version(version).advertise(port(at)).start().await.unwrap()
    };

    let first = start("1", 1).await;
    assert_eq!(next().await, "1");
    first.set_healthy(false);
    assert_eq!(next().await, "gone");
    first.set_healthy(true);
    assert_eq!(next().await, "1");
    let second = start("2", 2).await;
    assert_eq!([next().await, next().await], ["2", "gone"]);
    first.shutdown().await;
    assert_eq!(rig.rows("instances --service print", &["version"]), ["2"]);
    drop(second);
    assert_eq!(next().await, "gone");

    assert_eq!(rig.rows("instances --service print --all", &["version", "status"]), ["1 replaced", "2 left"]);
    let history = ["1 joined", "1 joined", "1 replaced", "1 unhealthy", "2 joined", "2 left"];
    assert_eq!(rig.rows("instances history --service print", &["version", "event"]), history);
}

on_both_stores!(a_silent_instance_expires_and_comes_back_with_its_gap_on_record);
async fn a_silent_instance_expires_and_comes_back_with_its_gap_on_record(rig: Rig) {
    let watcher = rig.node("watcher").heartbeat(PULSE.0, PULSE.1).start().await.unwrap();
    let app = App::plain().await;
    let sidecar = rig.sidecar("orders", &app.url(""), &["--heartbeat-interval", "500ms", "--heartbeat-ttl", "3s"]);
    sees(&watcher, "orders", 1).await;
    // A process that is stopped in mid-write would hold SQLite's lock, so there it is killed.
    sidecar.process.signal(if rig.redis.is_some() { Signal::STOP } else { Signal::KILL });
    sees(&watcher, "orders", 0).await;
    assert_eq!(rig.rows("instances --service orders --all", &["status"]), ["expired"]);
    if rig.redis.is_some() {
        sidecar.process.signal(Signal::CONT);
        sees(&watcher, "orders", 1).await;
        let mut events = rig.rows("instances history --service orders", &["event"]);
        events.dedup();
        assert_eq!(events, ["expired", "gap", "joined"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn no_call_fails_while_redis_is_paused_or_wiped_and_a_clean_stop_is_believed() {
    let mut rig = Rig::redis();
    rig.apply("payments", "only = { kind = 'whitelist', callers = 'orders' }");
    rig.run("instances add 127.0.0.1:1 --service db");
    let (_app, payments) = App::layered(rig.node("payments").heartbeat(PULSE.0, PULSE.1)).await;
    let orders = rig.node("orders").heartbeat(PULSE.0, PULSE.1).start().await.unwrap();
    let client = orders.client(ClientSettings::default());
    let call_for = async |span: Duration| {
        let end = tokio::time::Instant::now() + span;
        while tokio::time::Instant::now() < end {
            assert_eq!(app::whole(client.get("http://payments/").await.unwrap()).await.status(), 200);
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };

    rig.server().pause();
    call_for(PULSE.1 * 2).await;
    rig.server().resume();
    call_for(PULSE.1).await;
    rig.server().restart_empty();
    call_for(PULSE.1 * 2).await;
    assert_eq!(rig.rows("instances", &["service"]), ["db", "orders", "payments"]);
    eventually("the edge", async || {
        rig.server().query::<bool>(&["HEXISTS", "default:topology:orders", "payments"]).then_some(())
    })
    .await;
    let latecomer = rig.node("orders").state_dir(rig.folder.path().join("other")).start().await.unwrap();
    assert_eq!(latecomer.client(ClientSettings::default()).get("http://payments/").await.unwrap().status(), 200);

    payments.shutdown().await;
    sees(&orders, "payments", 0).await;
    assert!(matches!(client.get("http://payments/").await, Err(CallError::NoInstance(_))));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server and python3"]
async fn a_killed_app_leaves_the_lists_and_the_counts_though_its_sidecar_is_up() {
    let mut rig = Rig::redis();
    let (python, upstream) = app::python();
    let sidecar = rig.sidecar("orders", &upstream, &[]);
    let counted = async |rig: &mut Rig, count: &str| {
        eventually("the count", async || {
            (rig.server().query::<Option<String>>(&["HGET", "default:svc_stat", "orders"])? == count).then_some(())
        })
        .await;
    };
    counted(&mut rig, "1").await;
    assert_eq!(rig.rows("instances", &["address"]), [sidecar.address.to_string()]);
    drop(python);
    counted(&mut rig, "0").await;
    assert_eq!(rig.rows("instances --all", &["status"]), ["unhealthy"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn neither_a_wildcard_nor_port_0_is_advertised() {
    let rig = Rig::sqlite();
    assert!(
        rig.node("orders")
            .advertise(port(0))
            .start()
            .await
            .unwrap_err()
            .to_string()
            .contains("nobody can call 127.0.0.1:0")
    );
    let _node = rig.node("orders").advertise(([0, 0, 0, 0], 8080).into()).start().await.unwrap();
    let address: SocketAddr = rig.rows("instances", &["address"])[0].parse().unwrap();
    assert!(!address.ip().is_unspecified() && address.port() == 8080);
}
