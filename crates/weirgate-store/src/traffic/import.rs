//! Adding a service's history from another store, without counting anything twice.
//!
//! An hour that this store knows nothing of is taken as it is. Of any other, the buckets that it lacks are turned back
//! into records and put in the inbox. So an import can be repeated, and brings only what is new.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use weirgate_core::history::{Block, FormatError, Hour, Record, Rollup, Sightings, Window};

use super::{
    Retention, Traffic,
    layout::{self, DATA, Head, numbers, unreadable},
    replay,
};
use crate::{
    Error,
    backend::{Expect, Fields, Write},
    key::Key,
    upkeep::Hashes,
};

/// What an import writes.
pub(crate) struct Import {
    /// Each is one swap, so that a seal or a query on the other side sees all of an hour or none.
    steps: Vec<Vec<Write>>,
    /// Old buckets, or hours, that the two stores count differently. This store's counts stand.
    pub(crate) disputed: usize,
}

/// One store's history of the service.
struct History<'a> {
    traffic: &'a Traffic,
    hashes: &'a Hashes,
    head: Head,
    /// The inbox's fields and records.
    waiting: BTreeMap<Window, Vec<(&'a String, Record)>>,
}

impl Traffic {
    /// Adds what `theirs` has and `ours`, as just read from this store, lacks. Gives nothing if a seal came between.
    pub(crate) async fn import(&self, theirs: &Hashes, ours: &Hashes) -> Result<Option<Import>, Error> {
        let (theirs, ours) = (History::new(self, theirs)?, History::new(self, ours)?);
        let (import, key) = (ours.lacking(&theirs, self.store.second().await?)?, self.head_key());
        let both = |field| ours.head.number(field).into_iter().chain(theirs.head.number(field));
        let mut head = theirs.head.0.clone();
        head.extend(ours.head.0.clone());
        head.extend(both(Head::FIRST).min().into_iter().flat_map(|first| numbers([(Head::FIRST, first)])));
        for field in [Head::LAST, Head::KEEP] {
            head.extend(both(field).max().into_iter().flat_map(|most| numbers([(field, most)])));
        }
        let keep = ours.hashes.life(&key).max(theirs.hashes.life(&key)).or(Retention::default().keep());
        let mut seal = ours.head.0.get(Head::SEAL).cloned();
        for step in &import.steps {
            head.extend(numbers([(Head::SEAL, layout::random())]));
            let value = std::mem::replace(&mut seal, head.get(Head::SEAL).cloned());
            let unsealed = Expect::Field { key: key.clone(), field: Head::SEAL.into(), value };
            let writes = [&step[..], &[Write::Set { key: key.clone(), fields: head.clone(), keep }]].concat();
            if !self.store.backend.swap(&[unsealed], &writes).await? {
                return Ok(None);
            }
        }
        Ok(Some(import))
    }
}

impl Import {
    pub(crate) fn writes(&self) -> impl Iterator<Item = &Write> {
        self.steps.iter().flatten()
    }
}

impl<'a> History<'a> {
    fn new(traffic: &'a Traffic, hashes: &'a Hashes) -> Result<Self, Error> {
        let (mut waiting, key) = (BTreeMap::<_, Vec<_>>::new(), traffic.inbox_key());
        for (field, value) in hashes.fields(&key) {
            match Record::decode(value) {
                Ok(record) => waiting.entry(Window::of(record.bucket)).or_default().push((field, record)),
                // As a seal would, leave it behind.
                Err(FormatError::Damaged) => {}
                Err(newer) => return Err(unreadable(&key, newer)),
            }
        }
        Ok(Self { traffic, hashes, head: Head(hashes.fields(&traffic.head_key()).clone()), waiting })
    }

    fn lacking(&self, theirs: &Self, now: u64) -> Result<Import, Error> {
        let (traffic, shared) = (self.traffic, self.hours());
        let (mut import, mut inbox) = (Import { steps: Vec::new(), disputed: 0 }, Fields::new());
        for hour in theirs.hours() {
            if shared.contains(&hour) {
                let mut records = Vec::new();
                for window in hour.windows() {
                    import.disputed += self.missing(theirs, window, now, &mut records)?;
                }
                let field = |record: &Record| format!("{}/copy:{}", record.instance, record.bucket.0);
                inbox.extend(records.iter().map(|record| (field(record), record.encode())));
                continue;
            }
            let windows = hour.windows().flat_map(|window| [traffic.block_key(window), traffic.instances_key(window)]);
            let mut step =
                Vec::from_iter(windows.chain([traffic.rollup_key(hour)]).filter_map(|key| theirs.hashes.set(key)));
            let stored = theirs.hashes.fields(&traffic.inbox_key());
            let fields = hour.windows().flat_map(|window| theirs.waiting(window)).map(|(field, _)| *field);
            step.extend(self.to_inbox(fields.map(|field| (field.clone(), stored[field].clone())).collect()));
            import.steps.push(step);
        }
        let mut last = Vec::from_iter(self.to_inbox(inbox));
        last.extend(self.cursors(theirs));
        last.extend(self.sightings(theirs)?);
        import.steps.extend((!last.is_empty()).then_some(last));
        Ok(import)
    }

