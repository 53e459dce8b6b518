//! `weirgate traffic`, `top`, `doctor` and `store copy`.

use std::{process::Command, time::SystemTime};

use serde_json::{Value, json};
use weirgate_core::{
    Name, ServiceId,
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, RuleTally, Series},
};
use weirgate_store::{
    Store,
    traffic::{Outbox, Retention},
};
use weirgate_testkit::{process::Signal, redis::RedisServer, wait::until};

use crate::flow::{BINARY, Flow, weirgate};

async fn filled(folder: &tempfile::TempDir) -> String {
    let url = format!("sqlite:{}/store.db", folder.path().display());
    let row = |link, route: &str, peer: &str, outcome, count| {
        let (mut counts, mut latency) = (Counts::default(), Histogram::default());
        counts[outcome] = count;
        latency.add(Histogram::bin(10_000), count);
        Row { series: Series { link, route: route.into(), peer: peer.into() }, counts, latency }
    };
    let rows = vec![
        row(Link::Caller, "GET /a", "web", Outcome::Ok, 8),
        row(Link::InferredCaller, "=cmd,\u{1b}[2J", "cron", Outcome::Limited, 2),
        row(Link::Callee, "GET /charge", "payments", Outcome::Failed, 5),
    ];
    let rules = vec![RuleTally { rule: "cap".into(), refused: 2, shadowed: 3 }];
    let service = ServiceId::parse("orders", &Name::default_namespace()).unwrap();
    let mut outbox = Outbox::new(service, "node-1", Retention::default());
    outbox.push(Report { bucket: Bucket(Bucket::at(SystemTime::now()).0 - 4), rows, rules });
    outbox.flush(&Store::open(&url).unwrap()).await.unwrap();
    url
}

fn printed(words: &[&str]) -> String {
    let output = weirgate(words);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The named fields of each row of `traffic --json`.
fn traffic(store: &str, flags: &[&str], fields: &[&str]) -> Value {
    let rows: Vec<Value> =
        serde_json::from_str(&printed(&[&["traffic", "--json", "--store", store], flags].concat())).unwrap();
    rows.iter().map(|row| fields.iter().map(|field| row[field].clone()).collect::<Value>()).collect()
}

#[tokio::test]
async fn traffic_groups_and_filters() {
    let folder = tempfile::tempdir().unwrap();
    let store = &filled(&folder).await;
    let fields = ["caller", "inferred", "requests", "ok", "limited", "peak_rate", "p50_ms"];
    let all = json!([["cron", true, 2, 0, 2, 0.5, 9.728], ["web", false, 8, 8, 0, 2.0, 9.728]]);
    assert_eq!(traffic(store, &["--service", "Orders"], &fields), all);
    assert_eq!(traffic(store, &[], &["service", "requests"]), json!([["orders", 10]]));
    assert_eq!(traffic(store, &["--route", "get  /a", "--since", "2 Days ago"], &["requests"]), json!([[8]]));
    assert_eq!(traffic(store, &["--outcome", "Limited, denied", "--caller", "CRON"], &["requests"]), json!([[2]]));
    assert_eq!(traffic(store, &["--outbound", "--by", "callee"], &["callee", "failed"]), json!([["payments", 5]]));
    assert_eq!(traffic(store, &["--by-rule"], &["rule", "refused", "shadowed"]), json!([["cap", 2, 3]]));
    assert_eq!(traffic(store, &["--by", "instance", "--step", "4s"], &["instance", "rate"]), json!([["node-1", 2.5]]));
    assert_eq!(traffic(store, &["--since", "2020-01-01", "--until", "2020-01-02 10:30"], &["requests"]), json!([]));
    assert_eq!(traffic(store, &["--seen"], &["caller"]), json!([["cron"], ["web"]]));
    assert!(!weirgate(&["traffic", "--store", store, "--by", "instance", "--since", "1h"]).status.success());
}

#[tokio::test]
async fn names_from_the_network_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let words = ["traffic", "--service", "orders", "--store", &filled(&folder).await];
    assert!(printed(&words).contains("=cmd,\\u{1b}[2J"));
    assert!(printed(&[&words[..], &["--csv"]].concat()).contains("\norders,\"'=cmd,\\u{1b}[2J\",cron,true,"));
}

