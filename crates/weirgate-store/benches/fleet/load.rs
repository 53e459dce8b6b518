//! What a fleet costs Redis, in real time.
//!
//! Each instance is a real node, with its heartbeat, polls and subscriptions. Since it serves no requests, an outbox
//! beside it sends and seals the reference traffic. The fleets run side by side, each on its own servers.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use tokio::{
    task::JoinSet,
    time::{interval, sleep},
};
use weirgate::Node;
use weirgate_core::traffic::Bucket;
use weirgate_store::{
    Store,
    traffic::{Outbox, Retention},
};
use weirgate_testkit::redis::{RedisCluster, RedisServer};

use crate::model::{self, INSTANCES, Service};

const BUCKET: Duration = Duration::from_secs(Bucket::SECONDS);
const RAMP: Duration = Duration::from_secs(12);
/// Long enough for every service to seal once.
const SPAN: Duration = Duration::from_secs(60);
/// A namespace is one reference fleet.
const NAMESPACE_NODES: usize = 300;

pub(crate) async fn run() {
    let (small, large, cluster) = (RedisServer::start(), RedisServer::start(), RedisCluster::start(0));
    let (mut nodes, flushes) = (JoinSet::new(), Arc::<AtomicUsize>::default());
    for (url, count) in [(small.url(), 300), (large.url(), 3000), (cluster.url(), 300)] {
        (0..count).for_each(|number| _ = nodes.spawn(node(url.clone(), number, flushes.clone())));
    }
    sleep(RAMP + BUCKET * 2).await;
    let servers: Vec<_> = [&small, &large].into_iter().chain(&cluster.servers).collect();
    let before: Vec<_> = servers.iter().map(|server| cpu(server)).collect();
    flushes.store(0, Relaxed);
    sleep(SPAN).await;
    let share = |(server, before): (&&RedisServer, f64)| (cpu(server) - before) / SPAN.as_secs_f64() * 100.0;
    let shares: Vec<_> = servers.iter().zip(before).map(share).collect();
    assert!(nodes.try_join_next().is_none(), "a node failed");
    println!("flushes that succeeded: {} of {}", flushes.load(Relaxed), nodes.len() * 15);
    println!("300 nodes: {:.2}% of a core", shares[0]);
    println!("3,000 nodes: {:.2}% of a core, {:.1} times that", shares[1], shares[1] / shares[0]);
    println!("300 nodes on three shards: {:.2?}% of a core each", &shares[2..]);
    nodes.shutdown().await;
}

fn cpu(server: &RedisServer) -> f64 {
    ["used_cpu_user", "used_cpu_sys"].iter().map(|name| server.info(name).parse::<f64>().unwrap()).sum()
}

async fn node(url: String, number: usize, flushes: Arc<AtomicUsize>) {
    sleep(RAMP.mul_f64(fastrand::f64())).await;
    let mut id = model::id(number % NAMESPACE_NODES / INSTANCES);
    id.namespace = format!("fleet-{}", number / NAMESPACE_NODES).parse().unwrap();
    let builder = Node::builder(id.service.as_str()).namespace(id.namespace.as_str()).store(&url);
    let _node = builder.advertise(SocketAddr::from(([127, 0, 0, 1], 2000 + number as u16))).start().await.unwrap();

    let store = Store::open(&url).unwrap();
    let mut outbox = Outbox::new(id, &model::instance(number / INSTANCES, number), Retention::default());
    let (mut model, mut ticks) = (Service::new(number), interval(BUCKET));
    loop {
        ticks.tick().await;
        outbox.push(model.report(Bucket::at(SystemTime::now() - BUCKET), |_, _| ()));
        flushes.fetch_add(outbox.flush(&store).await.is_ok().into(), Relaxed);
    }
}
