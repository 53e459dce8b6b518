//! Sets of named entries that people edit: a service's rules, and a namespace's address book.
//!
//! An entry is JSON in the store and TOML in a file. Both are read through [`Entry::from_value`].

mod file;

use std::collections::BTreeMap;

pub use file::{FileError, LARGEST_FILE, Mistake, file_contents, read_file, refuse_blank, write_file};
use serde_json::Value;

/// The most entries in one document.
pub const MOST_ENTRIES: usize = 10_000;
/// The most bytes of JSON in one entry.
pub const LARGEST_ENTRY: usize = 256 * 1024;

/// The most characters in a message, which may quote a value of any length.
const LONGEST_MESSAGE: usize = 500;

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

    /// When it stops applying.
    fn ends(&self) -> Option<std::time::SystemTime> {
        None
    }

    /// What must apply in place of an entry that has never been readable, if leaving it out is not safe.
    fn salvage(_json: &[u8]) -> Option<Self> {
        None
    }

    /// Reads an entry as the store holds it.
    fn from_json(json: &[u8]) -> Result<Self, EntryError> {
        if json.len() > LARGEST_ENTRY {
            return Err(EntryError::new(format!("it is larger than {} KiB; split it", LARGEST_ENTRY / 1024)));
        }
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        match serde_json::from_slice(json) {
            Ok(value) => Self::from_value(&value),
            // Nobody quotes an address when typing it into redis-cli.
            Err(error) => Self::from_value(&String::from_utf8_lossy(json).into()).map_err(|_| {
                EntryError::new(format!("it is not JSON: {error}; put \"..\" around each text, and '..' around it all"))
            }),
        }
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
        Self { field: None, message: abridged(&message.into(), LONGEST_MESSAGE) }
    }

    /// `cause` continues a sentence that begins with the field's name.
    pub(crate) fn of(field: &str, cause: impl std::fmt::Display) -> Self {
        let field = abridged(field, 64);
        Self { message: abridged(&format!("{field} {cause}"), LONGEST_MESSAGE), field: Some(field) }
    }
}

/// Leaves out the middle of a long text, since a message starts with the thing and ends with the way out.
fn abridged(text: &str, most: usize) -> String {
    match (text.char_indices().nth(most / 2), text.char_indices().nth_back(most / 2)) {
        (Some((head, _)), Some((tail, _))) if head < tail => format!("{}…{}", &text[..head], &text[tail..]),
        _ => text.to_owned(),
    }
}

/// A word as a field's name or a choice is spelled: `Failure-Rate` is `failure_rate`.
pub(crate) fn keyword(text: &str) -> String {
    text.trim().to_lowercase().replace(['-', ' '], "_")
}

/// The characters with no width that come along when text is pasted from a page or a chat.
pub(crate) fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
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

/// The items of a list, or of one string with commas, semicolons or line ends between them.
pub(crate) fn items(value: &Value) -> Result<Vec<String>, String> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let mut items = Vec::new();
    for value in values {
        let text = text(value)?;
        items.extend(text.split([',', ';', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned));
    }
    Ok(items)
}

/// A string, or a number typed without quotes.
pub(crate) fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Array(_) => Err("is a list; write one value, in quotes".to_owned()),
        Value::Object(_) => Err("is a table; write one value, in quotes".to_owned()),
        other => Err(format!("is {other}; write text, in quotes")),
    }
}
