//! What people type. Whatever is accepted has a usual spelling, which reads back the same.

use std::time::UNIX_EPOCH;

use http::Request;
use weirgate_core::{
    Moment, Name,
    addresses::Addresses,
    document::{Entry, read_file, write_file},
    engine::{Call, Caller, Engine},
    quantity::{self, Percent, Rate},
    rules::{Rule, Template},
};

use crate::{Target, texts};

pub(crate) const QUANTITIES: Target = Target {
    name: "quantities",
    seeds: || texts(&["1_000/4s", "9 requests per 1.5 hours", "12,5 %", "1h 30m", "10k", "GET /a/{b}/%41/{*c}"]),
    check: |input| {
        let text = str::from_utf8(input).ok()?;
        let read = [reads_back::<Rate>(text), reads_back::<Percent>(text), reads_back::<Template>(text)];
        (read.contains(&true) | quantity::duration(text).is_ok() | quantity::count(text).is_ok()).then_some(())
    },
};

pub(crate) const FILES: Target = Target {
    name: "files",
    seeds: || {
        texts(&[
            "[rules.a]\nkind = 'limit'\nlimit = '4/s'\nburst = 2\nuntil = 2030-01-01T00:00:00Z # why\nnote = \"a\\nb\"",
            "rules.'b c' = { kind = 'degrade', callers = ['a*', '::1'], fallback = { status = 200, body = '[]' } }",
            "[addresses]\noffice = ['10.1.0.0/16', '::ffff:1.2.3.4']",
        ])
    },
    check: |input| file::<Rule>(input).or(file::<Addresses>(input)),
};

/// A rule as it is typed into Redis. An engine must also be able to enforce it.
pub(crate) const RULES: Target = Target {
    name: "rules",
    seeds: || {
        texts(&[
            r#"{"kind":"limit","limit":"4000000000/1ms","burst":4000000000,"per":"query:a","route":"/{*a}"}"#,
            r#"{"kind":"limit","limit":"1/31d","scope":"fleet","priority":{"a*":-1},"mode":"shadow"}"#,
            r#"{"kind":"breaker","slow_rate":"1%","slower_than":"1ns","window":"1ns","failure_statuses":["5xx"]}"#,
            r#"{"kind":"whitelist","callers":"a.b, 10.0.0.0/8, ::/0","until":"9999-01-01T00:00:00Z"}"#,
            r#"{"kind":"concurrency","max_in_flight":1,"per":"header:a"}"#,
        ])
    },
    check: |input| {
        let rule = Rule::from_json(input).ok().or_else(|| Rule::salvage(input))?;
        assert_eq!(Rule::from_value(&rule.to_value()).as_ref(), Ok(&rule));
        let engine = Engine::new(Name::default_namespace());
        engine.load(&[&[("a".to_owned(), rule)].into()], UNIX_EPOCH);
        let request = Request::get("/a?a=1").body(()).ok()?;
        for nanos in [1, 2, 1 << 40, 1 << 58] {
            drop(engine.admit(&Call::new(&request, Caller { name: Some("a"), ..Caller::default() }), Moment(nanos)));
        }
        Some(())
    },
};

fn reads_back<T: std::str::FromStr + ToString + PartialEq>(text: &str) -> bool {
    let check = |value: T| assert!(value.to_string().parse().is_ok_and(|again: T| again == value), "{text:?}");
    text.parse().map(check).is_ok()
}

fn file<E: Entry>(input: &[u8]) -> Option<()> {
    let document = read_file::<E>("", input).ok()?;
    assert!(read_file("", write_file(&document).as_bytes()) == Ok(document));
    Some(())
}
