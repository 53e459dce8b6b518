//! The shop's apps. Their work is to wait; the queues and failures that follow from that are real.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Body,
    extract::{Path, State},
    http::{Method, Request, StatusCode},
    routing::{get, post},
};
use http_body_util::BodyExt;
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};
use weirgate::Client;

/// The bank fails for these seconds of every three minutes.
const BANK_DOWN: Range<u64> = 70..100;
const BANK_CYCLE: u64 = 180;
/// An instance of `orders` has this many database connections, and a request waits this long for one.
const CONNECTIONS: usize = 2;
const CONNECTION_WAIT: Duration = Duration::from_millis(400);

/// A refusal or a failure of a dependency is this service's failure too.
type Answer = Result<(), StatusCode>;

/// Calls a service by its name, through the outbound layer.
pub(super) async fn call(client: &Client, verb: Method, url: &str) -> Answer {
    let request = Request::builder().method(verb).uri(url).body(Body::empty());
    let response = client.request(request.expect("the demo's own URL")).await.map_err(|_| StatusCode::BAD_GATEWAY)?;
    let is_success = response.status().is_success();
    let is_whole = response.into_body().collect().await.is_ok();
    if is_success && is_whole { Ok(()) } else { Err(StatusCode::BAD_GATEWAY) }
}

/// Takes about `ms` milliseconds, and now and then a few times that.
async fn work(ms: f64) {
    sleep(Duration::from_secs_f64(ms / 1000.0 * (0.6 - 0.4 * (1.0 - fastrand::f64()).ln()))).await;
}

pub(super) fn web(client: Client) -> Router {
    let home = async |State(client)| call(&client, Method::GET, "http://catalog/featured").await;
    let product = async |State(client), Path(id): Path<u32>| {
        call(&client, Method::GET, &format!("http://catalog/products/{id}")).await
    };
    let order = async |State(client), Path(id): Path<u32>| {
        call(&client, Method::GET, &format!("http://orders/orders/{id}")).await
    };
    let checkout = async |State(client)| call(&client, Method::POST, "http://orders/orders").await;
    Router::new()
        .route("/", get(home))
        .route("/products/{id}", get(product))
        .route("/account/orders/{id}", get(order))
        .route("/checkout", post(checkout))
        .with_state(client)
}

/// It knows nothing of Weirgate.
pub(super) fn catalog() -> Router {
    Router::new().route("/featured", get(|| work(9.0))).route("/products/{id}", get(|| work(4.0)))
}

#[derive(Clone)]
struct Orders {
    client: Client,
    connections: Arc<Semaphore>,
}

impl Orders {
    async fn query(&self, ms: f64) -> Answer {
        let connection = timeout(CONNECTION_WAIT, self.connections.acquire()).await;
        let _held = connection.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
        work(ms).await;
        Ok(())
    }

    async fn place(State(orders): State<Self>) -> Answer {
        orders.query(10.0).await?;
        call(&orders.client, Method::POST, "http://depot.stock.weirgate/reservations").await?;
        call(&orders.client, Method::POST, "http://payments/charges").await
    }
}

/// Its routes share a few connections, so many searches hold up all the others.
pub(super) fn orders(client: Client) -> Router {
    Router::new()
        .route("/orders", post(Orders::place))
        .route("/orders/{id}", get(async |State(orders): State<Orders>| orders.query(5.0).await))
        .route("/orders/search", get(async |State(orders): State<Orders>| orders.query(65.0).await))
        .with_state(Orders { client, connections: Arc::new(Semaphore::new(CONNECTIONS)) })
}

pub(super) fn stock() -> Router {
    Router::new().route("/reservations", post(|| work(6.0)))
}

pub(super) fn payments(client: Client, bank: String) -> Router {
    let charge = async |State((client, url)): State<(Client, String)>| call(&client, Method::POST, &url).await;
    Router::new()
        .route("/charges", post(charge))
        .route("/charges/{id}", get(|| work(3.0)))
        .with_state((client, format!("{bank}/transfers")))
}

/// An external host.
pub(super) fn bank() -> Router {
    let transfer = async |State(started): State<Instant>| {
        let is_down = BANK_DOWN.contains(&(started.elapsed().as_secs() % BANK_CYCLE));
        work(if is_down { 250.0 } else { 40.0 }).await;
        if is_down { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK }
    };
    Router::new().route("/transfers", post(transfer)).with_state(Instant::now())
}
