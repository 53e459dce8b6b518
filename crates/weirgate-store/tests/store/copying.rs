//! Copies into a store that is in use.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;
use weirgate_core::{rules::Rule, traffic::Bucket};
use weirgate_store::{
    Store,
    traffic::{Query, Retention},
};
use weirgate_testkit::redis::RedisServer;

use crate::{
    hours_ago,
    losses::{ids, put},
    orders, report, send, total,
};

fn sqlite(folder: &TempDir, name: &str) -> Store {
    Store::open(&format!("sqlite:{}/{name}.db", folder.path().display())).unwrap()
}

async fn calls(store: &Store, node: &str, bucket: u64, count: u64) {
    send(store, node, [report(bucket, &[("/a", "web", count)])]).await.unwrap();
}

async fn seal(store: &Store) {
    store.traffic(&orders()).seal(&Retention::default()).await.unwrap();
}

async fn latencies(store: &Store) -> u64 {
    let points = store.traffic(&orders()).query(&Query::since(Bucket(hours_ago(99)).start())).await.unwrap();
    points.iter().map(|point| point.latency.total()).sum()
}

async fn a_move_with_nodes_running_loses_nothing(old: Store, new: Store) {
    let now = Bucket::at(SystemTime::now()).0;
    calls(&old, "a", hours_ago(72), 1).await;
    calls(&old, "a", hours_ago(3), 2).await;
    calls(&old, "a", now - 31, 4).await;
    seal(&old).await;
    calls(&old, "b", now - 31, 8).await;
    put(&old, "first").await;
    old.copy_to(&new).await.unwrap();
    assert_eq!((total(&new).await.unwrap(), ids(&new).await), (15, vec!["first".to_owned()]));

    // One node has moved, and the others have yet to.
    calls(&new, "moved", now - 30, 16).await;
    calls(&old, "a", now - 30, 32).await;
    calls(&old, "b", now - 29, 64).await;
    put(&old, "second").await;
    put(&new, "third").await;
    for sealed in [&old, &new, &old] {
        seal(sealed).await;
        assert!(old.copy_to(&new).await.unwrap().kept.is_empty());
        assert_eq!((total(&new).await.unwrap(), latencies(&new).await), (127, 127));
        assert_eq!(ids(&new).await, ["first", "second", "third"]);
    }
    assert_eq!(old.copy_to(&new).await.unwrap().keys, 0);
    new.copy_to(&old).await.unwrap();
    assert_eq!(total(&old).await.unwrap(), 127);
}

#[tokio::test]
async fn a_move_to_sqlite_loses_nothing() {
    let folder = TempDir::new().unwrap();
    a_move_with_nodes_running_loses_nothing(sqlite(&folder, "old"), sqlite(&folder, "new")).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_move_to_redis_loses_nothing() {
    let (folder, redis) = (TempDir::new().unwrap(), RedisServer::start());
    a_move_with_nodes_running_loses_nothing(sqlite(&folder, "old"), Store::open(&redis.url()).unwrap()).await;
}

#[tokio::test]
async fn a_copy_long_after_a_move_fills_the_hour_and_names_what_is_in_dispute() {
    let folder = TempDir::new().unwrap();
    let (old, new, start) = (sqlite(&folder, "old"), sqlite(&folder, "new"), hours_ago(5));
    for (node, bucket, count) in [("a", start, 7), ("b", start, 2), ("c", start, 1), ("a", start + 100, 50)] {
        calls(&old, node, bucket, count).await;
    }
    calls(&new, "moved", start + 100, 20).await;
    tokio::join!(seal(&old), seal(&new));
    for _ in 0..2 {
        assert_eq!(old.copy_to(&new).await.unwrap().kept, ["default.orders's counts at 1 times that both have"]);
        seal(&new).await;
        assert_eq!(total(&new).await.unwrap(), 30);
    }
    let traffic = new.traffic(&orders());
    let block = crate::block(&new, start).await;
    assert_eq!((block.nodes()[0], block.lanes().next().unwrap().1.busiest()[0]), (3, 7));
    assert!(traffic.sightings().await.unwrap().iter().map(|(_, first, _)| first.0).eq([start]));
}

#[tokio::test]
async fn what_the_target_has_removed_or_changed_stays_so() {
    let folder = TempDir::new().unwrap();
    let (old, new) = (sqlite(&folder, "old"), sqlite(&folder, "new"));
    put(&old, "gone").await;
    old.copy_to(&new).await.unwrap();
    tokio::time::sleep(Duration::from_millis(2)).await;
    new.rules(&orders()).replace("", "", &[("own".to_owned(), json!({"kind": "block"}))].into()).await.unwrap();
    assert_eq!(old.copy_to(&new).await.unwrap().kept, ["the changes to default.orders's rules"]);
    assert_eq!(ids(&new).await, ["own"]);
    assert_eq!(new.rules(&orders()).history(9).await.unwrap().len(), 2);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn what_consoles_keep_is_copied() {
    let (folder, redis) = (TempDir::new().unwrap(), RedisServer::start());
    let (old, new, home) = (sqlite(&folder, "old"), Store::open(&redis.url()).unwrap(), orders().namespace);
    for (store, name) in [(&old, "ada"), (&new, "bob")] {
        store.shelf("tokens").put(name, &json!({"role": "admin"})).await.unwrap();
    }
    // To the store, a namespace's document of rules is as foreign as one of alerts.
    let watches = [("down".to_owned(), json!({"kind": "block"}))].into();
    old.document::<Rule>(&home).replace("ada", "", &watches).await.unwrap();
    old.addresses(&home).replace("ada", "", &[("lab".to_owned(), json!(["::1"]))].into()).await.unwrap();
    old.copy_to(&new).await.unwrap();
    assert!(new.shelf::<Value>("tokens").all().await.unwrap().keys().eq(["ada", "bob"]));
    assert_eq!(new.document::<Rule>(&home).history(9).await.unwrap()[0].entries, watches);
    assert_eq!(new.addresses(&home).read().await.unwrap(), old.addresses(&home).read().await.unwrap());
}
