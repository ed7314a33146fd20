//! A table as a spreadsheet saves it: its separator and its header row are found from the names of its columns.

use std::cmp::Reverse;

use csv::{ReaderBuilder, StringRecord};

use super::Rows;
use crate::error::listed;
use crate::row::{Row, json, same_name};
use crate::{Import, ImportError};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may stand above the header.
const MAX_PREAMBLE: usize = 20;
const MAX_COLUMNS: usize = 1024;

struct Header {
    separator: u8,
    /// How many rows that are not blank come before it.
    skipped: usize,
    line: u64,
    names: Vec<String>,
    /// Whether it names a column that the import knows.
    is_known: bool,
}

struct Record {
    line: u64,
    cells: StringRecord,
    /// It spans lines and has an odd number of quotes, so it has probably swallowed the rows below.
    is_unclosed: bool,
    /// A quote inside a quoted cell was not doubled, so the reader has dropped it.
    lost_a_quote: bool,
}

pub(super) fn rows<'a>(text: &'a str, import: &Import) -> Result<Rows<'a>, ImportError> {
    let header = header(text, import)?;
    let is_header_again = {
        let names = header.names.clone();
        move |record: &Record| record.cells.iter().map(str::trim).eq(&names)
    };
    let records = records(text, header.separator).skip(header.skipped + 1).filter(move |it| !is_header_again(it));
    Ok(Box::new(records.map(move |record| (Some(record.line), header.row(&record)))))
}

/// Those that are not blank.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let mut reader =
        ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let (mut line, mut start) = (1, 0);
    let all = std::iter::from_fn(move || {
        // Reading valid text from memory into rows of any length cannot fail.
        let cells = reader.records().next()?.ok()?;
        let end = usize::try_from(reader.position().byte()).ok()?;
        let source = text.get(std::mem::replace(&mut start, end)..end)?;
        let own = source.trim_start_matches(['\r', '\n']);
        let first = line + source[..source.len() - own.len()].matches('\n').count() as u64;
        line += source.matches('\n').count() as u64;
        let is_unclosed = cells.iter().any(|cell| cell.contains('\n')) && own.matches('"').count() % 2 == 1;
        let is_as_written = |cell: &str| own.contains(cell) || own.contains(&cell.replace('"', "\"\""));
        let lost_a_quote = !cells.iter().take(MAX_COLUMNS).filter(|cell| cell.contains('"')).all(is_as_written);
        Some(Record { line: first, cells, is_unclosed, lost_a_quote })
    });
    all.filter(|record| record.cells.iter().any(|cell| !cell.trim().is_empty()))
}

fn header(text: &str, import: &Import) -> Result<Header, ImportError> {
    let candidate = |separator| {
        let rows = records(text, separator).take(MAX_PREAMBLE + 1).enumerate().map(|(skipped, record)| {
            let names: Vec<_> = record.cells.iter().map(|name| name.trim().to_owned()).collect();
            let is_known = names.iter().any(|name| import.columns.knows(name));
            Header { separator, skipped, line: record.line, names, is_known }
        });
        // A title is one cell, and a header with no known names can only be the first row that has more.
        // A row as wide as that one is data, even if a cell in it happens to be a known name.
        rows.reduce(|best, next| {
            let is_wider = next.width() > best.width();
            let is_better = if best.width() < 2 { next.is_known || is_wider } else { next.is_known && is_wider };
            if !best.is_known && is_better { next } else { best }
        })
    };
    let mut candidates: Vec<_> = SEPARATORS.into_iter().filter_map(candidate).collect();
    candidates.sort_by_key(|header| Reverse(header.rank()));
    let mut candidates = candidates.into_iter();
    let header = candidates.next().ok_or_else(|| ImportError::of_file("there are no rows"))?;
    let error = |cause: String| Err(ImportError::on_line(header.line, cause));

    if let Some(rival) = candidates.next().filter(|rival| rival.rank() == header.rank() && header.width() > 1) {
        let [one, other] = [header.separator, rival.separator].map(char::from);
        return error(format!("both {one:?} and {other:?} could be the separator; put the column names in quotes"));
    }
    let names = || header.names.iter().map(String::as_str).filter(|name| !name.is_empty());
    if names().next().is_some_and(|name| name.starts_with("{\"")) {
        return error("this line is JSON, but the file does not start as JSON; remove what stands above it".into());
    }
    let takes_any_names = import.prompt.is_some() || import.source_format == Some(crate::SourceFormat::Promptfoo);
    if !header.is_known && !takes_any_names {
        return error(format!(
            "no column is named as an input or an expected output (found {}); add a header row such as \
             `input,expected_output`, or name the columns in `columns`",
            listed(names())
        ));
    }
    if header.names.len() > MAX_COLUMNS {
        return error(format!("a table is limited to {MAX_COLUMNS} columns"));
    }
    if let Some((_, twice)) = names().enumerate().find(|(at, name)| names().take(*at).any(|it| same_name(it, name))) {
        return error(format!("two columns are named {}", listed([twice])));
    }
    Ok(header)
}

impl Header {
    fn width(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    fn rank(&self) -> (bool, Reverse<u64>, usize) {
        (self.is_known, Reverse(if self.is_known { self.line } else { 0 }), self.width())
    }

    fn row(&self, record: &Record) -> Result<Row, String> {
        if record.is_unclosed {
            return Err("a quote is opened and never closed".into());
        }
        if record.lost_a_quote {
            return Err("a quote inside a quoted cell must be written twice".into());
        }
        let filled = record.cells.len() - record.cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if record.cells.len() == 1 && named > 1 {
            return Err(format!("it has one cell under {named} columns; remove it if it is a note, or add the others"));
        }
        if filled > named {
            let separator = char::from(self.separator);
            return Err(format!("it has {filled} cells under {named} columns; put text with {separator:?} in quotes"));
        }
        let cells = record.cells.iter().chain(std::iter::repeat(""));
        let fields = self.names.iter().zip(cells).filter(|(name, _)| !name.is_empty());
        // Line endings and stray spaces are not part of a cell's text, but the indentation of several lines is.
        let tidy = |cell: &str| if cell.contains('\n') { cell.replace("\r\n", "\n") } else { cell.trim().to_owned() };
        let value = |cell: &str| json(&(!cell.trim().is_empty()).then(|| tidy(cell)));
        Ok(Row(fields.map(|(name, cell)| (name.clone(), value(cell))).collect()))
    }
}
