//! The TOML tree, read strictly. Each value knows its line and key path, so any check can point at it.
//!
//! This stands in for serde's derive, whose errors quote the offending value and whose floats are not exact.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use crate::error::{ConfigError, Result, quoted, unknown};

const MAX_FILE_BYTES: usize = 16 << 20;
/// Stands for a table that is not in the file: it has no keys and no line.
static ABSENT: LazyLock<Spanned<DeValue<'static>>> =
    LazyLock::new(|| Spanned::new(0..0, DeValue::Table(DeTable::new())));
const TOO_LARGE: &str = "the file is larger than the limit of 16 MiB";

pub(crate) fn read_text(path: &Path) -> std::result::Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the file: {error}"))?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(TOO_LARGE.to_owned());
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(format!("line {line} is not valid {}; save the file as UTF-8", encoding.name()));
    }
    Ok(text.into_owned())
}

pub(crate) struct Document<'a> {
    root: Spanned<DeValue<'a>>,
    lines: Lines,
}

/// The offset at which each line starts.
struct Lines(Vec<usize>);

impl Lines {
    fn of(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset)
    }
}

impl<'a> Document<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self> {
        if text.len() > MAX_FILE_BYTES {
            return Err(ConfigError::new(None, "", TOO_LARGE));
        }
        let lines = Lines([0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect());
        // The parser's own display would print the line, which may hold a secret.
        let table = DeTable::parse(text).map_err(|error| {
            let line = error.span().map(|span| lines.of(span.start));
            let source = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
            let is_typeset = source.contains(['\u{a0}', '“', '”', '‘', '’']);
            let hint = if is_typeset { "; the line has a no-break space or a curly quote" } else { "" };
            ConfigError::new(line, "", format_args!("not valid TOML: {}{hint}", error.message()))
        })?;
        Ok(Self { root: Spanned::new(table.span(), DeValue::Table(table.into_inner())), lines })
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node { value: &self.root, path: String::new(), lines: &self.lines }
    }
}

#[derive(Clone)]
pub(crate) struct Node<'a> {
    value: &'a Spanned<DeValue<'a>>,
    path: String,
    lines: &'a Lines,
}

impl<'a> Node<'a> {
    pub(crate) fn value(&self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub(crate) fn error(&self, cause: impl fmt::Display) -> ConfigError {
        let span = self.value.span();
        let line = (!self.path.is_empty() && span.end > 0).then(|| self.lines.of(span.start));
        ConfigError::new(line, &self.path, cause)
    }

    pub(crate) fn warning(&self, cause: impl fmt::Display) -> String {
        self.error(cause).to_string()
    }

    pub(crate) fn ensure(&self, holds: bool, cause: impl fmt::Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(cause)) }
    }

    pub(crate) fn expected(&self, what: &str) -> ConfigError {
        self.error(format_args!("expected {what}, found a TOML {}", self.value().type_str()))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        self.value().get(key).map(|value| self.child(key, value))
    }

    /// This table, once it is known to have no other keys than these.
    pub(crate) fn table(&self, keys: &[&str]) -> Result<Table<'a>> {
        let Some((key, node)) = self.entries()?.into_iter().find(|(key, _)| !keys.contains(key)) else {
            return Ok(Table { node: self.clone() });
        };
        let cause = unknown("key", key, keys.iter().copied());
        Err(if keys.iter().any(|known| known.strip_suffix("_env") == Some(key)) {
            node.error(format_args!("{cause} Secrets stay out of this file: name the variable that holds it"))
        } else if node.value().is_table() && key.starts_with(|c: char| c.is_ascii_digit()) {
            // TOML reads `[routes.gpt-5.4]` as the table `4` inside the route `gpt-5`.
            node.error(format_args!(
                "unknown key {}; if this is part of the name, put the whole name in quotes",
                quoted(key)
            ))
        } else {
            node.error(cause)
        })
    }

    /// A table whose keys the user chooses, in file order.
    pub(crate) fn entries(&self) -> Result<Vec<(&'a str, Self)>> {
        let table = self.value().as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(table.iter().map(|(key, value)| (&**key.get_ref(), self.child(key.get_ref(), value))).collect())
    }

    pub(crate) fn items(&self) -> Result<Vec<Self>> {
        let array = self.value().as_array().ok_or_else(|| self.expected("a list in square brackets"))?;
        let item = |(index, value)| Self { value, path: format!("{}[{index}]", self.path), lines: self.lines };
        Ok(array.iter().enumerate().map(item).collect())
    }

    /// A list that is not empty.
    pub(crate) fn list<T>(&self, read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.items()?;
        self.ensure(!items.is_empty(), "the list must not be empty")?;
        items.iter().map(read).collect()
    }

    /// Reads a table whose shape another crate defines.
    pub(crate) fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let entries = self.entries()?;
        T::deserialize(ValueDeserializer::from(self.value.clone())).map_err(|error| {
            // Serde's message has the unknown name and then the known ones, each in backticks.
            let message = error.message();
            let mut names = message.split('`').skip(1).step_by(2);
            match names.next() {
                Some(name) if message.starts_with("unknown field") => {
                    self.get(name).as_ref().unwrap_or(self).error(unknown("key", name, names))
                }
                name => {
                    let at_fault = entries.iter().find(|(_, node)| Some(node.value.span()) == error.span());
                    let node = at_fault.map_or(self, |(_, node)| node);
                    match name.filter(|_| message.starts_with("unknown variant")) {
                        Some(name) => node.error(unknown("value", name, names)),
                        None => node.error(message),
                    }
                }
            }
        })
    }

    fn child(&self, key: &str, value: &'a Spanned<DeValue<'a>>) -> Self {
        let bare =
            (1..=128).contains(&key.len()) && key.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
        let key = if bare { key.to_owned() } else { quoted(key) };
        let path = if self.path.is_empty() { key } else { format!("{}.{key}", self.path) };
        Self { value, path, lines: self.lines }
    }
}

/// A table with no unknown key.
pub(crate) struct Table<'a> {
    pub(crate) node: Node<'a>,
}

impl<'a> Table<'a> {
    pub(crate) fn optional<T>(&self, key: &str, read: impl FnOnce(&Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.node.get(key).as_ref().map(read).transpose()
    }

    pub(crate) fn required<T>(&self, key: &str, read: impl FnOnce(&Node<'a>) -> Result<T>) -> Result<T> {
        self.optional(key, read)?.ok_or_else(|| self.node.error(format_args!("{key} is required")))
    }

    /// The table under `key`. One that is absent reads as empty, so that its defaults and checks still apply.
    pub(crate) fn section(&self, key: &str, keys: &[&str]) -> Result<Self> {
        match self.node.get(key) {
            Some(node) => node.table(keys),
            None => Ok(Self { node: self.node.child(key, &ABSENT) }),
        }
    }

    /// The tables under `key`, such as every `[routes.NAME]`.
    pub(crate) fn named(&self, key: &str) -> Result<Vec<(&'a str, Node<'a>)>> {
        Ok(self.optional(key, Node::entries)?.unwrap_or_default())
    }

    /// Where to report a fault in `key`: at its value, or at this table when it has none.
    pub(crate) fn at(&self, key: &str) -> Node<'a> {
        self.node.get(key).unwrap_or_else(|| self.node.clone())
    }

    pub(crate) fn at_most_one(&self, first: &str, second: &str) -> Result<()> {
        let both = self.node.get(first).is_some() && self.node.get(second).is_some();
        self.at(second).ensure(!both, format_args!("set {first} or {second}, not both"))
    }
}
