//! A store of the test's own, and the binary and nodes that use it.

use std::{
    fs,
    process::{Command, Output},
    time::Duration,
};

use serde_json::Value;
use tempfile::TempDir;
use weirgate::{Builder, Filter, Node};
use weirgate_testkit::{redis::RedisServer, sidecar::Sidecar, wait::eventually};

const BINARY: &str = env!("CARGO_BIN_EXE_weirgate");
/// A heartbeat that lets a test see an instance expire, and that a busy machine can still keep up.
pub(crate) const PULSE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(3));

pub(crate) struct Rig {
    pub(crate) url: String,
    pub(crate) redis: Option<RedisServer>,
    pub(crate) folder: TempDir,
}

impl Rig {
    pub(crate) fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite:{}", folder.path().join("store.db").display()), redis: None, folder }
    }

    pub(crate) fn redis() -> Self {
        let redis = RedisServer::start();
        Self { url: redis.url(), redis: Some(redis), folder: TempDir::new().unwrap() }
    }

    pub(crate) fn server(&mut self) -> &mut RedisServer {
        self.redis.as_mut().unwrap()
    }

    pub(crate) fn node(&self, service: &str) -> Builder {
        Node::builder(service).store(&self.url).state_dir(self.folder.path())
    }

    pub(crate) fn sidecar(&self, service: &str, upstream: &str, flags: &[&str]) -> Sidecar {
        let own = ["--service", service, "--upstream", upstream, "--store", &self.url];
        tokio::task::block_in_place(|| Sidecar::start(BINARY, own.iter().chain(flags)))
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Runs `weirgate WORDS` in the test's folder.
    pub(crate) fn try_run(&self, words: &str) -> Output {
        let mut command = Command::new(BINARY);
        command.env_clear().env("WEIRGATE_STORE", &self.url).env("USER", "tester").current_dir(self.folder.path());
        tokio::task::block_in_place(|| command.args(words.split_whitespace()).output().unwrap())
    }

    pub(crate) fn run(&self, words: &str) -> String {
        let output = self.try_run(words);
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What a command that must fail says.
    pub(crate) fn refusal(&self, words: &str) -> String {
        let output = self.try_run(words);
        assert!(!output.status.success(), "{words} worked");
        String::from_utf8(output.stderr).unwrap()
    }

    pub(crate) fn json(&self, words: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{words} --json"))).unwrap()
    }

    /// Each row of a command's JSON, as its `fields` with spaces between, in order.
    pub(crate) fn rows(&self, words: &str, fields: &[&str]) -> Vec<String> {
        columns(&self.json(words), fields)
    }

    pub(crate) fn apply(&self, service: &str, rules: &str) {
        self.write("rules.toml", &format!("[rules]\n{rules}"));
        self.run(&format!("rules apply rules.toml --service {service}"));
    }
}

pub(crate) fn columns(rows: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let row = |row: &Value| fields.iter().map(|field| text(&row[field])).collect::<Vec<_>>().join(" ");
    let mut rows: Vec<String> = rows.as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}

/// Waits until `node` knows exactly `count` instances of `service`.
pub(crate) async fn sees(node: &Node, service: &str, count: usize) {
    let filter = Filter::default().service(service);
    eventually(&format!("{count} of {service}"), async || (node.lookup(&filter).await.len() == count).then_some(()))
        .await;
}
