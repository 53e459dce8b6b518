//! The admin port.

use std::{convert::Infallible, future::ready, rc::Rc, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use tracing_appender::non_blocking::ErrorCounter;
use weirgate::{Node, Problem};

use crate::{
    Config, Error, Logs, Timeouts,
    server::{Client, Crew, Incoming, Server, Settings},
};

const MOST_CONNECTIONS: usize = 256;
const PATIENCE: Duration = Duration::from_secs(10);
const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const END: &str = "# EOF\n";

struct Admin {
    node: Node,
    inbound: Arc<Crew>,
    dropped_lines: ErrorCounter,
}

/// It has a thread of its own, so that it answers when the workers are busy, and a scrape delays no request.
pub(super) fn start(config: &Config, node: &Node, inbound: &Server, logs: &Logs) -> Result<Server, Error> {
    let settings = Settings {
        threads: 1,
        tls: None,
        timeouts: Timeouts { head: PATIENCE, stall: PATIENCE, ..config.timeouts },
        max_header_size: config.max_header_size,
        max_connections: MOST_CONNECTIONS,
        upgrades: Vec::new(),
        takes_connect: false,
        access_log: false,
        has_timers: false,
    };
    let admin = Arc::new(Admin { node: node.clone(), inbound: inbound.crew.clone(), dropped_lines: logs.dropped() });
    Server::start(settings, move || {
        let admin = admin.clone();
        move |_: &Rc<Client>| {
            let admin = admin.clone();
            tower::service_fn(move |request| ready(Ok::<_, Infallible>(admin.answer(&request).map(Full::new))))
        }
    })
}

impl Admin {
    fn answer(&self, request: &Request<Incoming>) -> Response<Bytes> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            let mut response =
                Problem::new(StatusCode::METHOD_NOT_ALLOWED, "the admin port is read-only").response(false);
            response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
            return response;
        }
        match request.uri().path() {
            "/live" => page(TEXT, "live\n"),
            "/ready" => match self.node.readiness() {
                Ok(()) => page(TEXT, "ready\n"),
                Err(cause) => Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause.to_string()).response(false),
            },
            "/metrics" => page(OPEN_METRICS, self.metrics()),
            _ => {
                Problem::new(StatusCode::NOT_FOUND, "the admin port serves /ready, /live and /metrics").response(false)
            }
        }
    }

    fn metrics(&self) -> String {
        let own = [
            ("connections", "gauge", "", "Open client connections.", self.inbound.connections() as u64),
            (
                "refused_connections",
                "counter",
                "_total",
                "Connections refused at the limit.",
                self.inbound.turned_away(),
            ),
            (
                "dropped_log_lines",
                "counter",
                "_total",
                "Lines that the log was too slow for.",
                self.dropped_lines.dropped_lines() as u64,
            ),
        ];
        let own = own.map(|(name, kind, suffix, help, value)| {
            let name = format!("weirgate_sidecar_{name}");
            format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name}{suffix} {value}\n")
        });
        [self.node.metrics().trim_end_matches(END), &own.concat(), END].concat()
    }
}

fn page(content_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
