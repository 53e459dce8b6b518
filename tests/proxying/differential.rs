//! Generated exchanges, made directly and through the sidecar, differ only as the manual says.

use std::{
    net::{SocketAddr, TcpStream},
    sync::{Arc, Mutex},
};

use fastrand::Rng;

use crate::{
    http2::{Frames, map},
    line::{Line, Message},
    rig::{App, State},
};

const CASES: u64 = 400;
const METHODS: &[&str] = &["GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS", "PROPFIND", "m-search"];
const SEGMENTS: &[&str] =
    &["/", "/", "a", "B", "%2F", "%zz", "..", ".", ";v=1", "?", "&x=+", "%20", ":", "@", "~", "\u{e9}", "[]"];
const NAMES: &[&str] =
    &["Accept", "accept", "X-AuthCode", "SOAPAction", "ETag", "Set-Cookie", "x_under", "Authorization", "X-1.2!"];
const VALUES: &[&str] = &["", "a", "a, b", "\"q\\\"\"", "tab\there", "caf\u{e9}", "*/*;q=0.5", "a  b"];
const STATUSES: &[&str] = &[
    "200 OK",
    "200 Fine",
    "201 Created",
    "204 No Content",
    "206 ",
    "302 Found",
    "304 Not Modified",
    "404 Nope",
    "500 Oops",
    "799 Odd",
];
const SIZES: &[usize] = &[0, 1, 100, 8191, 8192, 70_000, 600_000];
/// The fields that frame a message or belong to one hop, and those that the sidecar adds.
const OF_THE_HOP: &[&str] = &["connection", "keep-alive", "transfer-encoding"];
const ADDED: &[&str] = &["via", "x-forwarded-for", "x-forwarded-proto", "weirgate-caller", "date"];

