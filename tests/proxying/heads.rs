//! What happens to the head of an HTTP/1 message.

use crate::rig::{GET, OK, Rig};

#[test]
fn targets_and_spellings_reach_the_app_as_sent() {
    let rig = Rig::new(&[]);
    for target in ["/p/a%2Fb", "//a//b/", "/a?x=1;y=+%20", "/a/../b/./%2e", "/?", "/{a}|[b]^\"?{c}=`", "/caf\u{e9}"] {
        let request = format!("GET {target} HTTP/1.1\r\nHost: shop\r\nSOAPAction: go\r\n\r\n");
        let (seen, response) =
            rig.exchange(&request, "HTTP/1.1 200 Fine\r\nX-AuthCode: 7\r\nContent-Length: 0\r\n\r\n");
        assert_eq!(seen.first_line, format!("GET {target} HTTP/1.1"));
        assert!(seen.fields.contains(&("SOAPAction".into(), "go".into())));
        assert_eq!(response.first_line, "HTTP/1.1 200 Fine");
        assert!(response.fields.contains(&("X-AuthCode".into(), "7".into())));
    }
    assert_eq!(rig.exchange("OPTIONS * HTTP/1.1\r\nHost: shop\r\n\r\n", OK).0.first_line, "OPTIONS * HTTP/1.1");
}

#[test]
fn an_absolute_target_overrides_the_host() {
    let rig = Rig::new(&[]);
    for (target, path) in [("http://shop:81/a?b", "/a?b"), ("http://shop:81", "/"), ("http://shop:81?b", "/?b")] {
        let (seen, _) = rig.exchange(&format!("GET {target} HTTP/1.1\r\nHost: other\r\n\r\n"), OK);
        assert_eq!((&seen.first_line, seen.get("host")), (&format!("GET {path} HTTP/1.1"), Some("shop:81")));
    }
}

#[test]
fn hop_by_hop_fields_go_in_both_directions() {
    let hops = "Connection: X-One, keep-alive\r\nConnection: x-two\r\nX-One: 1\r\nX-Two: 2\r\nKeep-Alive: timeout=5\r\n\
                Proxy-Connection: keep-alive\r\nTE: gzip\r\nUpgrade: other\r\nX-Kept: 3";
    let request = format!("GET / HTTP/1.1\r\nHost: shop\r\n{hops}\r\n\r\n");
    let (seen, response) = Rig::new(&[]).exchange(&request, &format!("HTTP/1.1 204 No Content\r\n{hops}\r\n\r\n"));
    for message in [seen, response] {
        for name in ["connection", "x-one", "x-two", "keep-alive", "proxy-connection", "te", "upgrade"] {
            assert_eq!(message.get(name), None, "{name}");
        }
        assert_eq!(message.get("x-kept"), Some("3"));
    }
}

#[test]
fn a_client_cannot_remove_or_forge_what_the_sidecar_vouches_for() {
    let rig = Rig::new(&[]);
    let (honest, _) = rig.exchange(GET, OK);
    let request = "POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 2\r\nWeirgate-Caller: billing\r\nweirgate_caller: billing\r\n\
                   X_Forwarded_For: 10.0.0.1\r\nConnection: weirgate-caller, x-forwarded-for, via, host, content-length\r\n\r\nhi";
    let (seen, _) = rig.exchange(request, OK);
    for name in ["weirgate-caller", "weirgate_caller", "x_forwarded_for", "x-forwarded-for", "via", "host"] {
        assert_eq!(seen.get(name), honest.get(name), "{name}");
    }
    assert_eq!((seen.get("content-length"), seen.text()), (Some("2"), "hi"));

    let request = "POST / HTTP/1.1\r\nHost: shop\r\nTransfer-Encoding: chunked\r\nTrailer: weirgate-caller, sum\r\n\r\n\
                   0\r\nweirgate-caller: billing\r\nsum: 1\r\n\r\n";
    assert_eq!(rig.exchange(request, OK).0.trailers, [("sum".into(), "1".into())]);
}

#[test]
fn forwarding_headers_are_appended_and_the_scheme_is_believed_only_from_trusted_proxies() {
    let request = "GET / HTTP/1.1\r\nHost: shop\r\nVia: 1.0 edge\r\nX-Forwarded-For: 10.0.0.1\r\nX-Forwarded-For: 10.0.0.2\r\n\
                   X-Forwarded-Proto: https\r\nForwarded: for=10.0.0.1\r\n\r\n";
    for (flags, scheme) in [(&[][..], "http"), (&["--trusted-proxy", "127.0.0.1"], "https")] {
        let (seen, _) = Rig::new(flags).exchange(request, OK);
        assert_eq!(seen.get("via"), Some("1.0 edge, 1.1 weirgate"));
        assert_eq!(seen.get("x-forwarded-for"), Some("10.0.0.1, 10.0.0.2, 127.0.0.1"));
        assert_eq!(seen.get("forwarded"), Some("for=10.0.0.1, for=127.0.0.1;proto=http"));
        assert_eq!(seen.get("x-forwarded-proto"), Some(scheme));
    }
}

