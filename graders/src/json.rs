//! JSON with exact numbers. `serde_json::Value` rounds them to floats, which would make different answers equal.

use std::{collections::BTreeMap, fmt};

use jiter::{Jiter, Peek};
use serde_json::Value;

use crate::number::Number;

/// Bounds the recursion of everything that walks a value.
const MAX_DEPTH: usize = 128;
/// Bounds memory: a parsed value is many times the size of its text.
const MAX_VALUES: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Json {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    Array(Vec<Json>),
    Object(BTreeMap<String, Json>),
}

impl Json {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser { jiter: Jiter::new(text.as_bytes()), values_left: MAX_VALUES };
        let json = parser.next_value(MAX_DEPTH)?;
        parser.jiter.finish().ok()?;
        Some(json)
    }

    pub(crate) fn map_strings(&self, map: fn(&str) -> String) -> Self {
        match self {
            Self::String(text) => Self::String(map(text)),
            Self::Array(items) => Self::Array(items.iter().map(|item| item.map_strings(map)).collect()),
            Self::Object(fields) => {
                Self::Object(fields.iter().map(|(key, value)| (key.clone(), value.map_strings(map))).collect())
            }
            scalar => scalar.clone(),
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Number(number) => number.to_value(),
            Self::String(text) => Value::String(text.clone()),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value.to_value())).collect(),
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => f.write_str(number.written()),
            other => other.to_value().fmt(f),
        }
    }
}

struct Parser<'a> {
    jiter: Jiter<'a>,
    values_left: usize,
}

impl Parser<'_> {
    fn next_value(&mut self, depth_left: usize) -> Option<Json> {
        self.values_left = self.values_left.checked_sub(1)?;
        match self.jiter.peek().ok()? {
            Peek::Null => self.jiter.known_null().ok().map(|()| Json::Null),
            peek @ (Peek::True | Peek::False) => self.jiter.known_bool(peek).ok().map(Json::Bool),
            Peek::String => self.jiter.known_str().ok().map(|text| Json::String(text.to_owned())),
            Peek::Array => self.array(depth_left.checked_sub(1)?),
            Peek::Object => self.object(depth_left.checked_sub(1)?),
            peek => Number::parse(str::from_utf8(self.jiter.known_number_bytes(peek).ok()?).ok()?).map(Json::Number),
        }
    }

    fn array(&mut self, depth_left: usize) -> Option<Json> {
        let mut items = Vec::new();
        let mut next = self.jiter.known_array().ok()?;
        while next.is_some() {
            items.push(self.next_value(depth_left)?);
            next = self.jiter.array_step().ok()?;
        }
        Some(Json::Array(items))
    }

    /// The last of a repeated key wins, as it does in the app's own parser.
    fn object(&mut self, depth_left: usize) -> Option<Json> {
        let mut fields = BTreeMap::new();
        let mut next = self.jiter.known_object().ok()?.map(str::to_owned);
        while let Some(key) = next {
            fields.insert(key, self.next_value(depth_left)?);
            next = self.jiter.next_key().ok()?.map(str::to_owned);
        }
        Some(Json::Object(fields))
    }
}
