//! What callers send.

use std::{
    sync::{Arc, LazyLock},
    time::UNIX_EPOCH,
};

use http::{Request, StatusCode};
use percent_encoding::percent_decode;
use weirgate_core::{
    Moment, Name, ServiceId,
    discovery::{Claims, Keyring, Secret},
    document::read_file,
    engine::{Call, Caller, Engine, Verdict},
    gate::{Gate, Visit},
};

use crate::{Target, texts};

/// A block on `/a/{*rest}` holds for a path that a plain normaliser puts there, and the gate's plans agree.
pub(crate) const PATHS: Target = Target {
    name: "paths",
    seeds: || texts(&["a/b", "b/../%61;x//c", "%2e/A\\b", "b/%2e%2E/a%2fc"]),
    check: |input| {
        static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(|| {
            let rules = read_file("", b"rules.no = { kind = 'block', route = '/a/{*rest}' }").expect("a rule");
            let engine = Engine::new(Name::default_namespace());
            engine.load(&[&rules], UNIX_EPOCH);
            engine.into()
        });
        static GATE: LazyLock<Gate> = LazyLock::new(|| Gate::new(Arc::clone(&ENGINE)));
        let request = Request::get([b"/", input].concat()).body(()).ok()?;
        let visit = Visit { call: Call::new(&request, Caller::default()), matched: None, grpc: false, callee: None };
        let passes = ENGINE.admit(&visit.call, Moment(1)).is_ok();
        let mut passage = None;
        let served = GATE.enter(&visit, Moment(1), &mut passage);
        if let Some(passage) = passage.as_mut().filter(|_| served.is_ok()) {
            passage.finish(Verdict::Status(StatusCode::OK), true, || Moment(2));
        }
        assert_eq!(served.is_ok(), passes, "{}", request.uri());
        let decoded: Vec<u8> = percent_decode(request.uri().path().as_bytes()).collect();
        let mut segments = Vec::new();
        for segment in decoded.split(|byte| b"/\\".contains(byte)) {
            match segment.split(|byte| *byte == b';').next()? {
                b"" | b"." => {}
                b".." => drop(segments.pop()),
                name => segments.push(name),
            }
        }
        assert!(!(passes && matches!(segments[..], [b"a" | b"A", _, ..])), "{}", request.uri());
        Some(())
    },
};

/// No token but the one that was signed proves anything.
pub(crate) const TOKENS: Target = Target {
    name: "tokens",
    seeds: || keyring().sign(&claims(), 1).map(String::into_bytes).into_iter().collect(),
    check: |input| {
        assert_eq!(keyring().verify(input, &claims().callee, 1)?, claims());
        Some(())
    },
};

fn keyring() -> Keyring {
    Keyring([("one".to_owned(), Secret { key: [7; 32], signs_from: 0, until: None })].into())
}

fn claims() -> Claims {
    let id = |name| ServiceId::parse(name, &Name::default_namespace()).expect("a name");
    Claims { caller: id("web"), callee: id("orders"), expires: 1000 }
}
