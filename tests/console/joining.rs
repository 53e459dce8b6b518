//! What a join costs those who follow the registry.

use weirgate_core::{Name, ServiceId, discovery::Instance};
use weirgate_store::{
    Store,
    registry::{Census, Roster},
};
use weirgate_testkit::redis::RedisServer;

fn instance(number: usize, port: usize) -> Instance {
    let service = ServiceId::parse("orders", &Name::default_namespace()).unwrap();
    Instance { address: Some(format!("127.0.0.1:{}", 2000 + port)), ..Instance::new(format!("run {number}"), service) }
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_follower_reads_only_what_changed_and_agrees_with_a_fresh_one() {
    let redis = RedisServer::start();
    let registry = Store::open(&redis.url()).unwrap().registry(&Name::default_namespace());
    let follower = || Roster::new(registry.clone(), Census::default());
    let (mut roster, mut random) = (follower(), fastrand::Rng::with_seed(1));
    let mut number = 0;
    for _ in 0..30 {
        // Joins, replacements and leaves, at times more of them than a stamp tells of.
        for _ in 0..random.usize(1..14) {
            number += 1;
            registry.add(instance(number, random.usize(..150))).await.unwrap();
            registry.remove(&instance(random.usize(..4 * number), 0)).await.unwrap();
        }
        let mut fresh = follower();
        tokio::try_join!(roster.refresh(false), fresh.refresh(false)).unwrap();
        assert_eq!(roster.census(), fresh.census());
    }

    registry.add(instance(0, 200)).await.unwrap();
    let cost = async |roster: &mut Roster| {
        let sent = || redis.info("total_net_output_bytes").parse::<i64>().unwrap();
        let (first, second) = (sent(), sent());
        assert!(roster.refresh(false).await.unwrap());
        // Less what asking for the figure itself costs.
        sent() - second - (second - first)
    };
    let (part, whole) = (cost(&mut roster).await, cost(&mut follower()).await);
    assert!(part * 10 < whole, "{part} bytes against {whole}");
}
