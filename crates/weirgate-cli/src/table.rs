//! Output for people and for programs.

use std::{
    io::{self, BufWriter, Write},
    time::{Duration, UNIX_EPOCH},
};

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// Rows of text in aligned columns.
pub(crate) struct Table {
    numeric: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` makes a column of numbers, aligned to the right.
    pub(crate) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let (numeric, headings) = headings
            .into_iter()
            .map(|text| (text.starts_with('>'), text.trim_start_matches('>').to_uppercase()))
            .unzip();
        Self { numeric, rows: vec![headings] }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| printable(&cell)).collect());
    }

    /// Prints the table or, if it has no rows, what to do about that.
    pub(crate) fn print_or(&self, advice: &str) -> io::Result<()> {
        if self.rows.len() > 1 { self.print() } else { writeln!(io::stdout(), "{advice}") }
    }

    pub(crate) fn print(&self) -> io::Result<()> {
        let width = |column: usize| self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
        let widths: Vec<usize> = (0..self.numeric.len()).map(|column| width(column).unwrap_or(0)).collect();
        let mut out = BufWriter::new(io::stdout().lock());
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, width), numeric) in row.iter().zip(&widths).zip(&self.numeric) {
                let padding = " ".repeat(width - cell.width());
                line.extend(if *numeric { [&padding, cell, "  "] } else { [cell, &padding, "  "] });
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        out.flush()
    }
}

/// Text from the network or the store, with nothing in it that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// Unix milliseconds, as RFC 3339 to the second.
pub(crate) fn timestamp(millis: u64) -> String {
    const YEAR_9999: u64 = 253_402_300_799_000;
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(millis.min(YEAR_9999))).to_string()
}

pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}
