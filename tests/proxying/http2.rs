//! HTTP/2 and gRPC, frame by frame, and translation to and from HTTP/1.1.

use std::{future::poll_fn, net::SocketAddr, time::Duration};

use bytes::Bytes;
use h2::{Reason, RecvStream, SendStream, client::ResponseFuture, server::SendResponse};
use http::{HeaderMap, Request, Response};
use tokio::{net::TcpStream, runtime::Runtime, sync::mpsc};
use weirgate_testkit::{process::Signal, wait::PATIENCE};

use crate::rig::{GET, OK, Rig};

const GRPC: &[(&str, &str)] = &[("content-type", "application/grpc"), ("te", "trailers")];

type Call = (Request<RecvStream>, SendResponse<Bytes>);

/// An HTTP/2 client, and HTTP/2 on the app's side, for a test that blocks.
pub(crate) struct Frames {
    runtime: Runtime,
    client: h2::client::SendRequest<Bytes>,
}

impl Frames {
    pub(crate) fn connect(address: SocketAddr) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (client, connection) = runtime.block_on(async {
            let stream = TcpStream::connect(address).await.unwrap();
            stream.set_nodelay(true).unwrap();
            h2::client::Builder::new().initial_connection_window_size(1 << 30).handshake(stream).await.unwrap()
        });
        runtime.spawn(connection);
        Self { runtime, client }
    }

    pub(crate) fn wait<T>(&self, step: impl Future<Output = T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, step).await }).expect("gave up waiting")
    }

    pub(crate) fn send(
        &self,
        method: &str,
        target: &str,
        fields: &[(&str, &str)],
        ends: bool,
    ) -> (ResponseFuture, SendStream<Bytes>) {
        let mut request = Request::builder().method(method).uri(format!("http://shop{target}")).body(()).unwrap();
        *request.headers_mut() = map(fields);
        self.wait(self.client.clone().ready()).unwrap().send_request(request, ends).unwrap()
    }

    /// The rest of a body, and its trailers.
    pub(crate) fn read(&self, mut body: RecvStream) -> Result<(Vec<u8>, HeaderMap), h2::Error> {
        let mut bytes = Vec::new();
        while let Some(data) = self.wait(body.data()).transpose()? {
            body.flow_control().release_capacity(data.len())?;
            bytes.extend(data);
        }
        Ok((bytes, self.wait(body.trailers())?.unwrap_or_default()))
    }

    fn call(&self) -> (ResponseFuture, SendStream<Bytes>) {
        self.send("POST", "/shop.Cart/Add", GRPC, false)
    }

    /// Accepts a connection as the app, and gives its calls.
    fn accept(&self, rig: &Rig, most_streams: u32) -> mpsc::UnboundedReceiver<Call> {
        let stream = rig.app.accept_stream();
        stream.set_nonblocking(true).unwrap();
        let (sender, calls) = mpsc::unbounded_channel();
        self.runtime.spawn(async move {
            let handshake = h2::server::Builder::new()
                .max_concurrent_streams(most_streams)
                .handshake(TcpStream::from_std(stream).unwrap());
            let mut connection = handshake.await.unwrap();
            while let Some(Ok(call)) = connection.accept().await {
                let _ = sender.send(call);
            }
        });
        calls
    }

    fn next(&self, calls: &mut mpsc::UnboundedReceiver<Call>) -> Call {
        self.wait(calls.recv()).unwrap()
    }
}

pub(crate) fn map(fields: &[(&str, &str)]) -> HeaderMap {
    fields
        .iter()
        .map(|(name, value)| (name.parse::<http::HeaderName>().unwrap(), value.as_bytes().try_into().unwrap()))
        .collect()
}

fn head(fields: &[(&str, &str)]) -> Response<()> {
    let mut response = Response::new(());
    *response.headers_mut() = map(&[&GRPC[..1], fields].concat());
    response
}

fn rig(flags: &[&str]) -> (Rig, Frames) {
    let rig = Rig::new(flags);
    let frames = Frames::connect(rig.sidecar.address);
    (rig, frames)
}

#[test]
fn grpc_failures_keep_their_shape_and_status() {
    let (mut rig, frames) = rig(&[]);
    let message = "e".repeat(20 << 10);
    let status = [("grpc-status", "13"), ("grpc-message", &message)];

    let (response, _request) = frames.call();
    let mut calls = frames.accept(&rig, 100);
    let (seen, mut app) = frames.next(&mut calls);
    assert!(seen.uri() == "http://shop/shop.Cart/Add" && seen.headers()["te"] == "trailers");
    app.send_response(head(&status), true).unwrap();
    let response = frames.wait(response).unwrap();
    assert!(response.body().is_end_stream(), "it must stay one HEADERS frame");
    assert!(response.headers()["grpc-status"] == "13" && response.headers()["grpc-message"] == message);

    let (response, _request) = frames.call();
    let mut reply = frames.next(&mut calls).1.send_response(head(&[]), false).unwrap();
    reply.send_data("one".into(), false).unwrap();
    reply.send_trailers(map(&status)).unwrap();
    assert_eq!(frames.read(frames.wait(response).unwrap().into_body()).unwrap(), (b"one".into(), map(&status)));
    drop(frames);
    assert_eq!(rig.counts(["requests", "failed"]), [2, 2]);
}

