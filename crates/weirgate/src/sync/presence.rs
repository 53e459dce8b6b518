//! Keeps the instance registered for as long as it can serve.

use std::{sync::atomic::Ordering, time::Duration};

use tokio::time::{Instant, timeout_at};
use weirgate_store::registry::{Breakers, Heartbeat, Status};

use crate::{
    clock,
    state::{Job, Presence, State},
};

const RETRY: Duration = Duration::from_millis(500);

pub(super) struct Registration<'a> {
    pub(super) state: &'a State,
    pub(super) heartbeat: Heartbeat,
    pub(super) interval: Duration,
}

impl Registration<'_> {
    pub(super) async fn run(&mut self) {
        let mut presence = self.state.presence.subscribe();
        loop {
            let began = Instant::now();
            presence.mark_unchanged();
            let pause = if self.tell().await { self.interval } else { self.interval.min(RETRY) };
            let _ = timeout_at(began + pause, presence.changed()).await;
        }
    }

    /// Tells the store where the instance stands, and whether that worked.
    pub(super) async fn tell(&mut self) -> bool {
        let state = self.state;
        let status = match *state.presence.borrow() {
            Presence::Healthy if state.is_serving() => Status::Active,
            Presence::Leaving => Status::Left,
            _ => Status::Unhealthy,
        };
        if status == Status::Active {
            // From here on the store may have the instance, even if no reply comes.
            state.listed.send_replace(Some(status));
            let revision = state.vitals.lock().revision;
            self.heartbeat.set_breakers(Breakers::among(&state.engine.statuses(clock::now())));
            let joined = state.observe(Job::Heartbeat, self.heartbeat.beat(revision).await);
            if joined == Some(true) {
                state.edges_lost.store(true, Ordering::Relaxed);
                state.rules_lost.notify_one();
            }
            return joined.is_some();
        }
        if state.listed.borrow().is_some_and(|listed| listed != status) {
            if state.observe(Job::Heartbeat, self.heartbeat.end(status).await).is_none() {
                return false;
            }
            state.listed.send_replace(Some(status));
        }
        true
    }
}
