//! Moving records from the inbox into blocks and rollups. Any process may do it, at any time.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use weirgate_core::{
    history::{Block, FormatError, Hour, Record, Rollup, Sightings, VERSION, Window},
    traffic::Bucket,
};

use super::{
    Retention, Traffic,
    layout::{
        self, CURSOR_LIFE, DATA, Head, OUTLINE_LIFE, PEERS, TOTALS, numbers, off_thread, services_key, unreadable,
    },
};
use crate::{
    Error,
    backend::{Expect, Fields, Read, Write},
    key::Key,
};

/// Seconds between a service's seals.
const PERIOD: u64 = 60;
/// The most records in one swap, so that a backlog of any size is worked off in calls that end in time.
const BATCH: usize = 1000;
const MOST_BATCHES: usize = 500;
/// A bucket this near the present waits for its other records, so that the rollup's peak has all of them at once.
const OPEN_SECONDS: u64 = 12;

/// One swap, as it is put together.
struct Seal {
    traffic: Traffic,
    retention: Retention,
    now: u64,
    head: Head,
    /// The fields that leave the inbox.
    taken: Vec<String>,
    records: BTreeMap<Window, BTreeMap<Arc<str>, Vec<Record>>>,
    /// What the store holds of the hashes that change.
    stored: BTreeMap<Key, Fields>,
    /// Values that cannot be read. They are put aside, or the inbox would grow for ever behind them.
    damaged: Fields,
    writes: Vec<Write>,
}

impl Traffic {
    /// Seals the records that are waiting, but for those of the last few seconds. Nodes do this by themselves.
    ///
    /// Returns how many this call sealed. It stops early if another process is sealing too.
    pub async fn seal(&self, retention: &Retention) -> Result<usize, Error> {
        let mut sealed = 0;
        for _ in 0..MOST_BATCHES {
            // The head comes first: if it is unchanged at the swap, so is everything read after it.
            let (now, head) = (self.store.second().await?, self.head().await?);
            let inbox = self.store.backend.read(&[Read::Some(self.inbox_key(), BATCH)]).await?.remove(0);
            let more = inbox.len() == BATCH;
            let (traffic, retention) = (self.clone(), *retention);
            let mut seal = off_thread(move || Seal::begin(traffic, retention, now, head, inbox)).await?;
            let count = seal.taken.len();
            if count == 0 {
                break;
            }
            let (keys, reads): (Vec<_>, Vec<_>) = seal.reads().into_iter().unzip();
            seal.stored = keys.into_iter().zip(self.store.backend.read(&reads).await?).collect();
            let (expected, writes) = off_thread(move || seal.finish()).await?;
            let won = self.store.backend.swap(&expected, &writes).await?;
            sealed += if won { count } else { 0 };
            if !won || !more {
                break;
            }
        }
        Ok(sealed)
    }

    /// Seals if it is time and no other node has taken the turn. Returns the seconds until the next turn.
    pub(super) async fn seal_if_due(&self, retention: &Retention) -> Result<u64, Error> {
        let (now, head) = (self.store.second().await?, self.head().await?);
        // A turn further off than a period was set before the store's clock went back.
        if let Some(wait @ 1..=PERIOD) = head.number(Head::DUE).and_then(|due| due.checked_sub(now)) {
            return Ok(wait);
        }
        let (key, fields) = (self.head_key(), numbers([(Head::DUE, now + PERIOD)]));
        let unclaimed =
            Expect::Field { key: key.clone(), field: Head::DUE.into(), value: head.0.get(Head::DUE).cloned() };
        if self.store.backend.swap(&[unclaimed], &[Write::Set { key, fields, keep: retention.keep() }]).await? {
            self.seal(retention).await?;
            self.list(retention).await?;
            if head.number(Head::DUE).is_none_or(|due| Hour::at(due.saturating_sub(PERIOD)) != Hour::at(now)) {
                self.prune(self.cursors_key(), |value| Some(layout::cursor(value)?.1 + CURSOR_LIFE.as_secs()), now)
                    .await?;
                self.prune(services_key(&self.service.namespace), layout::number, now).await?;
            }
        }
        Ok(PERIOD)
    }

