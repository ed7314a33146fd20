//! A chat request as a Messages request. Each field is translated, dropped by name, or makes the lane unfit.

use std::time::SystemTime;

use bytes::Bytes;

use super::format::Format;
use super::reasoning::Reasoning;
use super::reply::Reply;
use super::slices::{Json, count, fields, inner, is_blank};
use super::tools::Tools;
use super::{Fit, Model, messages, unfit};
use crate::json::{self, Reader};
use crate::{Delivery, Dropped, Endpoint, GateFields, Outgoing, ReplyReader, Request, Transcript};

/// Anthropic insists on a limit. Every model takes this one, and it leaves room to think before a long answer.
const DEFAULT_MAX_TOKENS: u64 = 32_000;
const MAX_USER_ID_BYTES: usize = 256;

/// They steer sampling, caching, speed or bookkeeping, and promise nothing about what the answer holds.
const HARMLESS: [&str; 11] = [
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "verbosity",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "metadata",
    "store",
];

/// Anthropic's fields that the translation writes, and what it makes them from.
const WRITTEN: [(&str, &str); 3] = [
    ("system", "a system message"),
    ("stop_sequences", "`stop`"),
    ("output_config", "`reasoning_effort` or `response_format`"),
];

/// The JSON text of the fields that have a translation.
#[derive(Default)]
pub(super) struct Asked<'a> {
    messages: Option<&'a [u8]>,
    max_tokens: Option<&'a [u8]>,
    stop: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    service_tier: Option<&'a [u8]>,
    stream_options: Option<&'a [u8]>,
    cache_control: Option<&'a [u8]>,
    pub(super) tools: Option<&'a [u8]>,
    pub(super) tool_choice: Option<&'a [u8]>,
    pub(super) parallel_tool_calls: Option<&'a [u8]>,
    pub(super) response_format: Option<&'a [u8]>,
    pub(super) reasoning_effort: Option<&'a [u8]>,
    pub(super) thinking: Option<&'a [u8]>,
}

