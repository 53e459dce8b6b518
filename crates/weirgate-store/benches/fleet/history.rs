//! Two days of a hundred services: memory beside plain hashes, and query times on both backends.
//!
//! Four services go through outboxes and seals. Redis then copies each, in both designs, under 24 more names.

use std::time::{Duration, Instant, SystemTime};

use weirgate_core::{Name, traffic::Bucket};
use weirgate_store::{
    Store,
    traffic::{Grouping, Outbox, Point, Query, Retention},
};
use weirgate_testkit::redis::RedisServer;

use crate::model::{self, INSTANCES, SERIES, Service};

const SERVICES: usize = 100;
const SAMPLE: usize = 4;
const BUCKETS: u64 = 2 * 21_600;
/// The last 72 seconds stay in the inbox: the most that waits there between seals.
const UNSEALED: u64 = 18;

pub(crate) async fn run() {
    let (ours, plain) = (RedisServer::start(), RedisServer::start());
    let used = |server: &RedisServer| server.info("used_memory").parse::<f64>().unwrap() / 1e6;
    let (empty, end) = (used(&ours), Bucket::at(SystemTime::now()).0);
    let loads: Vec<_> = (0..SAMPLE).map(|n| tokio::spawn(load(n, end, ours.url(), plain.url()))).collect();
    let mut requests = 0;
    for load in loads {
        requests += load.await.unwrap() * (SERVICES / SAMPLE) as u64;
    }
    multiply(&ours);
    multiply(&plain);
    let expiry: String = ours.query(&["HGET", "weirgate:{default}:traffic", "service-0"]);
    (0..SERVICES)
        .for_each(|n| ours.run(&["HSET", "weirgate:{default}:traffic", model::id(n).service.as_str(), &expiry]));
    let (ours_mb, plain_mb) = (used(&ours) - empty, used(&plain) - empty);
    println!("memory: Weirgate {ours_mb:.0} MB, plain hashes {plain_mb:.0} MB, ratio {:.3}", ours_mb / plain_mb);
    let hours: Vec<String> = ours.query(&["KEYS", "weirgate:{default:service-0}:traffic:hour:*"]);
    let bytes: u64 = hours.iter().map(|key| ours.query::<u64>(&["MEMORY", "USAGE", key])).sum();
    println!("a day of the fleet's rollups: {:.1} MB", (bytes * 24 * 100 / hours.len() as u64) as f64 / 1e6);
    drop(plain);

    let (redis, folder) = (Store::open(&ours.url()).unwrap(), tempfile::tempdir().unwrap());
    let sqlite = Store::open(&format!("sqlite:{}/fleet.db", folder.path().display())).unwrap();
    redis.copy_to(&sqlite).await.unwrap();
    for (name, store) in [("Redis", &redis), ("SQLite", &sqlite)] {
        let totals = |buckets| Query { by: Grouping::default(), ..Query::since(Bucket(end - buckets).start()) };
        let by = Grouping { peer: true, ..Grouping::default() };
        let chart = Query { by, step: Some(Duration::from_secs(300)), ..totals(BUCKETS) };
        let overview = async |query: Query| -> Vec<Point> {
            let services = store.overview(&Name::default_namespace(), &query).await.unwrap();
            assert_eq!(services.len(), SERVICES);
            services.into_iter().flat_map(|(_, points)| points).collect()
        };
        time(name, "two-day chart by caller", async || store.traffic(&model::id(7)).query(&chart).await.unwrap()).await;
        time(name, "overview of 15 minutes", async || overview(totals(225)).await).await;
        assert_eq!(time(name, "overview of two days", async || overview(totals(BUCKETS)).await).await, requests);
    }
}

/// Prints the median of nine runs, and returns the requests in the answer.
async fn time(store: &str, what: &str, query: impl AsyncFn() -> Vec<Point>) -> u64 {
    let (mut times, mut points) = (Vec::new(), Vec::new());
    for _ in 0..9 {
        let started = Instant::now();
        points = query().await;
        times.push(started.elapsed());
    }
    times.sort();
    println!("{store}, {what}: {:.0?} (slowest {:.0?}), {} points", times[4], times[8], points.len());
    points.iter().map(|point| point.counts.total()).sum()
}

/// Writes one service in both designs, and returns its requests.
async fn load(number: usize, end: u64, ours: String, plain: String) -> u64 {
    let (store, id, mut service) = (Store::open(&ours).unwrap(), model::id(number), Service::new(number));
    let outbox = |n| Outbox::new(id.clone(), &model::instance(number, n), Retention::default());
    let mut outboxes: Vec<_> = (0..INSTANCES).map(outbox).collect();
    let mut plain = redis::Client::open(plain).unwrap().get_connection().unwrap();
    let (mut counts, mut requests) = (vec![Vec::new(); SERIES], 0);
    for bucket in end - BUCKETS..end {
        let mut totals = [0; SERIES];
        for outbox in &mut outboxes {
            outbox.push(service.report(Bucket(bucket), |series, count| totals[series] += count));
        }
        for (counts, total) in counts.iter_mut().zip(totals).filter(|(_, total)| *total > 0) {
            counts.push((bucket * Bucket::SECONDS, total));
            requests += total;
        }
        let left = end - bucket - 1;
        if (bucket + 1) % 225 == 0 || left == UNSEALED || left == 0 {
            for outbox in &mut outboxes {
                outbox.flush(&store).await.unwrap();
            }
            if left >= UNSEALED {
                store.traffic(&id).seal(&Retention::default()).await.unwrap();
            }
        }
        if (bucket + 1) % 450 == 0 || left == 0 {
            let mut batch = redis::pipe();
            for ((series, _), counts) in service.series.iter().zip(&mut counts).filter(|(_, counts)| !counts.is_empty())
            {
                let key = format!("plain:{{default:{}}}:{}:{}:{}", id.service, series.route, series.peer, bucket / 450);
                batch.hset_multiple(&key, &std::mem::take(counts)).expire(&key, 2 * 86_400);
            }
            batch.exec(&mut plain).unwrap();
        }
    }
    requests
}

fn multiply(server: &RedisServer) {
    let mut connection = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    for source in 0..SAMPLE {
        let tag = |number| format!("{{default:{}}}", model::id(number).service);
        let keys: Vec<String> = server.query(&["KEYS", &format!("*{}*", tag(source))]);
        for copy in (source..SERVICES).step_by(SAMPLE).skip(1) {
            let mut batch = redis::pipe();
            keys.iter().for_each(|key| _ = batch.cmd("COPY").arg(key).arg(key.replace(&tag(source), &tag(copy))));
            batch.exec(&mut connection).unwrap();
        }
    }
}
