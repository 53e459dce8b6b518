//! The reference fleet's traffic.

use std::{f64::consts::TAU, sync::LazyLock};

use fastrand::Rng;
use weirgate_core::{
    Name, ServiceId,
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, Series},
};

pub(crate) const INSTANCES: usize = 3;
pub(crate) const SERIES: usize = 30;

/// For each of eight medians from 2 to 256 ms, the bins of 65,536 log-normal latencies.
static LATENCIES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(0);
    let mut bin = |median: f64| Histogram::bin((median * (0.6 * normal(&mut rng)).exp()) as u64) as u8;
    (0..8).map(|n| (0..1 << 16).map(|_| bin(f64::from(2000 << n))).collect()).collect()
});

pub(crate) struct Service {
    /// Each series with its mean requests a second.
    pub(crate) series: Vec<(Series, f64)>,
    rng: Rng,
}

pub(crate) fn id(number: usize) -> ServiceId {
    ServiceId { namespace: Name::default_namespace(), service: format!("service-{number}").parse().unwrap() }
}

pub(crate) fn instance(service: usize, number: usize) -> String {
    format!("{service:08x}-0000-4000-8000-{number:012x}")
}

impl Service {
    /// Rates are log-uniform from 0.05 to 200, one from each thirtieth of that range, so that a sample is typical.
    pub(crate) fn new(seed: usize) -> Self {
        let mut rng = Rng::with_seed(seed as u64);
        let mut rates: Vec<_> =
            (0..SERIES).map(|n| 0.05 * 4000_f64.powf((n as f64 + rng.f64()) / SERIES as f64)).collect();
        rng.shuffle(&mut rates);
        let series = (0..SERIES).map(|n| Series {
            link: Link::Caller,
            route: format!("GET /api/things-{}/{{id}}", n / 3),
            peer: format!("caller-{}", n % 3),
        });
        Self { series: series.zip(rates).collect(), rng }
    }

    /// What one instance counts in a bucket. `each` is told every series' requests.
    pub(crate) fn report(&mut self, bucket: Bucket, mut each: impl FnMut(usize, u64)) -> Report {
        let swing = 1.0 + 0.6 * (TAU * (bucket.0 % 21_600) as f64 / 21_600.0).sin();
        let mut rows = Vec::with_capacity(SERIES);
        for (n, (series, rate)) in self.series.iter().enumerate() {
            let mean = rate * swing * Bucket::SECONDS as f64 / INSTANCES as f64;
            let mut counts = Counts::default();
            counts[Outcome::Ok] = poisson(&mut self.rng, mean * 0.995);
            counts[Outcome::Failed] = poisson(&mut self.rng, mean * 0.005);
            if counts.total() > 0 {
                let (mut latency, bins) = (Histogram::default(), &LATENCIES[n / 3 % 8]);
                (0..counts.total()).for_each(|_| latency.add(bins[usize::from(self.rng.u16(..))].into(), 1));
                each(n, counts.total());
                rows.push(Row { series: series.clone(), counts, latency });
            }
        }
        Report { bucket, rows, rules: Vec::new() }
    }
}

/// Exact for small means, and the normal approximation from 40 up.
fn poisson(rng: &mut Rng, mean: f64) -> u64 {
    if mean >= 40.0 {
        return (mean + mean.sqrt() * normal(rng)).round() as u64;
    }
    let (floor, mut product, mut count) = ((-mean).exp(), rng.f64(), 0);
    while product > floor {
        (product, count) = (product * rng.f64(), count + 1);
    }
    count
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}
