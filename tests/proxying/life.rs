//! Start, health, drain, restart, and the app as a child.

use std::{
    net::{SocketAddr, TcpStream},
    process::Command,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use weirgate_testkit::{
    process::{Process, Signal},
    wait::until,
};

use crate::{
    line::Line,
    rig::{App, GET, OK, Rig, State, WEIRGATE, say_ok},
};

/// A port that nothing listens on, and that is held so that no other test is given it.
fn reserved_port() -> (tokio::net::TcpSocket, SocketAddr) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

fn await_instances(state: &State, expected: &[SocketAddr]) {
    let listed = || {
        state
            .query("instances")
            .iter()
            .map(|row| row["address"].as_str().unwrap().parse().unwrap())
            .collect::<Vec<SocketAddr>>()
    };
    until("the list of instances", || (listed() == expected).then_some(()));
}

#[test]
fn readiness_and_registration_follow_an_app_that_comes_late_and_dies() {
    let (state, (_held, address)) = (State::new(), reserved_port());
    state.set_rules("[rules.trip]\nkind = \"breaker\"\nconsecutive_failures = 3\nopen_for = \"1h\"");
    let sidecar = state.sidecar(&address.to_string(), &[]);
    let mut client = Line::connect(sidecar.address);
    client.ask(GET).assert(502, "refused");
    (0..5).for_each(|_| assert!(client.ask(GET).status() >= 502));
    assert_eq!((sidecar.admin_get("/ready").0, sidecar.admin_get("/live").0), (503, 200));
    assert!(state.query("instances").is_empty());

    let app = App::on(address);
    sidecar.wait_until_ready();
    client.send(GET);
    let mut line = app.accept();
    line.request();
    line.send(OK);
    client.response().assert(200, "ok");
    await_instances(&state, &[sidecar.address]);

    drop(app);
    until("it to stop being ready", || (!sidecar.is_ready()).then_some(()));
    await_instances(&state, &[]);
}

#[test]
fn a_health_path_decides_readiness_and_is_not_counted() {
    static IS_WELL: AtomicBool = AtomicBool::new(false);
    let upstream = App::new().serve(|stream| {
        let mut line = Line::new(stream);
        assert_eq!(line.request().first_line, "GET /healthz?deep HTTP/1.1");
        line.send(format!("HTTP/1.0 {} Status\r\n\r\n", if IS_WELL.load(Relaxed) { 200 } else { 500 }));
    });
    let state = State::new();
    let mut sidecar = state.sidecar(&upstream, &["--health", "healthz?deep"]);
    assert!(!sidecar.is_ready() && sidecar.process.output().contains("answered 500"));
    for is_well in [true, false] {
        IS_WELL.store(is_well, Relaxed);
        until("readiness to follow", || (sidecar.is_ready() == is_well).then_some(()));
    }
    assert!(sidecar.stop().success());
    assert_eq!(state.counts(["requests"]), [0]);
}

#[test]
fn sigterm_deregisters_then_keeps_serving_then_drains_and_flushes() {
    let mut rig = Rig::new(&["--drain-delay", "4s"]);
    await_instances(&rig.state, &[rig.sidecar.address]);
    let (mut early, mut early_app, _) = rig.begin(GET);
    rig.sidecar.process.signal(Signal::TERM);
    until("it to stop being ready", || (!rig.sidecar.is_ready()).then_some(()));
    rig.exchange(GET, OK).1.assert(200, "ok");
    await_instances(&rig.state, &[]);

    until("the port to close", || TcpStream::connect(rig.sidecar.address).err());
    early_app.send(OK);
    let response = early.response();
    assert_eq!((response.status(), response.get("connection")), (200, Some("close")));
    drop(early);
    assert!(rig.sidecar.process.exit().success());
    assert_eq!(rig.state.counts(["requests", "ok"]), [2, 2]);
}

#[test]
fn a_drain_ends_at_its_deadline_or_at_a_second_signal() {
    for (deadline, second) in [("200ms", None), ("off", Some(Signal::INT))] {
        let mut rig = Rig::new(&["--drain-timeout", deadline]);
        let (mut client, _app, _) = rig.begin(GET);
        rig.sidecar.process.signal(Signal::TERM);
        rig.sidecar.process.line_after("leaving");
        second.into_iter().for_each(|signal| rig.sidecar.process.signal(signal));
        assert!(rig.sidecar.process.exit().success() && client.has_ended());
        assert_eq!(rig.state.counts(["cancelled"]), [1]);
    }
}

#[test]
fn restarts_under_load_fail_no_request_and_lose_no_count() {
    let (upstream, state) = (App::new().serve(say_ok), State::new());
    let sidecar = state.sidecar(&upstream, &["--threads", "2"]);
    let (address, admin) = (sidecar.address, sidecar.admin);
    let (answered, is_done) = (AtomicU64::new(0), AtomicBool::new(false));
    let load = |close: &str| {
        let request = format!("POST / HTTP/1.1\r\nHost: a\r\n{close}Content-Length: 2\r\n\r\nhi");
        let mut client = None;
        while !is_done.load(Relaxed) && answered.load(Relaxed) < 1_000_000 {
            let response = client.get_or_insert_with(|| Line::connect(address)).ask(&request);
            response.assert(200, "ok");
            answered.fetch_add(1, Relaxed);
            client.take_if(|_| response.get("connection") == Some("close"));
            thread::sleep(Duration::from_millis(1));
        }
    };
    let more_load = || {
        let goal = answered.load(Relaxed) + 500;
        until("more requests", || (answered.load(Relaxed) > goal).then_some(()));
    };
    let mut sidecar = thread::scope(|scope| {
        for close in ["", "Connection: close\r\n"].repeat(4) {
            scope.spawn(|| load(close));
        }
        // If this panics, its sidecar dies, and that ends the load.
        let mut sidecar = sidecar;
        let (listen, admin) = (address.to_string(), admin.to_string());
        for _ in 0..3 {
            more_load();
            let next = state.sidecar(&upstream, &["--threads", "2", "--listen", &listen, "--admin", &admin]);
            assert!(std::mem::replace(&mut sidecar, next).stop().success());
            assert!(sidecar.is_ready());
        }
        more_load();
        await_instances(&state, &[address]);
        is_done.store(true, Relaxed);
        sidecar
    });
    assert!(sidecar.stop().success());
    println!("{answered:?} requests");
    assert_eq!(state.counts(["requests", "ok"]), [answered.into_inner(); 2]);
}

#[test]
fn the_app_as_a_child_gets_signals_is_stopped_after_the_drain_and_gives_its_status() {
    let script = "trap 'echo got HUP' HUP; trap 'echo got TERM; exit 7' TERM; echo trapping; for _ in $(seq 600); do sleep 0.1; done";
    let mut rig = Rig::new(&["--", "sh", "-c", script]);
    rig.sidecar.process.line_after("trapping");
    rig.sidecar.process.signal(Signal::HUP);
    rig.sidecar.process.line_after("got HUP");

    let (mut client, mut app, _) = rig.begin(GET);
    rig.sidecar.process.signal(Signal::TERM);
    until("the port to close", || TcpStream::connect(rig.sidecar.address).err());
    thread::sleep(Duration::from_millis(300));
    assert!(!rig.sidecar.process.output().contains("got TERM"));
    app.send(OK);
    client.response().assert(200, "ok");
    assert_eq!(rig.sidecar.process.exit().code(), Some(7));
}

#[test]
fn the_sidecar_ends_with_its_app() {
    let (state, app) = (State::new(), App::new());
    for (script, status) in [("exit 0", 0), ("exit 3", 3), ("kill -KILL $$", 137)] {
        let mut sidecar = state.sidecar(&app.address().to_string(), &["--", "sh", "-c", script]);
        assert_eq!(sidecar.process.exit().code(), Some(status));
    }
}

#[test]
fn what_cannot_work_is_refused_at_the_start_with_its_cause() {
    let rig = Rig::new(&[]);
    let (taken, any) = (rig.sidecar.address.to_string(), "127.0.0.1:0");
    for (flags, cause) in [
        (&["--listen", &taken, "--service", "other"][..], "already in use"),
        (&["--listen", &taken, "--upstream", &taken], "the sidecar's own address"),
        (&["--listen", any, "--upstream", "http://127.0.0.1:1/base"], "only a host and a port"),
        (&["--listen", any, "--egress", "0.0.0.0:0"], "must be on loopback"),
        (&["--listen", any, "--upgrade", "H2C"], "unseen by the rules"),
        (&["--listen", any, "--tls-cert", "/no/cert", "--tls-key", "/no/key"], "/no/cert: cannot read"),
        (&["--listen", any, "--upstream-name", "app"], "not https"),
        (&["--listen", any, "--", "/no/app"], "cannot start \"/no/app\""),
    ] {
        let arguments = rig.state.arguments(&rig.app.address().to_string(), flags);
        let mut process = Process::start(Command::new(WEIRGATE).arg("sidecar").args(arguments));
        assert!(!process.exit().success() && process.output().contains(cause), "{flags:?}");
    }
}

#[test]
fn the_json_log_has_a_line_for_each_request_and_no_query() {
    let mut rig = Rig::new(&["--log-format", "JSON", "--access-log"]);
    rig.exchange("GET /a\"b?key=secret HTTP/1.1\r\nHost: a\r\n\r\n", OK);
    assert!(rig.sidecar.admin.ip().is_loopback() && rig.sidecar.stop().success());
    let log = rig.sidecar.process.output();
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["path"] == "/a\"b").unwrap();
    assert!(
        line["method"] == "GET" && line["status"] == 200 && line["bytes"] == 2 && !log.contains("secret"),
        "{line}"
    );
}
