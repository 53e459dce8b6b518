//! A document as the store held it at one time.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use weirgate_core::document::{Document, Entry, EntryError, MOST_ENTRIES};

use super::lineage::Lineage;

/// One recorded state of a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    /// Counts up from 1.
    pub number: u64,
    /// When it was made, in Unix milliseconds of the store's clock. It is later than the one before.
    pub at: u64,
    /// Who made it.
    pub author: String,
    /// Why, if they said.
    pub note: String,
    /// Every entry, in its last good version.
    pub entries: Document<Value>,
    /// Only the head keeps it.
    #[serde(default, skip_serializing_if = "Lineage::is_empty")]
    pub(super) lineage: Lineage,
}

/// A stored entry that cannot be read. It prints as one line that says so, and what follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broken {
    noun: &'static str,
    /// Its id.
    pub id: String,
    /// What is wrong with it.
    pub error: EntryError,
    /// Whether an earlier, good version applies in its place.
    pub last_good_holds: bool,
}

/// What the store held, and what applies as a result. It can be saved with serde and read back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound = "E: Entry", from = "Stored", into = "Stored")]
pub struct Snapshot<E> {
    pub(super) stored: Stored,
    /// Readable entries, and the last good version of the others.
    pub(super) good: Document<E>,
    broken: Vec<Broken>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Stored {
    pub(super) head: Option<Revision>,
    pub(super) fields: Document<String>,
}

impl<E: Entry> Snapshot<E> {
    /// The latest revision's number, or 0.
    pub fn revision(&self) -> u64 {
        self.stored.head.as_ref().map_or(0, |head| head.number)
    }

    /// Each entry in its last good version.
    pub fn entries(&self) -> &Document<E> {
        &self.good
    }

    /// The entries that cannot be read.
    pub fn broken(&self) -> &[Broken] {
        &self.broken
    }

    /// What must apply: [`entries`](Self::entries), and a safe stand-in for any that has never been readable.
    pub fn in_force(&self) -> Document<E> {
        let never_read = self.broken.iter().filter(|broken| !broken.last_good_holds);
        let stand_ins = never_read
            .filter_map(|Broken { id, .. }| Some((id.clone(), E::salvage(self.stored.fields[id].as_bytes())?)));
        stand_ins.chain(self.good.clone()).collect()
    }

    /// Each stored entry in its usual spelling, or as its bare text if it cannot be read.
    pub fn values(&self) -> Document<Value> {
        let value = |json: &String| {
            E::from_json(json.as_bytes()).map_or_else(|_| json.as_str().into(), |entry| entry.to_value())
        };
        self.stored.fields.iter().map(|(id, json)| (id.clone(), value(json))).collect()
    }

    /// `earlier` knows last good versions that a store which cannot be written to has no revision of.
    pub(super) fn new(stored: Stored, earlier: Option<&Self>) -> Self {
        let (mut good, mut broken) = (Document::new(), Vec::new());
        for (field, json) in &stored.fields {
            let id = E::id(field).and_then(|id| match good.len() {
                MOST_ENTRIES => {
                    Err(EntryError { field: None, message: format!("there are more than {MOST_ENTRIES} entries") })
                }
                _ if good.contains_key(&id) => Err(EntryError { field: None, message: format!("{id} stands twice") }),
                _ => Ok(id),
            });
            let entry = id.clone().and_then(|_| E::from_json(json.as_bytes())).map_err(|error| {
                let recorded = |id: &String| E::from_value(stored.head.as_ref()?.entries.get(id)?).ok();
                let last_good = id.as_ref().ok().and_then(|id| recorded(id).or_else(|| earlier?.good.get(id).cloned()));
                broken.push(Broken { noun: E::NOUN, id: field.clone(), error, last_good_holds: last_good.is_some() });
                last_good
            });
            good.extend(id.ok().zip(entry.map_or_else(|last_good| last_good, Some)));
        }
        Self { stored, good, broken }
    }

    /// Whether someone has edited the hash by hand since the latest revision.
    pub(super) fn is_unrecorded(&self) -> bool {
        let recorded = self.stored.head.iter().flat_map(|head| &head.entries);
        let readable = recorded.filter_map(|(id, value)| Some((id, E::from_value(value).ok()?)));
        !readable.eq(self.good.iter().map(|(id, entry)| (id, entry.clone())))
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { noun, id, error, last_good_holds } = self;
        let result = if *last_good_holds { "its last good version holds" } else { "it has no good version" };
        let cause = error.message.replace(char::is_control, "\u{fffd}");
        write!(f, "the stored {noun} {id:?} cannot be read, and {result}: {cause}")
    }
}

impl<E: Entry> From<Stored> for Snapshot<E> {
    fn from(stored: Stored) -> Self {
        Self::new(stored, None)
    }
}

impl<E> From<Snapshot<E>> for Stored {
    fn from(snapshot: Snapshot<E>) -> Self {
        snapshot.stored
    }
}
