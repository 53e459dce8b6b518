//! What the inbound layer costs a real axum server, over loopback sockets. Linux only.
//!
//! `cargo bench -p weirgate-benches --bench server`
//!
//! One thread serves every variant, each on a port of its own, and another loads them in short turns. A busy server's
//! throughput is the inverse of its CPU time for a request, which is what is measured.

use std::{
    error::Error,
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    thread,
};

use axum::{Router, extract, routing::get};
use axum_prometheus::PrometheusMetricLayer;
use tokio::{net::TcpListener, sync::oneshot};
use tower::{ServiceBuilder, layer::util::Identity};
use tower_governor::{GovernorLayer, governor::GovernorConfigBuilder};
use weirgate::Node;

const CONNECTIONS: usize = 64;
const BATCHES: usize = 30;
const ROUNDS: usize = 151;
const RULES: &str = r#"
rules.local = { kind = "whitelist", callers = ["127.0.0.0/8"] }
rules.cap = { kind = "limit", limit = "4000000/4s", per = "caller" }
rules.failures = { kind = "breaker", failure_rate = "50%", min_requests = 100 }
"#;
const REQUEST: &[u8] = b"GET /orders/12345/items HTTP/1.1\r\nHost: orders\r\nUser-Agent: checkout/4.2\r\n\
    Accept: application/json\r\ntraceparent: 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01\r\n\r\n";

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    let folder = tempfile::tempdir()?;
    let store = format!("sqlite:{}", folder.path().join("store").display());
    let node = Node::builder("orders").store(&store).state_dir(folder.path()).rules(RULES).start().await?;
    let governor = GovernorConfigBuilder::default().per_nanosecond(1).burst_size(u32::MAX).finish().ok_or("a quota")?;
    let peers = ServiceBuilder::new().layer(PrometheusMetricLayer::pair().0).layer(GovernorLayer::new(governor));
    let variants = [
        ("no layer", app()),
        ("no layer again, which shows the noise", app()),
        ("a layer that does nothing", app().layer(Identity::new())),
        ("weirgate: whitelist, limit, breaker", app().layer(node.inbound())),
        ("tower_governor + axum-prometheus", app().layer(peers)),
    ];
    let mut ports = Vec::new();
    for (name, router) in variants {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        ports.push((name, listener.local_addr()?));
        tokio::spawn(axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future());
    }
    let clock = Path::new("/proc").join(std::fs::read_link("/proc/thread-self")?).join("schedstat");
    let (done, result) = oneshot::channel();
    thread::spawn(move || done.send(compare(&ports, clock)));
    result.await??;
    node.shutdown().await;
    Ok(())
}

fn app() -> Router {
    let items = |extract::Path(id): extract::Path<u64>| async move {
        let items = r#"[{"sku":"A-1001","quantity":2,"cents":1999},{"sku":"B-2002","quantity":1,"cents":4950}]"#;
        ([("content-type", "application/json")], format!(r#"{{"order":{id},"items":{items},"currency":"EUR"}}"#))
    };
    Router::new().route("/orders/{id}/items", get(items))
}

/// `clock` is the file that has the server thread's CPU time.
fn compare(ports: &[(&str, SocketAddr)], clock: PathBuf) -> Outcome<()> {
    let nanoseconds = || -> Outcome<f64> {
        // The kernel brings the figure up to date when the thread goes to sleep.
        thread::sleep(std::time::Duration::from_millis(1));
        Ok(std::fs::read_to_string(&clock)?.split(' ').next().unwrap_or_default().parse()?)
    };
    let mut costs = vec![Vec::new(); ports.len()];
    let mut order: Vec<_> = (0..ports.len()).collect();
    for _ in 0..ROUNDS {
        fastrand::shuffle(&mut order);
        for &index in &order {
            // New connections each time, so that no variant keeps a lucky place in memory.
            let mut connections =
                (0..CONNECTIONS).map(|_| TcpStream::connect(ports[index].1)).collect::<Result<Vec<_>, _>>()?;
            ask_all(&mut connections)?;
            let before = nanoseconds()?;
            (0..BATCHES).try_for_each(|_| ask_all(&mut connections))?;
            costs[index].push((nanoseconds()? - before) / (BATCHES * CONNECTIONS) as f64);
        }
    }
    for ((name, _), own) in ports.iter().zip(&costs) {
        let lost = median(own.iter().zip(&costs[0]).map(|(own, bare)| 100.0 * (1.0 - bare / own)));
        println!("{name:40} {:6.0} ns a request, {lost:5.1}% less throughput", median(own.iter().copied()));
    }
    Ok(())
}

fn ask_all(connections: &mut [TcpStream]) -> Outcome<()> {
    connections.iter_mut().try_for_each(|connection| connection.write_all(REQUEST))?;
    let mut response = [0; 1024];
    for connection in connections {
        let count = connection.read(&mut response)?;
        if !response.starts_with(b"HTTP/1.1 200") || !response[..count].ends_with(b"\"EUR\"}") {
            return Err(format!("not an order: {}", response[..count].escape_ascii()).into());
        }
    }
    Ok(())
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
