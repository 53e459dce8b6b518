//! What a fleet costs Redis, in real time.
//!
//! Each instance has its own connections, and makes a node's calls: history, its heartbeat, the polls of rules, addresses
//! and registry, sweeps, and two subscriptions. Whole nodes would each rebuild their view of the fleet as the others
//! join, which one machine cannot do for thousands. The fleets run side by side, each on its own servers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use futures_util::{StreamExt, stream};
use tokio::{
    task::JoinSet,
    time::{interval, sleep},
};
use weirgate_core::traffic::Bucket;
use weirgate_store::{
    Store,
    registry::{Census, Heartbeat, Pulse, Roster, Sweeper},
    traffic::{Outbox, Retention},
};
use weirgate_testkit::redis::{RedisCluster, RedisServer};

use crate::model::{self, INSTANCES, Service};

const BUCKET: Duration = Duration::from_secs(Bucket::SECONDS);
const RAMP: Duration = Duration::from_secs(8);
/// Long enough for every service to seal once.
const SPAN: Duration = Duration::from_secs(60);
/// A namespace is one reference fleet.
const NAMESPACE_NODES: usize = 300;

pub(crate) async fn run() {
    let (small, large, cluster) = (RedisServer::start(), RedisServer::start(), RedisCluster::start(0));
    let (mut nodes, rounds) = (JoinSet::new(), Arc::<AtomicUsize>::default());
    for (url, count) in [(small.url(), 300), (large.url(), 3000), (cluster.url(), 300)] {
        (0..count).for_each(|number| _ = nodes.spawn(node(url.clone(), number, rounds.clone())));
    }
    sleep(RAMP + BUCKET * 3).await;
    let servers: Vec<_> = [&small, &large].into_iter().chain(&cluster.servers).collect();
    let before: Vec<_> = servers.iter().map(|server| cpu(server)).collect();
    rounds.store(0, Relaxed);
    sleep(SPAN).await;
    let share = |(server, before): (&&RedisServer, f64)| (cpu(server) - before) / SPAN.as_secs_f64() * 100.0;
    let shares: Vec<_> = servers.iter().zip(before).map(share).collect();
    assert!(nodes.try_join_next().is_none(), "a node failed");
    println!("rounds that succeeded: {} of {}", rounds.load(Relaxed), nodes.len() * 15);
    println!("300 nodes: {:.2}% of a core", shares[0]);
    println!("3,000 nodes: {:.2}% of a core, {:.1} times that", shares[1], shares[1] / shares[0]);
    println!("300 nodes on three shards: {:.2?}% of a core each", &shares[2..]);
    nodes.shutdown().await;
}

fn cpu(server: &RedisServer) -> f64 {
    ["used_cpu_user", "used_cpu_sys"].iter().map(|name| server.info(name).parse::<f64>().unwrap()).sum()
}

async fn node(url: String, number: usize, rounds: Arc<AtomicUsize>) {
    sleep(RAMP.mul_f64(fastrand::f64())).await;
    let mut id = model::id(number % NAMESPACE_NODES / INSTANCES);
    id.namespace = format!("fleet-{}", number / NAMESPACE_NODES).parse().unwrap();
    let (store, name) = (Store::open(&url).unwrap(), model::instance(number / INSTANCES, number));
    let (registry, rules, addresses) =
        (store.registry(&id.namespace), store.rules(&id), store.addresses(&id.namespace));
    let instance = serde_json::json!({
        "id": name, "namespace": id.namespace, "service": id.service, "address": format!("127.0.0.1:{}", 2000 + number),
        "host": "bench", "pid": number, "labels": {}, "capabilities": [], "weight": 1,
    });
    let pulse = Pulse { interval: BUCKET, ttl: SPAN };
    let mut heartbeat = Heartbeat::new(registry.clone(), serde_json::from_value(instance).unwrap(), pulse);
    let (mut roster, mut sweeper) = (Roster::new(registry, Census::default()), Sweeper::default());
    let hints = stream::select(rules.hints(), roster.hints()).count();

    let polls = async {
        loop {
            let sweeps = roster.refresh(true).await.is_ok() && sweeper.sweep(&roster).await.unwrap_or(false);
            sleep(if sweeps { Sweeper::PERIOD } else { BUCKET }).await;
        }
    };
    let buckets = async {
        let mut outbox = Outbox::new(id.clone(), &name, Retention::default());
        let (mut model, mut ticks) = (Service::new(number), interval(BUCKET));
        loop {
            ticks.tick().await;
            outbox.push(model.report(Bucket::at(SystemTime::now() - BUCKET), |_, _| ()));
            // One after another, as a node's jobs each have their own timer.
            let flushed = outbox.flush(&store).await.is_ok() & heartbeat.beat(0).await.is_ok();
            let followed = rules.follow(None).await.is_ok() & addresses.follow(None).await.is_ok();
            rounds.fetch_add((flushed && followed).into(), Relaxed);
        }
    };
    tokio::join!(hints, polls, buckets);
}
