//! Fills a Redis with the reference fleet: two days of history, instances, edges and rules.
//!
//! Four services go through outboxes and seals, and Redis copies them under the other names.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use redis::{Commands, Connection};
use serde_json::json;
use weirgate_core::{
    Name,
    discovery::Instance,
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, Series},
};
use weirgate_store::{
    Error, Store,
    registry::{EdgeKind, EdgeLog},
    traffic::{Outbox, Retention},
};

use crate::model::{self, INSTANCES, SERIES, Service};

pub(crate) const SAMPLE: usize = 4;
pub(crate) const BUCKETS: u64 = 2 * 21_600;
/// The last 72 seconds stay in the inbox: the most that waits there between seals.
const UNSEALED: u64 = 18;

/// The history runs on for `ahead`, so that the last minutes have traffic until then. A fleet that is there is grown.
pub(crate) async fn run(url: &str, services: usize, ahead: Duration) {
    let mut redis = connect(url);
    let end = Bucket::at(SystemTime::now() + ahead).0;
    let there: usize = redis.hlen("weirgate:{default}:traffic").unwrap();
    if there == 0 {
        sample(end - BUCKETS - ahead.as_secs() / Bucket::SECONDS..end, url, None).await;
    }
    multiply(&mut redis, there.max(SAMPLE)..services);
    let store = Store::open(url).unwrap();
    for number in there..services {
        // Wiring must not seal what is meant to wait in the inbox.
        let due = Bucket::at(SystemTime::now()).0 * Bucket::SECONDS + 60;
        let () = redis.hset(format!("weirgate:{}:traffic:head", tag(number)), "due", due).unwrap();
        wire(&store, number, services, end).await.unwrap();
    }
    println!("{services} services, with traffic for {} more", humantime::format_duration(ahead));
}

/// Writes the first services, also to `plain` as a hash of time → count for each series and half hour. Returns their
/// requests.
pub(crate) async fn sample(buckets: std::ops::Range<u64>, ours: &str, plain: Option<&str>) -> u64 {
    let load = |number| tokio::spawn(load(number, buckets.clone(), ours.to_owned(), plain.map(connect)));
    let loads = futures_util::future::try_join_all((0..SAMPLE).map(load));
    loads.await.unwrap().into_iter().sum()
}

/// Copies the first services under these numbers.
pub(crate) fn multiply(redis: &mut Connection, numbers: std::ops::Range<usize>) {
    for source in 0..SAMPLE {
        let mut keys: Vec<String> = redis.keys(format!("*{}*", tag(source))).unwrap();
        keys.retain(|key| key.contains(":traffic:") || key.starts_with("plain:"));
        for copy in numbers.clone().filter(|copy| copy % SAMPLE == source) {
            let mut batch = redis::pipe();
            keys.iter().for_each(|key| _ = batch.cmd("COPY").arg(key).arg(key.replace(&tag(source), &tag(copy))));
            batch.exec(redis).unwrap();
        }
    }
    let list = "weirgate:{default}:traffic";
    if let Some(expiry) = redis.hget::<_, _, Option<String>>(list, "service-0").unwrap() {
        numbers.for_each(|number| redis.hset(list, model::id(number).service.as_str(), &expiry).unwrap());
    }
}

pub(crate) fn connect(url: &str) -> Connection {
    redis::Client::open(url).unwrap().get_connection().unwrap()
}

fn tag(number: usize) -> String {
    format!("{{default:{}}}", model::id(number).service)
}

