//! Answering queries, from what is sealed and what is still in the inbox.

use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use weirgate_core::{
    Name, ServiceId,
    history::{Block, FormatError, Hour, Point, Query, Record, Rollup, Sightings, Tally, Window},
};

use super::{
    Retention, Traffic,
    layout::{DATA, Head, OUTLINE_LIFE, PEERS, TOTALS, off_thread, services_key, unreadable},
};
use crate::{
    Error, Store,
    backend::{Fields, Read},
    key::Key,
};

const SERVICES_AT_ONCE: usize = 16;
const KEYS_A_CALL: usize = 512;
/// The most steps that a query may cut its range into: four days by the bucket.
const MOST_STEPS: u64 = 86_400;

/// Hashes as they were between two seals.
struct Snapshot {
    traffic: Traffic,
    hashes: BTreeMap<Key, Fields>,
}

/// One instance's sealed block of a window, and its records that are not sealed yet.
type Source<'a> = (Option<&'a [u8]>, Vec<Record>);

impl Store {
    /// The services of a namespace that have history.
    pub async fn services_with_traffic(&self, namespace: &Name) -> Result<Vec<ServiceId>, Error> {
        let names = self.hash(services_key(namespace)).await?.into_keys().filter_map(|name| name.parse().ok());
        Ok(names.map(|service| ServiceId { namespace: namespace.clone(), service }).collect())
    }

    /// Asks `query` of every service of a namespace. Services with no points are left out.
    pub async fn overview(&self, namespace: &Name, query: &Query) -> Result<Vec<(ServiceId, Vec<Point>)>, Error> {
        self.query_each(self.services_with_traffic(namespace).await?, query).await
    }

    /// Asks `query` of each service. Services with no points are left out.
    pub async fn query_each(
        &self,
        services: Vec<ServiceId>,
        query: &Query,
    ) -> Result<Vec<(ServiceId, Vec<Point>)>, Error> {
        let now = self.second().await?;
        let answers = stream::iter(services).map(|service| async move {
            let points = self.traffic(&service).query_at(query, now).await?;
            Ok::<_, Error>((!points.is_empty()).then_some((service, points)))
        });
        let answers: Vec<_> = answers.buffered(SERVICES_AT_ONCE).try_collect().await?;
        Ok(answers.into_iter().flatten().collect())
    }
}

impl Traffic {
    /// The points that have traffic, by group and then by time.
    pub async fn query(&self, query: &Query) -> Result<Vec<Point>, Error> {
        self.query_at(query, self.store.second().await?).await
    }

    /// When each route and peer, and each rule, first and last had traffic.
    pub async fn sightings(&self) -> Result<Sightings, Error> {
        let (_, snapshot) = self.snapshot(|_, _| vec![Read::All(self.seen_key())]).await?;
        let mut seen = snapshot.value(&self.seen_key(), Sightings::decode)?.unwrap_or_default();
        snapshot.unsealed(Record::decode)?.values().flatten().for_each(|record| seen.add(record));
        Ok(seen)
    }

