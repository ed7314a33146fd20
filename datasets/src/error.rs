//! Why a file or a row cannot be used.

use std::fmt;

/// Displayed as `row index 3 (line 5): cause`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ImportError {
    /// From 0, counting only rows of data.
    pub row: Option<usize>,
    /// From 1.
    pub line: Option<u64>,
    pub cause: String,
}

impl ImportError {
    pub(crate) fn of_file(cause: impl fmt::Display) -> Self {
        Self { row: None, line: None, cause: cause.to_string() }
    }

    pub(crate) fn on_line(line: u64, cause: impl fmt::Display) -> Self {
        Self { line: Some(line), ..Self::of_file(cause) }
    }
}

impl fmt::Display for ImportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.row, self.line) {
            (Some(row), Some(line)) => write!(f, "row index {row} (line {line}): ")?,
            (Some(row), None) => write!(f, "row index {row}: ")?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        f.write_str(&self.cause)
    }
}

/// A few of a user's names, short enough for a message.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().take(12).map(|name| format!("`{name:.60}`")).collect::<Vec<_>>().join(", ")
}
