//! Mends the ways in which a provider's chat replies would trip OpenAI's SDKs. All else keeps its bytes.

use bytes::Bytes;
use memchr::memmem;
use serde_json::{Map, Value, json};

use super::{Decoder, Defect};
use crate::dialect::short_id;
use crate::sse::Event;

/// Over all the choices of one answer.
const MAX_TOOL_CALLS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// A finish reason of its own, and OpenAI's name for it.
    Finish(&'static str, &'static str),
    /// Calls may lack an `index`, `id` or `type`, share an index, have an object for arguments, or end in `stop`.
    LooseToolCalls,
    /// `content` may be a list of text and thinking.
    ContentParts,
    /// A stream's usage comes with its choices, perhaps repeatedly, and not in a chunk of its own.
    UsageBesideChoices,
    /// A chunk's `logprobs` may be a number.
    BareLogprobs,
    OwnServiceTiers,
    /// The content filter sends chunks that have no `object`, no `delta` or no choices.
    FilterChunks,
}

#[derive(Debug)]
pub(crate) struct Mender {
    quirks: &'static [Quirk],
    calls: Vec<Call>,
    /// A chunk with the latest usage, until the stream finishes.
    report: Option<Object>,
    sent_usage: Option<Value>,
    /// Until there is a chunk with choices to carry it.
    prompt_filter: Option<Value>,
}

#[derive(Debug)]
struct Call {
    choice: u64,
    /// As the provider gave them.
    index: Option<u64>,
    id: Option<String>,
    number: usize,
}

type Object = Map<String, Value>;

impl Decoder for Mender {
    fn whole(&mut self, body: &[u8]) -> Result<Bytes, Defect> {
        let mended = self.suspect(body, false).and_then(|reply| self.mend(reply, "message"));
        Ok(mended.map_or_else(|| Bytes::copy_from_slice(body), |reply| Value::from(reply).to_string().into()))
    }

    fn event(&mut self, event: &Event<'_>, chat: &mut Vec<u8>) -> Result<(), Defect> {
        let Some(given) = self.suspect(&event.data, true).filter(|_| event.name != b"error") else {
            if *event.data == *b"[DONE]"
                && let Some(report) = self.take_report()
            {
                write_chunk(report, chat);
            }
            chat.extend_from_slice(event.raw);
            return Ok(());
        };
        let chunk = self.mend(given.clone(), "delta").unwrap_or_else(|| given.clone());
        let Some(chunk) = self.move_prompt_filter(chunk) else { return Ok(()) };
        let chunks =
            if self.quirks.contains(&Quirk::UsageBesideChoices) { self.part_usage(chunk) } else { vec![chunk] };
        for chunk in chunks {
            if chunk == given { chat.extend_from_slice(event.raw) } else { write_chunk(chunk, chat) }
        }
        Ok(())
    }
}

impl Mender {
    pub(crate) fn new(quirks: &'static [Quirk]) -> Self {
        Self { quirks, calls: Vec::new(), report: None, sent_usage: None, prompt_filter: None }
    }

    /// Parses only what may need mending, which few chunks of a stream do.
    fn suspect(&self, json: &[u8], is_chunk: bool) -> Option<Object> {
        let has = |name: &str, starts: &[u8]| {
            memmem::find_iter(json, name).any(|at| {
                let value = json[at + name.len()..].trim_ascii_start().strip_prefix(b":").map(<[u8]>::trim_ascii_start);
                value.and_then(<[u8]>::first).is_some_and(|first| starts.contains(first))
            })
        };
        let finishes = || has("\"finish_reason\"", b"\"");
        let may_show = |quirk: &Quirk| match quirk {
            Quirk::Finish(own, _) => finishes() && memmem::find(json, own.as_bytes()).is_some(),
            Quirk::LooseToolCalls => has("\"tool_calls\"", b"[") || (!self.calls.is_empty() && finishes()),
            Quirk::ContentParts => has("\"content\"", b"["),
            Quirk::UsageBesideChoices => is_chunk && (has("\"usage\"", b"{") || (self.report.is_some() && finishes())),
            Quirk::BareLogprobs => has("\"logprobs\"", b"-0123456789"),
            Quirk::OwnServiceTiers => has("\"service_tier\"", b"\""),
            Quirk::FilterChunks => {
                is_chunk
                    && (self.prompt_filter.is_some()
                        || has("\"prompt_filter_results\"", b"[")
                        || has("\"content_filter_offsets\"", b"{"))
            }
        };
        self.quirks.iter().any(may_show).then(|| serde_json::from_slice(json).ok()).flatten()
    }

