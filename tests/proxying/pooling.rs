//! Connections to the app.

use std::os::unix::net::UnixListener;

use crate::{
    line::Line,
    rig::{GET, OK, Rig, State},
};

/// A client, and a connection to the app that is back in the pool.
fn warm(rig: &Rig) -> (Line, Line) {
    let (mut client, mut app, _) = rig.begin(GET);
    app.send(OK);
    client.response().assert(200, "ok");
    (client, app)
}

#[test]
fn clients_share_a_pooled_connection_until_it_idles() {
    let rig = Rig::new(&[]);
    let (_, mut app) = warm(&rig);
    for _ in 0..3 {
        let mut client = rig.connect();
        client.send("GET / HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n");
        assert_eq!(app.request().get("connection"), None);
        app.send(OK);
        client.response().assert(200, "ok");
        assert!(client.has_ended());
    }
    let brief = Rig::new(&["--pool-timeout", "100ms"]);
    assert!(warm(&brief).1.has_ended());
}

#[test]
fn an_idempotent_request_on_a_closing_connection_is_sent_again_and_counted_once() {
    let mut rig = Rig::new(&[]);
    let (mut client, mut app) = warm(&rig);
    for request in [GET, "PUT /a HTTP/1.1\r\nHost: shop\r\nContent-Length: 2\r\n\r\nhi"] {
        client.send(request);
        let first = app.request();
        drop(app);
        app = rig.app.accept();
        assert_eq!(app.request(), first);
        app.send(OK);
        client.response().assert(200, "ok");
    }
    drop(client);
    assert_eq!(rig.counts(["requests", "ok"]), [3, 3]);
}

#[test]
fn a_request_is_sent_again_only_once() {
    let rig = Rig::new(&[]);
    let (mut client, mut app) = warm(&rig);
    client.send(GET);
    app.request();
    drop(app);
    rig.app.accept().request();
    client.response().assert(502, "closed");
    assert!(rig.app.try_accept().is_none());
}

#[test]
fn a_written_post_or_a_half_answered_get_is_never_sent_twice() {
    let rig = Rig::new(&[]);
    for (request, answer) in [("POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 2\r\n\r\nhi", ""), (GET, "HTTP/1.1 2")]
    {
        let (mut client, mut app) = warm(&rig);
        client.send(request);
        app.request();
        app.send(answer);
        drop(app);
        client.response().assert(502, "closed");
        assert!(rig.app.try_accept().is_none());
    }
}

#[test]
fn a_connection_that_was_signed_in_serves_nobody_else() {
    let rig = Rig::new(&[]);
    for offer in ["", "Connection: Upgrade\r\nUpgrade: websocket\r\n"] {
        let request = format!("GET / HTTP/1.1\r\nHost: shop\r\nAuthorization: Negotiate abc\r\n{offer}\r\n");
        let (mut client, mut app, _) = rig.begin(request);
        app.send(OK);
        client.response().assert(200, "ok");
        app.stream().set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
        assert!(app.has_ended());
    }
}

#[test]
fn bytes_beyond_a_response_are_not_given_to_the_next_client() {
    let rig = Rig::new(&[]);
    let (mut client, mut app, _) = rig.begin(GET);
    app.send(format!("{OK}HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nsecret"));
    client.response().assert(200, "ok");
    assert!(app.has_ended());
    warm(&rig);
}

#[test]
fn the_app_may_be_on_a_unix_socket() {
    let state = State::new();
    let listener = UnixListener::bind(state.path("app.sock")).unwrap();
    let sidecar = state.sidecar(&format!("unix:{}", state.path("app.sock")), &[]);
    let mut client = Line::connect(sidecar.address);
    client.send(GET);
    let lines = listener.incoming().map(|stream| Line::over(stream.unwrap()));
    let mut app = lines.filter_map(|mut line| (!line.has_ended()).then_some(line)).take(1).last().unwrap();
    assert_eq!(app.request().get("host"), Some("shop"));
    app.send(OK);
    client.response().assert(200, "ok");
}
