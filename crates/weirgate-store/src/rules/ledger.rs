//! Reading and changing one document in the store.

use std::marker::PhantomData;

use futures_util::stream::BoxStream;
use serde_json::Value;
use weirgate_core::document::{Change, Document, Entry, changes};

use super::{Revision, Snapshot, snapshot::Stored};
use crate::{
    Error, Store,
    backend::{Expect, Fields, Read, Write},
    key::Key,
    versioned::{decode, encode, unix_millis},
};

/// How many revisions can be rolled back to.
pub const REVISIONS_KEPT: u64 = 100;
const HEAD: &str = "head";
const BY_HAND: &str = "(edited in the store)";

/// One document in the store, with its revisions.
pub struct Ledger<E> {
    store: Store,
    entries: Key,
    revisions: Key,
    entry: PhantomData<fn() -> E>,
}

/// The two hashes as they were read, to the byte, for a swap to expect.
struct Seen {
    fields: Fields,
    head: Option<Vec<u8>>,
}

impl<E: Entry> Ledger<E> {
    pub(super) fn new(store: &Store, key: impl Fn(String) -> Key) -> Self {
        let (entries, revisions) = (key(E::SECTION.to_owned()), key(format!("{}:revisions", E::SECTION)));
        Self { store: store.clone(), entries, revisions, entry: PhantomData }
    }

    /// What the store holds now. This writes nothing.
    pub async fn read(&self) -> Result<Snapshot<E>, Error> {
        Ok(self.stored(&self.see().await?)?.into())
    }