    /// `None` if nothing was wrong. `part` is the member of a choice that holds its message.
    fn mend(&mut self, given: Object, part: &str) -> Option<Object> {
        let mut reply = given.clone();
        let seed = format!("{:?}{:?}", given.get("id"), given.get("created"));
        for quirk in self.quirks {
            match quirk {
                Quirk::OwnServiceTiers => match reply.get_mut("service_tier") {
                    Some(tier) if tier == "on_demand" => *tier = "default".into(),
                    Some(tier) if tier == "performance" => *tier = "scale".into(),
                    _ => {}
                },
                Quirk::FilterChunks if given.contains_key("choices") => {
                    reply.insert("object".into(), "chat.completion.chunk".into());
                }
                _ => {}
            }
            let choices = reply.get_mut("choices").and_then(Value::as_array_mut).into_iter().flatten();
            for choice in choices.filter_map(Value::as_object_mut) {
                self.mend_choice(*quirk, choice, part, &seed);
            }
        }
        (reply != given).then_some(reply)
    }

    fn mend_choice(&mut self, quirk: Quirk, choice: &mut Object, part: &str, seed: &str) {
        match quirk {
            Quirk::Finish(own, usual) => rename_finish(choice, own, usual),
            Quirk::BareLogprobs if choice.get("logprobs").is_some_and(Value::is_number) => {
                drop(choice.remove("logprobs"))
            }
            Quirk::FilterChunks => drop(choice.entry(part).or_insert_with(|| json!({}))),
            Quirk::ContentParts => choice.get_mut(part).and_then(Value::as_object_mut).into_iter().for_each(flatten),
            Quirk::LooseToolCalls => {
                let index = choice.entry("index").or_insert(0.into()).as_u64().unwrap_or(0);
                let calls = choice.get_mut(part).and_then(|message| message.get_mut("tool_calls")?.as_array_mut());
                for call in calls.into_iter().flatten().filter_map(Value::as_object_mut) {
                    self.mend_call(call, index, part == "delta", seed);
                }
                if self.calls.iter().any(|call| call.choice == index) {
                    rename_finish(choice, "stop", "tool_calls");
                    if part != "delta" {
                        rename_finish(choice, "", "tool_calls");
                    }
                }
            }
            _ => {}
        }
    }

    fn mend_call(&mut self, call: &mut Object, choice: u64, is_delta: bool, seed: &str) {
        if let Some(arguments) =
            call.get_mut("function").and_then(|it| it.get_mut("arguments")).filter(|it| it.is_object())
        {
            *arguments = arguments.to_string().into();
        }
        let text = |value: Option<&Value>| value?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        // Mistral's API writes a missing id as "null".
        let id = text(call.get("id")).filter(|id| id != "null");
        let index = call.get("index").and_then(Value::as_u64);
        let is_named = text(call.get("function").and_then(|function| function.get("name"))).is_some();

        let earlier = || self.calls.iter().filter(|known| known.choice == choice);
        let continued = earlier().rfind(|known| index.is_none() || known.index == index);
        let continued = continued.filter(|known| is_delta && (!is_named || (id.is_some() && id == known.id)));
        let number = continued.map_or_else(|| earlier().count(), |known| known.number);
        if continued.is_none() {
            let made_up = || {
                format!("call_{}", short_id(format!("{seed}{choice}/{number}{:?}", call.get("function")).as_bytes()))
            };
            call.insert("id".into(), id.clone().unwrap_or_else(made_up).into());
            if text(call.get("type")).is_none() {
                call.insert("type".into(), "function".into());
            }
            if self.calls.len() < MAX_TOOL_CALLS {
                self.calls.push(Call { choice, index, id, number });
            }
        } else {
            // SDKs join the strings of a call's fragments.
            call.remove("id");
        }
        if is_delta {
            call.insert("index".into(), number.into());
        }
    }

