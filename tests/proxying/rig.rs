//! A sidecar with the test on both sides of it: as the client, and as the app.

use std::{
    io::ErrorKind,
    net::{SocketAddr, TcpListener, TcpStream},
    process::Command,
};

use tempfile::TempDir;
use weirgate_testkit::{sidecar::Sidecar, wait::until};

use crate::line::{Line, Message};

pub(crate) const WEIRGATE: &str = env!("CARGO_BIN_EXE_weirgate");
pub(crate) const GET: &str = "GET / HTTP/1.1\r\nHost: shop\r\n\r\n";
/// A request that passes the rules and is then answered by the sidecar itself.
pub(crate) const PROBE: &str = "OPTIONS / HTTP/1.1\r\nHost: shop\r\nMax-Forwards: 0\r\n\r\n";
pub(crate) const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

pub(crate) struct Rig {
    pub(crate) sidecar: Sidecar,
    pub(crate) app: App,
    pub(crate) state: State,
}

/// A listener whose connections the test answers itself.
pub(crate) struct App(pub(crate) TcpListener);

/// A state folder, and with it a store, that outlives its sidecars.
pub(crate) struct State(pub(crate) TempDir);

impl Rig {
    pub(crate) fn new(flags: &[&str]) -> Self {
        Self::with_rules("", flags)
    }

    pub(crate) fn with_rules(rules: &str, flags: &[&str]) -> Self {
        let (app, state) = (App::new(), State::new());
        state.set_rules(rules);
        let sidecar = state.sidecar(&app.address().to_string(), flags);
        sidecar.wait_until_ready();
        Self { sidecar, app, state }
    }

    pub(crate) fn connect(&self) -> Line {
        Line::connect(self.sidecar.address)
    }

    /// Sends `request` on a new connection. Gives the client's line, the app's, and the head that the app got.
    pub(crate) fn begin(&self, request: impl AsRef<[u8]>) -> (Line, Line, Message) {
        let mut client = self.connect();
        client.send(request);
        let mut app = self.app.accept();
        let head = app.head();
        (client, app, head)
    }

    /// Gives the request as the app got it, and the response as the client did.
    pub(crate) fn exchange(&self, request: &str, response: &str) -> (Message, Message) {
        let (mut client, mut app, mut seen) = self.begin(request);
        app.read_body(&mut seen, false);
        app.send(response);
        drop(app);
        let response = client.response();
        until("the app's connection to close", || self.is_quiet().then_some(()));
        (seen, response)
    }

    /// The response to a request that must not reach the app.
    pub(crate) fn refusal(&self, request: impl AsRef<[u8]>) -> Message {
        let mut client = self.connect();
        client.send(request);
        let response = client.response();
        assert!(self.app.try_accept().is_none(), "the request reached the app");
        response
    }

    /// Stops the sidecar, and gives the counts in the store under `outcomes`.
    pub(crate) fn counts<const N: usize>(&mut self, outcomes: [&str; N]) -> [u64; N] {
        assert!(self.sidecar.stop().success());
        self.state.counts(outcomes)
    }

    /// A round trip through the sidecar's one worker, after which it has seen all that happened before.
    fn is_quiet(&self) -> bool {
        let mut line = self.connect();
        line.send("CONNECT shop:1 HTTP/1.1\r\nHost: shop\r\n\r\n");
        line.head().status() == 501
    }
}

impl App {
    pub(crate) fn new() -> Self {
        Self::on("127.0.0.1:0".parse().unwrap())
    }

    pub(crate) fn on(address: SocketAddr) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub(crate) fn accept(&self) -> Line {
        Line::new(self.accept_stream())
    }

    pub(crate) fn accept_stream(&self) -> TcpStream {
        until("a connection to the app", || self.try_accept())
    }

    /// The next connection that sends something. Health checks send nothing.
    pub(crate) fn try_accept(&self) -> Option<TcpStream> {
        loop {
            match self.0.accept() {
                Ok((stream, _)) => {
                    stream.set_nonblocking(false).unwrap();
                    if matches!(stream.peek(&mut [0]), Ok(1)) {
                        return Some(stream);
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
                Err(error) => panic!("{error}"),
            }
        }
    }

    /// Runs `serve` on a thread of its own for each connection, until the tests end.
    pub(crate) fn serve(self, serve: impl Fn(TcpStream) + Clone + Send + 'static) -> String {
        let address = self.address().to_string();
        self.0.set_nonblocking(false).unwrap();
        std::thread::spawn(move || {
            for (stream, serve) in self.0.incoming().flatten().zip(std::iter::repeat(serve)) {
                std::thread::spawn(move || serve(stream));
            }
        });
        address
    }
}

impl State {
    pub(crate) fn new() -> Self {
        let state = Self(TempDir::new().unwrap());
        state.set_rules("");
        state
    }

    pub(crate) fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub(crate) fn set_rules(&self, rules: &str) {
        std::fs::write(self.path("next.toml"), rules).unwrap();
        std::fs::rename(self.path("next.toml"), self.path("rules.toml")).unwrap();
    }

    /// The arguments of a sidecar with one worker and a pool that keeps its connections, unless `flags` say otherwise.
    pub(crate) fn arguments(&self, upstream: &str, flags: &[&str]) -> Vec<String> {
        let (folder, rules) = (self.path(""), self.path("rules.toml"));
        let defaults = [
            ["--service", "shop"],
            ["--upstream", upstream],
            ["--state-dir", &folder],
            ["--rules", &rules],
            ["--threads", "1"],
            ["--pool-timeout", "1m"],
        ];
        let defaults = defaults.into_iter().filter(|[name, _]| !flags.contains(name)).flatten();
        defaults.chain(flags.iter().copied()).map(String::from).collect()
    }

    pub(crate) fn sidecar(&self, upstream: &str, flags: &[&str]) -> Sidecar {
        Sidecar::spawn(WEIRGATE, self.arguments(upstream, flags))
    }

    pub(crate) fn query(&self, command: &str) -> Vec<serde_json::Value> {
        let arguments = [command, "--service", "shop", "--json", "--state-dir", &self.path("")];
        let output = Command::new(WEIRGATE).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub(crate) fn counts<const N: usize>(&self, outcomes: [&str; N]) -> [u64; N] {
        let rows = self.query("traffic");
        outcomes.map(|outcome| rows.iter().map(|row| row[outcome].as_u64().unwrap()).sum())
    }
}

/// An app that answers every request with [`OK`].
pub(crate) fn say_ok(stream: TcpStream) {
    let mut line = Line::new(stream);
    while !line.has_ended() {
        line.request();
        line.send(OK);
    }
}

/// The value of one of the sidecar's own metrics.
pub(crate) fn metric(sidecar: &Sidecar, name: &str) -> usize {
    let (_, page) = sidecar.admin_get("/metrics");
    let prefix = format!("weirgate_sidecar_{name} ");
    page.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).expect("the metric")
}
