//! The backend's contract, on every kind of store.

use std::time::{Duration, SystemTime};

use futures_util::{FutureExt, StreamExt};
use tokio::time::timeout;
use weirgate_testkit::{
    redis::{RedisCluster, RedisServer},
    wait::{PATIENCE, eventually},
};

use super::{Backend, Expect, Fields, Read, Write, open};
use crate::key::Key;

fn key(name: &str) -> Key {
    Key(format!("weirgate:{{test}}:{name}"))
}

fn fields(pairs: &[(&str, &str)]) -> Fields {
    pairs.iter().map(|(field, value)| (field.to_string(), value.as_bytes().to_vec())).collect()
}

fn set(name: &str, pairs: &[(&str, &str)], keep: Option<Duration>) -> Write {
    Write::Set { key: key(name), fields: fields(pairs), keep }
}

async fn all(backend: &dyn Backend, name: &str) -> Fields {
    backend.read(&[Read::All(key(name))]).await.unwrap().remove(0)
}

async fn keeps_the_contract(url: &str) {
    let backend = &*open(url).unwrap().0;
    writes_apply_in_order(backend).await;
    a_swap_is_all_or_nothing(backend).await;
    hashes_expire_whole(backend).await;
    large_batches_span_tags(backend).await;

    // Hints that were polled once and then left hold up no other call.
    let (fresh, reads) = (open(url).unwrap().0, [Read::All(key("a"))]);
    let mut left = [fresh.hints(key("a")), fresh.hints(key("b"))];
    left.iter_mut().for_each(|hints| _ = hints.next().now_or_never());
    fresh.read(&reads).await.unwrap();

    let mut hints = open(url).unwrap().0.hints(key("a"));
    timeout(PATIENCE, hints.next()).await.expect("a first hint, on connecting");
    assert!(timeout(Duration::from_millis(300), hints.next()).await.is_err());
    backend.write(&[Write::Hint(key("a"))]).await.unwrap();
    timeout(PATIENCE, hints.next()).await.expect("the hint");

    let before = SystemTime::now() - Duration::from_millis(1);
    assert!((before..before + PATIENCE).contains(&backend.time().await.unwrap()));
}

async fn writes_apply_in_order(backend: &dyn Backend) {
    let writes = [
        set("a", &[("gone", "1")], None),
        Write::Delete(key("a")),
        set("a", &[("x", "1"), ("empty", ""), ("nul\0'", "\0"), ("y", "2")], None),
        Write::SetNew { key: key("a"), fields: fields(&[("x", "9"), ("z", "3")]) },
        Write::Remove { key: key("a"), fields: vec!["y".into(), "absent".into()] },
        Write::Remove { key: key("a"), fields: vec![] },
        set("nothing", &[], Some(PATIENCE)),
    ];
    backend.write(&writes).await.unwrap();
    assert_eq!(all(backend, "a").await, fields(&[("x", "1"), ("empty", ""), ("nul\0'", "\0"), ("z", "3")]));
    let reads = [Read::Fields(key("a"), vec!["y".into(), "z".into()]), Read::Fields(key("a"), vec![])];
    assert_eq!(backend.read(&reads).await.unwrap(), [fields(&[("z", "3")]), Fields::new()]);
    assert_eq!(backend.keys("weirgate:*").await.unwrap().into_iter().collect::<Vec<_>>(), [(key("a"), None)]);
}

async fn a_swap_is_all_or_nothing(backend: &dyn Backend) {
    let is = |field: &str, value: Option<&str>| Expect::Field {
        key: key("a"),
        field: field.into(),
        value: value.map(Into::into),
    };
    let has = |field: &str| Expect::Present { key: key("a"), field: field.into() };
    let len = |name, len| Expect::Len { key: key(name), len };
    let writes = [set("b", &[("won", "1")], None)];
    for wrong in [is("x", Some("2")), is("empty", None), is("y", Some("")), has("y"), len("a", 3)] {
        assert!(!backend.swap(&[is("x", Some("1")), wrong], &writes).await.unwrap());
        assert_eq!(all(backend, "b").await, Fields::new());
    }
    let right = [is("x", Some("1")), is("empty", Some("")), is("y", None), has("z"), len("a", 4), len("b", 0)];
    assert!(backend.swap(&right, &writes).await.unwrap());
    assert!(!backend.swap(&right, &writes).await.unwrap());
}

async fn hashes_expire_whole(backend: &dyn Backend) {
    let brief = Some(Duration::from_millis(200));
    backend.write(&[set("c", &[("x", "1")], brief), set("c", &[("y", "2")], None)]).await.unwrap();
    eventually("the expiry", async || all(backend, "c").await.is_empty().then_some(())).await;
    backend.write(&[set("c", &[("z", "3")], None), set("d", &[("x", "1")], Some(Duration::MAX))]).await.unwrap();
    assert_eq!(all(backend, "c").await, fields(&[("z", "3")]));
    let keys = backend.keys("weirgate:{test}:*").await.unwrap();
    assert!(keys[&key("c")].is_none() && keys[&key("d")] > Some(PATIENCE));
}

async fn large_batches_span_tags(backend: &dyn Backend) {
    let sized = |len: usize| (0..len).map(|n| (n.to_string(), vec![n as u8])).collect::<Fields>();
    let hashes: Vec<_> = (1..40).chain([9000]).map(|len| (Key(format!("wide:{len}")), sized(len))).collect();
    let writes = hashes.iter().cloned().map(|(key, fields)| Write::Set { key, fields, keep: None });
    backend.write(&writes.collect::<Vec<_>>()).await.unwrap();
    let reads: Vec<_> = hashes.iter().map(|(key, _)| Read::All(key.clone())).collect();
    assert!(backend.read(&reads).await.unwrap().iter().eq(hashes.iter().map(|(_, fields)| fields)));
    let some = [Read::Some(hashes[2].0.clone(), 5), Read::Some(hashes[9].0.clone(), 5)];
    assert!(backend.read(&some).await.unwrap().iter().map(Fields::len).eq([3, 5]));
    assert_eq!(backend.keys("wide:*").await.unwrap().len(), hashes.len());
}

#[tokio::test]
async fn sqlite_keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    keeps_the_contract(&format!("sqlite:{}/new/store.db", folder.path().display())).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_keeps_the_contract() {
    keeps_the_contract(&RedisServer::start().url()).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_cluster_keeps_the_contract() {
    keeps_the_contract(&RedisCluster::start(0).url()).await;
}
