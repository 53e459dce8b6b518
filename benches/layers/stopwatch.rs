//! Times services in turns, so that drift in the machine falls on all alike.

use std::{
    hint::black_box,
    pin::pin,
    task::{Context, Poll, Waker},
    time::Instant,
};

use http::{Request, Response};
use http_body::Body;
use tower::Service;

const ROUNDS: usize = 41;
/// Requests are made ahead of the clock, in batches that stay in the cache.
const BATCH: usize = 100;
/// A turn is long enough to come round to each of 10,000 series several times.
const BATCHES: usize = 300;

/// A name, and what times one batch.
pub(crate) struct Case(&'static str, Box<dyn FnMut() -> f64>);

impl Case {
    /// Each response is read to its end, and must have `status`.
    pub(crate) fn new<S, In, Out>(
        name: &'static str,
        mut service: S,
        status: u16,
        request: impl Fn(usize) -> Request<In> + 'static,
    ) -> Self
    where
        S: Service<Request<In>, Response = Response<Out>> + 'static,
        Out: Body,
    {
        let mut serial = 0;
        let batch = move || {
            serial += BATCH;
            let requests: Vec<_> = (serial..serial + BATCH).map(&request).collect();
            let cx = &mut Context::from_waker(Waker::noop());
            let start = Instant::now();
            for request in requests {
                assert!(matches!(service.poll_ready(cx), Poll::Ready(Ok(()))));
                let mut future = pin!(service.call(black_box(request)));
                let response = loop {
                    if let Poll::Ready(result) = future.as_mut().poll(cx) {
                        break result.unwrap_or_else(|_| panic!("{name} failed"));
                    }
                };
                assert_eq!(black_box(&response).status(), status, "{name}");
                let mut body = pin!(response.into_body());
                while !body.is_end_stream() && !matches!(black_box(body.as_mut().poll_frame(cx)), Poll::Ready(None)) {}
            }
            start.elapsed().as_nanos() as f64 / BATCH as f64
        };
        Self(name, Box::new(batch))
    }
}

/// Each case's median nanoseconds a request. `before_turn` is called before each turn is timed.
pub(crate) fn race(mut cases: Vec<Case>, before_turn: impl Fn()) -> Vec<(&'static str, f64)> {
    let mut times = vec![Vec::new(); cases.len()];
    for _ in 0..ROUNDS {
        for (Case(_, batch), times) in cases.iter_mut().zip(&mut times) {
            before_turn();
            times.push((0..BATCHES).map(|_| batch()).sum::<f64>() / BATCHES as f64);
        }
    }
    let median = |mut times: Vec<f64>| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1;
    cases.iter().map(|case| case.0).zip(times.into_iter().map(median)).collect()
}