    /// Adds the records of what only `theirs` has in a window, and returns how many buckets are in dispute.
    fn missing(&self, theirs: &Self, window: Window, now: u64, records: &mut Vec<Record>) -> Result<usize, Error> {
        let (key, rollup) = (self.traffic.block_key(window), self.traffic.rollup_key(window.hour()));
        if self.has_only_rollup(window)? || theirs.has_only_rollup(window)? {
            return Ok(usize::from(self.hashes.fields(&rollup) != theirs.hashes.fields(&rollup)));
        }
        // While each instance's own counts are kept, those of one bucket can be told apart and added up.
        if now < window.span().end + Retention::PER_INSTANCE.as_secs() {
            let ours = self.instances(window)?;
            for (instance, own) in theirs.instances(window)? {
                replay::missing(&instance, &own, ours.get(&instance).unwrap_or(&Block::new(window)), records);
            }
            return Ok(0);
        }
        Ok(replay::missing("copied", &theirs.total(&key, window)?, &self.total(&key, window)?, records))
    }

    fn hours(&self) -> BTreeSet<Hour> {
        let prefix = self.traffic.key("hour:").0;
        let sealed = self.hashes.keys().filter_map(|key| key.0.strip_prefix(&prefix)?.parse().ok()).map(Hour::at);
        sealed.chain(self.waiting.keys().map(|window| window.hour())).collect()
    }

    fn waiting(&self, window: Window) -> impl Iterator<Item = &(&'a String, Record)> {
        self.waiting.get(&window).into_iter().flatten()
    }

    fn has_only_rollup(&self, window: Window) -> Result<bool, Error> {
        let rollup = self.decoded(&self.traffic.rollup_key(window.hour()), DATA, Rollup::decode_windows)?;
        Ok(rollup.is_some_and(|rollup| rollup.has(window))
            && self.hashes.fields(&self.traffic.block_key(window)).is_empty())
    }

    fn total(&self, key: &Key, window: Window) -> Result<Block, Error> {
        let mut block = self.decoded(key, DATA, Block::decode)?.unwrap_or(Block::new(window));
        let mut own = self.instances_sealed(window)?;
        for (_, record) in self.waiting(window) {
            block.add_from_node(record, own.entry(record.instance.clone()).or_insert(Block::new(window)));
        }
        Ok(block)
    }

    fn instances(&self, window: Window) -> Result<BTreeMap<Arc<str>, Block>, Error> {
        let mut own = self.instances_sealed(window)?;
        for (_, record) in self.waiting(window) {
            own.entry(record.instance.clone()).or_insert(Block::new(window)).add(record);
        }
        Ok(own)
    }

    fn instances_sealed(&self, window: Window) -> Result<BTreeMap<Arc<str>, Block>, Error> {
        let key = self.traffic.instances_key(window);
        let block = |(id, value): (&String, &Vec<u8>)| Block::decode(value).map(|block| (id.as_str().into(), block));
        self.hashes.fields(&key).iter().map(block).collect::<Result<_, _>>().map_err(|error| unreadable(&key, error))
    }

    fn to_inbox(&self, fields: Fields) -> Option<Write> {
        let key = self.traffic.inbox_key();
        let keep = self.hashes.life(&key).or(Retention::default().keep());
        (!fields.is_empty()).then_some(Write::Set { key, fields, keep })
    }

    /// A node that moves here while it runs resends exactly what comes after its cursor.
    fn cursors(&self, theirs: &Self) -> Option<Write> {
        let key = self.traffic.cursors_key();
        let mut fields = theirs.hashes.fields(&key).clone();
        let ours = |sender: &String| layout::cursor(self.hashes.fields(&key).get(sender)?);
        fields.retain(|sender, cursor| layout::cursor(cursor) > ours(sender));
        (!fields.is_empty()).then_some(Write::Set { key, fields, keep: Some(layout::CURSOR_LIFE) })
    }

    fn sightings(&self, theirs: &Self) -> Result<Option<Write>, Error> {
        let key = self.traffic.seen_key();
        let ours = self.decoded(&key, DATA, Sightings::decode)?.unwrap_or_default();
        let mut both = ours.clone();
        for (track, first, last) in theirs.decoded(&key, DATA, Sightings::decode)?.unwrap_or_default().iter() {
            [first, last].into_iter().for_each(|bucket| both.add(&replay::sighting(track, bucket)));
        }
        let (fields, keep) =
            ([(DATA.to_owned(), both.encode())].into(), self.hashes.life(&key).max(theirs.hashes.life(&key)));
        Ok((both != ours).then_some(Write::Set { key, fields, keep }))
    }

    fn decoded<T>(
        &self,
        key: &Key,
        field: &str,
        decode: fn(&[u8]) -> Result<T, FormatError>,
    ) -> Result<Option<T>, Error> {
        self.hashes
            .fields(key)
            .get(field)
            .map(|value| decode(value).map_err(|error| unreadable(key, error)))
            .transpose()
    }
}
