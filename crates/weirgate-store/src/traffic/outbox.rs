//! A node's records on their way to the store, each to be counted once.
//!
//! Records are numbered, and the store keeps a cursor: the last number that it has from this outbox. A send is a
//! compare-and-swap that adds the records after the cursor and moves it. So a repeated send does nothing, and a store
//! that has lost writes shows it by an older cursor, from which the outbox sends again.

use std::{collections::VecDeque, sync::Arc};

use weirgate_core::{
    ServiceId,
    history::Record,
    traffic::{Bucket, Report},
};

use super::{
    Retention, Traffic,
    layout::{self, CURSOR_LIFE},
};
use crate::{
    Error, Store,
    backend::{Expect, Read, Write},
};

/// The most pushes that a record waits for the store: an hour's.
const LONGEST_WAIT: u64 = 3600 / Bucket::SECONDS;
/// For how many pushes a delivered record is kept, in case the store loses it: five minutes', and a few.
const RESENDABLE: u64 = 300 / Bucket::SECONDS + 2;
const MOST_BYTES: usize = 32 << 20;
const BATCH_BYTES: usize = 512 << 10;

/// Sends a node's reports to the store, and takes its turn at sealing them.
///
/// Call [`push`](Self::push) after every bucket, even one with no traffic, since pushes are its clock. Then call
/// [`flush`](Self::flush).
#[derive(Debug)]
pub struct Outbox {
    service: ServiceId,
    instance: Arc<str>,
    /// Unique to this outbox, even if an instance's id is used again.
    sender: String,
    retention: Retention,
    queue: VecDeque<Entry>,
    bytes: usize,
    pushes: u64,
    dropped: u64,
    /// Nothing before the first send, and after one that failed or was cancelled.
    known: Option<Known>,
    /// Whether the namespace's list of services is believed to have ours.
    listed: bool,
    /// The push at which to see whether a seal is due.
    next_upkeep: u64,
}

#[derive(Debug)]
struct Entry {
    /// The number of the push that made it.
    sequence: u64,
    record: Vec<u8>,
    requests: u64,
    /// The store's time when it was first sent.
    tried: Option<u64>,
    /// The push at which the store was found to have it.
    delivered: Option<u64>,
}

#[derive(Debug)]
struct Known {
    cursor: Option<Vec<u8>>,
    /// The store's time, and the push at which it was read.
    clock: (u64, u64),
}

impl Outbox {
    /// An empty outbox for the instance with the id `node`.
    pub fn new(service: ServiceId, node: &str, retention: Retention) -> Self {
        Self {
            service,
            instance: node.into(),
            sender: format!("{node}/{:08x}", layout::random() as u32),
            retention,
            queue: VecDeque::new(),
            bytes: 0,
            pushes: 0,
            dropped: 0,
            known: None,
            listed: false,
            next_upkeep: 0,
        }
    }

    /// Queues a report. Two for one bucket both count. Beyond an hour or 32 MiB, the oldest are dropped.
    pub fn push(&mut self, report: Report) {
        self.pushes += 1;
        let record = Record::new(self.instance.clone(), report);
        if !record.is_empty() {
            let (requests, record) = (record.requests(), record.encode());
            self.bytes += record.len();
            self.queue.push_back(Entry { sequence: self.pushes, record, requests, tried: None, delivered: None });
        }
        self.discard(|outbox, oldest| outbox.bytes > MOST_BYTES || oldest.sequence + LONGEST_WAIT <= outbox.pushes);
    }

    /// Sends what the store lacks, and seals if that is due. After an error, or if it is cancelled, call it again.
    pub async fn flush(&mut self, store: &Store) -> Result<(), Error> {
        if self.queue.is_empty() {
            return Ok(());
        }
        let traffic = store.traffic(&self.service);
        self.send(&traffic).await?;
        self.discard(|outbox, oldest| oldest.delivered.is_some_and(|at| at + RESENDABLE < outbox.pushes));
        if !self.listed {
            traffic.list(&self.retention).await?;
            self.listed = true;
        }
        if self.pushes >= self.next_upkeep {
            self.next_upkeep = self.pushes + 1;
            let wait = match traffic.seal_if_due(&self.retention).await {
                Ok(wait) => wait,
                Err(error @ (Error::Unreachable { .. } | Error::Refused { .. })) => return Err(error),
                Err(error) => {
                    tracing::warn!(%error, "cannot seal traffic");
                    60
                }
            };
            self.next_upkeep = self.pushes + wait.div_ceil(Bucket::SECONDS);
        }
        Ok(())
    }

