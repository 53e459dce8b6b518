//! The inbound layer allocates nothing for a request that it lets through. This has a binary of its own, because it
//! replaces the allocator.

use std::{
    convert::Infallible,
    future::ready,
    pin::pin,
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use http_body_util::Full;
use tower::{Layer, Service, service_fn};
use weirgate::Node;

const RULES: &str = r#"
rules.local = { kind = "whitelist", callers = "127.0.0.0/8" }
rules.cap = { kind = "limit", limit = "1000000/100ms", per = "caller" }
rules.paced = { kind = "limit", route = "GET /orders/{id}/items", limit = "1000000000/s", burst = 100000, per = "header:x-key" }
rules.shared = { kind = "limit", limit = "1000000/100ms" }
rules.slots = { kind = "concurrency", max_in_flight = 10 }
rules.fuse = { kind = "breaker", failure_rate = "50%" }
"#;

#[tokio::test]
async fn a_request_that_passes_allocates_nothing() {
    let node = Node::builder("orders").rules(RULES).start().await.unwrap();
    let app = service_fn(|_| ready(Ok::<_, Infallible>(Response::new(Full::new(Bytes::from_static(b"{}"))))));
    let mut service = node.inbound().peer(([127, 0, 0, 1], 1).into()).layer(app);
    let mut allocations = |count: usize| {
        let path = |serial: usize| {
            [format!("/orders/{serial:05}/items"), format!("/Search/a%20b/{serial:05}")][serial % 2].clone()
        };
        let requests: Vec<_> =
            (0..count).map(|serial| Request::get(path(serial)).header("x-key", "k").body(()).unwrap()).collect();
        let counted = allocation_counter::measure(|| {
            let cx = &mut Context::from_waker(Waker::noop());
            for request in requests {
                let Poll::Ready(Ok(response)) = pin!(service.call(request)).poll(cx) else { panic!("no response") };
                assert_eq!(response.status(), 200);
                assert!(pin!(response.into_body()).poll_frame(cx).is_ready());
            }
        });
        counted.count_total
    };
    assert!(allocations(100) > 0, "new routes are set up by their first requests");
    assert_eq!(allocations(20_000), 0);
}
