//! An inference request, scanned once for the few fields that routing needs.

mod dropped;
mod form;
mod history;
mod needs;
mod outgoing;
mod plain;
mod question;
mod responses;
mod usual_turns;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use crate::json::{self, Reader, Scan};
use crate::splice::Object;
use crate::{Abilities, Ability, BYTES_PER_TOKEN, Endpoint, GateFields, Media, RequestError};
pub use dropped::Dropped;
pub use form::{Form, FormPart};
use history::History;
pub use history::LoopState;
pub(crate) use history::Shape;
pub use outgoing::{Delivery, Outgoing, Target, Unfit};
pub use responses::Pointer;
use responses::Turn;

const MAX_FIELDS: usize = 1024;
/// What an image, a recording or a file is taken to cost, since its encoded size says little.
const TOKENS_PER_ATTACHMENT: u64 = 1000;

/// Fields that the gateway reads. If one were repeated, a provider might act on the copy that the gateway did not.
const READ_FIELDS: [&str; 5] = ["model", "messages", "stream", "stream_options", "tools"];

#[derive(Clone, Debug)]
pub struct Request {
    endpoint: Endpoint,
    pub(crate) object: Object,
    messages: Messages,
    /// The size of `messages` and `tools`.
    text_bytes: usize,
    stream: bool,
    gate: Option<Box<GateFields>>,
    form: Option<Arc<Form>>,
    /// Only for the Responses API.
    turn: Option<Box<Turn>>,
}

#[derive(Clone, Debug, Default)]
struct Messages {
    /// The `content` of each system and developer message.
    instructions: SmallVec<Range<usize>, 1>,
    attachments: u64,
    attachment_bytes: usize,
    /// The `file` of each part that has one.
    files: Vec<Range<usize>>,
    media: Abilities,
    history: History,
}

impl Request {
    pub fn parse(endpoint: Endpoint, body: Bytes) -> Result<Self, RequestError> {
        simdutf8::basic::from_utf8(&body).map_err(|_| RequestError::Encoding)?;
        let mut messages = Messages::default();
        let (mut seen, mut repeated, mut text_bytes) = (0u16, None, 0);
        let mut turn = (endpoint == Endpoint::Responses).then(Box::<Turn>::default);
        let object = Object::scan(body.clone(), MAX_FIELDS + 1, |value, name| {
            if let Some(turn) = &mut turn
                && let Some(bytes) = turn.scan(name, value, &mut messages)?
            {
                text_bytes += bytes;
                return Ok(());
            }
            let Some(position) = position_of(name) else {
                return if endpoint.is_conversation() {
                    Ok(())
                } else {
                    messages.scan_other(endpoint, name, value, &mut text_bytes)
                };
            };
            repeated = repeated.or((seen & 1 << position != 0).then_some(position));
            seen |= 1 << position;
            text_bytes += match name {
                b"messages" => value.visit(|list| list.items(|message| messages.scan(message)))?.len(),
                b"tools" => value.raw()?.len(),
                _ => 0,
            };
            Ok(())
        })
        .map_err(|error| RequestError::syntax(&error, &body))?;

        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(RequestError::NotAnObject);
        }
        if object.len() > MAX_FIELDS {
            return Err(RequestError::TooManyFields(MAX_FIELDS));
        }
        let repeated = repeated.and_then(|position| READ_FIELDS.into_iter().chain(GateFields::NAMES).nth(position));
        if let Some(field) = repeated.or_else(|| turn.as_ref()?.repeated) {
            return Err(RequestError::Repeated(field));
        }
        if object.get("model").is_some_and(|model| !model.starts_with(b"\"")) {
            return Err(RequestError::Invalid { field: "model", expected: "a string" });
        }
        let stream = match object.get("stream") {
            None | Some(b"false") => false,
            Some(b"true") => true,
            Some(_) => return Err(RequestError::Invalid { field: "stream", expected: "true or false" }),
        };
        let has_gate = seen >> READ_FIELDS.len() != 0;
        let gate = has_gate.then(|| GateFields::parse(|name| object.get(name)).map(Box::new)).transpose()?;
        Ok(Self { endpoint, object, messages, text_bytes, stream, gate, form: None, turn })
    }

    pub fn endpoint(&self) -> Endpoint {
        self.endpoint
    }

    pub fn model(&self) -> Option<Cow<'_, str>> {
        self.object.get("model").and_then(json::text)
    }

    pub fn is_streamed(&self) -> bool {
        self.stream
    }

    pub fn gate(&self) -> Option<&GateFields> {
        self.gate.as_deref()
    }

    pub(crate) fn restrict(&mut self) {
        self.gate.get_or_insert_default().restricted = true;
    }

    pub(crate) fn has_messages(&self) -> bool {
        self.object.get("messages").is_some_and(|messages| messages.starts_with(b"["))
    }

    /// As the client sent it.
    pub fn body(&self) -> &Bytes {
        self.object.bytes()
    }

    pub fn size(&self) -> usize {
        let parts = self.form.iter().flat_map(|form| &form.parts);
        self.object.bytes().len() + parts.map(|part| part.content.len()).sum::<usize>()
    }

    /// The text of the system and developer messages, one part a line.
    pub fn instructions(&self) -> String {
        let mut all = String::new();
        for content in self.messages.instructions.iter().filter_map(|span| self.object.bytes().get(span.clone())) {
            // The scan has already checked the syntax.
            let _ = json::each_text(content, |part| all.extend([part, "\n"]));
        }
        all
    }

    /// The uploaded files that the messages refer to.
    pub fn file_ids(&self) -> Vec<String> {
        let mut ids = self.turn.as_ref().map(|turn| turn.file_ids.clone()).unwrap_or_default();
        for file in self.messages.files.iter().filter_map(|span| self.object.bytes().get(span.clone())) {
            // The scan has already checked the syntax.
            let _ = Reader::new(file).members(|value, key| {
                if key.is("file_id") {
                    ids.extend(json::text(value.raw()?).map(Cow::into_owned));
                }
                Ok(())
            });
        }
        ids
    }

    /// The most tokens that the request lets an answer have.
    pub fn output_limit(&self) -> Option<u64> {
        let limit = ["max_completion_tokens", "max_tokens", "max_output_tokens"]
            .into_iter()
            .find_map(|name| self.object.get(name))?;
        serde_json::from_slice(limit).ok()
    }

    /// How many answers it asks for.
    pub fn choices(&self) -> u64 {
        self.object.get("n").and_then(|n| serde_json::from_slice::<u16>(n).ok()).map_or(1, |n| n.max(1).into())
    }

    /// For a call whose provider never reports its usage.
    pub fn estimated_input_tokens(&self) -> u64 {
        let text_bytes = self.text_bytes.saturating_sub(self.messages.attachment_bytes) as u64;
        text_bytes.div_ceil(BYTES_PER_TOKEN) + self.messages.attachments * TOKENS_PER_ATTACHMENT
    }

    /// Whether the provider itself would run a tool, so that a second call could have side effects.
    pub fn uses_provider_tools(&self) -> bool {
        let switches = ["web_search_options", "search_parameters", "mcp_servers", "plugins", "compound_custom"];
        // A stored prompt may bring tools of its own.
        let mut found =
            self.account_resource().is_some() || switches.iter().any(|name| self.object.get(name).is_some());
        let _ = Reader::new(self.object.get("tools").unwrap_or(b"[]")).items(|tool| {
            tool.members(|value, key| {
                if key.spelling == b"type" {
                    found |= !matches!(value.raw()?, b"\"function\"" | b"\"custom\"");
                }
                Ok(())
            })
        });
        found
    }
}

