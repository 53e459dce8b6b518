//! Following the app's health.

use std::{io::ErrorKind, time::Duration};

use http::uri::PathAndQuery;
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};
use weirgate::Node;

use crate::{
    forward::{self, Fault},
    upstream::Upstream,
};

const WHILE_UP: Duration = Duration::from_secs(1);
const WHILE_DOWN: Duration = Duration::from_millis(100);
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// An app that still listens is down after this many bad checks in a row.
const STRIKES: u32 = 3;

pub(super) struct Health {
    upstream: Upstream,
    path: Option<PathAndQuery>,
    node: Node,
    is_up: Option<bool>,
    strikes: u32,
}

enum Finding {
    Up,
    Ailing(String),
    Gone(String),
}

impl Health {
    pub(super) fn new(upstream: Upstream, path: Option<PathAndQuery>, node: Node) -> Self {
        Self { upstream, path, node, is_up: None, strikes: 0 }
    }

    pub(super) async fn follow(mut self) {
        let mut pause = WHILE_DOWN;
        loop {
            sleep(pause).await;
            pause = if self.check().await { WHILE_DOWN } else { WHILE_UP };
        }
    }

    /// Checks once, and tells whether nothing listens. Asking again soon then burdens nobody.
    pub(super) async fn check(&mut self) -> bool {
        let late = || Finding::Ailing(format!("no answer within {}", humantime::format_duration(ANSWER_WITHIN)));
        let finding = timeout(ANSWER_WITHIN, self.examine()).await.unwrap_or_else(|_| late());
        self.strikes = match finding {
            Finding::Up => 0,
            Finding::Ailing(_) if self.is_up == Some(true) => self.strikes + 1,
            _ => STRIKES,
        };
        let is_up = self.strikes < STRIKES;
        if self.is_up.replace(is_up) != Some(is_up) {
            self.node.set_healthy(is_up);
            let target = &self.upstream.dialer.target;
            match &finding {
                Finding::Up => tracing::info!("the app at {target} is up"),
                Finding::Ailing(cause) | Finding::Gone(cause) => tracing::warn!("the app at {target} is down: {cause}"),
            }
        }
        matches!(finding, Finding::Gone(_))
    }

    async fn examine(&self) -> Finding {
        let fault = match &self.path {
            None => match self.upstream.dialer.dial(None).await {
                Ok(_) => return Finding::Up,
                Err(error) => Fault::Connect(error),
            },
            Some(path) => match forward::get(&self.upstream, path.clone()).await {
                Ok(response) => {
                    let (head, mut body) = response.into_parts();
                    // An app whose response is left unread logs a broken pipe.
                    while let Some(Ok(_)) = body.frame().await {}
                    return match head.status.as_u16() {
                        200..400 => Finding::Up,
                        _ => Finding::Ailing(format!("{path} answered {}", head.status)),
                    };
                }
                Err(fault) => fault,
            },
        };
        match &fault {
            Fault::Connect(error) if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound) => {
                Finding::Gone(fault.to_string())
            }
            _ => Finding::Ailing(fault.to_string()),
        }
    }
}
