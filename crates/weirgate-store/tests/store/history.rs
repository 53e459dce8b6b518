//! One suite of history tests, run on both backends.

use std::time::{Duration, SystemTime};

use weirgate_core::traffic::Bucket;
use weirgate_store::{
    Store,
    traffic::{Grouping, Outbox, Query, Retention},
};

use crate::{hours_ago, orders, report, send, total};

macro_rules! on_both_backends {
    ($($test:ident),*) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                let folder = tempfile::tempdir().unwrap();
                let url = format!("sqlite:{}/store.db", folder.path().display());
                super::$test(&super::Store::open(&url).unwrap()).await;
            }

            #[tokio::test]
            #[ignore = "needs redis-server"]
            async fn redis() {
                let redis = weirgate_testkit::redis::RedisServer::start();
                super::$test(&super::Store::open(&redis.url()).unwrap()).await;
            }
        }
    )*};
}

on_both_backends!(
    peaks_are_of_the_group_in_blocks_and_in_rollups,
    old_detail_gives_way_to_whole_hours,
    a_range_is_cut_at_the_bucket,
    recent_counts_are_kept_per_instance,
    the_queue_is_bounded_and_its_losses_counted,
    rival_and_killed_sealers_count_each_record_once
);

async fn seal(store: &Store) -> usize {
    store.traffic(&orders()).seal(&Retention::default()).await.unwrap()
}

/// Each point's requests and peak.
async fn figures(store: &Store, query: &Query) -> Vec<(u64, Option<u64>)> {
    let points = store.traffic(&orders()).query(query).await.unwrap();
    points.iter().map(|point| (point.counts.total(), point.peak)).collect()
}

async fn peaks_are_of_the_group_in_blocks_and_in_rollups(store: &Store) {
    let start = hours_ago(3);
    let first = [report(start, &[("/a", "web", 5), ("/b", "web", 1)]), report(start + 300, &[("/b", "web", 7)])];
    send(store, "one", first).await.unwrap();
    send(store, "two", [report(start, &[("/a", "cron", 4), ("/b", "web", 2)])]).await.unwrap();
    seal(store).await;
    for step in [None, Some(Duration::from_secs(1800))] {
        let by = |name, peer| Query {
            step,
            by: Grouping { name, peer, instance: false },
            ..Query::since(Bucket(start).start())
        };
        assert_eq!(figures(store, &by(false, false)).await, [(19, Some(12))]);
        assert_eq!(figures(store, &by(true, false)).await, [(9, Some(9)), (10, Some(7))]);
        assert_eq!(figures(store, &by(false, true)).await, [(4, Some(4)), (15, Some(8))]);
        assert_eq!(figures(store, &Query { peers: vec!["web".into()], ..by(false, false) }).await, [(15, Some(8))]);
        assert_eq!(figures(store, &Query { names: vec!["/b".into()], ..by(false, false) }).await, [(10, Some(7))]);
    }
    let block = crate::block(store, start).await;
    assert!(block.lanes().map(|(_, lane)| (lane.total(0), lane.busiest()[0])).eq([(4, 4), (5, 5), (3, 2)]));
}

async fn old_detail_gives_way_to_whole_hours(store: &Store) {
    let (old, expired) = (hours_ago(72), hours_ago(40 * 24));
    let reports = [(expired, 100), (old, 1), (old + 500, 2)].map(|(at, count)| report(at, &[("/a", "web", count)]));
    send(store, "one", reports).await.unwrap();
    assert_eq!(total(store).await.unwrap(), 3, "the node sealed by itself");
    let traffic = store.traffic(&orders());
    let points = traffic.query(&Query::since(Bucket(old + 400).start())).await.unwrap();
    assert_eq!((points[0].span.start, points[0].counts.total()), (old * 4, 3));

    // A longer retention must not make a block of only the late record.
    send(store, "two", [report(old + 501, &[("/a", "web", 4)])]).await.unwrap();
    traffic.seal(&Retention { detail: Duration::from_secs(9 * 86_400), ..Retention::default() }).await.unwrap();
    assert_eq!(figures(store, &Query::since(Bucket(old + 460).start())).await, [(7, Some(4))]);
    assert!(traffic.sightings().await.unwrap().iter().map(|(.., last)| last.0).eq([old + 501]));
}

async fn a_range_is_cut_at_the_bucket(store: &Store) {
    let start = hours_ago(2) - 10;
    send(store, "one", (0..20).map(|n| report(start + n, &[("/a", "web", 1 << n)]))).await.unwrap();
    let until = Some(Bucket(start + 12).start() + Duration::from_millis(1));
    let query = Query { until, ..Query::since(Bucket(start + 8).start() + Duration::from_secs(3)) };
    assert_eq!(figures(store, &query).await, [(0b11111 << 8, Some(1 << 12))]);
    let by_minute = Query { step: Some(Duration::from_secs(60)), ..query };
    assert_eq!(figures(store, &by_minute).await, [(0b11 << 8, Some(1 << 9)), (0b111 << 10, Some(1 << 12))]);
}

async fn recent_counts_are_kept_per_instance(store: &Store) {
    let bucket = Bucket::at(SystemTime::now()).0 - 100;
    for (node, count) in [("aa", 1), ("ab", 2), ("b", 4), ("aa", 8)] {
        send(store, node, [report(bucket, &[("/a", "web", count)])]).await.unwrap();
    }
    let each = Query { by: Grouping { instance: true, ..Grouping::default() }, ..Query::since(Bucket(bucket).start()) };
    let some = Query { instances: vec!["a".into()], by: Grouping::default(), ..each.clone() };
    for _ in ["partly sealed", "sealed"] {
        assert_eq!(figures(store, &each).await, [(9, Some(9)), (2, Some(2)), (4, Some(4))]);
        assert_eq!(figures(store, &some).await, [(11, Some(11))]);
        seal(store).await;
    }
}

async fn the_queue_is_bounded_and_its_losses_counted(store: &Store) {
    let (start, mut outbox) = (hours_ago(3), Outbox::new(orders(), "one", Retention::default()));
    (0..1000).for_each(|n| outbox.push(report(start + n, &[("/a", "web", 3)])));
    assert_eq!((outbox.queued(), outbox.dropped()), (900, 300));
    outbox.flush(store).await.unwrap();
    (0..1000).for_each(|n| outbox.push(report(start + n, &[])));
    assert_eq!((outbox.queued(), outbox.dropped(), total(store).await.unwrap()), (0, 300, 2700));
}

async fn rival_and_killed_sealers_count_each_record_once(store: &Store) {
    let (start, mut sealed) = (hours_ago(3), 0);
    send(store, "first", [report(start, &[("/a", "web", 1)])]).await.unwrap();
    for round in 1..=30 {
        send(store, "one", (0..50).map(|n| report(start + n * round, &[("/a", "web", 1)]))).await.unwrap();
        let killed = tokio::time::timeout(Duration::from_micros(round * 700), seal(store));
        let (_, one, other) = tokio::join!(killed, seal(store), seal(store));
        sealed += one + other;
        assert_eq!(total(store).await.unwrap(), 1 + round * 50);
    }
    assert!((1..=1500).contains(&sealed));
    for node in ["a", "b", "c"] {
        send(store, node, (0..800).map(|n| report(start + n, &[("/b", "web", 1)]))).await.unwrap();
    }
    assert_eq!((seal(store).await, total(store).await.unwrap()), (2400, 3901), "a backlog of several batches");
}
