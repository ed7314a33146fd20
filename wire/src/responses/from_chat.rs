//! Writes a response, whole or as events, from a lane's chat completion or chunks.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use policy::Usage;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::draft::{Draft, Kind};
use super::{Session, Token, events};
use crate::reply::Encoder;
use crate::sse::Event;
use crate::{Defect, Transcript};

const CARRIER_MARK: &str = "lk1.";

#[derive(Debug)]
pub(crate) struct FromChat {
    session: Option<Arc<Session>>,
    /// The members that repeat the request, as JSON text with a comma after each.
    echo: String,
    /// As JSON text.
    model: String,
    estimated_input: u64,
    draft: Draft,
    /// The provider's `index` of each call, its id, and its place in the output.
    calls: Vec<(Option<u64>, String, usize)>,
    carried: Carried,
    /// Why the answer is incomplete.
    shortfall: Option<&'static str>,
}

/// What a provider needs back on the next turn of a tool loop, and Responses has no field for. It travels as the
/// `encrypted_content` of a reasoning item, which clients return untouched.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Carried {
    pub(crate) message: Map<String, Value>,
    /// By the call's id.
    pub(crate) extra_content: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    model: Option<&'a RawValue>,
    choices: Option<Vec<Choice<'a>>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Message<'a>>,
    message: Option<Message<'a>>,
    finish_reason: Option<Cow<'a, str>>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    refusal: Option<&'a RawValue>,
    reasoning: Option<&'a RawValue>,
    reasoning_content: Option<&'a RawValue>,
    reasoning_details: Option<Value>,
    thinking_blocks: Option<Value>,
    tool_calls: Option<Vec<Call<'a>>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    function: Option<Function<'a>>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Part<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
}

impl FromChat {
    pub(crate) fn new(
        session: Option<Arc<Session>>,
        model: String,
        echo: String,
        estimated_input: u64,
        is_streamed: bool,
    ) -> Self {
        let draft = Draft::new(session.as_ref().map(|session| session.token).unwrap_or_default(), is_streamed);
        let (calls, carried, shortfall) = Default::default();
        Self { session, echo, model, estimated_input, draft, calls, carried, shortfall }
    }

    fn token(&self) -> Token {
        self.session.as_ref().map(|session| session.token).unwrap_or_default()
    }

    fn read(&mut self, json: &[u8]) -> Result<(), Defect> {
        let Chunk { model, choices } = serde_json::from_slice(json).map_err(|_| Defect::Malformed)?;
        if let Some(model) = model.filter(|model| self.draft.is_empty() && !spelling(Some(model)).is_empty()) {
            self.model = model.get().to_owned();
        }
        let Some(choice) = choices.into_iter().flatten().next() else { return Ok(()) };
        match choice.finish_reason.as_deref() {
            Some("length" | "model_length") => self.shortfall = Some("max_output_tokens"),
            Some("content_filter") => self.shortfall = Some("content_filter"),
            _ => {}
        }
        let Some(message) = choice.delta.or(choice.message) else { return Ok(()) };
        self.announce();
        self.draft.say(Kind::Reasoning, spelling(message.reasoning_content.or(message.reasoning)))?;
        self.draft.say(Kind::Text, spelling(message.content))?;
        if let Some(parts) = message.content.filter(|content| content.get().starts_with('[')) {
            let parts: Vec<Part<'_>> = serde_json::from_str(parts.get()).map_err(|_| Defect::Malformed)?;
            parts.iter().try_for_each(|part| self.draft.say(Kind::Text, spelling(part.text)))?;
        }
        self.draft.say(Kind::Refusal, spelling(message.refusal))?;
        let reasoning = message.reasoning_content.and_then(|text| serde_json::from_str(text.get()).ok());
        self.carry("reasoning_content", reasoning)?;
        self.carry("reasoning_details", message.reasoning_details)?;
        self.carry("thinking_blocks", message.thinking_blocks)?;
        message.tool_calls.into_iter().flatten().try_for_each(|call| self.read_call(call))
    }

    /// Fragments join by `index`. Without one a name starts a new call, and so does a new id with any index.
    fn read_call(&mut self, call: Call<'_>) -> Result<(), Defect> {
        let Function { name, arguments } = call.function.unwrap_or_default();
        let (id, name) = (spelling(call.id), spelling(name));
        let known = match call.index {
            Some(_) => self.calls.iter().rfind(|(index, ..)| *index == call.index),
            None => self.calls.last().filter(|_| name.is_empty()),
        };
        let known = known.filter(|(_, known, _)| id.is_empty() || name.is_empty() || known == id);
        let (id, place) = match known {
            Some((_, id, place)) => (id.clone(), *place),
            None => {
                let id = if id.is_empty() { self.token().call_id(self.calls.len()) } else { id.to_owned() };
                let place = self.draft.open(Kind::Call { call_id: id.clone(), name: name.to_owned() })?;
                self.calls.push((call.index, id.clone(), place));
                (id, place)
            }
        };
        if let Some(extra) = call.extra_content {
            self.draft.spend(extra.to_string().len())?;
            self.carried.extra_content.insert(id, extra);
        }
        // Some servers give the arguments as an object, not as its text.
        let text = arguments
            .filter(|it| !it.get().starts_with('"'))
            .and_then(|it| serde_json::value::to_raw_value(it.get()).ok());
        self.draft.extend(place, spelling(text.as_deref().or(arguments)))
    }

