//! Changes and revisions, for people and for programs.

use std::io::{self, BufWriter, Write};

use serde_json::{Value, json};
use weirgate_core::document::{self, Change, Document, Entry};
use weirgate_store::{
    console::Step,
    rules::{Revision, Snapshot},
};

use crate::table::{Table, print_json, printable, timestamp};

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn broken<E: Entry>(snapshot: &Snapshot<E>) {
    snapshot.broken().iter().for_each(|broken| eprintln!("weirgate: {broken}"));
}

/// `happened` says what became of the changes.
pub(super) fn changes(revision: u64, changes: &[Change], happened: &str, json: bool) -> io::Result<()> {
    if json {
        return print_json(&json!({"revision": revision, "changes": changes}));
    }
    let mut out = BufWriter::new(io::stdout().lock());
    for change in changes {
        writeln!(out, "{}", printable(&heading(change)))?;
        for Change { id: field, before, after } in document::changes(&fields(&change.before), &fields(&change.after)) {
            let name = if field.is_empty() { field } else { format!("{field} = ") };
            for (sign, value) in
                [('-', before), ('+', after)].into_iter().filter_map(|(sign, value)| Some((sign, value?)))
            {
                writeln!(out, "    {sign} {}", printable(&format!("{name}{value}")))?;
            }
        }
    }
    match changes.len() {
        0 => writeln!(out, "No change; the store is at revision {revision}.")?,
        count => writeln!(out, "{count} {happened}; the store is at revision {revision}.")?,
    }
    out.flush()
}

pub(super) fn history(steps: &[Step], json: bool) -> io::Result<()> {
    let steps = steps.iter().map(|Step { revision, changes }| (revision, changes));
    if json {
        let row = |(revision, changes): (&Revision, _)| {
            let Revision { number, at, author, note, .. } = revision;
            json!({"revision": number, "time": timestamp(*at), "author": author, "note": note, "changes": changes})
        };
        return print_json(&steps.map(row).collect::<Vec<_>>());
    }
    let mut table = Table::new([">revision", "time", "author", "changes", "note"]);
    for (Revision { number, at, author, note, .. }, changes) in steps {
        let mut summary: Vec<String> = changes.iter().take(4).map(heading).collect();
        summary.extend((changes.len() > 4).then(|| format!("{} more", changes.len() - 4)));
        table.row([number.to_string(), timestamp(*at), author.clone(), summary.join(", "), note.clone()]);
    }
    table.print_or("There are no revisions yet.")
}

fn heading(change: &Change) -> String {
    let sign = match (&change.before, &change.after) {
        (None, _) => '+',
        (_, None) => '-',
        _ => '~',
    };
    format!("{sign} {}", change.id)
}

/// An entry that is not a table is one field with no name.
fn fields(entry: &Option<Value>) -> Document<Value> {
    match entry {
        Some(Value::Object(fields)) => fields.clone().into_iter().collect(),
        other => other.iter().map(|value| (String::new(), value.clone())).collect(),
    }
}
