//! Where one HTTP/1 message ends and the next begins.

use std::{io::Read, thread};

use crate::rig::{GET, OK, Rig};

const CHUNKED: &str = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
const CLOSED: &str = "[rules.off]\nkind = \"degrade\"\nroute = \"/closed\"";

#[test]
fn chunks_that_parsers_could_read_differently_end_the_connection() {
    let rig = Rig::new(&[]);
    let long = format!("1;{}\r\na\r\n0\r\n\r\n", "x".repeat(20_000));
    for body in [
        "1\na\r\n0\r\n\r\n",
        "1;x\ny\r\na\r\n0\r\n\r\n",
        "1;x\ry\r\na\r\n0\r\n\r\n",
        "1\r\na\n0\r\n\r\n",
        "1\r\nabc0\r\n\r\n",
        "\r\n\r\n",
        " 1\r\na\r\n0\r\n\r\n",
        "+1\r\na\r\n0\r\n\r\n",
        "0x1\r\na\r\n0\r\n\r\n",
        "1 1\r\na\r\n0\r\n\r\n",
        "10000000000000001\r\na\r\n0\r\n\r\n",
        "0\r\n\n",
        "0\r\nA: 1\n\r\n",
        "0\r\nGET /inner HTTP/1.1\r\n\r\n",
        &long,
    ] {
        let (mut client, mut app, _) = rig.begin(CHUNKED);
        client.ask(format!("{body}{GET}")).assert(400, "wrongly framed");
        let mut seen = String::new();
        let _ = app.0.read_to_string(&mut seen);
        assert!(["", "1\r\na\r\n"].contains(&&*seen), "{body:?} reached the app as {seen:?}");
        assert!(client.has_ended());
    }
}

#[test]
fn a_head_that_cannot_be_read_is_told_why() {
    let rig = Rig::new(&[]);
    let post = |fields: &str| format!("POST / HTTP/1.1\r\nHost: a\r\n{fields}\r\n\r\n");
    for (request, status, cause) in [
        (post("Content-Length:"), 400, "content-length"),
        (post("Content-Length: -1"), 400, "content-length"),
        (post("Content-Length: 1 1"), 400, "content-length"),
        (post("Content-Length: 1, 2"), 400, "content-length"),
        (post("Content-Length: 9223372036854775808"), 400, "content-length"),
        (post("Transfer-Encoding:"), 400, "transfer coding"),
        (post("Transfer-Encoding: xchunked"), 400, "transfer coding"),
        (post("Transfer-Encoding: chunked\r\nTransfer-Encoding: identity"), 400, "transfer coding"),
        (post("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"), 501, "transfer coding"),
        (post("Transfer-Encoding : chunked"), 400, "header name"),
        (post("X: a\rContent-Length: 1"), 400, "header value"),
        (post("X: a\0"), 400, "header value"),
        (format!("GET /{} HTTP/1.1\r\nHost: a\r\n\r\n", "a".repeat(65_534)), 414, "target"),
    ] {
        let response = rig.refusal(&request);
        response.assert(status, cause);
        assert_eq!(response.get("connection"), Some("close"));
    }
}

#[test]
fn a_length_reaches_the_app_once_and_plainly() {
    let rig = Rig::new(&[]);
    for fields in ["Content-LENGTH: 2\r\nContent-Length: 2", "Content-LENGTH: 2, 2", "Content-LENGTH: 002"] {
        let (seen, _) = rig.exchange(&format!("POST / HTTP/1.1\nHost: a\r\n{fields}\n\nhi"), OK);
        assert_eq!((seen.get("content-length"), seen.text()), (Some("2"), "hi"));
        assert!(seen.fields.iter().any(|(name, _)| name == "Content-LENGTH"));
    }
}

#[test]
fn the_body_of_a_refused_request_is_never_taken_for_a_request() {
    let rig = Rig::with_rules(CLOSED, &[]);
    let inner = "GET /inner HTTP/1.1\r\nHost: a\r\n\r\n";
    let length = format!("POST /closed HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", inner.len());
    let chunked = format!("{}{:x}\r\n{inner}\r\n0\r\n\r\n", CHUNKED.replacen('/', "/closed", 1), inner.len());
    for refused in [format!("{length}{inner}"), chunked] {
        let (mut client, mut app, seen) = rig.begin(refused + GET);
        assert_eq!((client.response().status(), &*seen.first_line), (503, "GET / HTTP/1.1"));
        app.send("HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok");
        client.response().assert(200, "ok");
    }
    let mut client = rig.connect();
    assert_eq!(client.ask(length).get("connection"), Some("close"));
    client.send(inner);
    assert!(client.has_ended() && rig.app.try_accept().is_none());
}

