//! Two days of a hundred services: their memory beside plain hashes.

use std::time::SystemTime;

use weirgate_core::{Name, traffic::Bucket};
use weirgate_store::{
    Store,
    traffic::{Grouping, Query},
};
use weirgate_testkit::redis::RedisServer;

use crate::fill::{self, BUCKETS, SAMPLE};

const SERVICES: usize = 100;

pub(crate) async fn run() {
    let (ours, plain) = (RedisServer::start(), RedisServer::start());
    let used = |server: &RedisServer| server.info("used_memory").parse::<f64>().unwrap() / 1e6;
    let (empty, end) = (used(&ours), Bucket::at(SystemTime::now()).0);
    let requests = fill::sample(end - BUCKETS..end, &ours.url(), Some(&plain.url())).await * (SERVICES / SAMPLE) as u64;
    for server in [&ours, &plain] {
        fill::multiply(&mut fill::connect(&server.url()), SAMPLE..SERVICES);
    }
    let (ours_mb, plain_mb) = (used(&ours) - empty, used(&plain) - empty);
    println!("memory: Weirgate {ours_mb:.0} MB, plain hashes {plain_mb:.0} MB, ratio {:.3}", ours_mb / plain_mb);
    let hours: Vec<String> = ours.query(&["KEYS", "weirgate:{default:service-0}:traffic:hour:*"]);
    let bytes: u64 = hours.iter().map(|key| ours.query::<u64>(&["MEMORY", "USAGE", key])).sum();
    println!("a day of the fleet's rollups: {:.1} MB", (bytes * 24 * 100 / hours.len() as u64) as f64 / 1e6);

    let query = Query { by: Grouping::default(), ..Query::since(Bucket(end - BUCKETS).start()) };
    let services = Store::open(&ours.url()).unwrap().overview(&Name::default_namespace(), &query).await.unwrap();
    assert_eq!(services.iter().map(|(_, points)| points[0].counts.total()).sum::<u64>(), requests);
}
