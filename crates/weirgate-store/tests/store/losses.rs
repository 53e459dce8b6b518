//! Rules that are edited just after the store has lost some, and edits that are refused.

use serde_json::{Value, json};
use weirgate_core::{Name, document::Document};
use weirgate_store::{Error, Store};
use weirgate_testkit::redis::RedisServer;

use crate::orders;

async fn try_set(store: &Store, id: &str, rule: Option<Value>) -> Result<(), Error> {
    let edit = |rules: &mut Document<Value>| {
        rules.remove(id);
        rules.extend(rule.clone().map(|rule| (id.to_owned(), rule)));
        Ok(())
    };
    // A revision is known by its millisecond.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    store.rules(&orders()).edit("tester", "", edit).await.map(drop)
}

pub(crate) async fn put(store: &Store, id: &str) {
    try_set(store, id, Some(json!({"kind": "block"}))).await.unwrap();
}

pub(crate) async fn ids(store: &Store) -> Vec<String> {
    store.rules(&orders()).read().await.unwrap().entries().keys().cloned().collect()
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn an_edit_after_a_wipe_joins_the_lost_rules_and_a_whole_new_set_replaces_them() {
    let redis = RedisServer::start();
    let store = Store::open(&redis.url()).unwrap();
    let ledger = store.rules(&orders());
    put(&store, "a").await;
    let stale = ledger.read().await.unwrap();
    put(&store, "b").await;
    let known = ledger.read().await.unwrap();

    redis.run(&["FLUSHALL"]);
    put(&store, "late").await;
    let (one, other) = tokio::join!(ledger.follow(Some(&known)), ledger.follow(Some(&known)));
    let merged = one.unwrap().unwrap();
    assert_eq!((merged.revision(), Some(&merged)), (3, other.unwrap().as_ref()));
    assert_eq!(ids(&store).await, ["a", "b", "late"]);

    try_set(&store, "a", None).await.unwrap();
    ledger.follow(Some(&stale)).await.unwrap();
    assert_eq!(ids(&store).await, ["b", "late"], "a node that was away brings back no removed rule");

    redis.run(&["FLUSHALL"]);
    ledger.replace("tester", "", &Document::new()).await.unwrap();
    assert!(ledger.follow(Some(&merged)).await.unwrap().unwrap().entries().is_empty());
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn edits_on_both_sides_of_a_failover_are_kept() {
    let mut redis = RedisServer::start();
    let store = Store::open(&redis.url()).unwrap();
    for id in ["kept", "removed-before", "removed-after"] {
        put(&store, id).await;
    }
    redis.run(&["SAVE"]);
    put(&store, "lost").await;
    try_set(&store, "removed-before", None).await.unwrap();
    let known = store.rules(&orders()).read().await.unwrap();

    redis.restart();
    try_set(&store, "removed-after", None).await.unwrap();
    for id in ["x", "y"] {
        put(&store, id).await;
    }
    store.rules(&orders()).follow(Some(&known)).await.unwrap();
    assert_eq!(ids(&store).await, ["kept", "lost", "x", "y"]);
}

#[tokio::test]
async fn an_edit_that_no_node_could_read_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&format!("sqlite:{}/store.db", folder.path().display())).unwrap();
    let ledger = store.rules(&orders());
    let many = |count: usize, note: usize| {
        (0..count).map(|id| (id.to_string(), json!({"kind": "block", "note": "n".repeat(note)}))).collect()
    };
    for (author, rules, expected) in [
        (String::new(), many(10_001, 0), "over 10000 rules"),
        (String::new(), many(40, 250_000), "8 MiB"),
        (String::new(), many(1, 300_000), "larger than 256 KiB"),
        ("a".repeat(257), many(1, 0), "an author is at most 256 bytes"),
    ] {
        let error = ledger.replace(&author, "", &rules).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(ledger.read().await.unwrap().revision(), 0);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn what_is_typed_into_redis_applies_or_is_pointed_out() {
    let redis = RedisServer::start();
    let (store, home) = (Store::open(&redis.url()).unwrap(), Name::default_namespace());
    redis.run(&["HSET", "weirgate:{default}:addresses", "Office", "10.1.0.0/16 192.0.2.7"]);
    let book = store.addresses(&home).read().await.unwrap();
    assert_eq!(book.entries()["office"].texts(), ["10.1.0.0/16", "192.0.2.7"]);
    let key = "weirgate:{default:orders}:rules";
    redis.run(&["HSET", key, " cap ", "\u{feff}{\"Kind\": \"Rate-Limit\", \"limit\": \"50 rps\"}\r\n"]);
    assert_eq!(ids(&store).await, ["cap"]);

    let typos = ["weirgate:default:orders:rules", "weirgate:{default:Orders}:rules", "weirgate:{orders}:rules"];
    typos.iter().for_each(|typo| redis.run(&["HSET", typo, "a", "{}"]));
    let findings = store.doctor(&home).await;
    let pointed_out = findings.iter().filter(|finding| finding.detail.ends_with(&format!("RENAME it to {key}")));
    assert_eq!(pointed_out.count(), typos.len(), "{findings:?}");

    redis.run(&["EVAL", r#"redis.call('HSET', KEYS[1], 'caf\233', '{"kind":"block"}')"#, "1", key]);
    let error = store.rules(&orders()).replace("", "", &Document::new()).await.unwrap_err();
    assert!(error.to_string().contains("is not UTF-8; HDEL it"), "{error}");
}
