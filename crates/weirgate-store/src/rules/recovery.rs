//! Putting back what a store has lost.

use weirgate_core::document::{Change, Document, Entry, changes};

use super::{
    Ledger, Snapshot,
    ledger::{Seen, numbered},
    lineage::{Lineage, Standing},
    snapshot::Stored,
};
use crate::{Error, backend::Write};

const MERGER: &str = "(put back)";
const TRIES: usize = 8;

impl<E: Entry> Ledger<E> {
    /// What the store holds, once it has all that `known` had. Edits made since it lost that are kept.
    pub(super) async fn recover(&self, known: Option<&Snapshot<E>>) -> Result<(Seen, Stored), Error> {
        for _ in 0..TRIES {
            let seen = self.see().await?;
            let stored = self.stored(&seen)?;
            let Some(known) = known else { return Ok((seen, stored)) };
            let mended = match Standing::of(stored.head.as_ref(), known.stored.head.as_ref()) {
                Standing::Current => return Ok((seen, stored)),
                Standing::Behind => {
                    // With no head at all, whatever is there was typed after the loss.
                    let typed = stored.fields.into_iter().filter(|_| stored.head.is_none());
                    let fields = known.stored.fields.clone().into_iter().chain(typed).collect();
                    Stored { head: known.stored.head.clone(), fields }
                }
                Standing::Forked(base) => self.merge(known, stored.into(), base).await?,
            };
            if self.swap(&seen, &mended).await? {
                tracing::warn!("the store had lost revision {} of {}; it is put back", known.revision(), self.entries);
            }
        }
        Err(Error::Contended(self.entries.to_string()))
    }

    /// A revision after both: `known`, with what has changed in the store since `base`.
    async fn merge(&self, known: &Snapshot<E>, found: Snapshot<E>, base: Option<(u64, u64)>) -> Result<Stored, Error> {
        let kept = self.revisions(base.map(|(_, number)| number)).await?.pop();
        let base = kept.filter(|kept| base.is_some_and(|(at, _)| at == kept.at));
        let mut fields = known.stored.fields.clone();
        for Change { id, .. } in changes(&base.map_or_else(Document::new, |base| base.entries), &found.values()) {
            match found.stored.fields.get(&id) {
                Some(json) => fields.insert(id, json.clone()),
                None => fields.remove(&id),
            };
        }
        let parents = || known.stored.head.iter().chain(&found.stored.head);
        // The lost revision goes into the history, so that a rollback undoes the later edit alone.
        let lost = known.stored.head.iter().map(numbered).collect();
        self.store.backend.write(&[Write::SetNew { key: self.revisions.clone(), fields: lost }]).await?;

        let head = parents().max_by_key(|parent| parent.number).cloned();
        let note = format!("the lost revision {}, with the edits made since", known.revision());
        let mut merged = self.revise(Snapshot::new(Stored { head, fields }, Some(known)), MERGER, &note).await?.stored;
        merged.head.iter_mut().for_each(|head| head.lineage = Lineage::after(parents()));
        Ok(merged)
    }
}