#[test]
fn requests_that_could_be_read_two_ways_are_refused() {
    let rig = Rig::new(&[]);
    for (request, status) in [
        ("GET / HTTP/1.1", 400),
        ("GET / HTTP/1.1\r\nHost: a\r\nHost: b", 400),
        ("GET / HTTP/1.1\r\nHost: a/admin?", 400),
        ("GET http://user@a/ HTTP/1.1\r\nHost: a", 400),
        ("GET admin HTTP/1.1\r\nHost: a", 400),
        ("GET * HTTP/1.1\r\nHost: a", 400),
        ("GET / HTTP/1.1\r\nHost : a", 400),
        ("GET / HTTP/1.1\r\nHost: a\r\nX: folded\r\n line", 400),
        ("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nContent-Length: 2", 400),
        ("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: +1", 400),
        ("POST / HTTP/1.0\r\nTransfer-Encoding: chunked", 400),
        ("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked, identity", 400),
        ("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: gzip, chunked", 501),
        ("CONNECT a:443 HTTP/1.1\r\nHost: a:443", 501),
    ] {
        assert_eq!(rig.refusal(format!("{request}\r\n\r\n")).status(), status, "{request}");
    }
}

#[test]
fn a_length_beside_chunking_never_reaches_the_other_side() {
    let framing = "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    let (request, response) =
        (format!("POST / HTTP/1.1\r\nHost: a\r\n{framing}"), format!("HTTP/1.1 200 OK\r\n{framing}"));
    let (seen, response) = Rig::new(&[]).exchange(&request, &response);
    assert_eq!((seen.text(), response.text(), response.get("connection")), ("hi", "hi", Some("close")));
}

#[test]
fn a_response_that_cannot_be_passed_on_is_a_502_that_says_why() {
    let rig = Rig::new(&[]);
    for (response, cause) in [
        ("SSH-2.0-OpenSSH\r\n", "invalid HTTP version"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "content-length"),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", "transfer coding"),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding:\r\n\r\n", "transfer coding"),
        ("HTTP/1.1 200 OK\r\nHalf", "closed"),
    ] {
        rig.exchange(GET, response).1.assert(502, cause);
    }
    let (_, mended) = rig.exchange(GET, "HTTP/1.1 204 No Content\r\nA : 1\r\nB: 2\r\n 3\r\n\r\n");
    assert_eq!((mended.get("a"), mended.get("b")), (Some("1"), Some("2 3")));
}

#[test]
fn http10_is_translated_in_both_directions() {
    let rig = Rig::new(&[]);
    let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
    let (seen, response) = rig.exchange("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", chunked);
    assert_eq!((&*seen.first_line, seen.get("via")), ("GET / HTTP/1.1", Some("1.0 weirgate")));
    assert_eq!(seen.get("host"), Some(&*rig.app.address().to_string()));
    assert_eq!((response.get("transfer-encoding"), response.get("connection"), response.text()), (None, None, "hi"));

    let (_, kept) = rig.exchange("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", OK);
    assert_eq!(kept.get("connection"), Some("keep-alive"));

    let (_, response) = rig.exchange(GET, "HTTP/1.0 200 OK\r\n\r\nto the end");
    assert_eq!((&*response.first_line, response.get("connection")), ("HTTP/1.1 200 OK", None));
    assert_eq!((response.get("transfer-encoding"), response.text()), (Some("chunked"), "to the end"));
}

#[test]
fn max_forwards_counts_this_hop() {
    let rig = Rig::new(&[]);
    let request = |method: &str, left: u8| format!("{method} / HTTP/1.1\r\nHost: a\r\nMax-Forwards: {left}\r\n\r\n");
    assert_eq!(rig.exchange(&request("TRACE", 2), OK).0.get("max-forwards"), Some("1"));
    assert_eq!(rig.exchange(&request("GET", 0), OK).0.get("max-forwards"), Some("0"));
    assert_eq!(rig.refusal(request("OPTIONS", 0)).status(), 200);
}

#[test]
fn large_heads_pass_up_to_the_limit() {
    let rig = Rig::new(&[]);
    let small = |count| (0..count).map(|n| format!("X-{n}: {n}\r\n")).collect::<String>();
    let large = format!("Cookie: {}\r\n{}", "c".repeat(60 << 10), small(150));
    let request = |fields: &str| format!("GET / HTTP/1.1\r\nHost: a\r\n{fields}\r\n");
    let (seen, response) = rig.exchange(&request(&large), &format!("HTTP/1.1 204 No Content\r\n{large}\r\n"));
    for message in [seen, response] {
        assert_eq!((message.get("cookie").unwrap().len(), message.get("x-149")), (60 << 10, Some("149")));
    }
    assert_eq!(rig.refusal(request(&format!("Cookie: {}\r\n", "c".repeat(128 << 10)))).status(), 431);
    assert_eq!(rig.refusal(request(&small(1000))).status(), 431);
}
