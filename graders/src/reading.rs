//! A model's text as graders see it. However many look at it, each part is extracted and parsed at most once.

use std::{borrow::Cow, cell::OnceCell};

use crate::{Ungradeable, extract::Extract, field_path::FieldPath, json::Json, quantity::Quantity};

/// Which part of an answer a grader looks at: `extract` first, then `field_path`.
#[derive(Debug)]
pub(crate) struct Selector {
    /// A position among the eval's distinct extracts.
    pub(crate) extract: Option<usize>,
    pub(crate) path: Option<FieldPath>,
}

/// Whether JSON inside a Markdown fence is JSON.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fences {
    Strict,
    Lenient,
}

pub(crate) struct Reading<'a> {
    whole: Document<'a>,
    extracts: Vec<(&'a Extract, OnceCell<Option<Document<'a>>>)>,
}

pub(crate) struct Document<'a> {
    text: &'a str,
    bare: OnceCell<Option<Json>>,
    fenced: OnceCell<Option<Json>>,
}

/// What a selector found.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Text(&'a Document<'a>, Fences),
    Field(&'a Json),
}

/// Why a selector found nothing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Absent {
    NoExtractMatch,
    NotJson,
    FencedJson,
    NoField,
}

impl<'a> Reading<'a> {
    pub(crate) fn new(text: &'a str, extracts: &'a [Extract]) -> Self {
        Self { whole: Document::new(text), extracts: extracts.iter().map(|each| (each, OnceCell::new())).collect() }
    }

    /// The text that the selector's `extract` picks, before any `field_path`.
    pub(crate) fn document(&self, selector: &Selector) -> Result<&Document<'a>, Absent> {
        let Some((extract, found)) = selector.extract.and_then(|index| self.extracts.get(index)) else {
            return Ok(&self.whole);
        };
        found.get_or_init(|| extract.find(self.whole.text).map(Document::new)).as_ref().ok_or(Absent::NoExtractMatch)
    }
}

impl<'a> Document<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, bare: OnceCell::new(), fenced: OnceCell::new() }
    }

    pub(crate) fn text(&self) -> &'a str {
        self.text
    }

    pub(crate) fn json(&self, fences: Fences) -> Result<&Json, Absent> {
        if let Some(json) = self.bare.get_or_init(|| Json::parse(self.text)) {
            return Ok(json);
        }
        match (self.fenced.get_or_init(|| inside_fence(self.text).and_then(Json::parse)), fences) {
            (Some(json), Fences::Lenient) => Ok(json),
            (Some(_), Fences::Strict) => Err(Absent::FencedJson),
            (None, _) => Err(Absent::NotJson),
        }
    }
}

/// From the first fence to the last, so a text with two blocks yields something that is not JSON.
pub(crate) fn inside_fence(text: &str) -> Option<&str> {
    let (_, opened) = text.split_once("```")?;
    let (block, _) = opened.rsplit_once("```")?;
    Some(block.trim_matches('`').trim_start_matches(|c: char| c.is_ascii_alphabetic()))
}

impl Selector {
    pub(crate) fn select<'a>(&self, reading: &'a Reading<'_>, fences: Fences) -> Result<Subject<'a>, Absent> {
        let document = reading.document(self)?;
        match &self.path {
            Some(path) => path.find(document.json(fences)?).map(Subject::Field).ok_or(Absent::NoField),
            None => Ok(Subject::Text(document, fences)),
        }
    }
}

impl<'a> Subject<'a> {
    pub(crate) fn json(self) -> Result<&'a Json, Absent> {
        match self {
            Self::Text(document, fences) => document.json(fences),
            Self::Field(json) => Ok(json),
        }
    }

    pub(crate) fn text(self) -> Cow<'a, str> {
        match self {
            Self::Text(document, _) => document.text.into(),
            Self::Field(Json::String(text)) => text.into(),
            Self::Field(json) => json.to_string().into(),
        }
    }

    /// What equality compares. Text stays text unless it is an object or a list: version `3.10` is not `3.1`.
    pub(crate) fn value(self) -> Cow<'a, Json> {
        match (self, self.json()) {
            (Self::Field(json), _) | (_, Ok(json @ (Json::Object(_) | Json::Array(_)))) => Cow::Borrowed(json),
            (Self::Text(document, _), _) => Cow::Owned(Json::String(document.text.to_owned())),
        }
    }

    pub(crate) fn quantity(self) -> Option<Quantity> {
        self.json().map_or_else(|_| Quantity::read(&self.text()), Quantity::from_json)
    }

    pub(crate) fn is_null(self) -> bool {
        matches!(self, Self::Field(Json::Null))
    }

    pub(crate) fn is_blank(self) -> bool {
        match self {
            Self::Text(..) | Self::Field(Json::String(_)) => self.text().trim().is_empty(),
            Self::Field(_) => self.is_null(),
        }
    }
}

impl From<Absent> for Ungradeable {
    fn from(absent: Absent) -> Self {
        match absent {
            Absent::NoExtractMatch => Self::ReferenceNoExtractMatch,
            Absent::NotJson => Self::ReferenceNotJson,
            Absent::FencedJson => Self::ReferenceFencedJson,
            Absent::NoField => Self::NoGraderApplies,
        }
    }
}
