//! Apps to put Weirgate on, and a plain client to call them with.

use std::{
    net::SocketAddr,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::Path,
    routing::{any, get},
};
use bytes::Bytes;
use futures_util::{future::join_all, stream};
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use tokio::{net::TcpListener, task::JoinHandle};
use tonic::transport::{Server, server::TcpIncoming};
use weirgate::{Builder, Node};
use weirgate_testkit::process::Process;

/// A server on a free port. It stops accepting when it is dropped.
pub(crate) struct App {
    pub(crate) address: SocketAddr,
    task: JoinHandle<()>,
}

impl App {
    /// [`routes`], with no Weirgate.
    pub(crate) async fn plain() -> Self {
        Self::serve(listener().await, routes)
    }

    /// [`routes`], behind the layer of a new node.
    pub(crate) async fn layered(builder: Builder) -> (Self, Node) {
        let listener = listener().await;
        let node = builder.advertise(listener.local_addr().unwrap()).start().await.unwrap();
        (Self::serve(listener, |address| routes(address).layer(node.inbound())), node)
    }

    /// gRPC's health service, behind the layer of a new node.
    pub(crate) async fn grpc(builder: Builder) -> (Self, Node) {
        let incoming = TcpIncoming::from(listener().await).with_nodelay(Some(true));
        let address = incoming.local_addr().unwrap();
        let node = builder.advertise(address).start().await.unwrap();
        let server = Server::builder().layer(node.inbound()).add_service(tonic_health::server::health_reporter().1);
        (Self { address, task: tokio::spawn(async { server.serve_with_incoming(incoming).await.unwrap() }) }, node)
    }

    pub(crate) fn serve(listener: TcpListener, router: impl FnOnce(SocketAddr) -> Router) -> Self {
        let address = listener.local_addr().unwrap();
        let service = router(address).into_make_service_with_connect_info::<SocketAddr>();
        Self { address, task: tokio::spawn(async { axum::serve(listener, service).await.unwrap() }) }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub(crate) async fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").await.unwrap()
}

pub(crate) fn routes(address: SocketAddr) -> Router {
    let own_headers = async |headers: HeaderMap| {
        let own = headers.iter().filter(|(name, _)| name.as_str().starts_with("weirgate"));
        own.map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())).collect::<Vec<_>>().join("\n")
    };
    Router::new()
        .route("/orders/{order}", get(async |Path(order): Path<String>| order))
        .route("/fail", any(StatusCode::INTERNAL_SERVER_ERROR))
        .route("/hang", any(std::future::pending::<()>))
        .route("/stream", get(async || Body::from_stream(stream::pending::<std::io::Result<Bytes>>())))
        .route("/headers", any(own_headers))
        .route("/where", any(async move |body: String| format!("{address}{body}")))
        .fallback(async || "anything")
}

/// The Python app, and its URL.
pub(crate) fn python() -> (Process, String) {
    let process = Process::start(Command::new("python3").args(["-c", include_str!("app.py")]));
    let url = format!("http://127.0.0.1:{}", process.line_after("listening on "));
    (process, url)
}

pub(crate) fn plain_client() -> Client<HttpConnector, Body> {
    Client::builder(TokioExecutor::new()).pool_idle_timeout(Duration::from_secs(2)).build_http()
}

pub(crate) async fn fetch(url: &str, headers: &[(&str, &str)]) -> Response<String> {
    let request = headers.iter().fold(Request::get(url), |request, (name, value)| request.header(*name, *value));
    whole(plain_client().request(request.body(Body::empty()).unwrap()).await.unwrap()).await
}

pub(crate) async fn status(url: &str) -> u16 {
    fetch(url, &[]).await.status().as_u16()
}

pub(crate) async fn whole<B: http_body::Body<Error: std::fmt::Debug>>(response: Response<B>) -> Response<String> {
    let (head, body) = response.into_parts();
    Response::from_parts(head, String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap())
}

/// Gets `url(0)` to `url(count - 1)` over 32 connections.
pub(crate) async fn load(count: usize, url: impl Fn(usize) -> String) {
    let next = AtomicUsize::new(0);
    let connection = async |_| {
        let client = plain_client();
        while let Some(serial) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|serial| *serial < count) {
            whole(client.get(url(serial).parse().unwrap()).await.unwrap()).await;
        }
    };
    join_all((0..32).map(connection)).await;
}
