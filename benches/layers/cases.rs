//! The stacks that are timed. The first of each list is the bare service.

use std::{convert::Infallible, error::Error, future::ready, net::SocketAddr, path::Path};

use axum::{body::Body, extract::ConnectInfo};
use axum_prometheus::PrometheusMetricLayer;
use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use http_body_util::Empty;
use tower::{Layer, Service, ServiceBuilder, service_fn};
use tower_governor::{GovernorLayer, governor::GovernorConfigBuilder};
use tower_resilience_circuitbreaker::CircuitBreakerLayer;
use weirgate::{Balance, Builder, Caller, Node};
use weirgate_core::{Name, ServiceId, discovery::Claims};
use weirgate_store::Store;

use crate::stopwatch::Case;

pub(crate) const SMALL: &str = "3 rules and one series";
pub(crate) const PEERS: &str = "tower_governor + tower-resilience breaker + axum-prometheus";

/// What the peers do, and a whitelist as well. The limit is never reached.
const RULES: &str = r#"
rules.local = { kind = "whitelist", callers = ["127.0.0.0/8", "web"] }
rules.cap = { kind = "limit", limit = "4000000000/4s", per = "caller" }
rules.fuse = { kind = "breaker", failure_rate = "50%", min_requests = 100 }
"#;

/// 997 routes, each with a rule, by 10 callers.
const SERIES: usize = 9970;

type Cases = Result<Vec<Case>, Box<dyn Error>>;

pub(crate) async fn inbound(folder: &Path) -> Cases {
    let governor = GovernorConfigBuilder::default().per_nanosecond(1).burst_size(u32::MAX).finish().ok_or("a quota")?;
    let peers = ServiceBuilder::new()
        .layer(PrometheusMetricLayer::pair().0)
        .layer(GovernorLayer::new(governor))
        .layer(CircuitBreakerLayer::builder().failure_rate_threshold(0.5).build()?)
        .service(app());

    let node = plain_node(folder).await?;
    let registry = Store::open(&store(folder))?.registry(&Name::default_namespace());
    let claims = Claims { caller: id("web")?, callee: id("orders")?, expires: registry.now().await? + 3_600_000 };
    let token = HeaderValue::try_from(registry.keyring().await?.sign(&claims, 0).ok_or("a secret")?)?;
    let signed = move |serial| {
        let mut request = order(serial);
        request.headers_mut().insert("weirgate-token", token.clone());
        request
    };

    let closed = builder("closed", folder).rules("rules.none = { kind = 'limit', limit = '1/m' }").start().await?;
    closed.inbound().layer(app()).call(order(0)).await?;
    let shared = "rules.all = { kind = 'limit', limit = '4000000000/4s', scope = 'fleet' }";
    let fleet = builder("fleet", folder).rules(RULES.to_owned() + shared).start().await?;
    let paced = "rules.all = { kind = 'limit', limit = '1000000000/s', burst = 1000000, per = 'address' }";
    let paced = builder("paced", folder).rules(RULES.to_owned() + paced).start().await?;
    let layered = |node: &Node| node.inbound().layer(app());
    Ok(vec![
        Case::new("bare", app(), 200, order),
        Case::new(PEERS, peers, 200, |_| incoming("/orders/12345/items")),
        Case::new("weirgate: whitelist, limit, breaker", layered(&node), 200, order),
        Case::new("  with a name in each path", layered(&node), 200, |serial| {
            let name: String = serial.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect();
            incoming(&format!("/api/v2/users/{name}/avatar"))
        }),
        Case::new("  from a signed caller", layered(&node), 200, signed),
        Case::new("  with a fair fleet limit as well", layered(&fleet), 200, order),
        Case::new("  with a paced limit per address as well", layered(&paced), 200, order),
        Case::new("weirgate: a refusal", layered(&closed), 429, order),
    ])
}

