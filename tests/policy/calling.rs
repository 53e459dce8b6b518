//! The outbound layer, and the clients on it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use axum::{Router, body::Body, response::Redirect, routing::get};
use futures_util::{future::join_all, stream};
use http::Request;
use tokio::io::AsyncReadExt;
use tower::{ServiceBuilder, ServiceExt};
use weirgate::{CallError, Client, ClientSettings};
use weirgate_testkit::{process::Signal, wait::eventually};

use crate::{
    app::{self, App, plain_client, whole},
    rig::{Rig, sees},
};

/// How many of `count` calls each instance took, by its address.
async fn spread(client: &Client, host: &str, select: &str, count: usize) -> BTreeMap<String, usize> {
    let mut spread = BTreeMap::new();
    for _ in 0..count {
        let request =
            Request::get(format!("http://{host}/where")).header("weirgate-select", select).body(Body::empty());
        *spread.entry(whole(client.request(request.unwrap()).await.unwrap()).await.into_body()).or_default() += 1;
    }
    spread
}

fn shares(shares: &[(&App, usize)]) -> BTreeMap<String, usize> {
    shares.iter().map(|(app, share)| (app.address.to_string(), *share)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_form_of_address_finds_its_instances() {
    let rig = Rig::sqlite();
    let (eu, _node) = App::layered(rig.node("payments").label("region", "eu").weight(3)).await;
    let (us, _node) = App::layered(rig.node("payments").capability("pdf")).await;
    let (print, _node) = App::layered(rig.node("print").capability("pdf")).await;
    let (far, _node) = App::layered(rig.node("payments").namespace("shop")).await;
    let orders = rig.node("orders").start().await.unwrap();
    let client = orders.client(ClientSettings::default());

    for host in ["payments", "Payments.:8080", "payments.weirgate", "default.payments.weirgate"] {
        assert_eq!(spread(&client, host, "", 8).await, shares(&[(&eu, 6), (&us, 2)]), "{host}");
    }
    assert_eq!(spread(&client, "payments", "Region=EU", 4).await, shares(&[(&eu, 4)]));
    assert_eq!(spread(&client, "pdf.weirgate-any", "", 4).await, shares(&[(&us, 2), (&print, 2)]));
    assert_eq!(spread(&client, "shop.payments.weirgate", "", 2).await, shares(&[(&far, 2)]));
    for url in
        ["http://nothing.weirgate/", "http://nowhere.payments.weirgate/", "http://fax.weirgate-any/", "http://orders/"]
    {
        assert!(matches!(client.get(url).await, Err(CallError::NoInstance(_))), "{url}");
    }
    assert!(matches!(client.get("/where").await, Err(CallError::Destination(_))));
}

on_both_stores!(a_new_instance_gets_traffic);
async fn a_new_instance_gets_traffic(rig: Rig) {
    let (_old, _node) = App::layered(rig.node("payments")).await;
    let client = rig.node("orders").start().await.unwrap().client(ClientSettings::default());
    let started = Instant::now();
    let (new, _node) = App::layered(rig.node("payments")).await;
    eventually("a call to the new instance", async || {
        spread(&client, "payments", "", 2).await.remove(&new.address.to_string())
    })
    .await;
    println!("a new instance had traffic {:?} after it began to start", started.elapsed());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_post_goes_elsewhere_whole_and_one_that_was_sent_is_never_repeated() {
    let rig = Rig::sqlite();
    let (good, _node) = App::layered(rig.node("payments")).await;
    rig.run("instances add 127.0.0.1:1 --service payments --weight 100");
    let rude = app::listener().await;
    rig.run(&format!("instances add {} --service flaky --weight 100", rude.local_addr().unwrap()));
    rig.run(&format!("instances add {} --service flaky", good.address));
    let hang_ups = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&hang_ups);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = rude.accept().await {
            let _ = stream.read(&mut [0; 1024]).await;
            count.fetch_add(1, Relaxed);
        }
    });
    let orders = rig.node("orders").start().await.unwrap();
    let client = ServiceBuilder::new().layer(orders.outbound()).service(plain_client());
    let send = async |verb: &str, host: &str, body: Body| {
        client
            .clone()
            .oneshot(Request::builder().method(verb).uri(format!("http://{host}/where")).body(body).unwrap())
            .await
    };

    for _ in 0..3 {
        let streamed = Body::from_stream(stream::iter(["a", "b"].map(Ok::<_, std::io::Error>)));
        assert_eq!(
            whole(send("POST", "payments", streamed).await.unwrap()).await.into_body(),
            format!("{}ab", good.address)
        );
    }
    let mut errors = 0;
    for _ in 0..3 {
        match send("POST", "flaky", Body::empty()).await {
            Ok(response) => drop(whole(response).await),
            Err(_) => errors += 1,
        }
    }
    assert!(errors >= 2 && hang_ups.load(Relaxed) == errors);
    for _ in 0..20 {
        assert_eq!(whole(send("GET", "flaky", Body::empty()).await.unwrap()).await.status(), 200);
    }
    assert!((5..10).contains(&hang_ups.load(Relaxed)), "five failures in a row eject it");
    orders.shutdown().await;
    let counted = rig.rows("traffic --service orders --outbound", &["callee", "route", "requests", "failed"]);
    assert_eq!(
        counted,
        [
            "flaky GET /where 20 0".to_owned(),
            format!("flaky POST /where 3 {errors}"),
            "payments POST /where 3 0".to_owned()
        ]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_callers_own_rules_refuse_before_anything_is_sent() {
    let rig = Rig::sqlite();
    let (_app, payments) = App::layered(rig.node("payments")).await;
    rig.apply(
        "orders",
        "cap = { kind = 'limit', callee = 'payments', route = '/capped', limit = '2/h' }
         one = { kind = 'concurrency', callee = 'payments', route = '/stream', max_in_flight = 1 }
         fuse = { kind = 'breaker', callee = 'payments', route = '/fail', consecutive_failures = 2, open_for = '1h' }
         off = { kind = 'degrade', callee = 'localhost', fallback = { status = 202 } }",
    );
    let client = rig.node("orders").start().await.unwrap().client(ClientSettings::default());
    let thrice = async |url: &str| {
        [client.get(url).await, client.get(url).await, client.get(url).await]
            .map(|response| response.unwrap().status().as_u16())
    };
    assert_eq!(thrice("http://payments/capped").await, [200, 200, 429]);
    assert_eq!(thrice("http://payments/stream").await, [200, 429, 429]);
    assert_eq!(thrice("http://localhost:1/").await, [202; 3]);
    let fail = async || whole(client.get("http://payments/fail").await.unwrap()).await.status().as_u16();
    assert_eq!([fail().await, fail().await, fail().await], [500, 500, 503]);
    payments.shutdown().await;
    assert!(
        rig.rows("traffic --service payments", &["route", "requests"])
            .starts_with(&["GET /capped 2".into(), "GET /fail 2".into()])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ready_client_keeps_to_its_cap_and_its_timeout() {
    let rig = Rig::sqlite();
    let (_app, _node) = App::layered(rig.node("payments")).await;
    let settings =
        ClientSettings { connections_per_instance: 1, timeout: Duration::from_secs(2), ..ClientSettings::default() };
    let client = rig.node("orders").start().await.unwrap().client(settings);
    let stream = client.get("http://payments/stream").await.unwrap();
    assert!(client.get("http://payments/").await.unwrap_err().to_string().contains("no response within 2s"));
    drop(stream);
    let drip = stream::unfold(0, |sent| async move {
        tokio::time::sleep(Duration::from_millis(100)).await;
        (sent < 25).then_some((Ok::<_, std::io::Error>("x"), sent + 1))
    });
    let slow_upload = Request::post("http://payments/where").body(Body::from_stream(drip)).unwrap();
    assert_eq!(client.request(slow_upload).await.unwrap().status(), 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn reqwest_signs_its_calls_and_takes_no_token_through_a_redirect() {
    let rig = Rig::sqlite();
    let external = App::plain().await;
    let away = Redirect::temporary(&external.url("/headers"));
    let (listener, back) = (app::listener().await, away.clone());
    let node = rig.node("payments").advertise(listener.local_addr().unwrap()).start().await.unwrap();
    let _app =
        App::serve(listener, |address| app::routes(address).route("/away", get(async || away)).layer(node.inbound()));
    let hop = App::serve(app::listener().await, |_| Router::new().fallback(async || back));
    let client =
        rig.node("orders").start().await.unwrap().reqwest(|| reqwest::Client::builder().no_proxy(), |own| own).unwrap();

    assert_eq!(
        client.post("http://payments/headers").body("x").send().await.unwrap().text().await.unwrap(),
        "weirgate-caller: orders"
    );
    assert_eq!(client.get("http://payments/away").send().await.unwrap().status(), 307);
    let followed = client.get(hop.url("/")).send().await.unwrap();
    assert_eq!((followed.url().to_string(), followed.text().await.unwrap()), (external.url("/headers"), String::new()));
}

on_both_stores!(under_load_a_rolling_restart_fails_no_call_and_a_kill_only_those_in_flight);
async fn under_load_a_rolling_restart_fails_no_call_and_a_kill_only_those_in_flight(rig: Rig) {
    const CALLERS: usize = 8;
    let app = App::plain().await;
    let start = || rig.sidecar("payments", &app.url(""), &[]);
    let mut sidecars = [(); 3].map(|()| start());
    let orders = rig.node("orders").start().await.unwrap();
    sees(&orders, "payments", 3).await;

    let (stop, [calls, failures]) = (Arc::new(AtomicBool::new(false)), [(); 2].map(|()| Arc::new(AtomicUsize::new(0))));
    let callers = [(); CALLERS].map(|()| {
        let (client, stop, calls, failures) =
            (orders.client(ClientSettings::default()), stop.clone(), calls.clone(), failures.clone());
        tokio::spawn(async move {
            while !stop.load(Relaxed) && calls.fetch_add(1, Relaxed) < 1_000_000 {
                let response =
                    client.request(Request::post("http://payments/where").body(Body::from("x")).unwrap()).await;
                let is_whole = match response {
                    Ok(response) => {
                        response.status() == 200 && http_body_util::BodyExt::collect(response.into_body()).await.is_ok()
                    }
                    Err(_) => false,
                };
                failures.fetch_add(usize::from(!is_whole), Relaxed);
            }
        })
    });
    let more_calls = async || {
        let enough = calls.load(Relaxed) + 500;
        eventually("more calls", async || (calls.load(Relaxed) > enough).then_some(())).await;
    };
    for sidecar in &mut sidecars {
        more_calls().await;
        assert!(tokio::task::block_in_place(|| sidecar.stop()).success());
        *sidecar = start();
        sees(&orders, "payments", 3).await;
    }
    more_calls().await;
    assert_eq!(failures.load(Relaxed), 0);
    sidecars[0].process.signal(Signal::KILL);
    more_calls().await;
    stop.store(true, Relaxed);
    join_all(callers).await.into_iter().for_each(Result::unwrap);
    println!("{calls:?} calls; the kill failed {failures:?}");
    assert!(failures.load(Relaxed) <= CALLERS, "{failures:?}");
}
