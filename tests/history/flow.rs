//! A real sidecar under a steady stream of requests.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Command, Output},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use serde_json::Value;
use weirgate_testkit::{
    sidecar::Sidecar,
    wait::{PATIENCE, until},
};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_weirgate");

pub(crate) struct Flow {
    pub(crate) sidecar: Sidecar,
    store: String,
    served: Arc<AtomicU64>,
    ending: Arc<AtomicBool>,
    client: JoinHandle<()>,
}

impl Flow {
    /// Returns once some of the traffic is in the store.
    pub(crate) fn start(store: &str) -> Self {
        let app = TcpListener::bind("127.0.0.1:0").unwrap();
        let upstream = format!("http://{}", app.local_addr().unwrap());
        thread::spawn(move || app.incoming().flatten().for_each(|stream| _ = thread::spawn(|| answer(stream))));
        // With the signal ignored, a limit on file size fails writes as a full disk does.
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' XFSZ; exec \"$@\"", "sh", BINARY, "sidecar", "--service", "orders"]);
        let sidecar = Sidecar::run(command.args(["--upstream", &upstream, "--store", store]));
        sidecar.wait_until_ready();

        let (served, ending) = (Arc::<AtomicU64>::default(), Arc::<AtomicBool>::default());
        let (address, count, end) = (sidecar.address, served.clone(), ending.clone());
        let client = thread::spawn(move || {
            while !end.load(SeqCst) {
                let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
                stream.set_read_timeout(Some(PATIENCE)).unwrap();
                stream.write_all(b"GET /orders/7 HTTP/1.1\r\nhost: orders\r\nconnection: close\r\n\r\n").unwrap();
                stream.read_to_string(&mut response).unwrap();
                assert!(response.starts_with("HTTP/1.1 200"), "{response}");
                count.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_millis(10));
            }
        });
        let flow = Self { sidecar, store: store.into(), served, ending, client };
        poll("the first counts", || flow.counted().filter(|count| *count > 0));
        flow
    }

    /// Keeps a fault in place for over a bucket and its flush. Every second of it must serve requests.
    pub(crate) fn keeps_flowing(&self) {
        for _ in 0..6 {
            let before = self.served.load(SeqCst);
            thread::sleep(Duration::from_secs(1));
            assert!(self.served.load(SeqCst) > before, "requests failed or waited");
        }
    }

    /// Checks that the store comes to hold exactly the requests served, and stays so through a shutdown.
    pub(crate) fn ends_exact(mut self) {
        self.ending.store(true, SeqCst);
        until("the client to end", || self.client.is_finished().then_some(()));
        let served = self.served.load(SeqCst);
        poll("all the counts", || self.counted().filter(|count| *count >= served));
        assert!(self.sidecar.stop().success());
        assert_eq!(self.counted(), Some(served));
        self.client.join().expect("no request fails");
    }

    pub(crate) fn counted(&self) -> Option<u64> {
        let output = weirgate(&["traffic", "--service", "orders", "--json", "--store", &self.store]);
        let rows: Vec<Value> = serde_json::from_slice(&output.stdout).ok()?;
        rows.iter().map(|row| row["ok"].as_u64()).sum()
    }
}

pub(crate) fn weirgate(words: &[&str]) -> Output {
    Command::new(BINARY).args(words).env_clear().output().unwrap()
}

/// [`until`], for a probe that starts a process.
fn poll<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    until(what, || {
        thread::sleep(Duration::from_millis(300));
        probe()
    })
}

fn answer(stream: TcpStream) {
    for _ in BufReader::new(&stream).lines().map_while(Result::ok).filter(String::is_empty) {
        let _ = (&stream).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n");
    }
}
