//! Bodies, interim responses, and connections that end early.

use std::{
    io::{Read, Write},
    net::Shutdown,
    thread,
    time::Duration,
};

use weirgate_testkit::wait::until;

use crate::rig::{GET, OK, Rig};

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const EXPECTING: &str = "POST / HTTP/1.1\r\nHost: shop\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n";
const DENY_ALL: &str = "[rules.closed]\nkind = \"whitelist\"\ncallers = [\"billing\"]";

#[test]
fn the_app_decides_whether_to_continue() {
    let rig = Rig::new(&[]);
    for interim in ["HTTP/1.1 100 Continue\r\n\r\n", ""] {
        let (mut client, mut app, head) = rig.begin(EXPECTING);
        assert_eq!(head.get("expect"), Some("100-continue"));
        app.send(interim);
        assert_eq!(client.response().status(), 100);
        client.send("hi");
        assert_eq!(app.take(2), b"hi");
        app.send("HTTP/1.1 201 Created\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        assert_eq!(client.response().status(), 201);
    }
    let (mut client, mut app, _) = rig.begin(EXPECTING);
    app.send("HTTP/1.1 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
    let response = client.response();
    assert_eq!((response.status(), response.get("connection")), (401, Some("close")));
    assert!(client.has_ended() && app.has_ended());
}

#[test]
fn a_refusal_sends_no_100() {
    assert_eq!(Rig::with_rules(DENY_ALL, &[]).refusal(EXPECTING).status(), 403);
}

#[test]
fn early_hints_are_dropped_and_the_response_is_whole() {
    let (_, response) = Rig::new(&[]).exchange(GET, &format!("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n{OK}"));
    response.assert(200, "ok");
    assert_eq!(response.get("link"), None);
}

#[test]
fn events_arrive_as_sent_with_no_overall_timeout_and_the_app_sees_the_client_leave() {
    let timeouts = ["--response-timeout", "--stall-timeout", "--idle-timeout"].map(|flag| [flag, "900ms"]);
    let mut rig = Rig::new(timeouts.as_flattened());
    let (mut client, mut app, _) = rig.begin(GET);
    app.send(CHUNKED);
    assert_eq!(client.head().status(), 200);
    for n in 0..3 {
        thread::sleep(Duration::from_secs(1));
        app.send(format!("9\r\ndata: {n}\n\n\r\n"));
        assert_eq!(client.chunk(), format!("data: {n}\n\n").as_bytes());
    }
    drop(client);
    assert!(app.has_ended());
    assert_eq!(rig.counts(["requests", "failed"]), [1, 0]);
}

#[test]
fn both_bodies_stream_at_once_and_end_in_trailers() {
    let rig = Rig::new(&[]);
    let framing = "Transfer-Encoding: chunked\r\nTrailer: sum\r\n\r\n";
    let (mut client, mut app, mut seen) = rig.begin(format!("GET / HTTP/1.1\r\nHost: a\r\nTE: trailers\r\n{framing}"));
    assert_eq!((seen.get("te"), seen.get("connection")), (Some("trailers"), Some("TE")));
    app.send(format!("HTTP/1.1 200 OK\r\n{framing}"));
    let mut response = client.head();
    for _ in 0..3 {
        client.send("4\r\nping\r\n");
        assert_eq!(app.chunk(), b"ping");
        app.send("4\r\npong\r\n");
        assert_eq!(client.chunk(), b"pong");
    }
    client.send("0\r\nsum: up\r\n\r\n");
    app.read_body(&mut seen, false);
    app.send("0\r\nsum: down\r\n\r\n");
    client.read_body(&mut response, false);
    assert_eq!([seen.trailers, response.trailers], [[("sum".into(), "up".into())], [("sum".into(), "down".into())]]);
}

#[test]
fn a_side_that_does_not_read_holds_back_the_other() {
    let rig = Rig::new(&[]);
    let length = "Content-Length: 1000000000\r\n\r\n";
    let (client, mut app, _) = rig.begin(format!("POST / HTTP/1.1\r\nHost: a\r\n{length}"));
    app.send(format!("HTTP/1.1 200 OK\r\n{length}"));
    for mut sender in [client.stream(), app.stream()] {
        sender.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        let megabytes = (0..200).take_while(|_| sender.write_all(&vec![0; 1 << 20]).is_ok()).count();
        assert!(megabytes < 100, "{megabytes} MiB went in, and none came out");
    }
}

#[test]
fn memory_does_not_grow_with_a_body() {
    const MEBIBYTES: usize = 256;
    let rig = Rig::new(&[]);
    let peak_kib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", rig.sidecar.process.id())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    let (before, length) = (peak_kib(), format!("Content-Length: {}\r\n\r\n", MEBIBYTES << 20));
    let (mut client, mut app, _) = rig.begin(format!("POST / HTTP/1.1\r\nHost: a\r\n{length}"));
    app.send(format!("HTTP/1.1 200 OK\r\n{length}"));
    client.head();
    thread::scope(|scope| {
        for mut line in [client, app] {
            let mut stream = line.stream();
            scope.spawn(move || (0..MEBIBYTES).for_each(|_| stream.write_all(&vec![0; 1 << 20]).unwrap()));
            scope.spawn(move || (0..MEBIBYTES).for_each(|_| drop(line.take(1 << 20))));
        }
    });
    assert!(peak_kib() - before < 16 << 10, "it grew by {} KiB", peak_kib() - before);
}

#[test]
fn a_client_that_closes_its_half_gets_its_responses_and_leaves_no_descriptor() {
    let rig = Rig::new(&[]);
    let descriptors = || std::fs::read_dir(format!("/proc/{}/fd", rig.sidecar.process.id())).unwrap().count();
    let last = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok";
    let baseline = descriptors();
    for pause in [0, 1, 10, 100, 400] {
        let mut client = rig.connect();
        client.send(GET.repeat(2));
        client.stream().shutdown(Shutdown::Write).unwrap();
        for _ in 0..2 {
            let mut app = rig.app.accept();
            app.request();
            thread::sleep(Duration::from_millis(pause));
            app.send(last);
            assert_eq!(client.response().first_line, "HTTP/1.1 200 OK");
        }
        assert!(client.has_ended());
    }
    until("descriptors to return to their baseline", || (descriptors() <= baseline).then_some(()));
}

#[test]
fn a_client_that_gives_up_is_cancelled_and_the_app_sees_it() {
    let mut rig = Rig::new(&[]);
    let upload = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
    for (request, answer) in [(GET, ""), (upload, ""), (upload, CHUNKED)] {
        let (mut client, mut app, _) = rig.begin(request);
        if !answer.is_empty() {
            app.send(answer);
            client.head();
        }
        drop(client);
        assert!(app.has_ended(), "a broken upload must not look finished");
    }
    assert_eq!(rig.counts(["cancelled", "failed"]), [3, 0]);
}

#[test]
fn a_garbled_body_is_the_clients_fault() {
    let rig = Rig::new(&[]);
    let (mut client, mut app, _) = rig.begin("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
    client.ask("not a size\r\n").assert(400, "wrongly framed");
    assert!(app.has_ended());
}

#[test]
fn a_response_that_breaks_off_does_not_look_whole() {
    let mut rig = Rig::new(&[]);
    for request in [GET, "GET / HTTP/1.0\r\n\r\n"] {
        let (mut client, mut app, _) = rig.begin(request);
        app.send(format!("{CHUNKED}4\r\nsome\r\n"));
        drop(app);
        assert_eq!(client.head().status(), 200);
        let mut rest = Vec::new();
        let ended_cleanly = client.0.read_to_end(&mut rest).is_ok();
        assert_eq!(
            (&rest[..], ended_cleanly),
            if request == GET { (&b"4\r\nsome\r\n"[..], true) } else { (&b"some"[..], false) }
        );
    }
    assert_eq!(rig.counts(["failed"]), [2]);
}

#[test]
fn an_early_answer_to_a_large_upload_is_read() {
    let head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 30000000\r\n\r\n";
    let upload = || [head.as_bytes(), &vec![0; 30_000_000]].concat();
    let rig = Rig::new(&[]);
    for _ in 0..5 {
        let mut client = rig.connect();
        // Like many clients, this one reads nothing until it has written everything.
        let client = thread::spawn(move || client.ask(upload()));
        let mut app = rig.app.accept();
        app.head();
        app.take(100_000);
        app.send("HTTP/1.1 413 Content Too Large\r\nContent-Length: 7\r\n\r\ntoo big");
        drop(app);
        client.join().unwrap().assert(413, "too big");
    }
    assert_eq!(Rig::with_rules(DENY_ALL, &[]).refusal(upload()).status(), 403);
}

#[test]
fn a_connection_carries_on_after_pauses_at_any_point() {
    let rig = Rig::new(&[]);
    let (mut client, mut app, _) = rig.begin(GET);
    app.send(OK);
    client.response().assert(200, "ok");
    for part in ["\r\n", "POST /sl", "ow HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r", "\nh", "iGET /next HT"] {
        thread::sleep(Duration::from_millis(350));
        client.send(part);
    }
    let seen = app.request();
    assert_eq!((&*seen.first_line, seen.text()), ("POST /slow HTTP/1.1", "hi"));
    app.send(OK);
    client.response().assert(200, "ok");
    thread::sleep(Duration::from_millis(350));
    client.send("TP/1.1\r\nHost: a\r\n\r\n");
    assert_eq!(app.request().first_line, "GET /next HTTP/1.1");
}