#[tokio::test]
#[ignore = "needs python3"]
async fn top_shows_services_and_then_routes() {
    const TERMINAL: &str = "
import os, pty, signal, sys, termios
signal.alarm(30)
child, screen = pty.fork()
if child == 0:
    termios.tcsetwinsize(0, (24, 100))
    os.execv(sys.argv[1], sys.argv[1:])
for awaited, key in [(b'orders', b'\\r'), (b'cron', b'q')]:
    seen = b''
    while awaited not in seen:
        seen += os.read(screen, 4096)
    os.write(screen, key)
sys.exit(os.waitpid(child, 0)[1] != 0)";
    let folder = tempfile::tempdir().unwrap();
    let words = ["-c", TERMINAL, BINARY, "top", "--store", &filled(&folder).await];
    assert!(Command::new("python3").args(words).status().unwrap().success());
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_copy_goes_to_redis_and_back_and_overwrites_nothing() {
    let (folder, redis) = (tempfile::tempdir().unwrap(), RedisServer::start());
    let (first, backup) = (filled(&folder).await, format!("sqlite:{}/backup.db", folder.path().display()));
    printed(&["store", "copy", &first, &redis.url()]);
    redis.run(&["HSET", "weirgate:{default:orders}:rules", "shut", r#"{"kind":"degrade"}"#]);
    redis.run(&["HSET", "default:topology:web", "orders", "17"]);
    redis.run(&["HSET", "stranger", "a", "b"]);
    printed(&["store", "copy", &redis.url(), &backup]);
    assert_eq!(traffic(&backup, &[], &["requests"]), json!([[10]]));
    printed(&["store", "copy", &first, &backup]);
    assert_eq!(traffic(&backup, &[], &["requests"]), json!([[10]]));

    redis.run(&["FLUSHALL"]);
    printed(&["store", "copy", &backup, &redis.url()]);
    assert_eq!(redis.query::<String>(&["HGET", "default:topology:web", "orders"]), "17");
    assert_eq!(redis.query::<i64>(&["TTL", "weirgate:{default:orders}:rules"]), -1);
    assert!(redis.query::<i64>(&["TTL", "weirgate:{default:orders}:traffic:seen"]) > 86_400);
    assert!(!redis.query::<bool>(&["EXISTS", "stranger"]));
}

#[test]
#[ignore = "needs redis-server"]
fn doctor_names_what_is_wrong() {
    let mut redis = RedisServer::with("save 3600 1");
    let url = redis.url();
    let troubles = |url: &str| {
        let output = weirgate(&["doctor", "--json", "--store", url]);
        let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(output.status.success(), rows.iter().all(|row| row["verdict"] != "failed"));
        rows.iter().filter(|row| row["verdict"] != "ok").map(|row| row["check"].clone()).collect::<Value>()
    };
    assert_eq!(troubles(&url), json!([]));
    assert_eq!(redis.query::<u64>(&["DBSIZE"]), 0);
    redis.run(&["HSET", "weirgate:{default:orders}:rules", "cap", r#"{"kind":"limit","limit":"400"}"#]);
    redis.run(&["CONFIG", "SET", "save", "", "maxmemory", "1gb", "maxmemory-policy", "allkeys-lru"]);
    assert_eq!(troubles(&url), json!(["eviction", "persistence", "rules"]));
    redis.run(&["CONFIG", "SET", "maxmemory-policy", "noeviction", "maxmemory", "1", "save", "3600 1"]);
    assert_eq!(troubles(&url), json!(["rights", "memory", "rules"]));
    redis.kill();
    assert_eq!(troubles(&url), json!(["reachability"]));
}

#[test]
fn doctor_names_an_instance_on_an_old_revision() {
    let folder = tempfile::tempdir().unwrap();
    let (store, rules) = (format!("sqlite:{}/store.db", folder.path().display()), folder.path().join("rules.toml"));
    std::fs::write(&rules, "[rules.cap]\nkind = 'limit'\nlimit = '9000/s'").unwrap();
    let (flow, apply) = (Flow::start(&store), ["rules", "apply", rules.to_str().unwrap(), "--service", "orders"]);
    until("the node to register", || printed(&["doctor", "--store", &store]).contains("instances: 1").then_some(()));
    // A process that is frozen while it holds the write lock must be let go, and frozen again.
    until("the rules to change behind a frozen node", || {
        flow.sidecar.process.signal(Signal::STOP);
        let applied = weirgate(&[&apply[..], &["--store", &store]].concat()).status.success();
        if !applied {
            flow.sidecar.process.signal(Signal::CONT);
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        applied.then_some(())
    });
    assert!(printed(&["doctor", "--store", &store]).contains("runs revision 0, not 1"));
    flow.sidecar.process.signal(Signal::CONT);
    until("the node to catch up", || printed(&["doctor", "--store", &store]).contains("none is behind").then_some(()));
    flow.ends_exact();
}
