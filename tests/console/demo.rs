//! `weirgate demo`, from start to end.

use std::{
    fs,
    net::{SocketAddr, TcpListener, TcpStream},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;
use weirgate_testkit::{
    process::{Process, Signal},
    wait::until,
};

const BINARY: &str = env!("CARGO_BIN_EXE_weirgate");

pub(crate) struct Demo {
    process: Process,
    pub(crate) login_link: String,
    store: String,
    /// Where it makes its folder.
    temp: TempDir,
}

impl Demo {
    pub(crate) fn start() -> Self {
        let temp = TempDir::new().unwrap();
        // Settings that are meant for a real fleet, and that the demo must leave alone.
        let theirs = format!("sqlite:{}/theirs.db", temp.path().display());
        let settings = [("WEIRGATE_STORE", &*theirs), ("WEIRGATE_NAMESPACE", "live"), ("WEIRGATE_RULES", "none.toml")];
        let process = Process::start(
            Command::new(BINARY).args(["demo", "--listen", "0"]).envs(settings).env("TMPDIR", temp.path()),
        );
        Self { login_link: process.line_after("Log in at "), store: process.line_after("top --store "), process, temp }
    }

    /// What a command prints, with the demo's store.
    pub(crate) fn run(&self, arguments: &[&str]) -> String {
        let place = ["--store", &self.store, "--namespace", "default"];
        let output = Command::new(BINARY).args(arguments).args(place).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn rows(&self, arguments: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.run(arguments)).unwrap()
    }

    /// Tells whether the sidecar's port has closed.
    fn watch_sidecar(&self) -> impl Fn() -> bool + use<> {
        let listed = self.rows(&["instances", "--service", "catalog", "--json"]);
        let address: SocketAddr = listed[0]["address"].as_str().unwrap().parse().unwrap();
        let has_ended = move || TcpStream::connect(address).is_err();
        assert!(!has_ended());
        has_ended
    }
}

#[test]
fn the_demo_carries_real_requests_and_leaves_nothing_behind() {
    let mut demo = Demo::start();
    assert!(demo.login_link.starts_with("http://127.0.0.1:") && demo.login_link.contains("/#token=wg_"));
    let calls = [("web", "shoppers"), ("catalog", "web"), ("orders", "batch-export"), ("payments", "orders")];
    until("requests between the services", || {
        let rows = demo.rows(&["traffic", "--by", "service,caller", "--json"]);
        let is_served = |(service, caller): (&str, &str)| {
            rows.iter().any(|row| row["service"] == service && row["caller"] == caller && row["ok"].as_u64() > Some(0))
        };
        std::thread::sleep(std::time::Duration::from_millis(500));
        calls.into_iter().all(is_served).then_some(())
    });

    let has_ended = demo.watch_sidecar();
    demo.process.signal(Signal::INT);
    assert!(demo.process.exit().success());
    until("the sidecar to end", || has_ended().then_some(()));
    assert_eq!(fs::read_dir(demo.temp.path()).unwrap().count(), 0);
}

#[test]
fn the_sidecar_does_not_outlive_a_demo_that_is_killed() {
    let demo = Demo::start();
    let has_ended = demo.watch_sidecar();
    demo.process.signal(Signal::KILL);
    until("the sidecar to end", || has_ended().then_some(()));
}

#[test]
fn a_port_that_is_taken_is_named() {
    let (taken, temp) = (TcpListener::bind("127.0.0.1:0").unwrap(), TempDir::new().unwrap());
    let address = taken.local_addr().unwrap().to_string();
    let output = Command::new(BINARY).args(["demo", "--listen", &address]).env("TMPDIR", temp.path()).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("cannot listen on {address}")));
    assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 0);
}