#[derive(Clone, Copy, PartialEq)]
enum Framing {
    Absent,
    Length,
    Chunked,
    Close,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn message(rng: &mut Rng, first_line: String, framing: Framing) -> Message {
    let mut fields: Vec<_> =
        (0..rng.usize(..12)).map(|_| (pick(rng, NAMES).into(), pick(rng, VALUES).into())).collect();
    let mut body = vec![0; if framing == Framing::Absent { 0 } else { pick(rng, SIZES) }];
    rng.fill(&mut body);
    let mut trailers = Vec::new();
    match framing {
        Framing::Absent => fields.push(("Keep-Alive".into(), "timeout=9".into())),
        Framing::Length => fields.push(("Content-Length".into(), body.len().to_string())),
        Framing::Close => fields.push(("Connection".into(), "close".into())),
        Framing::Chunked => {
            fields.push(("Transfer-Encoding".into(), "chunked".into()));
            if rng.bool() {
                fields.push(("Trailer".into(), "X-Sum".into()));
                trailers.push(("X-Sum".into(), rng.u32(..).to_string()));
            }
        }
    }
    rng.shuffle(&mut fields);
    Message { first_line, fields, body, trailers }
}

/// A request, which names its case, and the app's response.
fn generate(case: u64) -> (Message, Message) {
    let rng = &mut Rng::with_seed(case);
    let (method, status) = (pick(rng, METHODS), pick(rng, STATUSES));
    let target: String = (0..rng.usize(..8)).map(|_| pick(rng, SEGMENTS)).collect();
    let framing = pick(rng, &[Framing::Absent, Framing::Length, Framing::Chunked]);
    let mut request = message(rng, format!("{method} /{target} HTTP/1.1"), framing);
    request.fields.extend(
        [("Host", "shop"), ("TE", "trailers"), ("Case", &case.to_string())]
            .map(|(name, value)| (name.into(), value.into())),
    );
    let framing = match (method, &status[..3]) {
        (_, "204" | "304") => Framing::Absent,
        ("HEAD", _) => Framing::Length,
        _ => pick(rng, &[Framing::Length, Framing::Chunked, Framing::Close]),
    };
    let mut response = message(rng, format!("HTTP/1.1 {status}"), framing);
    if method == "HEAD" {
        response.body.clear();
    }
    (request, response)
}

/// Writes a message in chunks and pieces of any size.
fn write(line: &mut Line, message: &Message, rng: &mut Rng) {
    let fields = |fields: &[(String, String)]| {
        fields.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect::<String>()
    };
    let mut bytes = format!("{}\r\n{}\r\n", message.first_line, fields(&message.fields)).into_bytes();
    if message.get("transfer-encoding").is_some() {
        for chunk in message.body.chunks(message.body.len() / rng.usize(1..40) + 1) {
            bytes.extend(
                [format!("{:X}{}\r\n", chunk.len(), pick(rng, &["", ";a=b"])).as_bytes(), chunk, b"\r\n"].concat(),
            );
        }
        bytes.extend(format!("0\r\n{}\r\n", fields(&message.trailers)).bytes());
    } else {
        bytes.extend(&message.body);
    }
    bytes.chunks(bytes.len() / rng.usize(1..6) + 1).for_each(|piece| line.send(piece));
}

/// An app that answers each case, and keeps the last request that it got.
fn start_app() -> (SocketAddr, impl Fn() -> Message) {
    let seen = Arc::new(Mutex::new(None));
    let kept = seen.clone();
    let address = App::new().serve(move |stream: TcpStream| {
        let mut line = Line::new(stream);
        while !line.has_ended() {
            let request = line.request();
            let case = request.get("case").unwrap().parse().unwrap();
            *kept.lock().unwrap() = Some(request);
            let (_, response) = generate(case);
            write(&mut line, &response, &mut Rng::with_seed(case));
            if response.get("connection").is_some() {
                return;
            }
        }
    });
    (address.parse().unwrap(), move || seen.lock().unwrap().take().expect("the request to reach the app"))
}

fn ask(line: &mut Line, case: u64) -> Message {
    let (request, _) = generate(case);
    write(line, &request, &mut Rng::with_seed(case));
    if request.first_line.starts_with("HEAD") { line.head() } else { line.response() }
}

/// Takes away the documented differences.
fn essence(mut message: Message, keeps_spelling: bool) -> Message {
    message.fields.retain(|(name, _)| ![OF_THE_HOP, ADDED].concat().contains(&name.to_lowercase().as_str()));
    // HTTP/2 needs no length to end an empty body, so one may come or go.
    message
        .fields
        .retain(|(name, value)| keeps_spelling || !(name.eq_ignore_ascii_case("content-length") && value == "0"));
    message.fields.sort_by_key(|(name, _)| name.to_lowercase());
    let unspelled = message.trailers.iter_mut().chain(message.fields.iter_mut().filter(|_| !keeps_spelling));
    unspelled.for_each(|(name, _)| name.make_ascii_lowercase());
    message
}

#[track_caller]
fn assert_alike(through: Message, direct: Message, keeps_spelling: bool, case: u64) {
    let [through, direct] = [through, direct].map(|message| essence(message, keeps_spelling));
    assert!(through.body == direct.body, "case {case}: the bodies differ");
    assert_eq!(Message { body: Vec::new(), ..through }, Message { body: Vec::new(), ..direct }, "case {case}");
}

#[test]
fn over_http1_to_an_http1_app_and_by_way_of_http2() {
    let ((app, seen), state) = (start_app(), State::new());
    let sidecar = state.sidecar(&app.to_string(), &[]);
    let before = state.sidecar(&sidecar.address.to_string(), &["--upstream-protocol", "http2"]);
    let [mut one_hop, mut two_hops] = [&sidecar, &before].map(|sidecar| Line::connect(sidecar.address));
    for case in 0..CASES {
        let (mut response, request) = (ask(&mut Line::connect(app), case), seen());
        assert_alike(ask(&mut one_hop, case), response.clone(), true, case);
        assert_alike(seen(), request.clone(), true, case);

        let mut translated = ask(&mut two_hops, case);
        // HTTP/2 has no reason phrase.
        translated.first_line.truncate(12);
        response.first_line.truncate(12);
        assert_alike(translated, response, false, case);
        assert_alike(seen(), request, false, case);
    }
}

#[test]
fn over_http2_to_an_http1_app() {
    let ((app, seen), state) = (start_app(), State::new());
    let sidecar = state.sidecar(&app.to_string(), &[]);
    let frames = Frames::connect(sidecar.address);
    let pairs = |map: &http::HeaderMap| {
        map.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())).collect()
    };
    for case in 0..CASES {
        let (mut response, request) = (ask(&mut Line::connect(app), case), seen());
        let sent = essence(request.clone(), false);
        let fields: Vec<_> = sent.fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        let words: Vec<_> = sent.first_line.split(' ').collect();
        let is_bare = sent.body.is_empty() && sent.trailers.is_empty();
        let (answer, mut stream) = frames.send(words[0], words[1], &fields, is_bare);
        if !is_bare {
            stream.send_data(sent.body.into(), sent.trailers.is_empty()).unwrap();
        }
        for (name, value) in sent.trailers {
            stream.send_trailers(map(&[(&name, &value)])).unwrap();
        }
        let (head, body) = frames.wait(answer).unwrap().into_parts();
        let (body, trailers) = frames.read(body).unwrap();
        response.first_line = response.status().to_string();
        let translated = Message {
            first_line: head.status.as_str().into(),
            fields: pairs(&head.headers),
            body,
            trailers: pairs(&trailers),
        };
        assert_alike(translated, response, false, case);
        assert_alike(seen(), request, false, case);
    }
}
