//! A store, consoles on it, and services with the layer.

use std::{
    net::SocketAddr,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use axum::{Router, routing::get};
use http::{Method, StatusCode};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::Value;
use tempfile::TempDir;
use tokio::{net::TcpListener, task::JoinSet};
use weirgate::Node;
use weirgate_core::{
    Name, ServiceId,
    traffic::{Bucket, Counts, Histogram, Link, Outcome, Report, Row, Series},
};
use weirgate_store::{
    Store,
    traffic::{Outbox, Retention},
};
use weirgate_testkit::{
    process::Process,
    wait::{PATIENCE, eventually},
};

pub(crate) const ORDERS: &str = "/namespaces/default/services/orders";

pub(crate) struct Site {
    pub(crate) url: String,
    pub(crate) folder: TempDir,
}

pub(crate) struct Console {
    pub(crate) process: Process,
    pub(crate) address: SocketAddr,
    pub(crate) token: String,
}

/// A service whose `/pay` fails while it is broken.
pub(crate) struct App {
    pub(crate) node: Node,
    pub(crate) broken: Arc<AtomicBool>,
    _server: JoinSet<()>,
}

impl Site {
    pub(crate) fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite:{}/store.db", folder.path().display()), folder }
    }

    pub(crate) fn at(url: String) -> Self {
        Self { url, folder: TempDir::new().unwrap() }
    }

    pub(crate) fn store(&self) -> Store {
        Store::open(&self.url).unwrap()
    }

    /// The binary, on this store, with the state folder called `home`.
    pub(crate) fn command(&self, home: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weirgate"));
        command.env_clear().env("WEIRGATE_STORE", &self.url).env("WEIRGATE_STATE_DIR", self.folder.path().join(home));
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> String {
        let output = self.command("cli").args(args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn console(&self, home: &str, flags: &[&str]) -> Console {
        Console::start(&mut self.command(home), flags)
    }

    pub(crate) fn node(&self, service: &str) -> weirgate::Builder {
        let beat = (Duration::from_millis(200), Duration::from_secs(60));
        Node::builder(service).store(&self.url).state_dir(self.folder.path().join("nodes")).heartbeat(beat.0, beat.1)
    }

    pub(crate) async fn app(&self, node: weirgate::Builder) -> App {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let node = node.advertise(listener.local_addr().unwrap()).start().await.unwrap();
        let broken = Arc::new(AtomicBool::new(false));
        let is_broken = Arc::clone(&broken);
        let pay = move || {
            let status = if is_broken.load(Ordering::Relaxed) { StatusCode::BAD_GATEWAY } else { StatusCode::OK };
            async move { status }
        };
        let router = Router::new().route("/pay", get(pay)).route("/list", get("[]")).layer(node.inbound());
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, router).await.unwrap() });
        eventually("the node to be ready", async || node.readiness().ok()).await;
        App { node, broken, _server: server }
    }

    /// Writes a service's history for these seconds from now. `rows` gets each bucket's Unix second.
    pub(crate) async fn record(&self, service: &str, seconds: std::ops::Range<i64>, rows: impl Fn(u64) -> Vec<Row>) {
        let id = ServiceId::parse(service, &Name::default_namespace()).unwrap();
        let (mut outbox, store) = (Outbox::new(id, "recorded", Retention::default()), self.store());
        let now = Bucket::at(SystemTime::now()).0;
        for second in seconds.step_by(4) {
            let bucket = Bucket(now.saturating_add_signed(second / 4));
            outbox.push(Report { bucket, rows: rows(bucket.0 * Bucket::SECONDS), rules: Vec::new() });
            if outbox.queued() > 500 {
                outbox.flush(&store).await.unwrap();
            }
        }
        outbox.flush(&store).await.unwrap();
    }
}

pub(crate) fn row(route: &str, caller: &str, outcome: Outcome, count: u64, millis: u64) -> Row {
    let (mut counts, mut latency) = (Counts::default(), Histogram::default());
    counts[outcome] = count;
    latency.add(Histogram::bin(millis * 1000), count);
    Row { series: Series { link: Link::Caller, route: route.into(), peer: caller.into() }, counts, latency }
}

pub(crate) fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// Calls `url` through a node's outbound layer, and gives the status. No host name is looked up.
pub(crate) async fn call(node: &Node, url: &str) -> Option<u16> {
    let request = http::Request::get(url).body(axum::body::Body::empty()).unwrap();
    let no_names = tower::service_fn(|_| std::future::ready(Err::<std::iter::Empty<SocketAddr>, _>("not a service")));
    let client = Client::builder(TokioExecutor::new()).build(HttpConnector::new_with_resolver(no_names));
    let client = tower::ServiceBuilder::new().layer(node.outbound()).service(client);
    let (head, body) = tower::ServiceExt::oneshot(client, request).await.ok()?.into_parts();
    http_body_util::BodyExt::collect(body).await.ok().map(|_| head.status.as_u16())
}

impl Console {
    pub(crate) fn start(binary: &mut Command, flags: &[&str]) -> Self {
        let process = Process::start(binary.args(["console", "--listen", "0"]).args(flags));
        let address = process.line_after("listening on ").parse().unwrap();
        let token = process.line_after("Log in ").split_once("#token=").unwrap_or_default().1.to_owned();
        Self { process, address, token }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        client().request(method, format!("http://{}/api/v1{path}", self.address))
    }

    pub(crate) async fn send_as(&self, token: &str, method: Method, path: &str, body: Value) -> (u16, Value) {
        let mut request = self.request(method, path).bearer_auth(token);
        if !body.is_null() {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let response = request.send().await.unwrap();
        (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap())
    }

    pub(crate) async fn send(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        self.send_as(&self.token, method, path, body).await
    }

    /// The answer to a call that must succeed.
    pub(crate) async fn ok(&self, method: Method, path: &str, body: Value) -> Value {
        let (status, answer) = self.send(method, path, body).await;
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        self.ok(Method::GET, path, Value::Null).await
    }

    /// Asks until the answer passes `test`.
    pub(crate) async fn once(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        soon(path, async || {
            let (status, answer) = self.send(Method::GET, path, Value::Null).await;
            (status == 200 && test(&answer)).then_some(answer)
        })
        .await
    }
}

/// Like [`eventually`], for what takes several buckets and is costly to ask about.
pub(crate) async fn soon<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + 3 * PATIENCE;
    loop {
        if let Some(value) = probe().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// One field of each item of a list.
pub(crate) fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// The item of a list whose `field` is `value`, or null.
pub(crate) fn item<'a>(list: &'a Value, field: &str, value: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|item| item[field] == value).unwrap_or(&Value::Null)
}
