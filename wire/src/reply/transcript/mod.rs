//! What a provider has answered so far, read leniently from one completion or from a stream's chunks.

mod product;
mod responses;

use std::num::NonZeroU32;

use policy::Usage;
use serde::{Deserialize, Serialize};

use super::usage;
use crate::json::{self, Reader, Scan};
use crate::{Answer, Attachment, BYTES_PER_TOKEN, Ending, Endpoint, ErrorBody, Media, ServiceTier, ToolCall};

pub(crate) use responses::is_last_event;

const MAX_TOOL_CALLS: usize = 1024;
const MAX_IMAGES: usize = 64;
/// A longer answer is relayed, but not kept for grading.
const MAX_KEPT_BYTES: u64 = 16 << 20;

#[derive(Debug, Default)]
pub struct Transcript {
    /// Whose format it reads.
    pub(super) endpoint: Endpoint,
    pub(super) usage: Option<Usage>,
    pub(super) model: Option<ModelVersion>,
    pub(super) tier: Option<ServiceTier>,
    /// One bit for each choice.
    pub(super) started: u128,
    pub(super) finished: u128,
    /// Some vector was a list of numbers.
    pub(super) has_floats: bool,
    /// The request was for a background response, which is charged for when it ends.
    pub(crate) is_background: bool,
    is_deferred: bool,
    content_bytes: u64,
    content_parts: u64,
    /// The first choice, kept only for a request that will be graded.
    kept: Option<Box<Kept>>,
}

/// A hash of the `model` in a response, which names the exact version where the request may have named an alias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ModelVersion(pub NonZeroU32);

impl ModelVersion {
    /// FNV-1a, which is the same on every node. Azure's first chunk has an empty name.
    pub(super) fn of(json: &[u8]) -> Option<Self> {
        let hash = json.iter().fold(0x811c_9dc5u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193));
        NonZeroU32::new(hash).filter(|_| json::has_content(json)).map(Self)
    }
}

#[derive(Debug, Default)]
struct Kept {
    answer: Answer,
    /// The provider's `index` of each tool call.
    call_indexes: Vec<Option<u64>>,
}

/// Why a 200 is not an answer.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Defect {
    #[error("reported an error after it had accepted the request")]
    Reported(Box<ErrorBody>),
    #[error("sent something that is not an answer to the request")]
    Malformed,
    #[error("sent a whole completion where a stream was asked for")]
    NotStreamed,
    #[error("stopped before its answer was complete")]
    CutShort,
    #[error("sent an answer that is over the size limit")]
    TooLarge,
}

/// What one completion or chunk held.
#[derive(Debug, Default)]
pub(super) struct Part {
    pub(super) has_choices: bool,
    pub(super) has_usage: bool,
    pub(super) error: Option<ErrorBody>,
    /// Nothing follows it.
    pub(super) is_last: bool,
}