    /// Puts the service into its namespace's list, until its history will have expired.
    pub(super) async fn list(&self, retention: &Retention) -> Result<(), Error> {
        let until = self.store.second().await? + retention.keep().unwrap_or_default().as_secs();
        let (key, fields) = (services_key(&self.service.namespace), numbers([(self.service.service.as_str(), until)]));
        // Services keep their history for different times, and the list must outlast them all.
        self.store.backend.write(&[Write::Set { key, fields, keep: Some(Retention::LONGEST) }]).await
    }

    /// Removes the fields that have ended, unless one has been written meanwhile.
    async fn prune(&self, key: Key, end: impl Fn(&[u8]) -> Option<u64>, now: u64) -> Result<(), Error> {
        let mut ended = self.store.hash(key.clone()).await?;
        ended.retain(|_, value| end(value).is_some_and(|end| end < now));
        if ended.is_empty() {
            return Ok(());
        }
        let remove = Write::Remove { key: key.clone(), fields: ended.keys().cloned().collect() };
        let same =
            ended.into_iter().map(|(field, value)| Expect::Field { key: key.clone(), field, value: Some(value) });
        self.store.backend.swap(&same.collect::<Vec<_>>(), &[remove]).await.map(drop)
    }
}

impl Seal {
    fn begin(traffic: Traffic, retention: Retention, now: u64, head: Head, inbox: Fields) -> Result<Self, Error> {
        let (taken, records, stored, damaged, writes) = Default::default();
        let mut seal = Self { traffic, retention, now, head, taken, records, stored, damaged, writes };
        let key = seal.traffic.inbox_key();
        for (field, value) in inbox {
            match seal.decode(&key, &field, value, Record::decode)? {
                Some(record) if (record.bucket.0 * Bucket::SECONDS).abs_diff(now) < OPEN_SECONDS => continue,
                Some(record) => {
                    let window = seal.records.entry(Window::of(record.bucket)).or_default();
                    window.entry(record.instance.clone()).or_default().push(record);
                }
                None => {}
            }
            seal.taken.push(field);
        }
        Ok(seal)
    }

    fn reads(&self) -> BTreeMap<Key, Read> {
        let whole = |key: Key| (key.clone(), Read::Fields(key, vec![DATA.into()]));
        let mut reads = BTreeMap::from([whole(self.traffic.seen_key())]);
        for (window, instances) in &self.records {
            reads.extend([whole(self.traffic.block_key(*window)), whole(self.traffic.rollup_key(window.hour()))]);
            let key = self.traffic.instances_key(*window);
            reads.insert(key.clone(), Read::Fields(key, instances.keys().map(|id| id.to_string()).collect()));
        }
        reads
    }

    fn finish(mut self) -> Result<(Vec<Expect>, Vec<Write>), Error> {
        let (traffic, records) = (self.traffic.clone(), std::mem::take(&mut self.records));
        let (head, inbox) = (traffic.head_key(), traffic.inbox_key());
        // The removal goes first: a full Redis lets a script go on once it has written, and a seal frees memory.
        self.writes.push(Write::Remove { key: inbox.clone(), fields: self.taken.clone() });

        let mut seen = self.load(&traffic.seen_key(), DATA, Sightings::decode)?.unwrap_or_default();
        let mut rollups = BTreeMap::new();
        for (window, instances) in &records {
            let hour = window.hour();
            let rollup = match rollups.remove(&hour) {
                Some(rollup) => rollup,
                None => self.load(&traffic.rollup_key(hour), DATA, Rollup::decode)?.unwrap_or(Rollup::new(hour)),
            };
            self.merge(*window, instances, rollups.entry(hour).or_insert(rollup))?;
            instances.values().flatten().for_each(|record| seen.add(record));
        }
        let keep = self.retention.rollup_seconds();
        for (hour, rollup) in &rollups {
            self.put(traffic.rollup_key(*hour), DATA, hour.span().end, keep, || rollup.encode());
            self.put(traffic.rollup_key(*hour), TOTALS, hour.span().end, keep, || rollup.totals().encode());
        }
        seen.forget_before(Bucket(self.now.saturating_sub(keep + Hour::SECONDS) / Bucket::SECONDS));
        self.put(traffic.seen_key(), DATA, self.now + Hour::SECONDS, keep, || seen.encode());

        let hours = || rollups.keys().map(|hour| hour.span().start);
        let first = hours().chain(self.head.number(Head::FIRST)).min().unwrap_or(self.now);
        let last = hours().chain(self.head.number(Head::LAST)).max().unwrap_or(self.now);
        let fields = numbers([
            (Head::FORMAT, VERSION.into()),
            (Head::SEAL, layout::random()),
            (Head::FIRST, first),
            (Head::LAST, last),
            (Head::KEEP, keep),
        ]);
        self.writes.push(Write::Set { key: head.clone(), fields, keep: self.retention.keep() });
        if !self.damaged.is_empty() {
            self.writes.push(Write::Set {
                key: traffic.damaged_key(),
                fields: self.damaged,
                keep: self.retention.keep(),
            });
        }

        let unsealed = Expect::Field { key: head, field: Head::SEAL.into(), value: self.head.0.remove(Head::SEAL) };
        // A failover since the read can have lost records without touching the head, and their nodes will resend them.
        let present = self.taken.into_iter().map(|field| Expect::Present { key: inbox.clone(), field });
        Ok(([unsealed].into_iter().chain(present).collect(), self.writes))
    }