#[test]
fn a_message_may_be_cut_at_any_byte() {
    let rig = Rig::new(&[]);
    let rest =
        format!("X-Long: {}\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nhi\r\n0\r\nSum: 1\r\n\r\n", "x".repeat(300));
    let drip = |line: &mut crate::line::Line, message: String| {
        for byte in message.bytes() {
            line.send([byte]);
            thread::sleep(std::time::Duration::from_micros(200));
        }
    };
    let mut client = rig.connect();
    drip(&mut client, format!("POST / HTTP/1.1\r\nHost: a\r\n{rest}"));
    let mut app = rig.app.accept();
    let seen = app.request();
    drip(&mut app, format!("HTTP/1.1 200 OK\r\n{rest}"));
    for message in [seen, client.response()] {
        assert_eq!((message.text(), message.get("x-long").map(str::len)), ("hi", Some(300)));
        assert_eq!(message.trailers, [("sum".into(), "1".into())]);
    }
}

#[test]
fn trailers_cannot_frame_route_or_sign_in() {
    let trailers = "0\r\nContent-Length: 9\r\nHost: b\r\nAuthorization: c\r\nSum: 1\r\n\r\n";
    assert_eq!(Rig::new(&[]).exchange(&format!("{CHUNKED}{trailers}"), OK).0.trailers, [("sum".into(), "1".into())]);
}

#[test]
fn a_response_with_no_body_leaves_both_connections_in_step() {
    let rig = Rig::with_rules(CLOSED, &[]);
    let (mut client, mut app, _) = rig.begin(GET.replace("GET", "HEAD"));
    app.send("HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n");
    assert_eq!(client.head().get("content-length"), Some("7"));
    client.send("HEAD /closed HTTP/1.1\r\nHost: a\r\n\r\n");
    assert_eq!(client.head().status(), 503);
    for response in ["HTTP/1.1 304 Same\r\nContent-Length: 7\r\n\r\n", "HTTP/1.1 204\r\n\r\n", OK] {
        client.send(GET);
        app.request();
        app.send(response);
        assert_eq!(client.response().first_line[..12], response[..12]);
    }
}

#[test]
fn an_upload_goes_on_while_its_response_is_unread_and_after_it() {
    const SIZE: usize = 32 << 20;
    let rig = Rig::new(&[]);
    let (mut client, mut app, _) =
        rig.begin(format!("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n", SIZE + 4));
    let mut answering = crate::line::Line::new(app.stream());
    let body: Vec<u8> = (0..SIZE).map(|place| (place % 251) as u8).collect();
    thread::scope(|scope| {
        scope.spawn(|| {
            answering.send([format!("HTTP/1.1 200 OK\r\nContent-Length: {SIZE}\r\n\r\n").as_bytes(), &body].concat())
        });
        scope.spawn(|| assert!(app.take(SIZE) == body));
        client.send(&body);
        assert!(client.response().body == body);
    });
    client.send("tail");
    assert_eq!(app.take(4), b"tail");
}

#[test]
fn a_large_response_that_is_cut_short_leaves_nothing_for_the_next_client() {
    let mut rig = Rig::new(&[]);
    let response = |length: usize, byte: u8| {
        [format!("HTTP/1.0 200 OK\r\nContent-Length: {length}\r\n\r\n").into_bytes(), vec![byte; 8 << 20]].concat()
    };
    for (length, byte, client_leaves) in [(9 << 20, 1, true), (9 << 20, 2, false), (8 << 20, 3, false)] {
        let (mut client, app, _) = rig.begin(GET);
        let writer =
            thread::spawn(move || std::io::Write::write_all(&mut app.stream(), &response(length, byte)).map(|()| app));
        client.head();
        let mut body = client.take(if client_leaves { 1 << 20 } else { 8 << 20 });
        if client_leaves {
            drop(client);
            assert!(writer.join().unwrap().map_or(true, |mut app| app.has_ended()));
        } else {
            drop(writer.join());
            assert!(length == body.len() || client.has_ended());
        }
        body.dedup();
        assert_eq!(body, [byte]);
    }
    assert_eq!(rig.counts(["cancelled", "failed", "ok"]), [1, 1, 1]);
}

#[test]
fn a_client_that_sent_more_than_its_request_is_still_seen_to_leave() {
    let rig = Rig::new(&[]);
    let (mut client, mut app, _) = rig.begin(format!("{GET}\r\n"));
    app.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    client.head();
    drop(client);
    assert!(app.has_ended());
}

#[test]
fn a_204_that_declares_a_body_loses_its_connection() {
    let rig = Rig::new(&[]);
    let (mut client, mut app, _) = rig.begin(GET);
    app.send("HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n");
    assert_eq!(client.response().status(), 204);
    client.send(GET);
    assert!(app.has_ended());
}