async fn load(number: usize, buckets: std::ops::Range<u64>, ours: String, mut plain: Option<Connection>) -> u64 {
    let (store, id, mut service) = (Store::open(&ours).unwrap(), model::id(number), Service::new(number));
    let outbox = |n| Outbox::new(id.clone(), &model::instance(number, n), Retention::default());
    let mut outboxes: Vec<_> = (0..INSTANCES).map(outbox).collect();
    let (mut counts, mut requests) = (vec![Vec::new(); SERIES], 0);
    for bucket in buckets.clone() {
        let mut totals = [0; SERIES];
        for outbox in &mut outboxes {
            outbox.push(service.report(Bucket(bucket), |series, count| totals[series] += count));
        }
        for (counts, total) in counts.iter_mut().zip(totals).filter(|(_, total)| *total > 0) {
            counts.push((bucket * Bucket::SECONDS, total));
            requests += total;
        }
        let left = buckets.end - bucket - 1;
        if (bucket + 1) % 225 == 0 || left == UNSEALED || left == 0 {
            for outbox in &mut outboxes {
                outbox.flush(&store).await.unwrap();
            }
            if left >= UNSEALED {
                store.traffic(&id).seal(&Retention::default()).await.unwrap();
            }
        }
        if let Some(plain) = plain.as_mut().filter(|_| (bucket + 1) % 450 == 0 || left == 0) {
            let mut batch = redis::pipe();
            for ((series, _), counts) in service.series.iter().zip(&mut counts).filter(|(_, counts)| !counts.is_empty())
            {
                let key = format!("plain:{}:{}:{}:{}", tag(number), series.route, series.peer, bucket / 450);
                batch.hset_multiple(&key, &std::mem::take(counts)).expire(&key, 2 * 86_400);
            }
            batch.exec(plain).unwrap();
        }
    }
    requests
}

/// Gives a service its instances, three rules, and up to three callees among the later services.
async fn wire(store: &Store, number: usize, services: usize, end: u64) -> Result<(), Error> {
    let (id, registry) = (model::id(number), store.registry(&Name::default_namespace()));
    for n in 0..INSTANCES {
        let mut instance = Instance::new(model::instance(number, n), id.clone());
        instance.address = Some(format!("127.0.0.1:{}", 20_000 + number * INSTANCES + n));
        instance.labels.insert("region".into(), ["eu", "us", "ap"][n % 3].into());
        registry.add(instance).await?;
    }
    let rules = json!({
        "cap": {"kind": "limit", "limit": "2000/4s", "mode": "shadow"},
        "fuse": {"kind": "breaker", "failure_rate": "50%"},
        "known": {"kind": "whitelist", "callers": ["caller-*", "retired"]},
    });
    let rules = serde_json::from_value(rules).unwrap();
    store.rules(&id).replace("bench", "", &rules).await?;

    let callees =
        [number * 2 + 1, number * 2 + 2, number + 7 + number % 5].into_iter().filter(|other| *other < services);
    let callees: std::collections::BTreeSet<_> = callees.map(|other| model::id(other).service.to_string()).collect();
    let (mut edges, now) =
        (EdgeLog::default(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64);
    callees.iter().for_each(|callee| edges.note(id.service.as_str(), callee, EdgeKind::Service, now));
    (0..3)
        .filter(|_| number == 0)
        .for_each(|n| edges.note(&format!("caller-{n}"), "service-0", EdgeKind::AddressBook, now));
    edges.flush(&registry, now).await?;

    // One record in five minutes is enough to give the edges their rates.
    let row = |(n, callee): (usize, &String)| {
        let (mut counts, mut latency) = (Counts::default(), Histogram::default());
        counts[Outcome::Ok] = 300 << ((number + n) % 8);
        counts[Outcome::Failed] = if (number + n).is_multiple_of(23) { counts[Outcome::Ok] / 4 } else { 0 };
        latency.add(Histogram::bin(2000 << (number % 7)), counts.total());
        Row { series: Series { link: Link::Callee, route: "GET /api".into(), peer: callee.clone() }, counts, latency }
    };
    let mut outbox = Outbox::new(id, &model::instance(number, 0), Retention::default());
    for bucket in (now / 1000 / Bucket::SECONDS - 225..end).step_by(75) {
        outbox.push(Report {
            bucket: Bucket(bucket),
            rows: callees.iter().enumerate().map(row).collect(),
            rules: Vec::new(),
        });
    }
    outbox.flush(store).await
}
