//! The rows in a file's text: JSON lines, one JSON document, YAML, or a table.

mod table;

use serde_json::value::RawValue;

use crate::row::{Row, json, list};
use crate::{Import, ImportError, SourceFormat};

/// Where exports put their rows when they wrap them in an object.
const WRAPPERS: [&str; 6] = ["tests", "events", "examples", "items", "rows", "data"];

/// Each row with its line, if that is known.
pub(crate) type Rows<'a> = Box<dyn Iterator<Item = (Option<u64>, Result<Row, String>)> + 'a>;

pub(crate) struct Contents<'a> {
    pub(crate) rows: Rows<'a>,
    /// What stood beside the rows, such as promptfoo's `prompts`.
    pub(crate) settings: Row,
    pub(crate) is_table: bool,
}

pub(crate) fn open<'a>(text: &'a str, import: &Import) -> Result<Contents<'a>, ImportError> {
    let starts_yaml =
        |line: &str| ["tests:", "- vars:", "- description:", "- assert:"].iter().any(|it| line.starts_with(it));
    match import.source_format {
        Some(SourceFormat::Csv) => {}
        format if format == Some(SourceFormat::Jsonl) || text.trim_start().starts_with(['{', '[']) => {
            return Ok(json_rows(text));
        }
        None | Some(SourceFormat::Promptfoo) if text.lines().any(starts_yaml) => return yaml_rows(text),
        _ => {}
    }
    Ok(Contents { rows: table::rows(text, import)?, settings: Row::default(), is_table: true })
}

pub(crate) fn object(value: &RawValue) -> Result<Row, String> {
    Row::parse(value).ok_or_else(|| "it is not a JSON object".into())
}

fn json_rows(text: &str) -> Contents<'_> {
    if let Some(contents) = serde_json::from_str(text).ok().and_then(document_rows) {
        return contents;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let (mut line, mut counted) = (1, 0);
    let rows = std::iter::from_fn(move || {
        let start = text.len() - text.get(values.byte_offset()..)?.trim_start().len();
        line += text.get(counted..start)?.matches('\n').count() as u64;
        counted = start;
        Some((Some(line), values.next()?.map_err(|error| format!("it is not valid JSON: {error}")).and_then(object)))
    });
    Contents { rows: Box::new(rows), settings: Row::default(), is_table: false }
}

fn yaml_rows(text: &str) -> Result<Contents<'static>, ImportError> {
    let mut options = serde_saphyr::Options::default();
    // `no` is a word, as promptfoo reads it. A snippet would put the file's text in the message.
    (options.strict_booleans, options.with_snippet) = (true, false);
    let document: serde_json::Value = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| ImportError::of_file(format_args!("the file is not valid YAML: {error}")))?;
    document_rows(&json(&document))
        .ok_or_else(|| ImportError::of_file("`tests` is not a list of cases; if it names a file, import that file"))
}

/// `None` for an object that is itself a row.
fn document_rows(document: &RawValue) -> Option<Contents<'static>> {
    let mut settings = Row::parse(document).unwrap_or_default();
    let rows = list(document).or_else(|| {
        let name = WRAPPERS.into_iter().find(|name| settings.get(name).is_some() && settings.get("input").is_none())?;
        list(&settings.0.shift_remove(name)?).filter(|rows| rows.iter().any(|row| row.get().starts_with('{')))
    })?;
    Some(Contents { rows: Box::new(rows.into_iter().map(|row| (None, object(&row)))), settings, is_table: false })
}
