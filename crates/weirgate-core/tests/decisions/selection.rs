use std::time::Duration;

use weirgate_core::{
    Moment, Name, ServiceId,
    discovery::{Balance, Filter, Health, Instance, Member, Pool, RetryBudget},
};

struct Server(u32, Health);

impl Member for Server {
    fn weight(&self) -> u32 {
        self.0
    }

    fn health(&self) -> &Health {
        &self.1
    }
}

fn pool(weights: &[u32]) -> Pool<Server> {
    Pool::new(weights.iter().map(|weight| Server(*weight, Health::default())).collect())
}

fn shares(pool: &Pool<Server>, balance: Balance, calls: u32, now: Moment) -> Vec<u32> {
    let mut shares = vec![0; pool.members().len()];
    (0..calls).for_each(|_| shares[pool.choose(balance, |_| false, now).unwrap()] += 1);
    shares
}

#[test]
fn round_robin_follows_the_weights_exactly() {
    for weights in [&[1][..], &[1, 1, 1], &[1, 2, 7], &[100, 1, 50, 49], &[5; 12]] {
        let expected: Vec<u32> = weights.iter().map(|weight| weight * 3).collect();
        assert_eq!(shares(&pool(weights), Balance::RoundRobin, expected.iter().sum(), Moment(0)), expected);
    }
    assert_eq!(pool(&[]).choose(Balance::RoundRobin, |_| false, Moment(0)), None);
}

#[test]
fn least_loaded_avoids_the_busy_one() {
    fastrand::seed(4);
    let pool = pool(&[1, 1, 1]);
    (0..5).for_each(|_| pool.members()[1].1.begin());
    assert!(shares(&pool, Balance::LeastLoaded, 300, Moment(0))[1] <= 1);
}

#[test]
fn failures_eject_an_instance_for_a_while_and_never_all() {
    let (pool, now) = (pool(&[1, 1, 1]), Moment(0));
    (0..4).for_each(|_| pool.failed(0, now));
    assert_eq!(shares(&pool, Balance::RoundRobin, 6, now), [2, 2, 2]);
    (0..3).for_each(|place| (0..5).for_each(|_| pool.failed(place, now)));
    assert_eq!(shares(&pool, Balance::RoundRobin, 6, now), [0, 3, 3]);
    assert_eq!(shares(&pool, Balance::RoundRobin, 6, now + Duration::from_secs(2)), [2, 2, 2]);
    pool.members().iter().for_each(|server| server.1.eject(now));
    assert_eq!(shares(&pool, Balance::RoundRobin, 6, now), [2, 2, 2]);
    assert_eq!(pool.choose(Balance::RoundRobin, |_| true, now), None);
}

#[test]
fn retries_are_a_fifth_of_calls_beyond_the_reserve() {
    let budget = RetryBudget::default();
    assert_eq!((0..1000).filter(|_| budget.spend()).count(), 100);
    assert_eq!((0..1000).inspect(|_| budget.earn()).filter(|_| budget.spend()).count(), 200);
}

#[test]
fn a_filter_wants_every_condition() {
    let instance = Instance {
        name: Some("Web-1".into()),
        address: Some("[::1]:8080".into()),
        host: Some("Alpha".into()),
        version: Some("2.1".into()),
        labels: [("Region".into(), "EU".into())].into(),
        capabilities: ["pdf".parse().unwrap()].into(),
        ..Instance::new("id".into(), ServiceId::parse("print", &Name::default_namespace()).unwrap())
    };
    let instance = instance.checked().unwrap();
    let matches = |filter: &str| filter.parse::<Filter>().unwrap().matches(&instance);
    let all = "service=Print, name=web-*, capability=PDF, region=eu, host=alpha, host=::1, port=8080, version=2.1";
    assert!(matches("") && matches(all));
    for other in
        ["service=x", "name=web", "capability=x", "region=us", "host=beta", "port=808", "version=2", "tier=gold"]
    {
        assert!(!matches(&format!("{all}, {other}")), "{other}");
    }
    for address in ["0.0.0.0:80", "[::]:80", "db:0", "db", "http://db:80", "me@db:80"] {
        assert!(Instance { address: Some(address.into()), ..instance.clone() }.checked().is_err(), "{address}");
    }
}
