//! A document's revisions as an editor needs them.

use serde_json::Value;
use weirgate_core::document::{Change, Document, Entry, changes};

use crate::{
    Error,
    rules::{Ledger, REVISIONS_KEPT, Revision, Snapshot},
};

/// A revision, with what it changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The revision.
    pub revision: Revision,
    /// How it differs from the one before, if that is still kept.
    pub changes: Vec<Change>,
}

/// The document has changed since the revision that an edit was based on.
#[derive(Clone, Debug, PartialEq)]
pub struct Stale {
    /// The latest revision, if there is any.
    pub latest: Option<Revision>,
}

impl<E: Entry> Ledger<E> {
    /// Like [`read`](Self::read), but an edit by hand first gets a revision, so that the number stands for the entries.
    pub async fn read_settled(&self) -> Result<Snapshot<E>, Error> {
        match self.history(0).await {
            // A store that is full can still be read.
            Ok(_) | Err(Error::Refused { .. }) => self.read().await,
            Err(error) => Err(error),
        }
    }

    /// Like [`edit`](Self::edit), but only while the document is at the revision `base`. With no author, nothing is
    /// written, and the result tells what would change.
    pub async fn edit_at<X: From<Error> + From<Stale>>(
        &self,
        base: u64,
        author: Option<&str>,
        note: &str,
        edit: impl FnOnce(&mut Document<Value>) -> Result<(), X>,
    ) -> Result<(u64, Vec<Change>), X> {
        let snapshot = self.read_settled().await?;
        if snapshot.revision() == base {
            let before = snapshot.values();
            let mut after = before.clone();
            edit(&mut after)?;
            let Some(author) = author else { return Ok((base, changes(&before, &after))) };
            let mut is_current = true;
            let replace = |document: &mut Document<Value>| {
                // The store can have applied this very edit, and lost its reply.
                is_current = *document == before || *document == after;
                if is_current {
                    document.clone_from(&after);
                }
                Ok::<_, Error>(())
            };
            let (revision, _) = self.edit(author, note, replace).await?;
            if is_current {
                return Ok((revision, changes(&before, &after)));
            }
        }
        Err(Stale { latest: self.history(1).await?.pop() }.into())
    }

    /// The latest `count` revisions that are kept, from the newest, each with what it changed.
    pub async fn steps(&self, count: u64) -> Result<Vec<Step>, Error> {
        let revisions = self.history(count.saturating_add(1)).await?;
        let nothing = Document::new();
        let step = |(index, revision): (usize, &Revision)| {
            let unknown = if revision.number > 1 { &revision.entries } else { &nothing };
            let before = revisions.get(index + 1).map_or(unknown, |earlier| &earlier.entries);
            Step { changes: changes(before, &revision.entries), revision: revision.clone() }
        };
        Ok(revisions.iter().enumerate().take(count as usize).map(step).collect())
    }

    /// The [`steps`](Self::steps) from this Unix millisecond on. Each holds every entry, so few more are read.
    pub async fn steps_since(&self, since: u64) -> Result<Vec<Step>, Error> {
        let mut count = 1;
        loop {
            let mut steps = self.steps(count).await?;
            steps.retain(|step| step.revision.at >= since);
            if (steps.len() as u64) < count {
                return Ok(steps);
            }
            count *= 5;
        }
    }

    /// The entries of a revision. Revision 0 has none.
    pub async fn entries_at(&self, number: u64) -> Result<Document<E>, Error> {
        if number == 0 {
            return Ok(Document::new());
        }
        let revision = self.revisions([number]).await?.pop().ok_or_else(|| {
            Error::Invalid(format!("there is no revision {number}; the history has the last {REVISIONS_KEPT}"))
        })?;
        let entry = |(id, value): (String, Value)| match E::from_value(&value) {
            Ok(entry) => Ok((id, entry)),
            Err(error) => Err(Error::Invalid(format!("{} {id:?} of revision {number}: {error}", E::NOUN))),
        };
        revision.entries.into_iter().map(entry).collect()
    }
}
