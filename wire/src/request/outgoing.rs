//! The body that a provider gets: the client's bytes, with as few edits as will do.

use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use super::{Dropped, Request};
use crate::dialect::Rewriter;
use crate::reply::Mender;
use crate::splice::{Edit, Object};
use crate::{Abilities, Endpoint, GateFields, Preset, Protocol, ReplyReader, Spliced, Transcript, anthropic};

const MAX_STREAM_OPTIONS: usize = 64;

/// What a lane changes in a request, prepared once.
#[derive(Debug)]
pub struct Target {
    pub(super) model: Bytes,
    pub(super) params: Vec<(String, Bytes)>,
    pub(super) preset: &'static Preset,
    rewriter: Rewriter,
    /// What the model cannot do.
    pub lacks: Abilities,
    /// The lane's key.
    pub lane: Arc<str>,
    /// Whether its provider has the Responses API.
    pub has_responses: bool,
    anthropic: Option<anthropic::Model>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Streamed or not, as the client asked.
    AsAsked,
    /// A copy for grading: whole, and leaving no state at the provider.
    Mirror,
}

#[derive(Debug)]
pub struct Outgoing {
    /// The client's, unless the request was translated.
    pub endpoint: Endpoint,
    pub body: Spliced,
    /// Turns the provider's reply into the client's.
    pub reader: ReplyReader,
    pub dropped: Dropped,
}

/// Why a lane cannot serve a request, worded to follow the lane's name. It holds none of the request's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub(crate) String);

impl Target {
    /// `params` are top-level field names with their JSON text.
    pub fn new(model: &str, params: &[(String, String)], preset: &'static Preset) -> Self {
        Self {
            model: serde_json::Value::from(model).to_string().into(),
            params: params.iter().map(|(name, json)| (name.clone(), json.clone().into())).collect(),
            preset,
            rewriter: Rewriter::new(preset.dialect, model),
            lacks: preset.dialect.lacks,
            lane: model.into(),
            has_responses: preset.speaks_responses,
            anthropic: (preset.protocol == Protocol::Anthropic).then(|| anthropic::Model::named(model)),
        }
    }
}

impl Request {
    pub fn outgoing(&self, target: &Target, delivery: Delivery) -> Result<Outgoing, Unfit> {
        self.check_abilities(target.lacks)?;
        match (self.endpoint, target.anthropic) {
            (Endpoint::Responses, _) => self.outgoing_response(target, delivery),
            (_, Some(model)) => anthropic::translate(self, (&target.model, model), &target.params, delivery),
            (Endpoint::Chat, None) => self.outgoing_chat(target, delivery),
            (_, None) => Ok(self.outgoing_plain(target, delivery)),
        }
    }

    fn outgoing_chat(&self, target: &Target, delivery: Delivery) -> Result<Outgoing, Unfit> {
        let mut edits: SmallVec<Edit<'_>, 4> = SmallVec::new();
        if self.object.get("model") != Some(&target.model) {
            edits.push(("model", Some(target.model.clone())));
        }
        if self.gate().is_some() {
            edits.extend(GateFields::NAMES.map(|name| (name, None)));
        }
        let mut reader = ReplyReader::new(Transcript::new(self.endpoint));
        let mut dropped = Dropped::default();
        if delivery == Delivery::Mirror {
            // Where `store` is omitted, OpenAI follows the account's setting; most others refuse the field.
            let store = target.preset.takes_store.then(|| Bytes::from_static(b"false"));
            edits.extend([("stream", None), ("stream_options", None), ("metadata", None), ("store", store)]);
        } else if !target.preset.takes_stream_options {
            // Such a provider reports usage unasked.
            reader.hides_usage = self.is_streamed() && self.stream_options_with_usage().is_some();
            if self.object.get("stream_options").is_some() {
                edits.push(("stream_options", None));
                dropped.note("stream_options");
            }
        } else if self.is_streamed()
            && let Some(options) = self.stream_options_with_usage()
        {
            edits.push(("stream_options", Some(options)));
            reader.hides_usage = true;
        }
        for (name, value) in &target.params {
            if edits.iter().all(|(edited, _)| edited != name) {
                edits.push((name, Some(value.clone())));
            }
        }
        target.rewriter.edit(&self.object, self.messages.history.shape, &mut edits, &mut dropped)?;
        if let quirks @ [_, ..] = target.preset.dialect.quirks {
            reader.decoder = Some(Box::new(Mender::new(quirks)));
        }
        Ok(Outgoing { endpoint: self.endpoint, body: self.object.splice(&edits), reader, dropped })
    }

    /// `None` when the client already asks for usage, or sent something that is the provider's to refuse.
    pub(super) fn stream_options_with_usage(&self) -> Option<Bytes> {
        let Some(options) = self.object.get("stream_options") else {
            return Some(Bytes::from_static(br#"{"include_usage":true}"#));
        };
        let options = Object::scan(self.object.bytes().slice_ref(options), MAX_STREAM_OPTIONS, |_, _| Ok(())).ok()?;
        let editable = options.bytes().starts_with(b"{") && options.len() < MAX_STREAM_OPTIONS;
        (editable && matches!(options.get("include_usage"), None | Some(b"false")))
            .then(|| options.splice(&[("include_usage", Some(Bytes::from_static(b"true")))]).to_vec().into())
    }
}
