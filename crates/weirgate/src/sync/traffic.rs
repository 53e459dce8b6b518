//! Closes each bucket on time, and sends it to the store.

use std::{
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use tokio::{sync::mpsc, time::sleep};
use weirgate_core::traffic::{Bucket, Report};
use weirgate_store::{
    Store,
    registry::EdgeLog,
    traffic::{Outbox, Retention},
};

use super::edges;
use crate::state::{Job, State};

/// A fleet's buckets all close at once. Its flushes are spread over this long.
const JITTER_MILLIS: u64 = 800;
const RESEND_BUCKETS: u8 = 60;
const RETRY: Duration = Duration::from_millis(200);

pub(super) struct Traffic<'a> {
    open: Bucket,
    state: &'a State,
    /// Closed buckets, on their way to an outbox that may be in mid-flush.
    closed: mpsc::UnboundedSender<Report>,
    upload: Option<Upload<'a>>,
}

struct Upload<'a> {
    closed: mpsc::UnboundedReceiver<Report>,
    outbox: Outbox,
    edges: EdgeLog,
    store: &'a Store,
}

impl<'a> Traffic<'a> {
    pub(super) fn new(state: &'a State, store: Option<&'a Store>, retention: Retention) -> Self {
        let (sender, closed) = mpsc::unbounded_channel();
        let upload = store.map(|store| Upload {
            closed,
            edges: EdgeLog::default(),
            outbox: Outbox::new(state.id.clone(), &state.instance, retention),
            store,
        });
        Self { open: Bucket::at(SystemTime::now()), state, closed: sender, upload }
    }

    pub(super) async fn run(&mut self) {
        let Self { open, state, closed, upload } = self;
        let closing = async {
            loop {
                let now = SystemTime::now();
                if Bucket::at(now) != *open {
                    let _ = closed.send(close(state, *open));
                    *open = Bucket::at(now);
                }
                sleep(
                    open.next()
                        .start()
                        .duration_since(SystemTime::now())
                        .unwrap_or_default()
                        .min(Duration::from_secs(Bucket::SECONDS)),
                )
                .await;
            }
        };
        let sending = async {
            let Some(upload) = upload else { return };
            while let Some(report) = upload.closed.recv().await {
                upload.take(report, state);
                sleep(Duration::from_millis(fastrand::u64(..JITTER_MILLIS))).await;
                upload.flush(state).await;
            }
        };
        tokio::join!(closing, sending);
    }

    /// Sends what is left, the open bucket too, and tries until that works.
    pub(super) async fn finish(&mut self) {
        let _ = self.closed.send(close(self.state, self.open));
        while let Some(upload) = &mut self.upload
            && !upload.flush(self.state).await
            && upload.outbox.queued() > 0
        {
            sleep(RETRY).await;
        }
    }
}

impl Upload<'_> {
    fn take(&mut self, report: Report, state: &State) {
        edges::note(&mut self.edges, &report, state);
        // A failover can lose edges and keep the instance, so they are also sent again now and then.
        if state.edges_lost.swap(false, Ordering::Relaxed) || fastrand::u8(..RESEND_BUCKETS) == 0 {
            self.edges.resend();
        }
        if state.is_named {
            self.outbox.push(report);
        }
    }

    async fn flush(&mut self, state: &State) -> bool {
        while let Ok(report) = self.closed.try_recv() {
            self.take(report, state);
        }
        let registry = self.store.registry(&state.id.namespace);
        let counts = async { if state.is_named { self.outbox.flush(self.store).await } else { Ok(()) } };
        let (counts, edges) = tokio::join!(counts, self.edges.flush(&registry, state.store_time()));
        state.observe(Job::Edges, edges);
        let sent = state.observe(Job::Traffic, counts).is_some();
        let mut vitals = state.vitals.lock();
        (vitals.queued_buckets, vitals.dropped_requests) = (self.outbox.queued(), self.outbox.dropped());
        sent
    }
}

fn close(state: &State, bucket: Bucket) -> Report {
    let mut rows = state.inbound.meter().close();
    rows.extend(state.outbound.meter().close());
    Report { bucket, rows, rules: state.engine.take_tallies() }
}