    /// Apps read `choices[0]` of every chunk, so one with only the filter's view of the prompt joins the next.
    fn move_prompt_filter(&mut self, mut chunk: Object) -> Option<Object> {
        const NAME: &str = "prompt_filter_results";
        if chunk.get("choices") == Some(&json!([])) && chunk.contains_key(NAME) && !has_object(&chunk, "usage") {
            self.prompt_filter = chunk.remove(NAME);
            return None;
        }
        chunk.extend(self.prompt_filter.take().map(|results| (NAME.to_owned(), results)));
        Some(chunk)
    }

    /// Moves usage to a chunk of its own, after the one that finishes. Clients add up each report that they see.
    fn part_usage(&mut self, mut chunk: Object) -> Vec<Object> {
        let choices = chunk.get("choices").and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default();
        let finishes = choices.iter().any(|choice| choice["finish_reason"].as_str().is_some_and(|it| !it.is_empty()));
        let is_last = finishes || choices.is_empty();
        if choices.is_empty() && has_object(&chunk, "usage") && !chunk.contains_key("error") {
            self.report = Some(chunk);
            return Vec::from_iter(self.take_report());
        }
        let own = if has_object(&chunk, "usage") { chunk.remove("usage") } else { None };
        if let Some(usage) = own.or_else(|| chunk.get("x_groq")?.get("usage").filter(|it| it.is_object()).cloned()) {
            let envelope = ["id", "object", "created", "model"].into_iter();
            let envelope = envelope.filter_map(|name| Some((name.to_owned(), chunk.get(name)?.clone())));
            self.report = Some(envelope.chain([("choices".into(), json!([])), ("usage".into(), usage)]).collect());
        }
        std::iter::once(chunk).chain(is_last.then(|| self.take_report()).flatten()).collect()
    }

    /// `None` if it would only repeat the last.
    fn take_report(&mut self) -> Option<Object> {
        let report = self.report.take().filter(|report| report.get("usage") != self.sent_usage.as_ref())?;
        self.sent_usage = report.get("usage").cloned();
        Some(report)
    }
}

fn has_object(object: &Object, name: &str) -> bool {
    object.get(name).is_some_and(Value::is_object)
}

fn write_chunk(chunk: Object, chat: &mut Vec<u8>) {
    chat.extend_from_slice(format!("data: {}\n\n", Value::from(chunk)).as_bytes());
}

fn rename_finish(choice: &mut Object, own: &str, usual: &str) {
    if let Some(reason) = choice.get_mut("finish_reason").filter(|reason| **reason == own) {
        *reason = usual.into();
    }
}

/// Text becomes `content`, and thinking `reasoning`. A list with anything else in it is left for the app to read.
fn flatten(message: &mut Object) {
    let Some(parts) = message.get("content").and_then(Value::as_array) else { return };
    if parts.iter().any(|part| part["type"] != "text" && part["type"] != "thinking") {
        return;
    }
    let text: String = parts.iter().filter_map(|part| part["text"].as_str()).collect();
    let thoughts = parts.iter().filter_map(|part| part["thinking"].as_array()).flatten();
    let reasoning: String = thoughts.filter_map(|thought| thought["text"].as_str()).collect();
    message.insert("content".into(), text.into());
    if !reasoning.is_empty() {
        message.insert("reasoning".into(), reasoning.into());
    }
}