    /// Gives `add` the blocks of the windows that touch these Unix seconds, one at a time and from the earliest, with
    /// each bucket's busiest node. A window with no traffic, or past the retention of detail, has none.
    pub async fn fold_blocks<T: Send + 'static>(
        &self,
        range: Range<u64>,
        mut sum: T,
        add: impl Fn(&mut T, Block) -> Result<(), Error> + Send + 'static,
    ) -> Result<T, Error> {
        let now = self.store.second().await?;
        let Range { start, end } = range;
        let wanted = move |window: &Window| window.span().start < end && start < window.span().end;
        let windows = move |head: &Head| hours(head, start..end, now).flat_map(Hour::windows).filter(wanted);
        let reads = |head: &Head, _: &_| {
            // A record that is not sealed yet goes on from its node's own block, or that node would count as two.
            let recent = windows(head).filter(|window| window.span().end + Retention::PER_INSTANCE.as_secs() > now);
            let own = recent.map(|window| Read::All(self.instances_key(window)));
            windows(head).map(|window| Read::Fields(self.block_key(window), vec![DATA.into()])).chain(own).collect()
        };
        let (head, snapshot) = self.snapshot(reads).await?;
        off_thread(move || {
            let mut unsealed = snapshot.unsealed(Record::decode)?;
            windows(&head).for_each(|window| _ = unsealed.entry(window).or_default());
            for (window, mut records) in unsealed.into_iter().filter(|(window, _)| wanted(window)) {
                let sealed = snapshot.value(&snapshot.traffic.block_key(window), Block::decode)?;
                let Some(mut block) = sealed.or_else(|| records.first().map(|_| Block::new(window))) else { continue };
                let key = snapshot.traffic.instances_key(window);
                records.sort_by(|a, b| a.instance.cmp(&b.instance));
                for records in records.chunk_by(|a, b| a.instance == b.instance) {
                    let own = snapshot.hashes.get(&key).and_then(|blocks| blocks.get(&*records[0].instance));
                    let own =
                        own.map(|bytes| Block::decode(bytes)).transpose().map_err(|error| unreadable(&key, error))?;
                    let mut own = own.unwrap_or_else(|| Block::new(window));
                    records.iter().for_each(|record| block.add_from_node(record, &mut own));
                }
                add(&mut sum, block)?;
            }
            Ok(sum)
        })
        .await
    }

    async fn query_at(&self, query: &Query, now: u64) -> Result<Vec<Point>, Error> {
        let mut tally = Tally::new(query.clone(), now);
        let range = tally.range();
        let length = range.end.min(now).saturating_sub(range.start);
        if query.step.is_some_and(|step| length / step.as_secs().max(4) > MOST_STEPS) {
            return Err(Error::Invalid(format!("the range has over {MOST_STEPS} steps; take a longer step")));
        }
        if query.is_per_instance() && range.start + Retention::PER_INSTANCE.as_secs() + 60 < now {
            let kept = humantime::format_duration(Retention::PER_INSTANCE);
            return Err(Error::Invalid(format!("each instance's counts are kept for {kept}; start the range later")));
        }
        let one = |key: Key, field: &str| Read::Fields(key, vec![field.into()]);
        let outline =
            (!query.by.name && query.names.is_empty()).then_some(if query.is_for_totals() { TOTALS } else { PEERS });
        let keys = |head: &Head, read: &BTreeMap<Key, Fields>| {
            let block = |window: Window| {
                let (key, Range { start, end }) = (self.outline_key(window), window.span());
                // A store that was copied has no outlines.
                let is_missing = start <= now && read.get(&key).is_some_and(Fields::is_empty);
                match outline.filter(|_| now < end + OUTLINE_LIFE && !is_missing) {
                    Some(field) => one(key, field),
                    None => one(self.block_key(window), DATA),
                }
            };
            let mut keys = Vec::new();
            for hour in hours(head, range.clone(), now) {
                let windows = hour.windows().filter(|window| tally.touches(window.span()));
                if query.is_per_instance() {
                    keys.extend(windows.map(|window| Read::All(self.instances_key(window))));
                } else {
                    if read.is_empty() {
                        keys.push(one(self.rollup_key(hour), if query.is_for_totals() { TOTALS } else { DATA }));
                    }
                    keys.extend(windows.filter(|_| tally.needs_blocks(hour)).map(block));
                }
            }
            keys
        };
        let (head, snapshot) = self.snapshot(keys).await?;
        let query = query.clone();
        off_thread(move || {
            let hours = hours(&head, range, now);
            match query.is_per_instance() {
                true => snapshot.add_instances(&mut tally, hours, &query)?,
                false => snapshot.add_service(&mut tally, hours, &query)?,
            }
            Ok(tally.finish())
        })
        .await
    }

    /// Reads the inbox and `reads`, again if a seal moved records from one to the other meanwhile. `reads` is asked a
    /// second time with what was read, and can add to it.
    async fn snapshot(
        &self,
        reads: impl Fn(&Head, &BTreeMap<Key, Fields>) -> Vec<Read>,
    ) -> Result<(Head, Snapshot), Error> {
        let mut head = self.head().await?;
        for attempt in 0..10 {
            let mut hashes = BTreeMap::new();
            for _ in 0..2 {
                let mut reads = reads(&head, &hashes);
                reads.push(Read::All(self.inbox_key()));
                reads.retain(|read| !hashes.contains_key(read.key()));
                for reads in reads.chunks(KEYS_A_CALL) {
                    hashes
                        .extend(reads.iter().map(|read| read.key().clone()).zip(self.store.backend.read(reads).await?));
                }
            }
            let after = self.head().await?;
            if after.0.get(Head::SEAL) == head.0.get(Head::SEAL) {
                return Ok((head, Snapshot { traffic: self.clone(), hashes }));
            }
            tokio::time::sleep(Duration::from_millis(20) * attempt).await;
            head = self.head().await?;
        }
        Err(Error::Contended(self.head_key().to_string()))
    }
}