    fn merge(
        &mut self,
        window: Window,
        instances: &BTreeMap<Arc<str>, Vec<Record>>,
        rollup: &mut Rollup,
    ) -> Result<(), Error> {
        let (block_key, own_key) = (self.traffic.block_key(window), self.traffic.instances_key(window));
        let stored = self.load(&block_key, DATA, Block::decode)?;
        // A block of only the late records would hide the rest of the hour, which the rollup still has.
        let gone = stored.is_none() && rollup.has(window);
        let mut block = stored.unwrap_or(Block::new(window));
        for (instance, records) in instances {
            let mut own = self.load(&own_key, instance, Block::decode)?.unwrap_or(Block::new(window));
            records.iter().for_each(|record| block.add_from_node(record, &mut own));
            self.put(own_key.clone(), instance, window.span().end, Retention::PER_INSTANCE.as_secs() + 120, || {
                own.encode()
            });
        }
        rollup.add(instances.values().flatten(), &block);
        let outline_key = self.traffic.outline_key(window);
        if gone {
            self.writes.extend([block_key, outline_key].map(Write::Delete));
            return Ok(());
        }
        let keep = self.retention.detail_seconds();
        self.put(block_key, DATA, window.hour().span().end, keep, || block.encode());
        for (field, by_peer) in [(TOTALS, false), (PEERS, true)] {
            let outline = || block.outline(by_peer).encode();
            self.put(outline_key.clone(), field, window.span().end, keep.min(OUTLINE_LIFE), outline);
        }
        Ok(())
    }

    /// Keeps a value until `keep` seconds after `end`. One that is already that old is let go.
    fn put(&mut self, key: Key, field: &str, end: u64, keep: u64, value: impl FnOnce() -> Vec<u8>) {
        // A node's clock may be years ahead.
        let write = match (end.min(self.now + Hour::SECONDS) + keep).checked_sub(self.now) {
            Some(left @ 1..) => {
                Write::Set { key, fields: [(field.to_owned(), value())].into(), keep: Some(Duration::from_secs(left)) }
            }
            _ => Write::Delete(key),
        };
        self.writes.push(write);
    }

    fn load<T>(&mut self, key: &Key, field: &str, decode: Decode<T>) -> Result<Option<T>, Error> {
        let value = self.stored.get_mut(key).and_then(|fields| fields.remove(field));
        value.map_or(Ok(None), |value| self.decode(key, field, value, decode))
    }

    fn decode<T>(&mut self, key: &Key, field: &str, value: Vec<u8>, decode: Decode<T>) -> Result<Option<T>, Error> {
        match decode(&value) {
            Ok(value) => Ok(Some(value)),
            Err(FormatError::Damaged) => {
                tracing::warn!(%key, field, "a stored value is damaged, and is put aside");
                self.damaged.insert(format!("{key} {field}"), value);
                Ok(None)
            }
            Err(newer) => Err(unreadable(key, newer)),
        }
    }
}

type Decode<T> = fn(&[u8]) -> Result<T, FormatError>;