/// A node with 1,000 rules and about 10,000 series, beside one with three rules and one series.
pub(crate) async fn crowded(folder: &Path) -> Cases {
    let routed = (0..997).map(|area| {
        format!(
            "rules.r{area} = {{ kind = 'limit', route = 'GET /area{area}/{{id}}/items', limit = '4000000000/4s' }}\n"
        )
    });
    let crowded = builder("crowded", folder).rules(RULES.to_owned() + &routed.collect::<String>()).start().await?;
    let callers: Vec<Caller> = (0..10).map(|caller| format!("caller-{caller}").parse()).collect::<Result<_, _>>()?;
    let case = |name: &'static str, node: &Node, series: fn(usize) -> usize| {
        let callers = callers.clone();
        Case::new(name, node.inbound().layer(app()), 200, move |serial| {
            let series = series(serial) % SERIES;
            let mut request = incoming(&format!("/area{}/{serial}/items", series / 10));
            request.extensions_mut().insert(callers[series % 10].clone());
            request
        })
    };
    let caller = callers[0].clone();
    Ok(vec![
        Case::new("bare", app(), 200, move |serial| {
            let mut request = order(serial);
            request.extensions_mut().insert(caller.clone());
            request
        }),
        case(SMALL, &plain_node(folder).await?, |_| 0),
        case("1,000 rules and 10,000 series, each in turn", &crowded, |serial| serial * 7919),
        case("  drawn by Zipf's law", &crowded, |_| (SERIES as f64).powf(fastrand::f64()) as usize),
        case("  with the requests on ten of them", &crowded, |serial| serial % 10 * 991),
    ])
}

/// The bare service and the layer on one route, as one thread would run them.
pub(crate) fn threaded(node: &Node) -> Vec<Case> {
    vec![Case::new("bare", app(), 200, order), Case::new("weirgate", node.inbound().layer(app()), 200, order)]
}

pub(crate) async fn plain_node(folder: &Path) -> Result<Node, weirgate::Error> {
    builder("orders", folder).rules(RULES).start().await
}

pub(crate) async fn outbound(folder: &Path) -> Cases {
    // Records such as nodes write, so that calls to them are signed. Nothing is ever sent to their addresses.
    let registry = Store::open(&store(folder))?.registry(&Name::default_namespace());
    let pulse = weirgate_store::registry::Pulse { ttl: std::time::Duration::from_secs(3600), ..Default::default() };
    for (service, count) in [("few", 3), ("many", 1000)] {
        for index in 0..count {
            let mut instance = weirgate::Instance::new(format!("{service}-{index}"), id(service)?);
            (instance.address, instance.weight) = (Some(format!("127.0.0.1:{}", 20_000 + index)), 1 + index % 3);
            weirgate_store::registry::Heartbeat::new(registry.clone(), instance, pulse).beat(0).await?;
        }
    }
    let node = builder("checkout", folder).start().await?;
    let call = |host: &'static str| {
        move |serial: usize| with_headers(&format!("http://{host}/orders/{serial}/items"), Empty::<Bytes>::new())
    };
    Ok(vec![
        Case::new("bare", app(), 200, call("few")),
        Case::new("3 instances", node.outbound().layer(app()), 200, call("few")),
        Case::new("1,000 instances", node.outbound().layer(app()), 200, call("many")),
        Case::new(
            "1,000 instances, least loaded",
            node.outbound().balance(Balance::LeastLoaded).layer(app()),
            200,
            call("many"),
        ),
    ])
}

fn app<B>()
-> impl Service<Request<B>, Response = Response<Body>, Error = Infallible, Future: Send> + Clone + Send + Sync {
    service_fn(|_: Request<B>| ready(Ok(Response::new(Body::from("{}")))))
}

/// Each has another id. The peers get one path only, since they would make a series of each.
fn order(serial: usize) -> Request<Body> {
    incoming(&format!("/orders/{serial}/items"))
}

fn incoming(path: &str) -> Request<Body> {
    let mut request = with_headers(path, Body::empty());
    request.extensions_mut().insert(ConnectInfo(SocketAddr::from(([127, 0, 0, 1], 40_000))));
    request
}

fn with_headers<B>(url: &str, body: B) -> Request<B> {
    let mut request = Request::new(body);
    *request.uri_mut() = url.parse().expect("a URL");
    for (name, value) in
        [("user-agent", "checkout/4.2"), ("accept", "application/json"), ("traceparent", "00-0af7651916cd43dd-01")]
    {
        request.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    request
}

fn builder(service: &str, folder: &Path) -> Builder {
    Node::builder(service).store(store(folder)).state_dir(folder)
}

fn store(folder: &Path) -> String {
    format!("sqlite:{}", folder.join("store.db").display())
}

fn id(service: &str) -> Result<ServiceId, Box<dyn Error>> {
    Ok(ServiceId::parse(service, &Name::default_namespace())?)
}