    fn carry(&mut self, name: &str, fragment: Option<Value>) -> Result<(), Defect> {
        let Some(fragment) = fragment else { return Ok(()) };
        self.draft.spend(fragment.to_string().len())?;
        match (self.carried.message.get_mut(name), fragment) {
            (Some(Value::String(all)), Value::String(more)) => all.push_str(&more),
            (Some(Value::Array(all)), Value::Array(more)) => all.extend(more),
            (_, first) => drop(self.carried.message.insert(name.to_owned(), first)),
        }
        Ok(())
    }

    fn announce(&mut self) {
        if self.draft.events.next == 0 && self.draft.events.unsent.is_some() {
            let response = self.response("in_progress", "[]", &Value::Null);
            self.draft.events.add("created", format_args!(r#""response":{response}"#));
            self.draft.events.add("in_progress", format_args!(r#""response":{response}"#));
        }
    }

    fn conclude(&mut self, read: &Transcript) -> Bytes {
        self.announce();
        // These fail only past the size limit, which was checked as the answer came.
        if self.draft.is_empty() {
            let _ = self.draft.open(Kind::Text);
        } else if let Some(carrier) = self.carried.encode().filter(|_| !self.calls.is_empty()) {
            let _ = self.draft.open(Kind::Carrier(carrier));
        }
        let estimate =
            Usage { input: self.estimated_input, output: read.estimated_output_tokens(), ..Usage::default() };
        let usage = read.usage().unwrap_or(estimate);
        let usage = json!({
            "input_tokens": usage.input,
            "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.input + usage.output,
        });
        let status = if self.shortfall.is_some() { "incomplete" } else { "completed" };
        let output = self.draft.finish(status);
        let response = self.response(status, &output, &usage);
        self.draft.events.add(status, format_args!(r#""response":{response}"#));
        let response = Bytes::from(response);
        if let Some(witness) = self.session.as_ref().filter(|session| session.keeps).and_then(|it| it.witness.as_ref())
        {
            witness.written(response.clone());
        }
        response
    }

    fn response(&self, status: &str, output: &str, usage: &Value) -> String {
        let (Self { echo, model, .. }, token) = (self, self.token());
        let (id, created_at) = (token.response_id(), token.created_at().seconds());
        let details = json!(self.shortfall.filter(|_| status == "incomplete").map(|reason| json!({"reason": reason})));
        format!(
            r#"{{"id":"{id}","object":"response","created_at":{created_at},"status":"{status}","model":{model},"error":null,"incomplete_details":{details},"output":{output},{echo}"usage":{usage}}}"#
        )
    }

    fn send(&mut self, client: &mut Vec<u8>) {
        self.draft.events.unsent.iter_mut().for_each(|unsent| client.append(unsent));
    }
}

impl Encoder for FromChat {
    fn whole(&mut self, body: &[u8], read: &Transcript) -> Result<Bytes, Defect> {
        self.read(body)?;
        Ok(self.conclude(read))
    }

    fn event(&mut self, event: &Event<'_>, client: &mut Vec<u8>) -> Result<(), Defect> {
        if event.data.is_empty() {
            // The provider's comments keep the client's connection alive too.
            client.extend_from_slice(if event.raw.starts_with(b":") { b": waiting\n\n" } else { b"" });
        } else if *event.data != *b"[DONE]" {
            self.read(&event.data)?;
            // The opening events wait for content, up to which another lane can take over.
            if !self.draft.is_empty() {
                self.send(client);
            }
        }
        Ok(())
    }

    fn finish(&mut self, read: &Transcript, client: &mut Vec<u8>) {
        self.conclude(read);
        self.send(client);
    }

    fn fail(&mut self, error: &[u8]) -> Bytes {
        let mut client = Vec::new();
        self.send(&mut client);
        client.extend_from_slice(&events::error(error, self.draft.events.next));
        client.into()
    }
}

impl Carried {
    pub(super) fn is_one(encrypted_content: &str) -> bool {
        encrypted_content.starts_with(CARRIER_MARK)
    }

    pub(super) fn parse(encrypted_content: &str) -> Option<Self> {
        let json = BASE64_STANDARD.decode(encrypted_content.strip_prefix(CARRIER_MARK)?).ok()?;
        let mut carried: Self = serde_json::from_slice(&json).ok()?;
        carried
            .message
            .retain(|name, _| matches!(&**name, "reasoning_content" | "reasoning_details" | "thinking_blocks"));
        Some(carried)
    }

    fn encode(&self) -> Option<String> {
        let is_empty = self.message.is_empty() && self.extra_content.is_empty();
        (!is_empty).then(|| [CARRIER_MARK, &BASE64_STANDARD.encode(json!(self).to_string())].concat())
    }
}

/// A JSON string without its quotes, or nothing for any other value.
fn spelling(json: Option<&RawValue>) -> &str {
    json.and_then(|json| json.get().strip_prefix('"')?.strip_suffix('"')).unwrap_or_default()
}
