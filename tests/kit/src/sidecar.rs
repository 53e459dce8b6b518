//! The sidecar, as a process.

use std::{
    ffi::OsStr,
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    process::{Command, ExitStatus},
};

use tempfile::TempDir;

use crate::{
    process::{Process, Signal},
    wait::{PATIENCE, until},
};

/// A running `weirgate sidecar`, killed on drop.
///
/// Unless its flags say otherwise, it listens on free loopback ports, has a state folder of its own, and drains with no
/// delay.
pub struct Sidecar {
    /// Where callers connect.
    pub address: SocketAddr,
    /// Its admin port.
    pub admin: SocketAddr,
    /// For its log and signals.
    pub process: Process,
    _state: TempDir,
}

impl Sidecar {
    /// Runs `binary sidecar FLAGS...`, and waits until it is ready. The flags name `--service` and `--upstream`.
    pub fn start(binary: impl AsRef<OsStr>, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        let sidecar = Self::spawn(binary, flags);
        sidecar.wait_until_ready();
        sidecar
    }

    /// Like [`Sidecar::start`], but waits only until it listens.
    pub fn spawn(binary: impl AsRef<OsStr>, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        Self::run(Command::new(binary).arg("sidecar").args(flags))
    }

    /// Runs a command that becomes a sidecar, and waits until it listens.
    pub fn run(command: &mut Command) -> Self {
        let state = TempDir::new().expect("a state folder");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"WEIRGATE_")) {
            command.env_remove(name);
        }
        command.envs([("WEIRGATE_LISTEN", "127.0.0.1:0"), ("WEIRGATE_ADMIN", "0"), ("WEIRGATE_DRAIN_DELAY", "0s")]);
        let mut process = Process::start(command.env("WEIRGATE_STATE_DIR", state.path()));
        until("the sidecar to listen", || {
            let has_ended = process.status().is_some();
            let listens = process.output().contains("admin on ");
            assert!(listens || !has_ended, "the sidecar ended as it started");
            listens.then_some(())
        });
        let [address, admin] = ["listening on ", "admin on "].map(|marker| logged(&process, marker));
        Self { address, admin, process, _state: state }
    }

    /// Its egress port, if it was given `--egress 0`.
    pub fn egress(&self) -> SocketAddr {
        logged(&self.process, "egress on ")
    }

    /// The URL of `path` through the sidecar.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The status and body of `path` on the admin port.
    pub fn admin_get(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.admin).expect("the admin port");
        stream.set_read_timeout(Some(PATIENCE)).expect("a timeout");
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).expect("a request to the admin port");
        let mut response = String::new();
        stream.read_to_string(&mut response).expect("a response from the admin port");
        let (head, body) = response.split_once("\r\n\r\n").expect("a whole head");
        (head[9..12].parse().expect("a status"), body.to_owned())
    }

    /// Whether `/ready` says so.
    pub fn is_ready(&self) -> bool {
        self.admin_get("/ready").0 == 200
    }

    /// Waits until `/ready` says so.
    pub fn wait_until_ready(&self) {
        until("the sidecar to be ready", || self.is_ready().then_some(()));
    }

    /// Sends SIGTERM, and waits for it to drain, flush and exit.
    pub fn stop(&mut self) -> ExitStatus {
        self.process.signal(Signal::TERM);
        self.process.exit()
    }
}

/// The address after `marker`, in a text or JSON log.
fn logged(process: &Process, marker: &str) -> SocketAddr {
    process.line_after(marker).split('"').next().and_then(|text| text.parse().ok()).expect("an address")
}
