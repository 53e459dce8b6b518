//! Flushes, resends, late records, seals and queries in a seeded order, over a store that fails between any two calls.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use fastrand::Rng;
use futures_util::stream::BoxStream;
use parking_lot::Mutex;
use weirgate_core::{
    Name, ServiceId,
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, Series},
};
use weirgate_testkit::redis::RedisServer;

use super::{Grouping, Outbox, Query, Retention, Traffic};
use crate::{
    Error, Store,
    backend::{Backend, Expect, Fields, Read, Server, Write},
    key::Key,
};

/// A real backend, with something happening before or after some of its calls.
struct Unlucky {
    sound: Traffic,
    rng: Mutex<Rng>,
    /// What a replica that has fallen behind holds.
    replica: Mutex<Vec<Write>>,
    failovers: Mutex<u32>,
}

impl Unlucky {
    async fn around<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let (luck, backend) = (self.rng.lock().u8(..100), &self.sound.store.backend);
        let lost = Error::Unreachable { store: "simulated".into(), cause: "cut".into() };
        match luck {
            0..4 => return Err(lost),
            4..8 => return call.await.and(Err(lost)),
            8..13 => _ = self.sound.seal(&Retention::default()).await?,
            13..17 => {
                let keys: Vec<Key> = backend.keys(&self.sound.key("*").0).await?.into_keys().collect();
                let hashes = backend.read(&keys.iter().cloned().map(Read::All).collect::<Vec<_>>()).await?;
                let writes = keys.into_iter().zip(hashes).map(|(key, fields)| Write::Set { key, fields, keep: None });
                *self.replica.lock() = writes.collect();
            }
            // A failover, or a wipe.
            17..20 => {
                let mut writes: Vec<_> =
                    backend.keys(&self.sound.key("*").0).await?.into_keys().map(Write::Delete).collect();
                writes.extend(self.replica.lock().iter().filter(|_| luck != 17).cloned());
                backend.write(&writes).await?;
                *self.failovers.lock() += 1;
            }
            _ => {}
        }
        call.await
    }
}

#[async_trait]
impl Backend for Unlucky {
    async fn read(&self, reads: &[Read]) -> Result<Vec<Fields>, Error> {
        self.around(self.sound.store.backend.read(reads)).await
    }

    async fn write(&self, writes: &[Write]) -> Result<(), Error> {
        self.around(self.sound.store.backend.write(writes)).await
    }

    async fn swap(&self, expected: &[Expect], writes: &[Write]) -> Result<bool, Error> {
        self.around(self.sound.store.backend.swap(expected, writes)).await
    }

    async fn time(&self) -> Result<SystemTime, Error> {
        self.sound.store.backend.time().await
    }

    fn hints(&self, key: Key) -> BoxStream<'static, ()> {
        self.sound.store.backend.hints(key)
    }

    async fn keys(&self, glob: &str) -> Result<BTreeMap<Key, Option<Duration>>, Error> {
        self.sound.store.backend.keys(glob).await
    }

    async fn servers(&self) -> Result<Vec<Server>, Error> {
        self.sound.store.backend.servers().await
    }
}

async fn simulate(store: &Store, seed: u64) {
    let (mut rng, service) = (Rng::with_seed(seed), format!("seed-{seed}"));
    let service = ServiceId::parse(&service, &Name::default_namespace()).unwrap();
    let (sound, mut faulty) = (store.traffic(&service), store.clone());
    let (replica, failovers) = Default::default();
    let unlucky = Arc::new(Unlucky { sound: sound.clone(), rng: Mutex::new(rng.fork()), replica, failovers });
    faulty.backend = unlucky.clone();
    let mut outboxes = ["a", "b", "b"].map(|id| Outbox::new(service.clone(), id, Retention::default()));
    let first = (Bucket::at(SystemTime::now()).0 / 900 - 4) * 900;
    let mut truth: BTreeMap<(String, u64), u64> = BTreeMap::new();
    let by_bucket = Query { step: Some(Duration::from_secs(4)), ..Query::since(Bucket(first).start()) };
    let by_hour = Query { step: None, by: Grouping::default(), ..by_bucket.clone() };
    let total = async |traffic: &Traffic| Some(traffic.query(&by_hour).await.ok()?.first()?.counts.total());

    for _ in 0..70 {
        let outbox = &mut outboxes[rng.usize(..3)];
        match rng.u8(..10) {
            0..5 => {
                let (bucket, route, count) =
                    (first + rng.u64(..12) * 170, format!("GET /{}", rng.u8(..3)), rng.u64(1..99));
                let (mut counts, mut latency) = (Counts::default(), Histogram::default());
                counts[Outcome::ALL[rng.usize(..6)]] = count;
                latency.add(rng.usize(60..70), count);
                *truth.entry((route.clone(), bucket * Bucket::SECONDS)).or_default() += count;
                let rows =
                    vec![Row { series: Series { link: Link::Caller, route, peer: "web".into() }, counts, latency }];
                outbox.push(Report { bucket: Bucket(bucket), rows, rules: Vec::new() });
            }
            5..8 => _ = outbox.flush(&faulty).await,
            8 => _ = faulty.traffic(&service).seal(&Retention::default()).await,
            _ => {
                let (before, failovers) = (total(&sound).await, *unlucky.failovers.lock());
                let seen = total(&faulty.traffic(&service)).await.filter(|_| failovers == *unlucky.failovers.lock());
                assert!(seen.is_none() || seen == before, "seed {seed}: a query amid seals saw {seen:?} of {before:?}");
            }
        }
    }
    for outbox in &mut outboxes {
        outbox.flush(store).await.unwrap();
        assert_eq!((outbox.queued(), outbox.dropped()), (0, 0));
    }
    for _ in ["as it is", "sealed"] {
        let points = sound.query(&by_bucket).await.unwrap();
        let read = points.iter().map(|point| ((point.track.name.to_string(), point.span.start), point.counts.total()));
        assert_eq!(read.collect::<BTreeMap<_, _>>(), truth, "seed {seed}");
        assert_eq!(total(&sound).await, Some(truth.values().sum()), "seed {seed}");
        sound.seal(&Retention::default()).await.unwrap();
    }
    let mut buckets: BTreeMap<u64, u64> = BTreeMap::new();
    truth.iter().for_each(|((_, second), count)| *buckets.entry(*second).or_default() += count);
    let all = sound.query(&by_hour).await.unwrap().remove(0);
    assert_eq!((all.peak, all.latency.total()), (buckets.into_values().max(), all.counts.total()), "seed {seed}");
}

#[tokio::test]
async fn totals_stay_exact_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&format!("sqlite:{}/store.db", folder.path().display())).unwrap();
    for seed in 0..20 {
        simulate(&store, seed).await;
    }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn totals_stay_exact_on_redis() {
    let redis = RedisServer::start();
    for seed in 20..40 {
        simulate(&Store::open(&redis.url()).unwrap(), seed).await;
    }
}
