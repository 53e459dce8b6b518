//! The connections beneath a [`Client`](super::Client).

use std::{
    io,
    sync::{Arc, Weak},
    task::{Context, Poll},
};

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use http::{Request, Response, Version, uri::Authority};
use http_body_util::BodyExt;
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::sleep,
};
use tower::BoxError;
use tower_service::Service;

use super::{ClientSettings, pooled::AnyBody};
use crate::passage::needs_trailers;

#[derive(Clone)]
pub(super) struct Transport(Arc<Pools>);

struct Pools {
    http1: legacy::Client<HttpConnector, AnyBody>,
    http2: legacy::Client<HttpConnector, AnyBody>,
    /// Each HTTP/1.1 call holds one of its instance's permits until its body is dropped.
    turns: Mutex<HashMap<Option<Authority>, Weak<Semaphore>>>,
    settings: ClientSettings,
}

impl Transport {
    pub(super) fn new(settings: ClientSettings) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.set_connect_timeout(Some(settings.connect_timeout));
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.http1_preserve_header_case(true).pool_timer(TokioTimer::new()).pool_idle_timeout(settings.idle_timeout);
        let http1 = builder.pool_max_idle_per_host(settings.connections_per_instance).build(connector.clone());
        Self(Arc::new(Pools {
            http1,
            http2: builder.http2_only(true).build(connector),
            turns: Mutex::default(),
            settings,
        }))
    }
}

impl Pools {
    async fn send(&self, mut request: Request<AnyBody>) -> Result<Response<AnyBody>, BoxError> {
        if request.uri().scheme_str() == Some("https") {
            return Err("this client has no TLS; put the outbound layer on one that has, or use Node::reqwest".into());
        }
        let (client, version, turn) = match needs_trailers(request.headers()) {
            true => (&self.http2, Version::HTTP_2, None),
            false => {
                (&self.http1, Version::HTTP_11, Some(self.turns(request.uri().authority()).acquire_owned().await?))
            }
        };
        *request.version_mut() = version;
        let hold_turn = move |error: hyper::Error| {
            let _turn = &turn;
            BoxError::from(error)
        };
        Ok(client.request(request).await?.map(|body| body.map_err(hold_turn).boxed_unsync()))
    }

    fn turns(&self, instance: Option<&Authority>) -> Arc<Semaphore> {
        let mut turns = self.turns.lock();
        turns.get(&instance.cloned()).and_then(Weak::upgrade).unwrap_or_else(|| {
            if turns.len() == turns.capacity() {
                turns.retain(|_, semaphore| semaphore.strong_count() > 0);
            }
            let semaphore =
                Arc::new(Semaphore::new(self.settings.connections_per_instance.clamp(1, Semaphore::MAX_PERMITS)));
            turns.insert(instance.cloned(), Arc::downgrade(&semaphore));
            semaphore
        })
    }
}

impl Service<Request<AnyBody>> for Transport {
    type Response = Response<AnyBody>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<AnyBody>) -> Self::Future {
        let pools = Arc::clone(&self.0);
        Box::pin(async move {
            // A gRPC stream may rightly be silent for hours, and has deadlines of its own.
            let (patience, is_timed) = (pools.settings.timeout, !needs_trailers(request.headers()));
            let progress = Arc::new(Notify::new());
            let sent = Arc::clone(&progress);
            let request = request.map(|body| body.inspect_frame(move |_| sent.notify_one()).boxed_unsync());
            let mut response = std::pin::pin!(pools.send(request));
            loop {
                tokio::select! {
                    biased;
                    response = &mut response => return response,
                    () = progress.notified() => {}
                    () = sleep(patience), if is_timed => {
                        return Err(io::Error::new(io::ErrorKind::TimedOut, format!("no response within {patience:?}")).into());
                    }
                }
            }
        })
    }
}
