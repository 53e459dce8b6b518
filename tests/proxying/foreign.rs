//! Clients and servers that others wrote.

use std::process::Command;

use weirgate_testkit::{process::Process, sidecar::Sidecar};

use crate::{rig::State, tls::Identity};

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/proxying/peers");

/// One of the scripts in `peers` as an app, and a sidecar before it.
struct Served {
    sidecar: Sidecar,
    state: State,
    _app: Process,
}

fn serve(program: &str, script: &str, flags: &[&str]) -> Served {
    let app = Process::start(Command::new(program).args([&format!("{PEERS}/{script}"), "serve"]));
    let state = State::new();
    let sidecar = state.sidecar(&app.line_after("port "), flags);
    sidecar.wait_until_ready();
    Served { sidecar, state, _app: app }
}

fn run(program: &str, arguments: &[&str]) -> String {
    let mut process = Process::start(Command::new(program).args(arguments).env("no_proxy", "*"));
    assert!(process.exit().success(), "{program} {arguments:?}");
    process.output()
}

fn call(program: &str, script: &str, served: &Served) -> String {
    run(program, &[&format!("{PEERS}/{script}"), "call", &served.sidecar.address.to_string()])
}

#[test]
#[ignore = "needs curl, nghttp and node"]
fn curl_and_nghttp_reach_a_node_app_in_every_version() {
    let files = State::new();
    let identity = Identity::new(&files, "served");
    let (plain, secure) = (serve("node", "app.js", &[]), serve("node", "app.js", &identity.flags()));
    let upload = files.path("upload");
    std::fs::write(&upload, vec![b'x'; 3_000_000]).unwrap();
    let (http, https) = (plain.sidecar.url("/a"), format!("https://localhost:{}/a", secure.sidecar.address.port()));
    for (url, flag, version) in [
        (&http, "--http1.0", "1.0"),
        (&http, "--http1.1", "1.1"),
        (&http, "--http2", "1.1"),
        (&http, "--http2-prior-knowledge", "2"),
        (&https, "--http1.0", "1.0"),
        (&https, "--http1.1", "1.1"),
        (&https, "--http2", "2"),
    ] {
        let output = run("curl", &["-fsS", flag, "--cacert", &identity.cert, "-T", &upload, url]);
        assert_eq!(output, format!("PUT /a 3000000 via {version} weirgate\n"), "{flag} {url}");
    }
    for url in [&http, &https] {
        let output = run("nghttp", &["--no-verify-peer", "-m", "20", "-d", &upload, url]);
        assert_eq!(output.matches("POST /a 3000000 via 2 weirgate").count(), 20, "{output}");
    }
}

#[test]
#[ignore = "needs node"]
fn node_keeps_alive_on_both_sides_across_its_own_timeout() {
    // With the longer pool timeout, it is Node that closes the idle connections.
    std::thread::scope(|scope| {
        for pool in ["1s", "1m"] {
            scope.spawn(move || {
                let mut served = serve("node", "app.js", &["--pool-timeout", pool]);
                assert_eq!(call("node", "app.js", &served), "400 answered\n");
                assert!(served.sidecar.stop().success());
                assert_eq!(served.state.counts(["requests", "ok"]), [400, 400]);
            });
        }
    });
}

#[test]
#[ignore = "needs python3 with grpcio"]
fn grpcio_works_on_both_sides() {
    let served = serve("python3", "grpc_peer.py", &[]);
    assert!(call("python3", "grpc_peer.py", &served).contains("8 checks passed"));
}

#[test]
#[ignore = "needs python3 with websockets"]
fn websockets_works_on_both_sides() {
    let served = serve("python3", "websocket_peer.py", &[]);
    assert!(call("python3", "websocket_peer.py", &served).contains("closed with 4000 bye"));
}
