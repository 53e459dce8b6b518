//! Reading and changing one document in the store.

use std::marker::PhantomData;

use futures_util::stream::BoxStream;
use serde_json::Value;
use weirgate_core::document::{Change, Document, Entry, LARGEST_FILE, MOST_ENTRIES, changes};

use super::{Revision, Snapshot, lineage::Lineage, snapshot::Stored};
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
const LONGEST_AUTHOR: usize = 256;
const LONGEST_NOTE: usize = 4096;

/// One document in the store, with its revisions.
pub struct Ledger<E> {
    pub(super) store: Store,
    pub(super) entries: Key,
    pub(super) revisions: Key,
    entry: PhantomData<fn() -> E>,
}

/// The two hashes as they were read, to the byte, for a swap to expect.
pub(super) struct Seen {
    fields: Fields,
    head: Option<Vec<u8>>,
}

impl<E: Entry> Ledger<E> {
    pub(crate) fn new(store: &Store, key: impl Fn(String) -> Key) -> Self {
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
    /// An edit by hand is recorded as a revision. If the store has lost `last`, it is put back and goes on applying,
    /// with any edit that was made after the loss.
    pub async fn follow(&self, last: Option<&Snapshot<E>>) -> Result<Option<Snapshot<E>>, Error> {
        let (seen, stored) = self.recover(last).await?;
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
        edit: impl FnMut(&mut Document<Value>) -> Result<(), X>,
    ) -> Result<(u64, Vec<Change>), X> {
        self.change(author, note, false, edit).await
    }

    /// Like [`edit`](Self::edit), for a whole new document. If the store has just lost entries, they stay gone.
    pub async fn replace(
        &self,
        author: &str,
        note: &str,
        wanted: &Document<Value>,
    ) -> Result<(u64, Vec<Change>), Error> {
        let replace = |document: &mut Document<Value>| {
            document.clone_from(wanted);
            Ok(())
        };
        self.change(author, note, true, replace).await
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

    async fn change<X: From<Error>>(
        &self,
        author: &str,
        note: &str,
        whole: bool,
        mut edit: impl FnMut(&mut Document<Value>) -> Result<(), X>,
    ) -> Result<(u64, Vec<Change>), X> {
        if author.len() > LONGEST_AUTHOR || note.len() > LONGEST_NOTE {
            let limits = format!("an author is at most {LONGEST_AUTHOR} bytes, and a note {LONGEST_NOTE}; shorten it");
            return Err(Error::Invalid(limits).into());
        }
        loop {
            let (seen, snapshot) = self.settle().await?;
            let before = snapshot.values();
            let mut after = before.clone();
            edit(&mut after)?;
            let changes = changes(&before, &after);
            // An empty document in an empty store needs a revision, or a node would put back what it last had.
            if changes.is_empty() && !(whole && snapshot.revision() == 0) {
                return Ok((snapshot.revision(), changes));
            }
            let mut next = self.revise(self.changed(snapshot.stored, &changes)?.into(), author, note).await?;
            if let Some(head) = next.stored.head.as_mut().filter(|_| whole) {
                head.lineage.replaced = head.at;
            }
            if self.swap(&seen, &next.stored).await? {
                return Ok((next.revision(), changes));
            }
        }
    }

    /// Refuses what no node could read. A document that is past a limit may still shrink.
    fn changed(&self, mut stored: Stored, changes: &[Change]) -> Result<Stored, Error> {
        for Change { id, before, after } in changes {
            // The id was read with its bad bytes replaced, so no swap could ever find it.
            if before.is_some() && id.contains(char::REPLACEMENT_CHARACTER) {
                return Err(Error::Invalid(format!("the id {id:?} is not UTF-8; HDEL it from {}", self.entries)));
            }
            let Some(json) = after.as_ref().map(Value::to_string) else {
                stored.fields.remove(id);
                continue;
            };
            let readable = E::id(id).and_then(|_| E::from_json(json.as_bytes()));
            readable.map_err(|error| Error::Invalid(format!("{error} (in {} {id:?})", E::NOUN)))?;
            stored.fields.insert(id.clone(), json);
        }
        let bytes: usize = stored.fields.iter().map(|(id, json)| id.len() + json.len()).sum();
        if (stored.fields.len() > MOST_ENTRIES || bytes > LARGEST_FILE) && changes.iter().any(|c| c.after.is_some()) {
            let (section, mebibytes) = (E::SECTION, LARGEST_FILE >> 20);
            return Err(Error::Invalid(format!("there would be over {MOST_ENTRIES} {section}, or {mebibytes} MiB")));
        }
        Ok(stored)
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

    pub(super) async fn revise(
        &self,
        mut snapshot: Snapshot<E>,
        author: &str,
        note: &str,
    ) -> Result<Snapshot<E>, Error> {
        let now = unix_millis(self.store.backend.time().await?);
        snapshot.stored.head = Some(Revision {
            number: snapshot.revision() + 1,
            at: snapshot.stored.head.as_ref().map_or(now, |head| now.max(head.at + 1)),
            author: author.to_owned(),
            note: note.to_owned(),
            entries: snapshot.good.iter().map(|(id, entry)| (id.clone(), entry.to_value())).collect(),
            lineage: Lineage::after(&snapshot.stored.head),
        });
        Ok(snapshot)
    }

    /// Makes the store hold `next`, if the head and the entries that this touches are still as they were seen.
    pub(super) async fn swap(&self, seen: &Seen, next: &Stored) -> Result<bool, Error> {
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
            let fields = [(HEAD.to_owned(), encode(head)), numbered(head)].into();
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
    pub(super) async fn see(&self) -> Result<Seen, Error> {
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

    pub(super) fn stored(&self, seen: &Seen) -> Result<Stored, Error> {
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

/// A revision as a field of the history.
pub(super) fn numbered(revision: &Revision) -> (String, Vec<u8>) {
    (revision.number.to_string(), encode(&Revision { lineage: Lineage::default(), ..revision.clone() }))
}