impl Snapshot {
    fn add_service(&self, tally: &mut Tally, hours: impl Iterator<Item = Hour>, query: &Query) -> Result<(), Error> {
        let mut unsealed = self.unsealed(if query.is_for_totals() { Record::decode_totals } else { Record::decode })?;
        for hour in hours {
            let key = self.traffic.rollup_key(hour);
            let Some(outline) = self.value(&key, Rollup::decode_windows)? else { continue };
            let windows: Vec<_> = hour.windows().filter(|w| outline.has(*w) && tally.touches(w.span())).collect();
            let kept = |window: &Window| self.bytes(&self.counts_key(*window)).is_some();
            if !windows.iter().all(kept) {
                self.value(&key, Rollup::decode)?.inspect(|rollup| tally.add_rollup(rollup));
                continue;
            }
            for window in windows {
                let block = self.value(&self.counts_key(window), Block::decode_counts)?;
                let mut block = block.unwrap_or_else(|| Block::new(window));
                unsealed.remove(&window).iter().flatten().for_each(|record| block.add(record));
                tally.add_block(&block, None);
            }
        }
        for (window, records) in unsealed {
            let mut block = Block::new(window);
            records.iter().for_each(|record| block.add(record));
            tally.add_block(&block, None);
        }
        Ok(())
    }

    fn add_instances(&self, tally: &mut Tally, hours: impl Iterator<Item = Hour>, query: &Query) -> Result<(), Error> {
        let mut unsealed = self.unsealed(Record::decode)?;
        hours.flat_map(Hour::windows).for_each(|window| _ = unsealed.entry(window).or_default());
        for (window, records) in unsealed {
            let key = self.traffic.instances_key(window);
            let mut sources: BTreeMap<Arc<str>, Source<'_>> = BTreeMap::new();
            for (instance, bytes) in self.hashes.get(&key).into_iter().flatten() {
                sources.entry(instance.as_str().into()).or_default().0 = Some(bytes);
            }
            records.into_iter().for_each(|record| sources.entry(record.instance.clone()).or_default().1.push(record));
            // Instances that share a point go into one block, so that its peak is of their sum.
            let mut together = Block::new(window);
            for (instance, (sealed, records)) in sources.into_iter().filter(|(id, _)| query.wants_instance(id)) {
                let block = sealed.map(Block::decode).transpose().map_err(|error| unreadable(&key, error))?;
                let mut block = block.unwrap_or_else(|| Block::new(window));
                records.iter().for_each(|record| block.add(record));
                if query.by.instance { tally.add_block(&block, Some(&instance)) } else { together.merge(&block) }
            }
            tally.add_block(&together, None);
        }
        Ok(())
    }

    fn unsealed(
        &self,
        decode: fn(&[u8]) -> Result<Record, FormatError>,
    ) -> Result<BTreeMap<Window, Vec<Record>>, Error> {
        let (key, mut records) = (self.traffic.inbox_key(), BTreeMap::<_, Vec<_>>::new());
        for bytes in self.hashes.get(&key).into_iter().flat_map(Fields::values) {
            let record = decode(bytes).map_err(|error| unreadable(&key, error))?;
            records.entry(Window::of(record.bucket)).or_default().push(record);
        }
        Ok(records)
    }

    fn value<T>(&self, key: &Key, decode: fn(&[u8]) -> Result<T, FormatError>) -> Result<Option<T>, Error> {
        self.bytes(key).map(decode).transpose().map_err(|error| unreadable(key, error))
    }

    fn bytes(&self, key: &Key) -> Option<&[u8]> {
        let fields = self.hashes.get(key)?;
        [DATA, TOTALS, PEERS].into_iter().find_map(|field| fields.get(field)).map(Vec::as_slice)
    }

    /// That of a window's outline if it was read, or else that of its block.
    fn counts_key(&self, window: Window) -> Key {
        let outline = self.traffic.outline_key(window);
        if self.bytes(&outline).is_some() { outline } else { self.traffic.block_key(window) }
    }
}

/// The hours of `range` that can have a rollup.
fn hours(head: &Head, range: Range<u64>, now: u64) -> impl Iterator<Item = Hour> + use<> {
    let keep = head.number(Head::KEEP).unwrap_or(0).min(Retention::LONGEST.as_secs());
    // A node with a wrong clock can put the first or the last hour decades away.
    let last = head.number(Head::LAST).unwrap_or(0).min(now.max(range.start).saturating_add(keep));
    let first = head.number(Head::FIRST).unwrap_or(u64::MAX).max(last.min(now).saturating_sub(keep)).max(range.start);
    (Hour::at(first).0..=Hour::at(last.min(range.end.saturating_sub(1))).0).map(Hour)
}
