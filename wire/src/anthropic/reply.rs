//! A message as a chat completion, and what a streamed one has in common with it.

use bytes::Bytes;

use super::slices::{Json, fields, inner, items};
use super::stream::Block;
use super::thinking::Thoughts;
use super::tools::ANSWER_TOOL;
use super::usage::Tokens;
use crate::reply::Decoder;
use crate::sse::Event;
use crate::{Defect, ErrorBody};

/// The members of a content block that are read.
pub(super) const BLOCK_FIELDS: [&str; 8] = ["type", "text", "id", "name", "input", "thinking", "signature", "data"];

#[derive(Debug, Default)]
pub(super) struct Reply {
    created: u64,
    /// How each chunk starts. Empty until the message has begun.
    pub(super) head: Vec<u8>,
    pub(super) open: Block,
    pub(super) tokens: Tokens,
    pub(super) thoughts: Thoughts,
    pub(super) has_text: bool,
    pub(super) calls: u64,
    pub(super) stop: Option<Stop>,
}

#[derive(Debug)]
pub(super) struct Stop {
    reason: Vec<u8>,
    /// The inside of a string.
    explanation: Option<Vec<u8>>,
}

impl Decoder for Reply {
    fn whole(&mut self, body: &[u8]) -> Result<Bytes, Defect> {
        let [id, model, content, reason, details, usage] =
            fields(Some(body), ["id", "model", "content", "stop_reason", "stop_details", "usage"]);
        let (Some(blocks), Some(stop)) = (content.and_then(|it| items(it, BLOCK_FIELDS)), Stop::read(reason, details))
        else {
            return Err(ErrorBody::parse(body).map_or(Defect::Malformed, |error| Defect::Reported(error.into())));
        };
        let mut out = Json::with_capacity(body.len() + 256);
        self.write_head(&mut out, "chat.completion", [id, model])?;
        self.tokens.update(usage);
        self.tokens.write(&mut out);
        match stop.failure() {
            // Beside its usage, since it is billed.
            Some(error) => out.next(r#""error":"#).put(serde_json::to_vec(&error).unwrap_or_default()),
            None => {
                self.write_message(out.next(r#""choices":[{"index":0,"message":{"role":"assistant""#), &blocks)?;
                self.write_ending(&mut out, &stop);
                out.put("}]")
            }
        };
        out.put("}");
        Ok(out.into_vec().into())
    }

    fn event(&mut self, event: &Event<'_>, chat: &mut Vec<u8>) -> Result<(), Defect> {
        let mut out = Json::after(std::mem::take(chat));
        let result = self.translate_event(event, &mut out);
        *chat = out.into_vec();
        result
    }
}

impl Reply {
    /// `created` is in Unix seconds.
    pub(super) fn new(created: u64) -> Self {
        Self { created, ..Self::default() }
    }

    pub(super) fn write_head(&self, out: &mut Json<'_>, object: &str, names: [Option<&[u8]>; 2]) -> Result<(), Defect> {
        let [Some(id), Some(model)] = names.map(inner) else { return Err(Defect::Malformed) };
        out.put(r#"{"id":""#).put(id).put(r#"","object":""#).put(object).put(r#"","created":"#).number(self.created);
        out.next(r#""model":""#).put(model).put("\"");
        Ok(())
    }

    /// Where a thought that came now would belong.
    pub(super) fn position(&self) -> u64 {
        self.calls + u64::from(self.has_text || self.calls > 0)
    }

    /// Ends a choice's `message` or `delta`, and adds its finish reason.
    pub(super) fn write_ending(&self, out: &mut Json<'_>, stop: &Stop) {
        // Only a tool loop needs its thoughts back.
        if self.calls > 0 {
            self.thoughts.write(out);
        }
        if let Some(explanation) = &stop.explanation {
            out.next(r#""refusal":""#).put(explanation).put("\"");
        }
        let reason = match &*stop.reason {
            b"max_tokens" | b"model_context_window_exceeded" | b"pause_turn" => "length",
            b"refusal" => "content_filter",
            _ if self.calls > 0 => "tool_calls",
            _ => "stop",
        };
        out.put(r#"},"logprobs":null,"finish_reason":""#).put(reason).put("\"");
    }

    fn write_message(&mut self, out: &mut Json<'_>, blocks: &[[Option<&[u8]>; 8]]) -> Result<(), Defect> {
        let (mut reasoning, mut calls) = (Vec::new(), Json::default());
        out.next(r#""content":"#);
        for &[kind, text, id, name, input, thinking, signature, data] in blocks {
            match inner(kind) {
                Some(b"text") => self.add_text(out, inside(text)?),
                Some(b"tool_use") if name == Some(ANSWER_TOOL) => self.add_text(out, &escaped(input)),
                Some(b"tool_use") => {
                    self.calls += 1;
                    write_call(calls.next("{"), id, name, &escaped(input))?;
                }
                Some(b"thinking") => {
                    reasoning.extend_from_slice(inside(thinking)?);
                    self.thoughts.add(self.position(), inside(thinking)?, inner(signature).unwrap_or_default());
                }
                Some(b"redacted_thinking") => self.thoughts.add_redacted(self.position(), inside(data)?),
                _ => {}
            }
        }
        out.put(match (self.has_text, self.calls) {
            (true, _) => "\"",
            (false, 0) => "\"\"",
            (false, _) => "null",
        });
        if !reasoning.is_empty() {
            out.next(r#""reasoning_content":""#).put(reasoning).put("\"");
        }
        if self.calls > 0 {
            out.next(r#""tool_calls":["#).put(calls.into_vec()).put("]");
        }
        Ok(())
    }

    fn add_text(&mut self, out: &mut Json<'_>, text: &[u8]) {
        if !text.is_empty() {
            out.put(if std::mem::replace(&mut self.has_text, true) { "" } else { "\"" }).put(text);
        }
    }
}

impl Stop {
    pub(super) fn read(reason: Option<&[u8]>, details: Option<&[u8]>) -> Option<Self> {
        let (reason, [explanation]) = (inner(reason)?, fields(details, ["explanation"]));
        let explanation = inner(explanation).filter(|_| reason == b"refusal").map(<[u8]>::to_vec);
        Some(Self { reason: reason.to_vec(), explanation })
    }

    /// Anthropic says to discard such an answer, and chat has no finish reason that does.
    pub(super) fn failure(&self) -> Option<ErrorBody> {
        let message = "The model's answer did not match the schema that it was given.";
        (self.reason == b"schema_enforcement_failed")
            .then(|| ErrorBody::new("api_error", "schema_enforcement_failed", message))
    }
}

/// The rest of a tool call's object. `arguments` is the inside of a string.
pub(super) fn write_call(
    out: &mut Json<'_>,
    id: Option<&[u8]>,
    name: Option<&[u8]>,
    arguments: &[u8],
) -> Result<(), Defect> {
    let (id, name) = (inside(id)?, inside(name)?);
    out.next(r#""id":""#).put(id).put(r#"","type":"function","function":{"name":""#).put(name);
    out.put(r#"","arguments":""#).put(arguments).put(r#""}}"#);
    Ok(())
}

pub(super) fn inside(string: Option<&[u8]>) -> Result<&[u8], Defect> {
    inner(string).ok_or(Defect::Malformed)
}

/// A tool's input as the inside of a string.
pub(super) fn escaped(input: Option<&[u8]>) -> Vec<u8> {
    let string = serde_json::to_vec(&String::from_utf8_lossy(input.unwrap_or(b"{}"))).unwrap_or_default();
    inner(Some(&string)).unwrap_or_default().to_vec()
}
