//! A request that is a multipart form. Its text fields are also kept as a JSON object, so routing reads both alike.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::Request;
use crate::{Endpoint, GateFields, RequestError, Spliced};

/// Text fields that routing reads. The rest are only passed on.
const READ_FIELDS: [&str; 5] = ["model", "stream", "prompt", "n", "response_format"];

#[derive(Clone, Debug)]
pub struct Form {
    pub content_type: String,
    pub boundary: String,
    pub parts: Vec<FormPart>,
    /// False while the rest of the last part, and any others, are still on their way.
    pub is_whole: bool,
}

#[derive(Clone, Debug)]
pub struct FormPart {
    pub name: String,
    pub is_file: bool,
    /// Its header lines, each ended by CRLF.
    pub headers: Bytes,
    pub content: Bytes,
}

impl FormPart {
    /// The SDKs write a list as `name[]`, and an object as `name[member]`.
    fn field(&self) -> (&str, Option<&str>) {
        match self.name.strip_suffix(']').and_then(|name| name.split_once('[')) {
            Some((field, member)) => (field, Some(member)),
            None => (&self.name, None),
        }
    }

    /// Whether it has a say in which lane gets the request.
    pub fn steers(&self) -> bool {
        self.name == "model" || self.is_gate_field()
    }

    fn is_gate_field(&self) -> bool {
        GateFields::NAMES.contains(&self.field().0)
    }

    /// What stands between the part before it and its content.
    pub fn head(&self, boundary: &str) -> Bytes {
        [b"\r\n--", boundary.as_bytes(), b"\r\n", &self.headers, b"\r\n"].concat().into()
    }

    fn text(name: &str, content: Bytes) -> Self {
        let name = name.replace(|it: char| it.is_control() || matches!(it, '"' | '\\'), "_");
        let headers = format!("Content-Disposition: form-data; name=\"{name}\"\r\n").into();
        Self { name, is_file: false, headers, content }
    }
}

impl Form {
    pub fn end(boundary: &str) -> Bytes {
        format!("\r\n--{boundary}--\r\n").into()
    }

    fn as_json(&self) -> Result<Bytes, RequestError> {
        let mut fields = Map::new();
        for part in self.parts.iter().filter(|part| !part.is_file) {
            let (field, member) = part.field();
            let Some(field) = READ_FIELDS.iter().chain(&GateFields::NAMES).find(|name| **name == field) else {
                continue;
            };
            let text =
                str::from_utf8(&part.content).map_err(|_| RequestError::Invalid { field, expected: "UTF-8 text" })?;
            let is_text = matches!(member.unwrap_or(field), "model" | "prompt" | "eval_id" | "lane" | "");
            let value = match text {
                // As Python's `requests` writes them.
                "True" | "False" if !is_text => Value::Bool(text == "True"),
                _ => serde_json::from_str(text).ok().filter(|_| !is_text).unwrap_or_else(|| text.into()),
            };
            match (member, fields.get_mut(*field)) {
                (Some(""), Some(Value::Array(list))) => list.push(value),
                (Some(member), Some(Value::Object(members))) => drop(members.insert(member.to_owned(), value)),
                (_, Some(_)) => return Err(RequestError::Repeated(field)),
                (Some(""), None) => drop(fields.insert((*field).to_owned(), vec![value].into())),
                (Some(member), None) => drop(fields.insert((*field).to_owned(), Value::from_iter([(member, value)]))),
                (None, None) => drop(fields.insert((*field).to_owned(), value)),
            }
        }
        Ok(Value::Object(fields).to_string().into())
    }

    /// Each edit is a field's name, and its new JSON text or `None` to remove it. Files are never copied.
    pub(super) fn write(&self, edits: &[crate::splice::Edit<'_>]) -> Spliced {
        let set = edits.iter().filter_map(|(name, json)| {
            let json = json.as_ref()?;
            let text = crate::json::text(json).map_or_else(|| json.clone(), |text| text.into_owned().into());
            Some(FormPart::text(name, text))
        });
        let kept = self.parts.iter().filter(|part| edits.iter().all(|(name, _)| *name != part.field().0));
        let mut pieces = Vec::from_iter(set.chain(kept.cloned()).flat_map(|it| [it.head(&self.boundary), it.content]));
        pieces.extend(self.is_whole.then(|| Self::end(&self.boundary)));
        // No line break comes before the first boundary.
        pieces.first_mut().into_iter().for_each(|first| *first = first.slice(2..));
        pieces.into_iter().collect()
    }
}

impl Request {
    pub fn from_form(endpoint: Endpoint, form: Form) -> Result<Self, RequestError> {
        if form.parts.iter().any(|part| part.is_file && part.steers()) {
            return Err(RequestError::Invalid { field: "model", expected: "text, as must each gate field" });
        }
        Ok(Self { form: Some(form.clone().into()), ..Self::parse(endpoint, form.as_json()?)? })
    }

    pub fn form(&self) -> Option<&Form> {
        self.form.as_deref()
    }
}
