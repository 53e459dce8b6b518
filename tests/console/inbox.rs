//! Where the tests' alerts arrive: a webhook and a mail server, both on loopback.

use std::{
    process::Command,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{Router, routing::post};
use http::StatusCode;
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};
use weirgate_testkit::process::Process;

pub(crate) struct Hook {
    pub(crate) url: String,
    bodies: Arc<Mutex<Vec<Value>>>,
    _server: JoinSet<()>,
}

pub(crate) struct Mailbox {
    pub(crate) url: String,
    process: Process,
}

impl Hook {
    /// Its first answers, as many as `failures`, are 500.
    pub(crate) async fn start(failures: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/secret-path", listener.local_addr().unwrap());
        let (bodies, calls) = (Arc::<Mutex<Vec<Value>>>::default(), Arc::new(AtomicUsize::new(0)));
        let kept = Arc::clone(&bodies);
        let take = move |body: String| {
            let fails = calls.fetch_add(1, Ordering::Relaxed) < failures;
            kept.lock().unwrap().extend((!fails).then(|| serde_json::from_str::<Value>(&body).unwrap()));
            async move { if fails { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::NO_CONTENT } }
        };
        let mut server = JoinSet::new();
        server.spawn(async { axum::serve(listener, Router::new().route("/secret-path", post(take))).await.unwrap() });
        Self { url, bodies, _server: server }
    }

    /// The bodies that it has accepted.
    pub(crate) fn all(&self) -> Value {
        self.bodies.lock().unwrap().clone().into()
    }
}

impl Mailbox {
    /// `tls` is empty, or the files of a certificate and its key.
    pub(crate) fn start(tls: &[&str]) -> Self {
        let process = Process::start(Command::new("python3").args(["-c", include_str!("smtp.py")]).args(tls));
        Self { url: format!("smtp://127.0.0.1:{}", process.line_after("port ")), process }
    }

    pub(crate) fn all(&self) -> Value {
        let output = self.process.output();
        output.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("mail ")?).ok()).collect()
    }
}
