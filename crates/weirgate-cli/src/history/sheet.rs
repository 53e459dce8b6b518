//! Rows of named values, printed as a table, as JSON or as CSV.

use std::io;

use clap::builder::BoolishValueParser;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::words;
use crate::table::{Table, print_json, printable};

#[derive(clap::Args)]
pub(crate) struct Style {
    /// Print JSON
    #[arg(long, env = "WEIRGATE_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// Print CSV
    #[arg(long, env = "WEIRGATE_CSV", value_parser = BoolishValueParser::new())]
    csv: bool,
}

/// Every row of a sheet has the same columns.
#[derive(Default)]
pub(super) struct Row(Vec<Cell>);

struct Cell {
    name: &'static str,
    value: Value,
    in_table: bool,
}

impl Row {
    pub(super) fn put(&mut self, name: &'static str, value: impl Into<Value>) {
        self.put_shown(name, value, true);
    }

    /// A table leaves out a column in which no cell is `in_table`. JSON and CSV have them all.
    pub(super) fn put_shown(&mut self, name: &'static str, value: impl Into<Value>, in_table: bool) {
        self.0.push(Cell { name, value: value.into(), in_table });
    }
}

impl Style {
    /// `sample` gives CSV its heading, and `nothing` is said in place of an empty table.
    pub(super) fn print(&self, rows: &[Row], sample: &Row, nothing: &str) -> io::Result<()> {
        if self.csv {
            let mut out = csv::Writer::from_writer(Vec::new());
            out.write_record(sample.0.iter().map(|cell| cell.name))?;
            rows.iter().try_for_each(|row| out.write_record(row.0.iter().map(|cell| csv_text(&cell.value))))?;
            return io::Write::write_all(&mut io::stdout(), &out.into_inner().map_err(|error| error.into_error())?);
        }
        if self.json {
            return print_json(&rows);
        }
        let Some(first) = rows.first() else {
            eprintln!("{nothing}");
            return Ok(());
        };
        let shown: Vec<usize> = (0..first.0.len()).filter(|at| rows.iter().any(|row| row.0[*at].in_table)).collect();
        let heading =
            |cell: &Cell| format!("{}{}", if cell.value.is_string() { "" } else { ">" }, cell.name.replace('_', " "));
        let headings: Vec<_> = shown.iter().map(|at| heading(&first.0[*at])).collect();
        let mut table = Table::new(headings.iter().map(String::as_str));
        rows.iter().for_each(|row| table.row(shown.iter().map(|at| table_text(&row.0[*at].value))));
        table.print()
    }
}

fn table_text(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => "-".into(),
        Value::Bool(true) => "yes".into(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => words::rounded(number.as_f64().unwrap_or_default()),
        other => other.to_string(),
    }
}

fn csv_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // Names come from the network, and a spreadsheet would run these as formulas.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{}", printable(text)),
        Value::String(text) => printable(text),
        other => other.to_string(),
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|cell| (cell.name, &cell.value)))
    }
}
