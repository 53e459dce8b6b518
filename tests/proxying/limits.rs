//! What a slow or silent peer can cost.

use std::{io::Write, process::Command, thread, time::Duration};

use weirgate_testkit::{sidecar::Sidecar, wait::until};

use crate::{
    line::Line,
    rig::{App, GET, OK, PROBE, Rig, State, WEIRGATE, metric, say_ok},
};

#[test]
fn a_head_that_drips_gets_408_and_a_silent_client_is_closed() {
    let rig = Rig::new(&["--head-timeout", "600ms"]);
    let (mut silent, mut dripping) = (rig.connect(), rig.connect());
    dripping.send("GET / HTTP/1.1\r\nX: ");
    let mut drip = dripping.stream();
    thread::spawn(move || {
        (0..1000).try_for_each(|_| drip.write_all(b"x").map(|()| thread::sleep(Duration::from_millis(50))))
    });
    dripping.response().assert(408, "--head-timeout");
    assert!(silent.has_ended());
}

#[test]
fn an_idle_connection_lasts_past_the_head_timeout_until_its_own() {
    let upstream = App::new().serve(say_ok);
    let state = State::new();
    let sidecar = state.sidecar(&upstream, &["--head-timeout", "500ms", "--idle-timeout", "3s"]);
    let mut client = Line::connect(sidecar.address);
    client.ask(GET).assert(200, "ok");
    thread::sleep(Duration::from_secs(1));
    client.ask(GET).assert(200, "ok");
    assert!(client.has_ended());
}

#[test]
fn a_hung_app_gets_504_and_counts_as_failed() {
    let mut rig = Rig::new(&["--response-timeout", "300ms"]);
    let (mut client, mut app, _) = rig.begin(GET);
    client.response().assert(504, "--response-timeout");
    assert!(app.has_ended());
    drop(client);
    assert_eq!(rig.counts(["failed"]), [1]);
}

#[test]
fn a_slow_upload_is_not_held_against_the_app_and_a_stalled_one_gets_408() {
    let mut rig = Rig::new(&["--response-timeout", "1s", "--stall-timeout", "3s"]);
    let post = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n";
    let (mut slow, mut app, _) = rig.begin(post);
    let (mut stalled, _other, _) = rig.begin(post);
    thread::sleep(Duration::from_millis(1300));
    slow.send("x");
    app.take(1);
    app.send(OK);
    slow.response().assert(200, "ok");
    stalled.response().assert(408, "--stall-timeout");
    drop((slow, stalled));
    assert_eq!(rig.counts(["failed"]), [0]);
}

#[test]
fn a_client_that_stops_reading_is_cut() {
    let mut rig = Rig::new(&["--stall-timeout", "300ms"]);
    let (_client, mut app, _) = rig.begin(GET);
    app.send("HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n");
    let error = (0..900).try_for_each(|_| app.stream().write_all(&vec![0; 1 << 20])).unwrap_err();
    assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock);
    assert_eq!(rig.counts(["cancelled"]), [1]);
}

#[test]
fn an_app_that_accepts_no_handshake_gets_504() {
    let (app, state) = (App::new(), State::new());
    let identity = crate::tls::Identity::new(&state, "app");
    let flags = ["--connect-timeout", "200ms", "--upstream-ca", &identity.cert];
    let sidecar = state.sidecar(&format!("https://{}", app.address()), &flags);
    Line::connect(sidecar.address).ask(GET).assert(504, "--connect-timeout");
}

#[test]
fn at_the_limit_busy_connections_stay_and_idle_ones_make_room() {
    let rig = Rig::new(&["--max-connections", "2"]);
    let (mut first, mut first_app, _) = rig.begin(GET);
    let (mut second, mut second_app, _) = rig.begin(GET);
    rig.refusal(GET).assert(503, "--max-connections");
    assert_eq!(metric(&rig.sidecar, "refused_connections_total"), 1);

    first_app.send(OK);
    first.response().assert(200, "ok");
    until("the idle connection to give way", || (rig.refusal(PROBE).status() == 200).then_some(()));
    assert!(first.has_ended());
    second_app.send(OK);
    second.response().assert(200, "ok");
}

#[test]
fn at_the_limit_a_stalled_upload_makes_room() {
    let rig = Rig::new(&["--max-connections", "1"]);
    let (mut stalled, mut app, _) = rig.begin("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\n");
    until("the stalled connection to give way", || (rig.refusal(PROBE).status() == 200).then_some(()));
    assert!(stalled.has_ended() && app.has_ended());
}

#[test]
fn running_out_of_descriptors_does_not_end_it() {
    let (upstream, state) = (App::new().serve(say_ok), State::new());
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -n 80 && exec \"$@\"", "sh", WEIRGATE, "sidecar"]);
    let sidecar = Sidecar::run(command.args(state.arguments(&upstream, &["--max-connections", "1000"])));
    let _silent: Vec<_> = (0..100).map(|_| Line::connect(sidecar.address)).collect();
    sidecar.process.line_after("cannot accept a connection");
    until("a request to be served", || (Line::connect(sidecar.address).ask(GET).status() == 200).then_some(()));
}
