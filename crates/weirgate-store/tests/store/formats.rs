//! What other releases have stored, or will.

use std::{collections::BTreeMap, time::UNIX_EPOCH};

use weirgate_core::traffic::Outcome;
use weirgate_store::{
    Error, Store,
    traffic::{Grouping, Query, Retention},
};
use weirgate_testkit::redis::RedisServer;

use crate::{hours_ago, orders, report, send, total};

type Hashes = BTreeMap<String, BTreeMap<String, Vec<u8>>>;

fn dump(redis: &RedisServer) -> Hashes {
    let keys: Vec<String> = redis.query(&["KEYS", "*"]);
    keys.into_iter().map(|key| (key.clone(), redis.query(&["HGETALL", &key]))).collect()
}

/// The sample is a real sidecar's store, less its expiry and its secret. It must never be made again.
#[tokio::test]
async fn version_1_still_opens() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("store.db"), include_bytes!("version-1.db")).unwrap();
    let store = Store::open(&format!("sqlite:{}/store.db", folder.path().display())).unwrap();
    let rules = store.rules(&orders()).read().await.unwrap();
    assert_eq!((rules.revision(), rules.entries().len(), rules.broken().len()), (1, 1, 0));
    assert!(!store.registry(&orders().namespace).listings().await.unwrap().is_empty());

    let traffic = store.traffic(&orders());
    let first = traffic.sightings().await.unwrap().iter().map(|(_, first, _)| first).min().unwrap();
    for (from, peer) in [(first.start(), false), (UNIX_EPOCH, false), (UNIX_EPOCH, true)] {
        let points =
            traffic.query(&Query { by: Grouping { peer, ..Grouping::default() }, ..Query::since(from) }).await.unwrap();
        assert_eq!((points[0].counts[Outcome::Ok], points[0].counts[Outcome::Degraded]), (30, 7));
    }
}

#[tokio::test]
async fn a_newer_or_foreign_sqlite_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    for (at, cause) in [(63, "format version 2"), (71, "another program's")] {
        let (path, mut bytes) = (folder.path().join(format!("{at}.db")), include_bytes!("version-1.db").to_vec());
        bytes[at] = 2;
        std::fs::write(&path, &bytes).unwrap();
        let store = Store::open(&format!("sqlite:{}", path.display())).unwrap();
        let error = send(&store, "one", [report(hours_ago(1), &[("/a", "web", 1)])]).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(std::fs::read(&path).unwrap() == bytes);
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_newer_value_is_refused_by_name_and_a_damaged_one_put_aside() {
    let (redis, start) = (RedisServer::start(), hours_ago(2));
    let store = Store::open(&redis.url()).unwrap();
    for node in ["one", "two"] {
        send(&store, node, [report(start, &[("/a", "web", 1)])]).await.unwrap();
    }
    let (key, traffic) = (format!("weirgate:{{default:orders}}:traffic:hour:{}", start * 4), store.traffic(&orders()));
    redis.run(&["HSET", &key, "data", "\u{2}h of a later release"]);
    let before = dump(&redis);
    for error in [total(&store).await.unwrap_err(), traffic.seal(&Retention::default()).await.unwrap_err()] {
        assert!(matches!(&error, Error::NewerFormat { key: named, found: 2, known: 1 } if *named == key), "{error}");
    }
    assert_eq!(dump(&redis), before);

    redis.run(&["HSET", &key, "data", "scribble"]);
    assert!(matches!(total(&store).await, Err(Error::Damaged { .. })));
    assert_eq!(traffic.seal(&Retention::default()).await.unwrap(), 1);
    assert_eq!(redis.query::<Vec<String>>(&["HVALS", "weirgate:{default:orders}:traffic:damaged"]), ["scribble"]);
}
