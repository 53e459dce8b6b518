//! The app's own calls.

use std::net::TcpStream;

use weirgate_testkit::{process::Signal, wait::until};

use crate::{
    line::Line,
    rig::{App, GET, OK, PROBE, Rig, metric, say_ok},
};

fn rig() -> (Rig, Line) {
    let rig = Rig::new(&["--egress", "0"]);
    let egress = Line::connect(rig.sidecar.egress());
    (rig, egress)
}

#[test]
fn a_service_is_called_by_name_and_learns_the_caller() {
    let (rig, mut egress) = rig();
    let app = App::new();
    let _payments = rig.state.sidecar(&app.address().to_string(), &["--service", "payments"]);
    // The sidecar before it answers this itself, so the app sees nothing of the wait.
    let probe = "OPTIONS http://default.payments.weirgate/ HTTP/1.1\r\nHost: a\r\nMax-Forwards: 0\r\n\r\n";
    until("the service to be known", || (egress.ask(probe).status() == 200).then_some(()));
    for start in ["GET http://payments/a%2Fb?c HTTP/1.1\r\nHost: other", "GET /a%2Fb?c HTTP/1.1\r\nHost: payments"] {
        egress.send(format!("{start}\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"));
        let mut app = app.accept();
        let seen = app.request();
        assert_eq!((&*seen.first_line, seen.text()), ("GET /a%2Fb?c HTTP/1.1", "hi"));
        assert_eq!(
            [seen.get("host"), seen.get("weirgate-caller"), seen.get("weirgate-token")],
            [Some("payments"), Some("shop"), None]
        );
        app.send("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok");
        egress.response().assert(200, "ok");
    }
}

#[test]
fn another_host_gets_no_token_and_nothing_of_this_hop() {
    let ((_rig, mut egress), host) = (rig(), App::new());
    let hop = "Proxy-Connection: keep-alive\r\nProxy-Authorization: Basic eA==\r\nConnection: x-hop\r\nX-Hop: 1";
    egress.send(format!("GET http://{}/ HTTP/1.1\r\nHost: a\r\n{hop}\r\n\r\n", host.address()));
    let mut app = host.accept();
    let mut names: Vec<_> = app.request().fields.into_iter().map(|(name, _)| name.to_lowercase()).collect();
    names.sort();
    assert_eq!(names, ["host", "via"]);
    app.send(OK);
    egress.response().assert(200, "ok");
}

#[test]
fn spelling_and_expect_pass_as_on_the_main_port() {
    let ((_rig, mut egress), host) = (rig(), App::new());
    let fields = "SOAPAction: go\r\nExpect: 100-continue\r\nContent-Length: 2";
    egress.send(format!("POST / HTTP/1.1\r\nHost: {}\r\n{fields}\r\n\r\n", host.address()));
    let mut app = host.accept();
    assert!(app.head().fields.contains(&("SOAPAction".into(), "go".into())));
    app.send("HTTP/1.1 100 Continue\r\n\r\n");
    assert_eq!(egress.response().status(), 100);
    egress.send("hi");
    assert_eq!(app.take(2), b"hi");
    app.send("HTTP/1.1 200 Fine\r\nX-AuthCode: 7\r\nContent-Length: 0\r\n\r\n");
    let response = egress.response();
    assert!(response.first_line == "HTTP/1.1 200 Fine" && response.fields.contains(&("X-AuthCode".into(), "7".into())));
}

#[test]
fn a_post_goes_to_another_instance_when_one_refuses_the_connection() {
    let (rig, mut egress) = rig();
    let upstream = App::new().serve(say_ok);
    let [living, dead] =
        [(); 2].map(|()| rig.state.sidecar(&upstream, &["--service", "payments", "--heartbeat-ttl", "5m"]));
    let post = "POST / HTTP/1.1\r\nHost: default.payments.weirgate\r\nContent-Length: 2\r\n\r\nhi";
    until("both instances to be in use", || {
        egress.ask(post);
        [&living, &dead].iter().all(|instance| metric(instance, "connections") > 0).then_some(())
    });
    drop(dead);
    // By the end of a round trip, the sidecar has seen its pooled connection close.
    rig.refusal(PROBE);
    (0..10).for_each(|_| egress.ask(post).assert(200, "ok"));
}

#[test]
fn connect_opens_a_tunnel() {
    let ((rig, _), host) = (rig(), App::new());
    for version in ["1.0", "1.1"] {
        let mut egress = Line::connect(rig.sidecar.egress());
        egress.send(format!("CONNECT {0} HTTP/{version}\r\nHost: {0}\r\n\r\nhello", host.address()));
        let mut app = host.accept();
        app.send("back");
        assert_eq!((egress.head().status(), egress.take(4), app.take(5)), (200, b"back".into(), b"hello".into()));
        drop(app);
        assert!(egress.has_ended());
    }
}

#[test]
fn a_call_that_cannot_be_made_says_why() {
    let (rig, _) = rig();
    let own = rig.sidecar.egress();
    let circled = ["1.1 weirgate"; 16].join(", ");
    for (request, status, cause) in [
        (format!("GET / HTTP/1.1\r\nHost: {own}"), 508, "leads back"),
        (format!("GET / HTTP/1.1\r\nHost: shop\r\nVia: {circled}"), 508, "leads back"),
        ("GET / HTTP/1.1\r\nHost: default.nobody.weirgate".into(), 503, "no live instance"),
        ("GET / HTTP/1.0".into(), 400, "names no host"),
        (format!("GET / HTTP/1.1\r\nHost: {}", own.port()), 502, "names no host"),
        ("CONNECT shop HTTP/1.0".into(), 400, "HOST:PORT"),
    ] {
        Line::connect(own).ask(format!("{request}\r\n\r\n")).assert(status, cause);
    }
}

#[test]
fn a_request_in_the_drain_can_still_call_out() {
    let ((mut rig, _), host) = (rig(), App::new());
    let (mut client, mut app, _) = rig.begin(GET);
    rig.sidecar.process.signal(Signal::TERM);
    until("the port to close", || TcpStream::connect(rig.sidecar.address).err());

    let mut egress = Line::connect(rig.sidecar.egress());
    egress.send(format!("GET / HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", host.address()));
    let mut callee = host.accept();
    callee.request();
    callee.send(OK);
    egress.response().assert(200, "ok");
    app.send(OK);
    client.response().assert(200, "ok");
    drop(client);
    assert!(rig.sidecar.process.exit().success());
}
