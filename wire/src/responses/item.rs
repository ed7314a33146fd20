//! One item of an input, as the client wrote it, and the ids in it.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Carried, Place, Token};
use crate::json::Reader;
use crate::splice::Object;

const MAX_MEMBERS: usize = 256;

#[derive(Clone, Debug)]
pub struct Item {
    object: Object,
    marks: Marks,
}

/// Read by serde, which refuses a repeated member, so no provider can act on a copy that was not checked.
#[derive(Clone, Debug, Deserialize)]
struct Marks {
    #[serde(rename = "type")]
    kind: Option<String>,
    role: Option<String>,
    id: Option<String>,
    encrypted_content: Option<String>,
    approval_request_id: Option<String>,
}

/// What a value in an item is to a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The id of an item that is whole without it.
    Label,
    /// An id that the provider looks up.
    Reference,
    /// Content that only the provider which wrote it can read.
    Cipher,
}

impl Item {
    /// `None` unless it is an object whose ids are strings, each given once.
    pub fn parse(json: Bytes) -> Option<Self> {
        let marks = serde_json::from_slice(&json).ok().filter(|_| json.starts_with(b"{"))?;
        let object = Object::scan(json, MAX_MEMBERS, |_, _| Ok(())).ok().filter(|it| it.len() < MAX_MEMBERS)?;
        Some(Self { object, marks })
    }

    pub fn list(json: &Bytes) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        let read = Reader::new(json).items(|item| item.raw().map(|raw| items.push(Self::parse(json.slice_ref(raw)))));
        read.ok().filter(|()| json.starts_with(b"["))?;
        items.into_iter().collect()
    }

    pub fn join<'a>(items: impl IntoIterator<Item = &'a Self>) -> Bytes {
        let items: Vec<&[u8]> = items.into_iter().map(|item| &item.object.bytes()[..]).collect();
        [b"[", &items.join(&b',')[..], b"]"].concat().into()
    }

    pub fn size(&self) -> usize {
        self.object.bytes().len()
    }

    pub(crate) fn json(&self) -> &[u8] {
        self.object.bytes()
    }

    pub(crate) fn kind(&self) -> &str {
        let implied = if self.marks.role.is_some() { "message" } else { "item_reference" };
        self.marks.kind.as_deref().unwrap_or(implied)
    }

    /// The id of the item that this one stands for.
    pub fn refers_to(&self) -> Option<&str> {
        self.marks.id.as_deref().filter(|_| self.kind() == "item_reference")
    }

    /// Reasoning that the gateway wrote from a lane's chat, which no provider would know.
    pub fn is_translated_reasoning(&self) -> bool {
        self.kind() == "reasoning"
            && (self.marks.id.as_deref().and_then(Token::parse).is_some()
                || self.marks.encrypted_content.as_deref().is_some_and(Carried::is_one))
    }

    pub(crate) fn carried(&self) -> Option<Carried> {
        Carried::parse(self.marks.encrypted_content.as_deref()?)
    }

    /// Each member that may name a provider's state, with its value.
    pub fn mentions(&self) -> impl Iterator<Item = (&'static str, &str, Role)> {
        let Marks { id, encrypted_content, approval_request_id, .. } = &self.marks;
        let is_whole =
            matches!(self.kind(), "message" | "function_call" | "custom_tool_call" | "mcp_approval_response")
                || self.kind().ends_with("_output")
                || (matches!(self.kind(), "reasoning" | "compaction") && encrypted_content.is_some());
        [
            ("id", id, if is_whole { Role::Label } else { Role::Reference }),
            ("encrypted_content", encrypted_content, Role::Cipher),
            ("approval_request_id", approval_request_id, Role::Reference),
        ]
        .into_iter()
        .filter_map(|(name, value, role)| Some((name, value.as_deref()?, role)))
    }

    /// With these members set, or removed.
    pub fn with(&self, edits: &[(&str, Option<&str>)]) -> Option<Self> {
        let edits: Vec<_> =
            edits.iter().map(|(name, text)| (*name, text.map(|it| json!(it).to_string().into()))).collect();
        Self::parse(self.object.splice(&edits).to_vec().into())
    }

    /// As `input_items` lists it: with an id, a type and a status, and a message's content in parts.
    pub fn listed(&self, token: Token, index: usize) -> Value {
        let Ok(item @ Value::Object(_)) = &mut serde_json::from_slice(self.json()) else { return Value::Null };
        let prefix = match self.kind() {
            "message" => "msg",
            "reasoning" => "rs",
            _ => "fc",
        };
        item["id"] = token.id(prefix, Place::Input(index)).into();
        (item["type"], item["status"]) = (self.kind().into(), "completed".into());
        if self.kind() == "message" {
            let is_answer = item["role"] == "assistant";
            if item["content"].is_string() {
                item["content"] = json!([{"type": "input_text", "text": item["content"].take()}]);
            }
            for part in item["content"].as_array_mut().into_iter().flatten().filter(|part| part.is_object()) {
                if is_answer && part["text"].is_string() {
                    *part = json!({"type": "output_text", "text": part["text"].take(), "annotations": []});
                } else if part["type"] == "input_image" && part["detail"].is_null() {
                    part["detail"] = "auto".into();
                }
            }
        }
        item.take()
    }
}