    /// The requests whose counts were dropped before the store was known to have them.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// The reports that the store is not known to have.
    pub fn queued(&self) -> usize {
        self.queue.iter().filter(|entry| entry.delivered.is_none()).count()
    }

    /// Swaps at least once, even with nothing to send, since that is how a loss is noticed.
    async fn send(&mut self, traffic: &Traffic) -> Result<(), Error> {
        for _ in 0..4 {
            let mut known = match self.known.take() {
                Some(known) if self.pushes < known.clock.1 + LONGEST_WAIT => known,
                _ => self.catch_up(traffic).await?,
            };
            let now = known.clock.0 + (self.pushes - known.clock.1) * Bucket::SECONDS;
            loop {
                let (writes, last) = self.batch(traffic, now);
                let (key, field, value) = (traffic.cursors_key(), self.sender.clone(), known.cursor.clone());
                if !traffic.store.backend.swap(&[Expect::Field { key, field, value }], &writes).await? {
                    break;
                }
                if let Some((sequence, cursor)) = last {
                    self.settle(sequence);
                    known.cursor = Some(cursor);
                }
                if self.queued() == 0 {
                    self.known = Some(known);
                    return Ok(());
                }
            }
        }
        Err(Error::Contended(traffic.cursors_key().to_string()))
    }

    /// The writes for the next records, and the last one's number with the cursor that says so.
    fn batch(&mut self, traffic: &Traffic, now: u64) -> (Vec<Write>, Option<(u64, Vec<u8>)>) {
        let (mut records, mut bytes, mut last) = (Vec::new(), 0, None);
        for entry in self.queue.iter_mut().filter(|entry| entry.delivered.is_none()) {
            entry.tried.get_or_insert(now);
            records.push((format!("{}:{}", self.sender, entry.sequence), entry.record.clone()));
            (bytes, last) = (bytes + entry.record.len(), Some(entry.sequence));
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        let Some(last) = last else { return (Vec::new(), None) };
        let cursor = format!("{last} {now}").into_bytes();
        let cursors = [(self.sender.clone(), cursor.clone())].into();
        let writes = vec![
            Write::Set { key: traffic.inbox_key(), fields: records.into_iter().collect(), keep: self.retention.keep() },
            Write::Set { key: traffic.cursors_key(), fields: cursors, keep: Some(CURSOR_LIFE) },
        ];
        (writes, Some((last, cursor)))
    }

    /// Finds out what the store has.
    async fn catch_up(&mut self, traffic: &Traffic) -> Result<Known, Error> {
        self.listed = false;
        let now = traffic.store.second().await?;
        let read = [Read::Fields(traffic.cursors_key(), vec![self.sender.clone()])];
        let cursor = traffic.store.backend.read(&read).await?.pop().and_then(|mut found| found.remove(&self.sender));
        if cursor.is_none() {
            // After so long a sleep the cursor may have expired, while what it vouched for is still there.
            self.discard(|_, oldest| oldest.tried.is_some_and(|at| at + CURSOR_LIFE.as_secs() / 2 < now));
        }
        self.settle(cursor.as_deref().and_then(layout::cursor).map_or(0, |(sequence, _)| sequence));
        Ok(Known { cursor, clock: (now, self.pushes) })
    }

    /// Notes that the store has the records up to `last`, and none after it.
    fn settle(&mut self, last: u64) {
        for entry in &mut self.queue {
            entry.delivered = (entry.sequence <= last).then(|| entry.delivered.unwrap_or(self.pushes));
        }
    }

    fn discard(&mut self, due: impl Fn(&Self, &Entry) -> bool) {
        while let Some(oldest) = self.queue.front().filter(|oldest| due(self, oldest)) {
            self.bytes -= oldest.record.len();
            self.dropped = self.dropped.saturating_add(if oldest.delivered.is_none() { oldest.requests } else { 0 });
            self.queue.pop_front();
        }
    }
}