#[test]
fn resets_pass_in_both_directions() {
    let (mut rig, frames) = rig(&[]);
    let (response, _request) = frames.call();
    let mut calls = frames.accept(&rig, 100);
    let mut reply = frames.next(&mut calls).1.send_response(head(&[]), false).unwrap();
    let body = frames.wait(response).unwrap().into_body();
    reply.send_reset(Reason::ENHANCE_YOUR_CALM);
    assert_eq!(frames.read(body).unwrap_err().reason(), Some(Reason::ENHANCE_YOUR_CALM));

    for is_answered in [false, true] {
        let (response, mut request) = frames.call();
        let (seen, mut app) = frames.next(&mut calls);
        let _open = is_answered.then(|| (app.send_response(head(&[]), false), frames.wait(response)));
        request.send_reset(Reason::CANCEL);
        assert_eq!(frames.read(seen.into_body()).unwrap_err().reason(), Some(Reason::CANCEL));
    }
    drop(frames);
    assert_eq!(rig.counts(["failed", "cancelled"]), [1, 2]);
}

#[test]
fn a_refused_stream_is_sent_again_with_its_body() {
    let (rig, frames) = rig(&[]);
    let (response, mut request) = frames.call();
    request.send_data("message".into(), true).unwrap();
    let (seen, mut app) = frames.next(&mut frames.accept(&rig, 100));
    frames.read(seen.into_body()).unwrap();
    app.send_reset(Reason::REFUSED_STREAM);

    let (seen, mut app) = frames.next(&mut frames.accept(&rig, 100));
    assert_eq!(frames.read(seen.into_body()).unwrap().0, b"message");
    app.send_response(head(&[("grpc-status", "0")]), true).unwrap();
    assert_eq!(frames.wait(response).unwrap().headers()["grpc-status"], "0");
}

#[test]
fn long_streams_hold_up_no_short_call() {
    let (rig, frames) = rig(&["--response-timeout", "100ms"]);
    // One stream is stuffed in both directions and read in neither, one is silent, and the app allows only two.
    let (_unread, mut stuffed) = frames.call();
    stuffed.send_data(vec![0; 4 << 20].into(), false).unwrap();
    let mut calls = frames.accept(&rig, 2);
    let (_seen, mut app) = frames.next(&mut calls);
    let mut reply = app.send_response(head(&[]), false).unwrap();
    reply.send_data(vec![0; 4 << 20].into(), false).unwrap();
    let (silent, _request) = frames.send("POST", "/shop.Cart/Watch", GRPC, true);
    let (_seen, mut silent_app) = frames.next(&mut calls);
    std::thread::sleep(Duration::from_millis(300));

    let (response, mut request) = frames.call();
    request.send_data("short".into(), true).unwrap();
    let (seen, mut app) = frames.next(&mut frames.accept(&rig, 2));
    assert_eq!(frames.read(seen.into_body()).unwrap().0, b"short");
    app.send_response(head(&[]), false).unwrap().send_data("done".into(), true).unwrap();
    assert_eq!(frames.read(frames.wait(response).unwrap().into_body()).unwrap().0, b"done");

    silent_app.send_response(head(&[]), false).unwrap().send_data("late".into(), true).unwrap();
    assert_eq!(frames.read(frames.wait(silent).unwrap().into_body()).unwrap().0, b"late");
}

#[test]
fn http2_is_translated_for_an_http1_app() {
    let (rig, frames) = rig(&[]);
    let fields = [("cookie", "a=1"), ("cookie", "b=2"), ("host", "other"), ("trailer", "sum")];
    let (response, mut request) = frames.send("GET", "//a/%2F?b", &fields, false);
    request.send_data("hi".into(), false).unwrap();
    request.send_trailers(map(&[("sum", "up")])).unwrap();
    let mut app = rig.app.accept();
    let seen = app.request();
    assert_eq!((&*seen.first_line, seen.text()), ("GET //a/%2F?b HTTP/1.1", "hi"));
    assert_eq!([seen.get("host"), seen.get("cookie"), seen.get("via")], ["shop", "a=1; b=2", "2 weirgate"].map(Some));
    assert_eq!(seen.trailers, [("sum".into(), "up".into())]);

    app.send("HTTP/1.1 200 OK\r\nKeep-Alive: 5\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nho\r\n0\r\nSum: down\r\n\r\n");
    assert_eq!(
        frames.read(frames.wait(response).unwrap().into_body()).unwrap(),
        (b"ho".into(), map(&[("sum", "down")]))
    );
}

