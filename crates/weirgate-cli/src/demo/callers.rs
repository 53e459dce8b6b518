//! Where the demo's requests come from.

use std::{f64::consts::TAU, net::SocketAddr, ops::Range, time::Duration};

use axum::{
    body::Body,
    http::{Method, Request},
};
use hyper_util::{client::legacy, rt::TokioExecutor};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use weirgate::Client;

use super::apps::call;

/// `batch-export` is noisy for these seconds of every five minutes.
pub(super) const NOISY: Range<u64> = 15..195;
const NOISE_CYCLE: u64 = 300;
const MOST_IN_FLIGHT: usize = 200;

/// Browsers, which sign nothing: the address book names them.
pub(super) async fn shoppers(fronts: Vec<SocketAddr>) {
    let client = legacy::Client::builder(TokioExecutor::new()).build_http();
    let rate = |age: Duration| 22.0 + 4.0 * (TAU * age.as_secs_f64() / 420.0).sin();
    send(rate, || {
        let (verb, path) = match fastrand::u8(..20) {
            0..4 => (Method::GET, "/".to_owned()),
            4..12 => (Method::GET, format!("/products/{}", fastrand::u16(..))),
            12..17 => (Method::GET, format!("/account/orders/{}", fastrand::u16(..))),
            _ => (Method::POST, "/checkout".to_owned()),
        };
        let url = format!("http://{}{path}", fronts[fastrand::usize(..fronts.len())]);
        client.request(Request::builder().method(verb).uri(url).body(Body::empty()).expect("the demo's own URL"))
    })
    .await;
}

pub(super) async fn billing(client: Client) {
    let one = || {
        let (client, id) = (client.clone(), fastrand::u16(..));
        let url =
            if id % 4 == 0 { format!("http://payments/charges/{id}") } else { format!("http://orders/orders/{id}") };
        async move { call(&client, Method::GET, &url).await }
    };
    send(|_| 5.0, one).await;
}

pub(super) async fn batch_export(client: Client) {
    let rate = |age: Duration| if NOISY.contains(&(age.as_secs() % NOISE_CYCLE)) { 70.0 } else { 3.0 };
    send(rate, || {
        let client = client.clone();
        async move { call(&client, Method::GET, "http://orders/orders/search?status=open").await }
    })
    .await;
}

/// Starts requests at random moments, at `rate` a second, without waiting for their answers.
async fn send<F: Future<Output: Send> + Send + 'static>(rate: impl Fn(Duration) -> f64, request: impl Fn() -> F) {
    let (started, mut in_flight) = (Instant::now(), JoinSet::new());
    let mut next = started;
    loop {
        let gap = Duration::from_secs_f64(-(1.0 - fastrand::f64()).ln() / rate(started.elapsed()));
        // After a pause, such as a laptop's sleep, there is nothing to catch up on.
        next = if next.elapsed() > Duration::from_secs(1) { Instant::now() } else { next + gap };
        sleep_until(next).await;
        while in_flight.try_join_next().is_some() {}
        if in_flight.len() < MOST_IN_FLIGHT {
            in_flight.spawn(request());
        }
    }
}
