//! Redis servers: alone, behind sentinels, and in a cluster.

mod cluster;
mod sentinel;

use std::{fs, net::TcpListener, path::Path, process::Command};

pub use cluster::RedisCluster;
use redis::{FromRedisValue, RedisResult};
pub use sentinel::RedisSentinels;
use tempfile::TempDir;

use crate::{
    process::{Process, Signal},
    wait::{PATIENCE, until},
};

/// A server on a free port of loopback. It saves nothing.
pub struct RedisServer {
    process: Process,
    program: String,
    settings: String,
    port: u16,
    folder: TempDir,
}

impl RedisServer {
    /// Starts `redis-server`.
    pub fn start() -> Self {
        Self::with("")
    }

    /// Starts `redis-server` with more lines of configuration, in which `{port}` stands for its port.
    pub fn with(settings: &str) -> Self {
        Self::of("redis-server", settings)
    }

    /// Starts another program that takes the same configuration.
    pub fn of(program: &str, settings: &str) -> Self {
        until("a free port", || {
            let (port, folder) = (free_port(), TempDir::new().expect("a folder for the server"));
            let process = launch(program, settings, port, folder.path())?;
            Some(Self { process, program: program.into(), settings: settings.into(), port, folder })
        })
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// The path of its Unix socket.
    pub fn socket(&self) -> String {
        format!("{}/redis.sock", self.folder.path().display())
    }

    /// Runs a command that must succeed, such as `["HSET", key, field, value]`.
    pub fn run(&self, command: &[&str]) {
        self.query::<redis::Value>(command);
    }

    /// Runs a command that must succeed, and converts its reply.
    pub fn query<T: FromRedisValue>(&self, command: &[&str]) -> T {
        self.try_query(command).unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }

    /// Runs a command.
    pub fn try_query<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        let mut connection = redis::Client::open(format!("redis+unix://{}", self.socket()))?.get_connection()?;
        connection.set_read_timeout(Some(PATIENCE))?;
        redis::cmd(command[0]).arg(&command[1..]).query(&mut connection)
    }

    /// A field of `INFO`.
    pub fn info(&self, name: &str) -> String {
        // A sentinel closes all of a server's connections when it changes its role.
        let info: String = self.try_query(&["INFO"]).unwrap_or_else(|_| self.query(&["INFO"]));
        info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap_or_default().to_owned()
    }

    /// Freezes it. Connections stay open, and get no answer.
    pub fn pause(&self) {
        self.process.signal(Signal::STOP);
    }

    /// Ends a pause.
    pub fn resume(&self) {
        self.process.signal(Signal::CONT);
    }

    /// Kills it, if it is running.
    pub fn kill(&mut self) {
        if self.process.status().is_none() {
            self.process.signal(Signal::KILL);
            self.process.exit();
        }
    }

    /// Kills it, and starts it on the same port with no data.
    pub fn restart_empty(&mut self) {
        self.kill();
        let _ = fs::remove_file(self.folder.path().join("dump.rdb"));
        self.restart();
    }

    /// Kills it, and starts it on the same port with the data of its last `SAVE`.
    pub fn restart(&mut self) {
        self.kill();
        self.process = until("the port", || launch(&self.program, &self.settings, self.port, self.folder.path()));
    }
}

/// A port below those that the system hands out, so that no other socket takes it while its server is down. A cluster
/// member also uses the port 10,000 above.
fn free_port() -> u16 {
    let free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    until("a free port", || Some(fastrand::u16(12_000..22_000)).filter(|port| free(*port) && free(port + 10_000)))
}

/// Nothing, if the port was taken.
fn launch(program: &str, settings: &str, port: u16, folder: &Path) -> Option<Process> {
    let sentinel = settings.starts_with("sentinel");
    let storage = if sentinel { "" } else { "save \"\"\nrepl-diskless-sync-delay 0" };
    let (dir, settings) = (folder.display(), settings.replace("{port}", &port.to_string()));
    let config =
        format!("bind 127.0.0.1\nport {port}\ndir {dir}\nunixsocket {dir}/redis.sock\n{storage}\n{settings}\n");
    fs::write(folder.join("redis.conf"), config).expect("a configuration file");
    let mut command = Command::new(program);
    let mut process = Process::start(command.arg(folder.join("redis.conf")).args(sentinel.then_some("--sentinel")));
    until("the server to start", || {
        let (ended, output) = (process.status().is_some(), process.output());
        assert!(!ended || output.contains("already in use"), "{program} did not start");
        let ready = output.to_lowercase().contains("ready to accept connections") || output.contains("+monitor");
        (ended || ready).then_some(!ended)
    })
    .then_some(process)
}
