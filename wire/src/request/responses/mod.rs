//! A request to the Responses API: the state that it names, and what a lane gets for it.

mod messages;
mod outgoing;
mod scan;
mod to_chat;

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use super::Request;
use crate::responses::{Item, Role, Seal, Session, Token};
use crate::splice::{Edit, Object};
use crate::{RequestError, json};
pub(super) use scan::Turn;

const MAX_OPTIONS: usize = 64;

/// A top-level field that names a response or a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointer {
    Previous,
    Conversation,
    /// A response to compare this one's use of the prompt cache with.
    Comparison,
}

impl Pointer {
    pub fn field(self) -> &'static str {
        match self {
            Self::Previous => "previous_response_id",
            Self::Conversation => "conversation",
            Self::Comparison => "prompt_cache_options",
        }
    }

    /// Where the id is when the field is an object.
    fn member(self) -> &'static str {
        if self == Self::Comparison { "comparison_response_id" } else { "id" }
    }
}

impl Request {
    pub fn pointers(&self) -> Result<Vec<(Pointer, String)>, RequestError> {
        let mut found = Vec::new();
        for pointer in [Pointer::Previous, Pointer::Conversation, Pointer::Comparison] {
            let Some(value) = self.object.get(pointer.field()) else { continue };
            let id = if value.starts_with(b"{") { json::member(value, pointer.member()) } else { Some(value) };
            match id.and_then(json::text) {
                Some(id) => found.push((pointer, id.into_owned())),
                None if pointer == Pointer::Comparison => {}
                None => return Err(RequestError::Invalid { field: pointer.field(), expected: "an id" }),
            }
        }
        Ok(found)
    }

    /// Whether any item has an id or encrypted content.
    pub fn mentions_items(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.has_ids)
    }

    /// The field that names something of the provider's whole account, such as a vector store.
    pub fn account_resource(&self) -> Option<&'static str> {
        self.turn.as_ref()?.account_resource
    }

    /// The input. Text stands for one message of the user's.
    pub fn items(&self) -> Result<Vec<Item>, RequestError> {
        let field = self.items_field();
        let items = match self.object.get(field) {
            None => Some(Vec::new()),
            Some(text) if text.starts_with(b"\"") => {
                Item::parse([br#"{"role":"user","content":"#, text, b"}"].concat().into()).map(|item| vec![item])
            }
            Some(list) => Item::list(&self.object.bytes().slice_ref(list)),
        };
        items.ok_or(RequestError::Invalid { field, expected: "text, or a list of objects whose ids are strings" })
    }

    /// The same request with another input, and with pointers changed or removed.
    pub fn restated(&self, items: Option<&[Item]>, pointers: &[(Pointer, Option<&str>)]) -> Result<Self, RequestError> {
        let mut edits: Vec<Edit<'_>> = Vec::from_iter(items.map(|items| (self.items_field(), Some(Item::join(items)))));
        for (pointer, id) in pointers {
            let id = id.map(|id| Bytes::from(json!(id).to_string()));
            edits.push(match pointer {
                Pointer::Comparison => (pointer.field(), self.with_member(pointer.field(), (pointer.member(), id))),
                _ => (pointer.field(), id),
            });
        }
        let restated = Self::parse(self.endpoint, self.object.splice(&edits).to_vec().into())?;
        Ok(Self { gate: self.gate.clone(), ..restated })
    }

    pub fn in_session(mut self, session: Session) -> Self {
        self.turn.get_or_insert_default().session = Some(Arc::new(session));
        self
    }

    pub fn session(&self) -> Option<&Arc<Session>> {
        self.turn.as_ref()?.session.as_ref()
    }

    /// Whether the client may come back for the response, or for its items.
    pub fn wants_storing(&self) -> bool {
        self.object.get("store") != Some(b"false")
    }

    pub fn is_background(&self) -> bool {
        self.turn.is_some() && self.object.get("background") == Some(b"true")
    }

    pub fn has_conversation(&self) -> bool {
        self.turn.is_some() && self.object.get("conversation").is_some()
    }

    /// The field that names something which only a provider holds.
    pub fn provider_state(&self) -> Option<&'static str> {
        self.turn.as_ref()?;
        let pointer = [Pointer::Previous, Pointer::Conversation].map(Pointer::field);
        let is_held = |item: &Item| !item.is_translated_reasoning() && item.mentions().any(|it| it.2 != Role::Label);
        let in_items = || (self.mentions_items() && self.items().ok()?.iter().any(is_held)).then_some("input");
        pointer.into_iter().find(|field| self.object.get(field).is_some()).or(self.account_resource()).or_else(in_items)
    }

    /// Whether it has an id that the gateway wrote or sealed, which no provider would know.
    pub fn has_gateway_ids(&self) -> bool {
        let is_own = |id: &str| Seal::parse(id).is_some() || Token::parse(id).is_some();
        let in_item = |item: &Item| item.mentions().any(|(_, id, _)| is_own(id));
        self.turn.is_some()
            && (self.pointers().is_ok_and(|pointers| pointers.iter().any(|(_, id)| is_own(id)))
                || (self.mentions_items() && self.items().is_ok_and(|items| items.iter().any(in_item))))
    }

    /// The body for a call that gives no answer, such as a count of tokens: only its model is changed.
    pub fn addressed_to(&self, model: Option<&str>) -> Bytes {
        let mut edits = Vec::from(crate::GateFields::NAMES.map(|name| (name, None)));
        edits.extend(model.map(|model| ("model", Some(json!(model).to_string().into()))));
        self.object.splice(&edits).to_vec().into()
    }

    /// A conversation's calls have `items`.
    fn items_field(&self) -> &'static str {
        if self.object.get("items").is_some() { "items" } else { "input" }
    }

    /// A field that is an object, or is missing, with one member changed.
    fn with_member(&self, field: &str, edit: Edit<'_>) -> Option<Bytes> {
        let object =
            self.object.get(field).filter(|it| it.starts_with(b"{")).map(|it| self.object.bytes().slice_ref(it));
        let object = Object::scan(object.unwrap_or(Bytes::from_static(b"{}")), MAX_OPTIONS, |_, _| Ok(())).ok()?;
        (object.len() < MAX_OPTIONS).then(|| object.splice(&[edit]).to_vec().into())
    }
}
