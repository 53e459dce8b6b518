//! One limit, shared by real nodes and by real callers.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::body::Body;
use futures_util::future::join_all;
use http::Request;
use tokio::time::{Instant, sleep_until};

use crate::{
    app::{App, plain_client, whole},
    rig::Rig,
};

const BUCKET: Duration = Duration::from_secs(4);

/// Sends `rate` requests a second until `end`, and counts those that were due from `start` on: sent, and admitted.
async fn offer(url: String, from: &str, rate: f64, (start, end): (Instant, Instant)) -> (usize, usize) {
    let (client, began, admitted) = (plain_client(), Instant::now(), Arc::new(AtomicUsize::new(0)));
    let mut counted = Vec::new();
    for due in
        (0..).map(|serial| began + Duration::from_secs_f64(f64::from(serial) / rate)).take_while(|due| *due < end)
    {
        sleep_until(due).await;
        let response = client.request(Request::get(&url).header("x-forwarded-for", from).body(Body::empty()).unwrap());
        let admitted = Arc::clone(&admitted);
        let request = tokio::spawn(async move {
            let status = whole(response.await.unwrap()).await.status().as_u16();
            assert!(status == 200 || status == 429, "{status}");
            admitted.fetch_add(usize::from(status == 200 && due >= start), Relaxed);
        });
        counted.extend((due >= start).then_some(request));
    }
    let sent = join_all(counted).await.into_iter().map(Result::unwrap).count();
    (sent, admitted.load(Relaxed))
}

/// Offers twice the limit of 50 a second in this split, and requires that, three buckets on, two buckets admit the limit.
async fn settles(urls: &[String], split: &[f64]) {
    let mut shares = Vec::new();
    // A machine that stalls sends unevenly. So a miss is measured again, from the start.
    while shares.len() < 3 {
        let start = Instant::now() + 3 * BUCKET;
        let offers = urls
            .iter()
            .zip(split)
            .map(|(url, part)| offer(url.clone(), "10.0.0.1", 100.0 * part, (start, start + 2 * BUCKET)));
        let admitted: Vec<usize> = join_all(offers).await.into_iter().map(|(_, admitted)| admitted).collect();
        let share = admitted.iter().sum::<usize>() as f64 / 400.0;
        println!("{split:?}: admitted {admitted:?}, {share} of the limit, in try {}", shares.len() + 1);
        if (0.95..=1.05).contains(&share) {
            return;
        }
        shares.push(share);
    }
    panic!("{split:?} had {shares:?} of the limit");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn three_sidecars_share_a_fleet_limit_as_the_split_changes_and_nodes_come_and_go() {
    let (rig, app) = (Rig::redis(), App::plain().await);
    rig.apply("orders", "cap = { kind = 'limit', limit = '200/4s', scope = 'fleet' }");
    let start = || rig.sidecar("orders", &app.url(""), &["--threads", "1"]);
    let mut sidecars = vec![start(), start(), start()];
    let mut urls: Vec<_> = sidecars.iter().map(|sidecar| sidecar.url("/orders/1")).collect();
    settles(&urls, &[0.8, 0.15, 0.05]).await;

    sidecars.push(start());
    urls.push(sidecars[3].url("/orders/1"));
    settles(&urls, &[0.05, 0.15, 0.4, 0.4]).await;

    sidecars[3].process.signal(weirgate_testkit::process::Signal::KILL);
    settles(&urls, &[0.05, 0.15, 0.8]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quiet_caller_gets_through_a_limit_that_a_noisy_one_floods() {
    let (rig, app) = (Rig::sqlite(), App::plain().await);
    rig.write("book.toml", "[addresses]\nquiet = '10.0.0.1'\nnoisy = '10.0.0.2'");
    rig.run("addresses apply book.toml");
    rig.apply("orders", "cap = { kind = 'limit', limit = '100/4s' }");
    let sidecar = rig.sidecar("orders", &app.url(""), &["--trusted-proxy", "127.0.0.1"]);
    let (url, began) = (sidecar.url("/orders/1"), Instant::now());
    let span = (began + 2 * BUCKET, began + 5 * BUCKET);
    let (quiet, noisy) = tokio::join!(offer(url.clone(), "10.0.0.1", 2.5, span), offer(url, "10.0.0.2", 250.0, span));
    println!("sent and admitted: quiet {quiet:?}, noisy {noisy:?}");
    assert!(quiet.0 >= 29 && quiet.1 == quiet.0, "{quiet:?}");
    // A request is counted here by when it was due, so a slow machine can bring one more period into the span.
    assert!((150..=400).contains(&(quiet.1 + noisy.1)), "{noisy:?}");
}
