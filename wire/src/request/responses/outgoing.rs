//! What a lane gets for a Responses request: the request itself, or its translation into chat.

use bytes::Bytes;

use crate::request::{Delivery, Dropped, Outgoing, Request, Target, Unfit};
use crate::responses::{FromChat, Item, Sealer, Sealing};
use crate::splice::Edit;
use crate::{Endpoint, GateFields, ReplyReader, Transcript};

/// A lane's `params` are in chat's terms. A lane with one of these is not the same lane without it.
const CHAT_ONLY_PARAMS: [&str; 8] =
    ["seed", "stop", "frequency_penalty", "presence_penalty", "logit_bias", "response_format", "n", "logprobs"];

impl Target {
    /// Whether the lane gets Responses requests as they are.
    pub fn speaks_responses(&self) -> bool {
        self.has_responses && self.params.iter().all(|(name, _)| !CHAT_ONLY_PARAMS.contains(&name.as_str()))
    }

    fn provider(&self) -> &str {
        self.lane.split(':').next().unwrap_or_default()
    }
}

impl Request {
    pub(in crate::request) fn outgoing_response(&self, target: &Target, delivery: Delivery) -> Result<Outgoing, Unfit> {
        if self.session().and_then(|session| session.home.as_deref()).is_some_and(|home| home != target.provider()) {
            return Err(Unfit("is not at the provider that holds what this request names".to_owned()));
        }
        if delivery == Delivery::Mirror && (self.has_conversation() || self.is_background()) {
            return Err(Unfit("cannot be sent a copy without keeping it".to_owned()));
        }
        if target.speaks_responses() {
            return Ok(self.native(target, delivery));
        }
        let (chat, dropped) = self.translated(target.preset.speaks_responses)?;
        let mut outgoing = chat.outgoing(target, delivery)?;
        dropped.names().iter().for_each(|name| outgoing.dropped.note(name));
        if delivery == Delivery::AsAsked {
            let model = String::from_utf8_lossy(&target.model).into_owned();
            let (session, input) = (self.session().cloned(), self.estimated_input_tokens());
            outgoing.reader.encoder =
                Some(Box::new(FromChat::new(session, model, self.echo(), input, self.is_streamed())));
        }
        Ok(outgoing)
    }

    fn native(&self, target: &Target, delivery: Delivery) -> Outgoing {
        let mut edits: Vec<Edit<'_>> = Vec::new();
        if self.object.get("model") != Some(&target.model) {
            edits.push(("model", Some(target.model.clone())));
        }
        if self.gate().is_some() {
            edits.extend(GateFields::NAMES.map(|name| (name, None)));
        }
        edits.extend(self.input_for_provider().map(|input| ("input", Some(input))));
        let mut reader = ReplyReader::new(Transcript::new(Endpoint::Responses));
        if delivery == Delivery::Mirror {
            let no = Some(Bytes::from_static(b"false"));
            edits.extend([("stream", None), ("stream_options", None), ("metadata", None), ("store", no)]);
        } else if let Some(session) = self.session() {
            let holder =
                if self.has_conversation() { format!("{}:", target.provider()) } else { target.lane.to_string() };
            let background =
                (self.is_background() && session.witness.is_some()).then(|| (session.clone(), target.lane.clone()));
            reader.transcript.is_background = background.is_some();
            reader.encoder = Some(Box::new(Sealing { sealer: Sealer::new(session.stamp.clone(), holder), background }));
        }
        for (name, value) in &target.params {
            let value = Some(value.clone());
            let edit = match name.as_str() {
                "max_tokens" | "max_completion_tokens" => ("max_output_tokens", value),
                "reasoning_effort" => ("reasoning", self.with_member("reasoning", ("effort", value))),
                "verbosity" => ("text", self.with_member("text", ("verbosity", value))),
                name => (name, value),
            };
            if edits.iter().all(|(edited, _)| *edited != edit.0) {
                edits.push(edit);
            }
        }
        Outgoing {
            endpoint: Endpoint::Responses,
            body: self.object.splice(&edits),
            reader,
            dropped: Dropped::default(),
        }
    }

    /// The input without the reasoning that was translated from chat, if it has any.
    pub(super) fn input_for_provider(&self) -> Option<Bytes> {
        let items = self.mentions_items().then(|| self.items().ok())??;
        let known = items.iter().filter(|item| !item.is_translated_reasoning());
        items.iter().any(Item::is_translated_reasoning).then(|| Item::join(known))
    }

    /// The members of a response that repeat its request, each with a comma after it.
    fn echo(&self) -> String {
        let session = self.session();
        let previous = session.and_then(|session| session.previous).map(|token| token.response_id());
        let (previous, keeps) = (serde_json::json!(previous), session.is_some_and(|session| session.keeps));
        let mut echo = format!(r#""previous_response_id":{previous},"store":{keeps},"background":false,"#).into_bytes();
        for (name, default) in [
            ("instructions", "null"),
            ("max_output_tokens", "null"),
            ("metadata", "{}"),
            ("parallel_tool_calls", "true"),
            ("reasoning", "null"),
            ("temperature", "null"),
            ("text", r#"{"format":{"type":"text"}}"#),
            ("tool_choice", "\"auto\""),
            ("tools", "[]"),
            ("top_p", "null"),
            ("truncation", "\"disabled\""),
            ("user", "null"),
        ] {
            echo.extend_from_slice(format!("\"{name}\":").as_bytes());
            crate::batch::write_compact(&mut echo, self.object.get(name).unwrap_or(default.as_bytes()));
            echo.push(b',');
        }
        String::from_utf8_lossy(&echo).into_owned()
    }
}
