//! Named values that stay the JSON text they were written as, so that key order and every digit survive.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::error::listed;

pub(crate) type Json = Box<RawValue>;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(transparent)]
pub(crate) struct Row(pub(crate) IndexMap<String, Json>);

impl Row {
    /// `None` for anything but an object.
    pub(crate) fn parse(json: &RawValue) -> Option<Self> {
        json.get().starts_with('{').then(|| parse(json)).flatten()
    }

    pub(crate) fn of(name: &str, value: Json) -> Self {
        Self([(name.to_owned(), value)].into())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The value under this name, or else under one that differs only as headers do. Null counts as present.
    pub(crate) fn field(&self, name: &str) -> Option<&RawValue> {
        let loosely = || self.0.iter().find(|(known, _)| same_name(known, name)).map(|(_, value)| value);
        self.0.get(name).or_else(loosely).map(|value| &**value)
    }

    /// Like `field`, but null counts as absent.
    pub(crate) fn get(&self, name: &str) -> Option<&RawValue> {
        self.field(name).filter(|value| value.get() != "null")
    }

    /// Removes the value that `field` would give.
    pub(crate) fn take(&mut self, name: &str) -> Option<Json> {
        let position = self.0.get_index_of(name).or_else(|| self.names().position(|known| same_name(known, name)))?;
        self.0.shift_remove_index(position).map(|(_, value)| value)
    }

    /// The one name that the row has from the first group of which it has any. `setting` is how to choose instead.
    pub(crate) fn choose(&self, groups: &[&[&'static str]], setting: &str) -> Result<Option<&'static str>, String> {
        for group in groups {
            let found: Vec<_> = group.iter().copied().filter(|name| self.field(name).is_some()).collect();
            match found[..] {
                [] => {}
                [only] => return Ok(Some(only)),
                _ => return Err(format!("{} could each be meant; name one in `{setting}`", listed(found))),
            }
        }
        Ok(None)
    }

    /// Its value, if it has exactly one.
    pub(crate) fn only(&self) -> Option<&RawValue> {
        self.0.values().next().filter(|_| self.0.len() == 1).map(|value| &**value)
    }
}

/// `Expected Output` is `expected_output`.
pub(crate) fn same_name(left: &str, right: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.chars().flat_map(char::to_lowercase).map(|c| if c == '-' || c.is_whitespace() { '_' } else { c })
    }
    folded(left).eq(folded(right))
}

pub(crate) fn parse<T: DeserializeOwned>(json: &RawValue) -> Option<T> {
    serde_json::from_str(json.get()).ok()
}

/// For strings, lists and maps with string keys, which always serialize.
pub(crate) fn json(value: &(impl Serialize + ?Sized)) -> Json {
    to_raw_value(value).unwrap_or_default()
}

/// A string's content, or any other value as it was written.
pub(crate) fn text(value: &RawValue) -> String {
    parse(value).unwrap_or_else(|| value.get().to_owned())
}

pub(crate) fn list(value: &RawValue) -> Option<Vec<Json>> {
    value.get().starts_with('[').then(|| parse(value)).flatten()
}

/// The object or list that a table's cell spells out, or else the value itself.
pub(crate) fn unpacked(value: &RawValue) -> Json {
    let inner = parse::<String>(value).filter(|text| text.trim_start().starts_with(['{', '[']));
    inner.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_else(|| value.to_owned())
}
