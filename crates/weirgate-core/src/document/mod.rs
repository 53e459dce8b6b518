//! Sets of named entries that people edit: a service's rules, and a namespace's address book.
//!
//! An entry is JSON in the store and TOML in a file. Both are read through [`Entry::from_value`].

mod file;

use std::collections::BTreeMap;

pub use file::{FileError, LARGEST_FILE, Mistake, read_file, write_file};
use serde_json::Value;

/// The most entries in one document.
pub const MOST_ENTRIES: usize = 10_000;
/// The most bytes of JSON in one entry.
pub const LARGEST_ENTRY: usize = 256 * 1024;

/// Entries by id.
pub type Document<E> = BTreeMap<String, E>;

/// What a [`Document`] holds.
pub trait Entry: Clone + PartialEq + Send + Sync + 'static {
    /// The entries' table in a file, and their hash in the store.
    const SECTION: &str;
    /// One entry, in a message.
    const NOUN: &str;

    /// Checks an id, and gives its usual spelling.
    fn id(text: &str) -> Result<String, EntryError>;

    /// Reads an entry.
    fn from_value(value: &Value) -> Result<Self, EntryError>;

    /// The entry in its usual spelling.
    fn to_value(&self) -> Value;

    /// What must apply in place of an entry that has never been readable, if leaving it out is not safe.
    fn salvage(_json: &[u8]) -> Option<Self> {
        None
    }

    /// Reads an entry as the store holds it.
    fn from_json(json: &[u8]) -> Result<Self, EntryError> {
        if json.len() > LARGEST_ENTRY {
            return Err(EntryError::new(format!("is larger than {} KiB; split it", LARGEST_ENTRY / 1024)));
        }
        Self::from_value(
            &serde_json::from_slice(json).map_err(|error| EntryError::new(format!("is not JSON: {error}")))?,
        )
    }
}

/// What is wrong with an entry, and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct EntryError {
    /// The field at fault, if it is one field.
    pub field: Option<String>,
    /// The cause, which names that field.
    pub message: String,
}

/// How one entry differs between two documents.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Change {
    /// The entry's id.
    pub id: String,
    /// What it was, unless it is new.
    pub before: Option<Value>,
    /// What it becomes, unless it is removed.
    pub after: Option<Value>,
}

/// The entries that differ, in the order of their ids.
pub fn changes(before: &Document<Value>, after: &Document<Value>) -> Vec<Change> {
    let ids: std::collections::BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    ids.into_iter()
        .filter(|id| before.get(*id) != after.get(*id))
        .map(|id| Change { id: id.clone(), before: before.get(id).cloned(), after: after.get(id).cloned() })
        .collect()
}

impl EntryError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { field: None, message: message.into() }
    }

    /// `cause` continues a sentence that begins with the field's name.
    pub(crate) fn of(field: &str, cause: impl std::fmt::Display) -> Self {
        Self { field: Some(field.to_owned()), message: format!("{field} {cause}") }
    }
}

/// A word as a field's name or a choice is spelled: `Failure-Rate` is `failure_rate`.
pub(crate) fn keyword(text: &str) -> String {
    text.trim().to_lowercase().replace(['-', ' '], "_")
}

/// The way out of an unknown word: the known one that it is nearest to, or all of them.
pub(crate) fn suggestion(word: &str, known: &[&str]) -> String {
    let word: String = word.chars().take(64).collect();
    let nearest = known.iter().map(|name| (strsim::jaro_winkler(&word, name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((likeness, name)) if likeness > 0.85 => format!("did you mean `{name}`?"),
        _ => format!("use one of: {}", known.join(", ")),
    }
}

/// The items of a list, or of one string with commas between them.
pub(crate) fn items(value: &Value) -> Result<Vec<String>, String> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let mut items = Vec::new();
    for value in values {
        items.extend(text(value)?.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned));
    }
    Ok(items)
}

/// A string, or a number typed without quotes.
pub(crate) fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Array(_) => Err("is a list; write one value, in quotes".to_owned()),
        other => Err(format!("is {other}; write text, in quotes")),
    }
}