#[test]
fn http1_is_translated_for_an_http2_app() {
    let (rig, frames) = rig(&["--upstream-protocol", "HTTP/2"]);
    let mut client = rig.connect();
    client.send("PUT /a?b HTTP/1.1\r\nHost: shop:81\r\nTE: gzip, trailers\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: up\r\n\r\n");
    let (seen, mut app) = frames.next(&mut frames.accept(&rig, 100));
    assert!(
        seen.uri() == "http://shop:81/a?b"
            && seen.headers()["te"] == "trailers"
            && !seen.headers().contains_key("host")
    );
    assert_eq!(frames.read(seen.into_body()).unwrap(), (b"hi".into(), map(&[("sum", "up")])));

    let mut reply = app.send_response(head(&[("content-length", "2"), ("trailer", "sum")]), false).unwrap();
    reply.send_data("ho".into(), false).unwrap();
    reply.send_trailers(map(&[("sum", "down")])).unwrap();
    let response = client.response();
    assert_eq!((&*response.first_line, response.text()), ("HTTP/1.1 200 OK", "ho"));
    assert_eq!(response.trailers, [("sum".into(), "down".into())]);
}

#[test]
fn grpc_web_goes_over_http1_and_grpc_can_be_made_to() {
    for (flags, content_type) in
        [(&[][..], "application/grpc-web"), (&["--upstream-protocol", "http1"], "application/grpc")]
    {
        let (rig, frames) = rig(flags);
        let _call = frames.send("POST", "/a", &[("content-type", content_type)], true);
        assert_eq!(rig.app.accept().head().first_line, "POST /a HTTP/1.1");
    }
}

#[test]
fn an_http2_apps_early_answer_is_whole() {
    let (rig, frames) = rig(&["--upstream-protocol", "http2"]);
    let mut client = rig.connect();
    client.send("POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 1000\r\n\r\nsome");
    let (seen, mut app) = frames.next(&mut frames.accept(&rig, 100));
    app.send_response(Response::builder().status(413).body(()).unwrap(), false)
        .unwrap()
        .send_data("too big".into(), true)
        .unwrap();
    drop((seen, app));
    client.response().assert(413, "too big");
}

#[test]
fn the_limit_on_heads_is_the_same_as_for_http1() {
    let (rig, frames) = rig(&[]);
    let names: Vec<_> = (0..1001).map(|n| format!("x-{n}")).collect();
    let small: Vec<_> = names.iter().map(|name| (name.as_str(), "1")).collect();
    let cookie = "c".repeat(128 << 10);
    for fields in [&small[..], &[("cookie", &cookie)]] {
        assert_eq!(frames.wait(frames.send("GET", "/", fields, true).0).unwrap().status(), 431);
    }
    let _call = frames.send("GET", "/", &[&small[..900], &[("cookie", &cookie[..110 << 10])]].concat(), true);
    let seen = rig.app.accept().head();
    assert_eq!((seen.get("cookie").unwrap().len(), seen.get("x-899")), (110 << 10, Some("1")));
}

#[test]
fn a_preface_may_arrive_in_pieces() {
    let rig = Rig::new(&[]);
    let mut client = rig.connect();
    for piece in ["P", "RI * HTTP/2.0\r\n\r\n", "SM\r\n\r\n"] {
        client.send(piece);
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(client.take(9)[3], 4, "a SETTINGS frame");
    rig.exchange(&GET.replace("GET", "PRIZE"), OK).1.assert(200, "ok");
}

#[test]
fn a_client_that_opens_no_window_is_cut() {
    let (rig, frames) = rig(&["--stall-timeout", "300ms"]);
    let (_unread, _request) = frames.call();
    let (_seen, mut app) = frames.next(&mut frames.accept(&rig, 100));
    let mut reply = app.send_response(head(&[]), false).unwrap();
    reply.send_data(vec![0; 4 << 20].into(), false).unwrap();
    assert!(frames.wait(poll_fn(|cx| reply.poll_reset(cx))).is_ok());
}

#[test]
fn a_drain_sends_goaway_and_lets_streams_finish() {
    let (mut rig, frames) = rig(&[]);
    let (response, _request) = frames.send("GET", "/", &[], true);
    let mut app = rig.app.accept();
    rig.sidecar.process.signal(Signal::TERM);
    let error = weirgate_testkit::wait::until("a GOAWAY", || frames.wait(frames.client.clone().ready()).err());
    assert!(error.is_go_away() && error.reason() == Some(Reason::NO_ERROR));
    app.send(OK);
    assert_eq!(frames.read(frames.wait(response).unwrap().into_body()).unwrap().0, b"ok");
    assert!(rig.sidecar.process.exit().success());
}