/// A name's place among the fields that are read, followed by the gate's.
fn position_of(name: &[u8]) -> Option<usize> {
    let within = |fields: &[&str]| fields.iter().position(|field| field.as_bytes() == name);
    within(&READ_FIELDS).or_else(|| Some(READ_FIELDS.len() + within(&GateFields::NAMES)?))
}

impl Messages {
    /// A field of an endpoint that has no messages.
    fn scan_other(&mut self, endpoint: Endpoint, name: &[u8], value: &mut Reader<'_>, text_bytes: &mut usize) -> Scan {
        match (endpoint, name) {
            (Endpoint::Completions, b"prompt") | (Endpoint::Embeddings | Endpoint::Moderations, b"input") => {
                let texts = |list: &mut Reader<'_>| list.items(|text| text.prose().map(drop));
                *text_bytes += value.visit(|input| if input.skip_prose() { Ok(()) } else { texts(input) })?.len();
            }
            (Endpoint::ImageEdits, b"images") => {
                value.items(|image| image.visit(|_| Ok(())).map(|it| self.files.push(it)))?
            }
            (Endpoint::ImageEdits, b"mask") => self.files.push(value.visit(|_| Ok(()))?),
            _ => {}
        }
        Ok(())
    }

    fn scan(&mut self, message: &mut Reader<'_>) -> Scan {
        let usual = |json| {
            let (rest, has_users) = usual_turns::after(json)?;
            if has_users {
                self.history.begin_turn();
            }
            Some(rest)
        };
        if message.skip_with(usual) {
            return Ok(());
        }
        let mut instructs = false;
        let mut content = None;
        message.members(|value, key| {
            match key.spelling {
                b"role" => {
                    let role = value.raw()?;
                    instructs = matches!(role, b"\"system\"" | b"\"developer\"");
                    self.history.role(role);
                }
                _ if key.is("content") => content = Some(value.visit(|content| self.scan_content(content))?),
                name => self.history.member(name, value)?,
            }
            Ok(())
        })?;
        self.history.end_message();
        self.instructions.extend(content.filter(|_| instructs));
        Ok(())
    }

    fn scan_content(&mut self, content: &mut Reader<'_>) -> Scan {
        if content.skip_prose() {
            return Ok(());
        }
        self.history.reach(Shape::Rich);
        content.items(|part| {
            part.members(|value, key| {
                let is_file = key.is("file");
                if let Some(media) = Media::of_part(key.spelling).or(is_file.then_some(Media::Document)) {
                    self.media = self.media.with(Ability::Input(media));
                    let span = value.visit(|it| it.members(|member, _| member.prose().map(drop)))?;
                    self.attachments += 1;
                    self.attachment_bytes += span.len();
                    self.files.extend(is_file.then_some(span));
                } else {
                    value.skip_prose();
                }
                Ok(())
            })
        })
    }
}
