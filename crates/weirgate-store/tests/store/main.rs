//! The store through its public interface, on real databases.

mod connecting;
mod copying;
mod formats;
mod history;
mod losses;

use std::time::{Duration, SystemTime};

use weirgate_core::{
    Name, ServiceId,
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, Series},
};
use weirgate_store::{
    Error, Store,
    traffic::{Outbox, Query, Retention},
};

fn orders() -> ServiceId {
    ServiceId::parse("orders", &Name::default_namespace()).unwrap()
}

/// The first bucket of the hour that began this many hours before the present one.
fn hours_ago(hours: u64) -> u64 {
    (Bucket::at(SystemTime::now()).0 / 900 - hours) * 900
}

/// A report of requests that went well, as routes, callers and counts.
fn report(bucket: u64, rows: &[(&str, &str, u64)]) -> Report {
    let row = |&(route, peer, count): &(&str, &str, u64)| {
        let (mut counts, mut latency) = (Counts::default(), Histogram::default());
        counts[Outcome::Ok] = count;
        latency.add(Histogram::bin(1000), count);
        Row { series: Series { link: Link::Caller, route: route.into(), peer: peer.into() }, counts, latency }
    };
    Report { bucket: Bucket(bucket), rows: rows.iter().map(row).collect(), rules: Vec::new() }
}

async fn send(store: &Store, node: &str, reports: impl IntoIterator<Item = Report>) -> Result<(), Error> {
    let mut outbox = Outbox::new(orders(), node, Retention::default());
    reports.into_iter().for_each(|report| outbox.push(report));
    outbox.flush(store).await
}

async fn total(store: &Store) -> Result<u64, Error> {
    let query = Query::since(SystemTime::now() - Duration::from_secs(90 * 86_400));
    Ok(store.traffic(&orders()).query(&query).await?.iter().map(|point| point.counts.total()).sum())
}

/// The block that holds a bucket of `orders`.
async fn block(store: &Store, bucket: u64) -> weirgate_core::history::Block {
    let keep = |kept: &mut Option<_>, block| {
        *kept = Some(block);
        Ok(())
    };
    store.traffic(&orders()).fold_blocks(bucket * 4..bucket * 4 + 1, None, keep).await.unwrap().unwrap()
}
