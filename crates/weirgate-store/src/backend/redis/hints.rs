//! Change hints, over pub/sub.

use std::{sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use redis::{
    RedisResult, Value,
    aio::{PubSubSink, PubSubStream},
};
use tokio::time::{sleep, timeout};

use super::{dial, router::Router, url::Address};
use crate::key::Key;

/// A subscription can die without a sign, so a quiet one is tested this often.
const QUIET: Duration = Duration::from_secs(20);

struct Subscription {
    server: Address,
    commands: PubSubSink,
    messages: PubSubStream,
}

pub(super) fn follow(router: Arc<Router>, key: Key) -> BoxStream<'static, ()> {
    let next = |(router, key, current): (Arc<Router>, Key, Option<Subscription>)| async move {
        let mut pause = Duration::ZERO;
        if let Some(mut current) = current {
            if current.hinted(&router).await {
                return Some(((), (router, key, Some(current))));
            }
            pause = Duration::from_millis(100);
        }
        loop {
            sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
            let longest = match Subscription::open(&router, &key).await {
                Ok(new) => return Some(((), (router, key, Some(new)))),
                // A user with no right to the channel is unlikely to gain it soon.
                Err(error) if error.code() == Some("NOPERM") => QUIET,
                Err(_) => Duration::from_secs(1),
            };
            pause = (pause * 2).clamp(Duration::from_millis(100), longest);
        }
    };
    stream::unfold((router, key, None), next).boxed()
}

impl Subscription {
    async fn open(router: &Router, key: &Key) -> RedisResult<Self> {
        let server = router.home().await?;
        let subscriber = dial::subscriber(&server, &router.url.login, router.url.tls.as_ref()).await;
        let (mut commands, messages) = subscriber.inspect_err(|_| router.review(&server))?.split();
        dial::in_time(commands.subscribe(&key.0)).await?;
        Ok(Self { server, commands, messages })
    }

    /// Waits for a hint. False if the subscription is lost, or is to a server that no longer is the one.
    async fn hinted(&mut self, router: &Router) -> bool {
        loop {
            if let Ok(message) = timeout(QUIET, self.messages.next()).await {
                return message.is_some();
            }
            let alive = dial::in_time(self.commands.ping::<Value>()).await.is_ok();
            if !alive || router.home().await.is_ok_and(|home| home != self.server) {
                return false;
            }
        }
    }
}
