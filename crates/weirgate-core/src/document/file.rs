//! A document as a TOML file.

use std::{fmt, ops::Range};

use serde_json::Value;
use toml_edit::{Item, Key, TableLike};

use super::{Document, Entry, MOST_ENTRIES, keyword};

/// The most bytes in a file.
pub const LARGEST_FILE: usize = 8 * 1024 * 1024;
const MOST_MISTAKES: usize = 20;

/// All that is wrong with a file. It prints one `file:line: cause` to a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct FileError {
    /// The file's name.
    pub file: String,
    /// The first twenty mistakes, from the top.
    pub mistakes: Vec<Mistake>,
}

/// One thing wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    /// Where, counting from 1.
    pub line: usize,
    /// The cause and the way out.
    pub message: String,
}

/// A mistake and the offset of its first byte.
type Found = (usize, String);

/// Reads the contents of the file called `name`: all of its entries, or none.
pub fn read_file<E: Entry>(name: &str, contents: &[u8]) -> Result<Document<E>, FileError> {
    read(contents).map_err(|found| {
        let line = |offset: usize| 1 + contents.iter().take(offset).filter(|byte| **byte == b'\n').count();
        let mistakes = found.into_iter().take(MOST_MISTAKES).map(|(at, message)| Mistake { line: line(at), message });
        FileError { file: name.to_owned(), mistakes: mistakes.collect() }
    })
}

/// The file that [`read_file`] reads as `document`.
pub fn write_file<E: Entry>(document: &Document<E>) -> String {
    let mut section = toml_edit::Table::new();
    section.set_implicit(!document.is_empty());
    for (id, entry) in document {
        section[id] = match to_toml(&entry.to_value()) {
            toml_edit::Value::InlineTable(mut table) => {
                let rank =
                    |key: &Key| ["kind", "callee", "route"].iter().position(|first| *first == key.get()).unwrap_or(3);
                table.sort_values_by(|a, _, b, _| rank(a).cmp(&rank(b)));
                Item::Table(table.into_table())
            }
            value => Item::Value(value),
        };
    }
    let mut file = toml_edit::DocumentMut::new();
    file[E::SECTION] = Item::Table(section);
    file.to_string()
}

fn read<E: Entry>(contents: &[u8]) -> Result<Document<E>, Vec<Found>> {
    if contents.len() > LARGEST_FILE {
        return Err(vec![(0, format!("the file is larger than {} MiB", LARGEST_FILE >> 20))]);
    }
    let text = str::from_utf8(contents)
        .map_err(|error| vec![(error.valid_up_to(), "the file is not UTF-8; save it in that encoding".to_owned())])?;
    let file = toml_edit::Document::parse(text)
        .map_err(|error| vec![(start(error.span()), format!("this is not valid TOML: {}", error.message().trim()))])?;
    let (mut document, mut found) = (Document::new(), Vec::new());
    for (name, item) in file.iter() {
        match item.as_table_like().filter(|_| keyword(name) == E::SECTION) {
            Some(section) => read_section(section, &mut document, &mut found),
            None => {
                let (section, noun) = (E::SECTION, E::NOUN);
                let message =
                    format!("`{name}` does not belong here; name each {noun} in [{section}], as {section}.NAME");
                found.push((place(file.as_table(), name), message));
            }
        }
    }
    found.sort();
    if found.is_empty() { Ok(document) } else { Err(found) }
}

fn read_section<E: Entry>(section: &dyn TableLike, document: &mut Document<E>, found: &mut Vec<Found>) {
    for (name, item) in section.iter() {
        let at = place(section, name);
        if document.len() == MOST_ENTRIES {
            return found.push((at, format!("there are more than {MOST_ENTRIES} entries")));
        }
        let entry = E::id(name).and_then(|id| Ok((id, E::from_json(to_json(item).to_string().as_bytes())?)));
        match entry {
            Ok((id, _)) if document.contains_key(&id) => found.push((at, format!("{} {id:?} stands twice", E::NOUN))),
            Ok((id, entry)) => drop(document.insert(id, entry)),
            Err(error) => {
                let field = item.as_table_like().zip(error.field.as_deref()).and_then(|(table, field)| {
                    Some(place(table, table.iter().find(|(name, _)| keyword(name) == field)?.0))
                });
                found.push((field.unwrap_or(at), format!("{error} (in {} {name:?})", E::NOUN)));
            }
        }
    }
}

fn place(table: &dyn TableLike, name: &str) -> usize {
    start(table.key(name).and_then(Key::span))
}

fn start(span: Option<Range<usize>>) -> usize {
    span.map_or(0, |span| span.start)
}

fn to_json(item: &Item) -> Value {
    use toml_edit::Value as Toml;
    match item {
        Item::Value(Toml::String(text)) => text.value().as_str().into(),
        Item::Value(Toml::Integer(number)) => (*number.value()).into(),
        Item::Value(Toml::Float(number)) => number.value().to_string().into(),
        Item::Value(Toml::Boolean(truth)) => (*truth.value()).into(),
        Item::Value(Toml::Datetime(time)) => time.value().to_string().into(),
        Item::Value(Toml::Array(list)) => list.iter().map(|value| to_json(&Item::Value(value.clone()))).collect(),
        Item::ArrayOfTables(list) => list.iter().map(|table| to_json(&Item::Table(table.clone()))).collect(),
        table => table.as_table_like().into_iter().flat_map(TableLike::iter).map(|(k, v)| (k, to_json(v))).collect(),
    }
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match (value, value.as_i64()) {
        (_, Some(number)) => number.into(),
        (Value::String(text), _) => text.into(),
        (Value::Array(list), _) => list.iter().map(to_toml).collect(),
        (Value::Object(fields), _) => fields.iter().map(|(name, value)| (name, to_toml(value))).collect(),
        (other, _) => other.to_string().into(),
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.mistakes.iter().map(|Mistake { line, message }| format!("{}:{line}: {message}", self.file));
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}
