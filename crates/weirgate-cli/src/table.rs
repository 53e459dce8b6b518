//! Output for people and for programs.

use std::io::{self, BufWriter, Write};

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

pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}