impl Transcript {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, ..Self::default() }
    }

    pub fn endpoint(&self) -> Endpoint {
        self.endpoint
    }

    /// For an answer that will be graded or stored.
    pub fn keep_answer(&mut self) {
        self.kept = Some(Box::default());
    }

    pub fn read_completion(&mut self, body: &[u8]) -> Result<(), Defect> {
        if self.endpoint.hears_audio() && !body.trim_ascii_start().starts_with(b"{") {
            return self.read_plain_transcript(body);
        }
        match self.read(body) {
            Ok(Part { error: Some(error), .. }) => Err(Defect::Reported(error.into())),
            Ok(Part { has_choices: true, .. }) => Ok(()),
            _ => Err(ErrorBody::parse(body).map_or(Defect::Malformed, |error| Defect::Reported(error.into()))),
        }
    }

    /// As the provider reported it.
    pub fn usage(&self) -> Option<Usage> {
        self.usage
    }

    pub fn model(&self) -> Option<ModelVersion> {
        self.model
    }

    /// As the provider last reported it.
    pub fn tier(&self) -> Option<ServiceTier> {
        self.tier
    }

    /// Whether the provider has accepted work that goes on after the call.
    pub fn is_deferred(&self) -> bool {
        self.is_deferred
    }

    pub fn estimated_output_tokens(&self) -> u64 {
        let tokens = self.content_parts.max(self.content_bytes.div_ceil(BYTES_PER_TOKEN));
        if self.endpoint.makes_text() { tokens } else { 0 }
    }

    pub fn take_answer(&mut self) -> Option<Answer> {
        self.kept.take().map(|kept| kept.answer)
    }

    /// Whether the client would now hold part of the answer, so that no other lane can take over.
    pub fn has_content(&self) -> bool {
        self.content_parts > 0 || self.finished != 0
    }

    pub(super) fn is_finished(&self) -> bool {
        self.started != 0 && self.started == self.finished
    }

    pub(super) fn read(&mut self, json: &[u8]) -> Scan<Part> {
        if !self.endpoint.makes_text() {
            return self.read_product(json);
        }
        if self.endpoint == Endpoint::Responses {
            return self.read_responses(json);
        }
        let mut part = Part::default();
        let mut reader = Reader::new(json);
        reader.members(|value, key| match key.spelling {
            b"choices" => value.items(|choice| self.read_choice(choice, &mut part)),
            b"model" if self.model.is_none() => value.raw().map(|name| self.model = ModelVersion::of(name)),
            // Groq reports a stream's usage and errors under a key of its own.
            b"x_groq" => value.members(|value, key| self.read_report(value, key.spelling, &mut part)),
            name => self.read_report(value, name, &mut part),
        })?;
        reader.finish()?;
        Ok(part)
    }

    fn read_report(&mut self, value: &mut Reader<'_>, name: &[u8], part: &mut Part) -> Scan {
        if name == b"usage" {
            part.has_usage |= value.peek()? == jiter::Peek::Object;
            self.usage = usage::read(value)?.or(self.usage);
        } else if name == b"service_tier" {
            self.tier = ServiceTier::of(value.raw()?).or(self.tier);
        } else if name == b"error" {
            let raw = value.raw()?;
            if json::has_content(raw) && raw != b"false" {
                part.error = Some(ErrorBody::parse(raw).unwrap_or_default());
            }
        }
        Ok(())
    }

    fn read_choice(&mut self, choice: &mut Reader<'_>, part: &mut Part) -> Scan {
        let (mut index, mut message, mut finish) = (0, 0..0, &b"null"[..]);
        let (source, mut text) = (choice.source(), &b"null"[..]);
        choice.members(|value, key| {
            match key.spelling {
                b"index" => index = value.count()?.unwrap_or(0),
                b"delta" | b"message" => message = value.visit(|message| self.count_content(message))?,
                b"text" if self.endpoint == Endpoint::Completions => text = value.prose()?,
                b"finish_reason" => finish = value.raw()?,
                name => self.read_report(value, name, part)?,
            }
            Ok(())
        })?;
        let bit = 1 << index.min(u64::from(u128::BITS) - 1);
        part.has_choices = true;
        self.started |= bit;
        if finish == b"\"error\"" {
            part.error.get_or_insert_default();
        } else if json::has_content(finish) {
            self.finished |= bit;
        }
        self.note_content(text);
        if let Some(text) = json::text(text).filter(|_| index == 0) {
            self.keep_text(&text);
        }
        if self.content_bytes > MAX_KEPT_BYTES {
            self.kept = None;
        }
        match (&mut self.kept, source.get(message)) {
            (Some(kept), Some(message)) if index == 0 => kept.read(message, finish),
            _ => Ok(()),
        }
    }

    /// Anything but the role is content: text, reasoning, tool calls, audio, or a field not invented yet.
    fn count_content(&mut self, message: &mut Reader<'_>) -> Scan {
        message.members(|value, key| {
            let raw = if key.spelling == b"content" { value.prose()? } else { value.raw()? };
            if key.spelling != b"role" {
                self.note_content(raw);
            }
            Ok(())
        })
    }

    pub(super) fn note_content(&mut self, raw: &[u8]) {
        if json::has_content(raw) {
            self.content_parts += 1;
            self.content_bytes += raw.len().saturating_sub(2) as u64;
        }
    }

    /// From the JSON of an image's `url` or `b64_json`.
    pub(super) fn keep_image(&mut self, field: &[u8], raw: &[u8]) {
        let Some(kept) = self.kept.as_mut().filter(|_| self.endpoint.makes_images()) else { return };
        let held: usize = kept.answer.media.iter().map(|it| it.url.len()).sum();
        if (held + raw.len()) as u64 > MAX_KEPT_BYTES || kept.answer.media.len() == MAX_IMAGES {
            self.kept = None;
        } else if let Some(text) = json::text(raw) {
            let is_link = field == b"url";
            kept.answer.media.extend(if is_link {
                Attachment::new(Media::Image, &text)
            } else {
                Attachment::encoded_image(&text)
            });
        }
    }

    pub(super) fn keep_text(&mut self, text: &str) {
        self.kept.iter_mut().for_each(|kept| kept.answer.text.push_str(text));
    }
}

