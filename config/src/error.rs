//! What is wrong with a configuration and where, without ever repeating a secret.

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, ConfigError>;

/// Displays as `FILE, line N: KEY: CAUSE`, less the parts that do not apply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigError {
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    /// The dotted path of the setting; empty when the fault is not in one.
    pub key: String,
    pub cause: String,
}

impl ConfigError {
    pub(crate) fn new(line: Option<usize>, key: &str, cause: impl fmt::Display) -> Self {
        Self { file: None, line, key: redact(key), cause: redact(&cause.to_string()) }
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}, line {line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        if !self.key.is_empty() {
            write!(f, "{}: ", self.key)?;
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for ConfigError {}

/// Messages never quote a setting that is meant for secrets. This catches one pasted where a name belongs.
fn redact(text: &str) -> String {
    let ends_word = |c: char| !(c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(ends_word) {
        let word = piece.trim_end_matches(ends_word);
        match piece.strip_prefix(word) {
            Some(end) if looks_secret(word) => shown.extend(["[hidden]", end]),
            _ => shown.push_str(piece),
        }
    }
    shown
}

fn looks_secret(word: &str) -> bool {
    let has_prefix = |prefix| word.strip_prefix(prefix).is_some_and(|rest: &str| !rest.is_empty());
    let is_random = |run: &str| run.len() >= 20 && run.contains(|c: char| c.is_ascii_digit());
    ["sk-", "gsk_", "whsec_"].into_iter().any(has_prefix) || word.split(['-', '_']).any(is_random)
}

/// The user's text, cut short and with control characters escaped, so that it cannot forge a log line.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 128;
    let start: String = text.chars().take(MAX_CHARS).collect();
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("{start:?}{more}")
}

/// Says that `name` is not among `known`, and what was probably meant.
pub(crate) fn unknown<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 24;
    let mut known: Vec<_> = known.into_iter().collect();
    known.sort_unstable();
    let hint = match closest(name, known.iter().copied()) {
        Some(meant) => format!("; did you mean {meant:?}?"),
        None if known.is_empty() => "; none is configured".to_owned(),
        None if known.len() <= MAX_LISTED => format!("; expected one of: {}", known.join(", ")),
        None => String::new(),
    };
    format!("unknown {what} {}{hint}", quoted(name))
}

pub(crate) fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Edit distance is quadratic, and no real name is this long.
    if name.len() > 256 {
        return None;
    }
    let name = name.to_lowercase();
    let near = |candidate: &'a str| {
        let distance = strsim::osa_distance(&name, &candidate.to_lowercase());
        let extends = name.len() >= 3 && (candidate.starts_with(&name) || name.starts_with(candidate));
        (extends || distance <= (name.len() / 3).clamp(1, 3)).then_some((distance, candidate))
    };
    known.into_iter().filter_map(near).min().map(|(_, candidate)| candidate)
}
