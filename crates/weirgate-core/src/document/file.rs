//! A document as a TOML file.

use std::{
    borrow::Cow,
    fmt,
    io::{self, Read},
    ops::Range,
};

use serde_json::Value;
use toml_edit::{Item, Key, TableLike};

use super::{Document, Entry, LONGEST_MESSAGE, MOST_ENTRIES, abridged, is_invisible, keyword};

/// The most bytes in a file.
pub const LARGEST_FILE: usize = 8 * 1024 * 1024;
/// The parser takes hundreds of bytes for each key, value and table. These marks bound them.
const MARKS: [char; 5] = ['=', ',', '.', '[', '{'];
const MOST_MARKS: usize = 400_000;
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

/// Takes a file's bytes for [`read_file`], and stops as soon as there are too many.
pub fn file_contents(file: impl Read) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut contents).map(|_| contents)
}

/// Refuses a file with nothing in it, which is what a failed `export > FILE` leaves.
pub fn refuse_blank<E: Entry>(name: &str, contents: &[u8]) -> Result<(), FileError> {
    if !String::from_utf8_lossy(&utf8(contents)).trim_start_matches('\u{feff}').trim().is_empty() {
        return Ok(());
    }
    let message = format!("the file is empty; to remove every {}, write the one line [{}]", E::NOUN, E::SECTION);
    Err(FileError { file: name.to_owned(), mistakes: vec![Mistake { line: 1, message }] })
}

/// Reads the contents of the file called `name`: all of its entries, or none.
pub fn read_file<E: Entry>(name: &str, contents: &[u8]) -> Result<Document<E>, FileError> {
    let utf8 = utf8(contents);
    let too_large = || vec![(0, format!("the file is larger than {} MiB", LARGEST_FILE >> 20))];
    let document = if contents.len() > LARGEST_FILE { Err(too_large()) } else { read(&utf8) };
    document.map_err(|found| {
        let mistake = |(at, message): Found| Mistake {
            line: 1 + utf8.iter().take(at).filter(|byte| **byte == b'\n').count(),
            message: abridged(&message, 2 * LONGEST_MESSAGE),
        };
        FileError { file: name.to_owned(), mistakes: found.into_iter().take(MOST_MISTAKES).map(mistake).collect() }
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

/// Windows PowerShell's `>` and Notepad's "Unicode" write UTF-16, behind its byte-order mark.
fn utf8(contents: &[u8]) -> Cow<'_, [u8]> {
    let unit = match contents {
        [0xFF, 0xFE, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] => u16::from_be_bytes,
        _ => return contents.into(),
    };
    let units: Vec<u16> = contents.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16(&units).map_or(contents.into(), |text| text.into_bytes().into())
}

fn read<E: Entry>(contents: &[u8]) -> Result<Document<E>, Vec<Found>> {
    let text = str::from_utf8(contents)
        .map_err(|error| vec![(error.valid_up_to(), "the file is not UTF-8; save it in that encoding".to_owned())])?;
    if text.matches(MARKS).nth(MOST_MARKS).is_some() {
        return Err(vec![(0, format!("the file has more than {MOST_MARKS} of = , . [ and {{ together; split it"))]);
    }
    let file = toml_edit::Document::parse(text).map_err(|error| {
        let at = start(error.span());
        vec![(at, format!("this is not valid TOML: {}{}", error.message().trim(), way_out::<E>(text, at)))]
    })?;
    let (mut document, mut found) = (Document::new(), Vec::new());
    for (name, item) in file.iter() {
        match item.as_table_like().filter(|_| keyword(name) == E::SECTION) {
            Some(section) => read_section(section, &mut document, &mut found),
            None => {
                let heading = if item.is_array_of_tables() { format!("[[{name}]]") } else { name.to_owned() };
                let message = format!("`{heading}` does not belong here; {}", layout::<E>());
                found.push((place(file.as_table(), name), message));
            }
        }
    }
    found.sort();
    if found.is_empty() { Ok(document) } else { Err(found) }
}

fn layout<E: Entry>() -> String {
    format!("name each {} in [{section}], as {section}.NAME", E::NOUN, section = E::SECTION)
}

/// What the TOML parser does not know to say of the line that it stopped at.
fn way_out<E: Entry>(text: &str, at: usize) -> String {
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    let line = [before.rsplit('\n').next(), after.lines().next()].map(Option::unwrap_or_default).concat();
    if line.contains(['“', '”', '„', '‘', '’']) {
        "; write straight quotes, not curly ones".to_owned()
    } else if let Some(odd) = line.chars().find(|c| is_invisible(*c) || (c.is_whitespace() && !c.is_ascii())) {
        format!("; remove the invisible character U+{:04X}", u32::from(odd))
    } else if line.contains(':') && !line.contains('=') || line.trim() == "{" {
        format!("; the file is TOML, not YAML or JSON: {}, with key = \"value\"", layout::<E>())
    } else if line.trim_start().starts_with([';', '/']) {
        "; a comment starts with #".to_owned()
    } else if line.starts_with("```") {
        "; remove the lines of ```".to_owned()
    } else if line.contains('=') && !line.contains(['"', '\'', '[']) {
        "; put text in quotes".to_owned()
    } else {
        String::new()
    }
}

fn read_section<E: Entry>(section: &dyn TableLike, document: &mut Document<E>, found: &mut Vec<Found>) {
    for (name, item) in section.iter() {
        let at = place(section, name);
        if document.len() == MOST_ENTRIES {
            return found.push((at, format!("there are more than {MOST_ENTRIES} entries")));
        }
        if found.len() >= MOST_MISTAKES {
            return;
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
    match item {
        Item::Value(value) => value_to_json(value),
        Item::ArrayOfTables(list) => list.iter().map(|table| table_to_json(table)).collect(),
        Item::Table(table) => table_to_json(table),
        Item::None => Value::Null,
    }
}

fn table_to_json(table: &dyn TableLike) -> Value {
    table.iter().map(|(name, item)| (name, to_json(item))).collect()
}

fn value_to_json(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => text.value().as_str().into(),
        Toml::Integer(number) => (*number.value()).into(),
        Toml::Float(number) => number.value().to_string().into(),
        Toml::Boolean(truth) => (*truth.value()).into(),
        Toml::Datetime(time) => time.value().to_string().into(),
        Toml::Array(list) => list.iter().map(value_to_json).collect(),
        Toml::InlineTable(table) => table_to_json(table),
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