impl Kept {
    fn read(&mut self, message: &[u8], finish: &[u8]) -> Scan {
        match finish {
            b"\"length\"" | b"\"model_length\"" => self.answer.ending = Ending::CutOff,
            b"\"content_filter\"" => self.answer.ending = Ending::Refused,
            _ => {}
        }
        if message.is_empty() {
            return Ok(());
        }
        Reader::new(message).members(|value, key| match key.spelling {
            b"content" | b"images" | b"videos" => {
                let content = value.raw()?;
                self.answer.media.extend(Attachment::all_in(content));
                json::each_text(content, |text| self.answer.text.push_str(text))
            }
            b"tool_calls" => value.items(|call| self.read_tool_call(call)),
            b"function_call" if value.peek()? != jiter::Peek::Null => {
                self.add_to_call(Some(0), read_function(value)?);
                Ok(())
            }
            b"refusal" if json::has_content(value.raw()?) => {
                self.answer.ending = Ending::Refused;
                Ok(())
            }
            _ => Ok(()),
        })
    }

    fn read_tool_call(&mut self, call: &mut Reader<'_>) -> Scan {
        let (mut index, mut fragment) = (None, ToolCall::default());
        call.members(|value, key| {
            match key.spelling {
                b"index" => index = value.count()?,
                b"function" | b"custom" if value.peek()? != jiter::Peek::Null => fragment = read_function(value)?,
                _ => {}
            }
            Ok(())
        })?;
        self.add_to_call(index, fragment);
        Ok(())
    }

    /// Fragments join by `index`. Without one, as in whole completions and Gemini's streams, a name starts a new call.
    fn add_to_call(&mut self, index: Option<u64>, fragment: ToolCall) {
        let calls = &mut self.answer.tool_calls;
        let position = match index {
            Some(_) => self.call_indexes.iter().rposition(|known| *known == index),
            None => calls.len().checked_sub(1).filter(|_| fragment.name.is_empty()),
        };
        if let Some(call) = position.and_then(|position| calls.get_mut(position)) {
            if call.name.is_empty() {
                call.name = fragment.name;
            }
            call.arguments.push_str(&fragment.arguments);
        } else if calls.len() < MAX_TOOL_CALLS {
            calls.push(fragment);
            self.call_indexes.push(index);
        }
    }
}

fn read_function(function: &mut Reader<'_>) -> Scan<ToolCall> {
    let mut call = ToolCall::default();
    function.members(|value, key| {
        let raw = value.raw()?;
        match key.spelling {
            b"name" => call.name = json::text(raw).unwrap_or_default().into_owned(),
            // Some servers give the arguments as an object, not as its text.
            b"arguments" | b"input" if raw != b"null" => {
                call.arguments = json::text(raw).unwrap_or_else(|| String::from_utf8_lossy(raw)).into_owned();
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(call)
}