    /// Yields when the document may have changed. Changes made by hand give no hint.
    pub fn hints(&self) -> BoxStream<'static, ()> {
        self.store.backend.hints(self.entries.clone())
    }

    /// What a node that has been running on `last` must run on now, if that is something else.
    ///
    /// An edit by hand is recorded as a revision. If the store has lost `last`, it is put back and goes on applying.
    pub async fn follow(&self, last: Option<&Snapshot<E>>) -> Result<Option<Snapshot<E>>, Error> {
        let seen = self.see().await?;
        let mut stored = self.stored(&seen)?;
        let time = |stored: &Stored| stored.head.as_ref().map(|head| head.at);
        if let Some(last) = last.filter(|last| time(&stored) < time(&last.stored)) {
            // With no head at all, whatever is there was typed after the loss.
            let typed = stored.fields.clone().into_iter().filter(|_| stored.head.is_none());
            stored = Stored {
                head: last.stored.head.clone(),
                fields: last.stored.fields.clone().into_iter().chain(typed).collect(),
            };
            if self.swap(&seen, &stored).await? {
                tracing::warn!("the store had lost revision {} of {}; it is put back", last.revision(), self.entries);
            }
        }
        if last.is_some_and(|last| last.stored == stored) {
            return Ok(None);
        }
        let snapshot = Snapshot::new(stored, last);
        match self.record(&seen, &snapshot).await {
            Ok(recorded) => Ok(Some(recorded.unwrap_or(snapshot))),
            Err(error) => {
                tracing::warn!("an edit of {} applies, but has no revision: {error}", self.entries);
                Ok(Some(snapshot))
            }
        }
    }

    /// Changes the document, all or nothing. `edit` gets [`Snapshot::values`], and runs again if someone else gets in
    /// first. Returns the revision now in force and what changed; no change makes no revision.
    pub async fn edit<X: From<Error>>(
        &self,
        author: &str,
        note: &str,
        mut edit: impl FnMut(&mut Document<Value>) -> Result<(), X>,
    ) -> Result<(u64, Vec<Change>), X> {
        loop {
            let (seen, snapshot) = self.settle().await?;
            let before = snapshot.values();
            let mut after = before.clone();
            edit(&mut after)?;
            let changes = changes(&before, &after);
            if changes.is_empty() {
                return Ok((snapshot.revision(), changes));
            }
            let mut stored = snapshot.stored;
            for Change { id, after, .. } in &changes {
                match after {
                    Some(value) => stored.fields.insert(id.clone(), value.to_string()),
                    None => stored.fields.remove(id),
                };
            }
            let next = self.revise(stored.into(), author, note).await?;
            if self.swap(&seen, &next.stored).await? {
                return Ok((next.revision(), changes));
            }
        }
    }

    /// The latest `count` revisions that are kept, from the newest.
    pub async fn history(&self, count: u64) -> Result<Vec<Revision>, Error> {
        let head = self.settle().await?.1.revision();
        self.revisions((1..=head).rev().take(count.min(REVISIONS_KEPT) as usize)).await
    }

    /// Those of these revisions that are kept, in the order given.
    pub async fn revisions(&self, numbers: impl IntoIterator<Item = u64>) -> Result<Vec<Revision>, Error> {
        let names: Vec<String> = numbers.into_iter().map(|number| number.to_string()).collect();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let found = self.store.backend.read(&[Read::Fields(self.revisions.clone(), names.clone())]).await?;
        names.iter().filter_map(|name| found.first()?.get(name)).map(|json| decode(&self.revisions, json)).collect()
    }

    /// Reads the document, with any edit by hand recorded.
    async fn settle(&self) -> Result<(Seen, Snapshot<E>), Error> {
        loop {
            let seen = self.see().await?;
            let snapshot: Snapshot<E> = self.stored(&seen)?.into();
            if !snapshot.is_unrecorded() {
                return Ok((seen, snapshot));
            }
            self.record(&seen, &snapshot).await?;
        }
    }

    async fn record(&self, seen: &Seen, snapshot: &Snapshot<E>) -> Result<Option<Snapshot<E>>, Error> {
        if !snapshot.is_unrecorded() {
            return Ok(None);
        }
        let next = self.revise(snapshot.clone(), BY_HAND, "").await?;
        Ok(self.swap(seen, &next.stored).await?.then_some(next))
    }

    async fn revise(&self, mut snapshot: Snapshot<E>, author: &str, note: &str) -> Result<Snapshot<E>, Error> {
        let now = unix_millis(self.store.backend.time().await?);
        snapshot.stored.head = Some(Revision {
            number: snapshot.revision() + 1,
            at: snapshot.stored.head.as_ref().map_or(now, |head| now.max(head.at + 1)),
            author: author.to_owned(),
            note: note.to_owned(),
            entries: snapshot.good.iter().map(|(id, entry)| (id.clone(), entry.to_value())).collect(),
        });
        Ok(snapshot)
    }

    /// Makes the store hold `next`, if the head and the entries that this touches are still as they were seen.
    async fn swap(&self, seen: &Seen, next: &Stored) -> Result<bool, Error> {
        let differs =
            |id: &String, json: &String| seen.fields.get(id).is_none_or(|old| String::from_utf8_lossy(old) != *json);
        let set: Fields = next
            .fields
            .iter()
            .filter(|(id, json)| differs(id, json))
            .map(|(id, json)| (id.clone(), json.clone().into()))
            .collect();
        let gone: Vec<String> = seen.fields.keys().filter(|id| !next.fields.contains_key(*id)).cloned().collect();

        let mut expected = vec![
            Expect::Field { key: self.revisions.clone(), field: HEAD.to_owned(), value: seen.head.clone() },
            Expect::Len { key: self.entries.clone(), len: seen.fields.len() },
        ];
        let as_seen = |id: &String| Expect::Field {
            key: self.entries.clone(),
            field: id.clone(),
            value: seen.fields.get(id).cloned(),
        };
        expected.extend(set.keys().chain(&gone).map(as_seen));

        // A full Redis refuses a script only at its first write, so that one must be a write which needs memory.
        let mut writes = Vec::new();
        if let Some(head) = &next.head {
            let fields = [HEAD.to_owned(), head.number.to_string()].map(|field| (field, encode(head))).into();
            let oldest = head.number.saturating_sub(REVISIONS_KEPT).to_string();
            writes.push(Write::Set { key: self.revisions.clone(), fields, keep: None });
            writes.push(Write::Remove { key: self.revisions.clone(), fields: vec![oldest] });
        }
        writes.extend((!set.is_empty()).then(|| Write::Set { key: self.entries.clone(), fields: set, keep: None }));
        writes.extend((!gone.is_empty()).then(|| Write::Remove { key: self.entries.clone(), fields: gone }));
        writes.push(Write::Hint(self.entries.clone()));
        self.store.backend.swap(&expected, &writes).await
    }

    /// The head is read on both sides of the entries, so that half of someone's edit is never taken for a whole one.
    async fn see(&self) -> Result<Seen, Error> {
        let head = Read::Fields(self.revisions.clone(), vec![HEAD.to_owned()]);
        loop {
            let mut replies =
                self.store.backend.read(&[head.clone(), Read::All(self.entries.clone()), head.clone()]).await?;
            let mut next = || replies.pop().unwrap_or_default();
            let (mut after, fields, before) = (next(), next(), next());
            if before == after {
                return Ok(Seen { fields, head: after.remove(HEAD) });
            }
        }
    }

    fn stored(&self, seen: &Seen) -> Result<Stored, Error> {
        Ok(Stored {
            head: seen.head.as_deref().map(|json| decode(&self.revisions, json)).transpose()?,
            fields: seen
                .fields
                .iter()
                .map(|(id, json)| (id.clone(), String::from_utf8_lossy(json).into_owned()))
                .collect(),
        })
    }
}
