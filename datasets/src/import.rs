//! From a file or a list of rows to checked items.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::files::{self, Contents};
use crate::formats::{Columns, Reader, SourceFormat};
use crate::row::Row;
use crate::{ImportError, Item, Prompt, Task};

/// A file is read whole.
pub const MAX_FILE_BYTES: usize = 256 << 20;
pub const MAX_ROWS: usize = 1_000_000;
const MAX_SKIPPED_LISTED: usize = 100;

/// How to read some rows.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Import {
    /// Told from the first row when it is not given.
    pub source_format: Option<SourceFormat>,
    pub columns: Columns,
    /// Applied to each row as it is imported. It replaces a promptfoo file's own.
    pub prompt: Option<Prompt>,
    /// Leave out an assertion that cannot become a grader, and report it, rather than refuse its row.
    pub skip_unsupported_assertions: bool,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub source_format: Option<SourceFormat>,
    pub items: Vec<Item>,
    pub skipped_assertion_count: usize,
    /// The first hundred.
    pub skipped_assertions: Vec<ImportError>,
}

impl Import {
    pub fn file(&self, bytes: &[u8]) -> Result<Imported, ImportError> {
        if bytes.len() > MAX_FILE_BYTES {
            return Err(ImportError::of_file(format_args!("the file is over the limit of {MAX_FILE_BYTES} bytes")));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if let Some(at) = text.find(|c| c == '\0' || malformed && c == char::REPLACEMENT_CHARACTER) {
            let cause = "this is not UTF-8 text, nor UTF-16 with a byte order mark; in Excel, save it as \"CSV UTF-8\"";
            return Err(ImportError::on_line(text[..at].matches('\n').count() as u64 + 1, cause));
        }
        self.read(files::open(&text, self)?)
    }

    pub fn rows(&self, rows: &[Box<RawValue>]) -> Result<Imported, ImportError> {
        let rows = rows.iter().map(|row| (None, files::object(row)));
        self.read(Contents { rows: Box::new(rows), settings: Row::default(), is_table: false })
    }

    fn read(&self, contents: Contents<'_>) -> Result<Imported, ImportError> {
        let mut rows = contents.rows.peekable();
        let guess =
            |(_, row): &(_, Result<Row, _>)| row.as_ref().ok().map(|row| SourceFormat::of(row, contents.is_table));
        let format = self.source_format.or_else(|| rows.peek().and_then(guess)).unwrap_or(SourceFormat::Jsonl);
        let reader = Reader::new(format, self, &contents.settings, contents.is_table).map_err(ImportError::of_file)?;
        let task = reader.prompt().map(|prompt| Task::new(Some(prompt), None)).transpose();
        let task = task.map_err(|cause| ImportError::of_file(format_args!("`prompt`: {cause}")))?;

        let mut imported = Imported { source_format: Some(format), ..Imported::default() };
        let mut ids = HashMap::new();
        for (index, (line, row)) in rows.enumerate() {
            let error = |cause| ImportError { row: Some(index), line, cause };
            if index == MAX_ROWS {
                return Err(error(format!("a dataset is limited to {MAX_ROWS} rows")));
            }
            let (item, unsupported) = row.and_then(|row| reader.item(row)).map_err(error)?;
            for cause in unsupported {
                if !self.skip_unsupported_assertions {
                    return Err(error(format!("{cause}; remove it, or set `skip_unsupported_assertions`")));
                }
                imported.skipped_assertion_count += 1;
                if imported.skipped_assertions.len() < MAX_SKIPPED_LISTED {
                    imported.skipped_assertions.push(error(cause));
                }
            }
            let mut item = item.checked(index).map_err(error)?;
            task.iter().try_for_each(|task| task.apply(&mut item)).map_err(error)?;
            if let Some(first) = ids.insert(item.customer_item_id.clone(), index) {
                return Err(error(format!("its id `{}` is also that of row index {first}", item.customer_item_id)));
            }
            imported.items.push(item);
        }
        if imported.items.is_empty() { Err(ImportError::of_file("there are no rows")) } else { Ok(imported) }
    }
}