/// `name` is the model's, as JSON. `params` are the lane's, and replace the client's fields.
pub(crate) fn translate(
    request: &Request,
    (name, model): (&[u8], Model),
    params: &[(String, Bytes)],
    delivery: Delivery,
) -> Fit<Outgoing> {
    if request.endpoint() != Endpoint::Chat {
        return unfit(format_args!("requests to {}", request.endpoint().url()));
    }
    let (mut asked, mut dropped) = (Asked::default(), Dropped::default());
    let mut out = Json::with_capacity(request.size().min(8192) + 256);
    out.put("{").member("model", Some(name));
    for (field, value) in request.object.given() {
        if params.iter().all(|(name, _)| name.as_bytes() != &*field) && !asked.take(&field, value, &mut dropped) {
            return unfit(format_args!("this request's `{}`", printable(&field)));
        }
    }
    if params.iter().all(|(name, _)| name != "max_completion_tokens") {
        asked.max_tokens = request.object.get("max_completion_tokens").or(asked.max_tokens);
    }
    for (field, value) in params {
        if let Some((_, chats)) = WRITTEN.iter().find(|(written, _)| written == field) {
            return unfit(format_args!("`{field}` in its params; use {chats}"));
        }
        // Whoever wrote the lane may know fields of Anthropic's own.
        if **value != *b"null" && !asked.take(field.as_bytes(), value, &mut dropped) {
            out.next("").string(field).put(":").put(value);
        }
    }

    let max_tokens = match asked.max_tokens {
        None => DEFAULT_MAX_TOKENS,
        given => count(given).map_or_else(|| unfit("a `max_tokens` that is not a whole number"), Ok)?,
    };
    let max_tokens = max_tokens.min(model.longest_answer);
    out.next(r#""max_tokens":"#).number(max_tokens);
    let is_streamed = delivery == Delivery::AsAsked && request.is_streamed();
    out.member("stream", is_streamed.then_some(b"true"));
    messages::write(&mut out, asked.messages, &mut dropped)?;

    let mut tools = Tools::read(&asked)?;
    let format = Format::read(asked.response_format, model, &mut tools)?;
    let reasoning = Reasoning::read(&asked, model, max_tokens, tools.is_forced(), &mut dropped)?;
    tools.write(&mut out, model)?;
    reasoning.write(&mut out);
    if format.is_some() || reasoning.effort.is_some() {
        out.next(r#""output_config":{"#).member("effort", reasoning.effort);
        format.inspect(|format| format.write(&mut out));
        out.put("}");
    }
    asked.write_options(&mut out, &mut dropped)?;
    out.put("}");

    let mut reader = ReplyReader::new(Transcript::new(Endpoint::Chat));
    // Anthropic's replies do not say when they were made.
    let created = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    reader.decoder = Some(Box::new(Reply::new(created)));
    reader.hides_usage = is_streamed && fields(asked.stream_options, ["include_usage"])[0] != Some(b"true");
    Ok(Outgoing { endpoint: Endpoint::Chat, body: out.into_body(request.object.bytes()), reader, dropped })
}

impl<'a> Asked<'a> {
    /// False for a field that Anthropic lacks and that could change the answer.
    fn take(&mut self, name: &[u8], value: &'a [u8], dropped: &mut Dropped) -> bool {
        let slot = match name {
            b"model" | b"stream" => return true,
            b"messages" => &mut self.messages,
            b"max_tokens" | b"max_completion_tokens" => &mut self.max_tokens,
            b"stop" => &mut self.stop,
            b"user" | b"safety_identifier" => &mut self.user,
            b"service_tier" => &mut self.service_tier,
            b"stream_options" => &mut self.stream_options,
            b"cache_control" => &mut self.cache_control,
            b"tools" => &mut self.tools,
            b"tool_choice" => &mut self.tool_choice,
            b"parallel_tool_calls" => &mut self.parallel_tool_calls,
            b"response_format" => &mut self.response_format,
            b"reasoning_effort" => &mut self.reasoning_effort,
            b"thinking" => &mut self.thinking,
            _ if is_default(name, value) || GateFields::NAMES.iter().any(|it| it.as_bytes() == name) => return true,
            _ => return HARMLESS.into_iter().find(|it| it.as_bytes() == name).map(|it| dropped.note(it)).is_some(),
        };
        *slot = Some(value);
        true
    }

    fn write_options(&self, out: &mut Json<'a>, dropped: &mut Dropped) -> Fit {
        if let Some(stop) = self.stop.filter(|stop| json::has_content(stop)) {
            write_stops(out, stop)?;
        }
        // Anthropic refuses an id that looks like an email address.
        match inner(self.user) {
            None => {}
            Some(id) if id.len() > MAX_USER_ID_BYTES || id.contains(&b'@') => dropped.note("user"),
            Some(_) => _ = out.next(r#""metadata":{"#).member("user_id", self.user).put("}"),
        }
        match inner(self.service_tier) {
            None | Some(b"auto") => {}
            Some(b"default" | b"standard_only") => _ = out.next(r#""service_tier":"standard_only""#),
            Some(_) => dropped.note("service_tier"),
        }
        out.member("cache_control", self.cache_control);
        Ok(())
    }
}

/// A client's name for a field, made safe for headers and logs.
fn printable(name: &[u8]) -> String {
    name.iter().take(64).map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' }).collect()
}

/// Whether it asks for what happens anyway.
fn is_default(name: &[u8], value: &[u8]) -> bool {
    let is = |number: f64| serde_json::from_slice(value).is_ok_and(|it: f64| it == number);
    match name {
        b"n" | b"temperature" | b"top_p" => is(1.0),
        b"frequency_penalty" | b"presence_penalty" | b"top_logprobs" => is(0.0),
        b"logprobs" | b"store" => value == b"false",
        b"logit_bias" | b"functions" => !json::has_content(value),
        b"modalities" => serde_json::from_slice(value).is_ok_and(|it: [&str; 1]| it == ["text"]),
        _ => false,
    }
}

fn write_stops(out: &mut Json<'_>, stop: &[u8]) -> Fit {
    let is_text = |raw: &[u8]| inner(Some(raw)).is_some_and(|text| !is_blank(text));
    let (is_list, mut all_are_text) = (stop.starts_with(b"["), true);
    // The scan has already checked the syntax.
    let _ = Reader::new(stop).items(|item| item.raw().map(|raw| all_are_text &= is_text(raw)));
    match is_list {
        true if all_are_text => out.next(r#""stop_sequences":"#).put(stop),
        false if is_text(stop) => out.next(r#""stop_sequences":["#).put(stop).put("]"),
        _ => return unfit("a `stop` that is not text, or is only white space"),
    };
    Ok(())
}
