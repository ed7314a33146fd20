//! What the provider does about a call.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use crate::answer::{self, Answer, Message, ToolCall};

pub(crate) const JSON: &str = "application/json";
pub(crate) const EVENT_STREAM: &str = "text/event-stream";

/// A response, and the manner of its delivery.
///
/// A body is sent in pieces, each one HTTP chunk. A streamed answer has one piece per event: the role, then each
/// word. An unstreamed one that breaks or pauses has two: its halves.
#[must_use]
pub struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) content: Content,
    pub(crate) held_until: Option<BoxFuture<'static, ()>>,
    pub(crate) pace: Duration,
    pub(crate) interruption: Option<(usize, Interruption)>,
}

pub(crate) enum Content {
    Answer(Answer),
    Raw { content_type: &'static str, pieces: Vec<Bytes> },
}

pub(crate) enum Interruption {
    Pause(BoxFuture<'static, ()>),
    Break(Break),
}

/// How a body stops early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Break {
    /// HTTP ends properly, so only the content shows that something is missing.
    End,
    /// The connection closes.
    Close,
    /// The connection is reset.
    Reset,
    /// Nothing more is sent, and the connection stays open.
    Hang,
}

impl Reply {
    /// An answer in words, streamed if the call asks.
    pub fn text(text: impl Into<String>) -> Self {
        Self::answer(Message::Text(text.into()), "stop")
    }

    /// An answer that calls tools, each given as its name and its arguments' JSON text.
    pub fn tool_calls(tools: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let tools =
            tools.into_iter().map(|(name, arguments)| ToolCall { name: name.into(), arguments: arguments.into() });
        Self::answer(Message::ToolCalls(tools.collect()), "tool_calls")
    }

    /// One vector for each text of an embeddings call, at a token a word.
    pub fn embeddings(call: &crate::Call, embed: impl Fn(&str) -> Vec<f32>) -> Self {
        let body = call.json();
        let texts = Vec::from_iter(body["input"].as_array().into_iter().flatten().filter_map(Value::as_str));
        let data = texts.iter().enumerate().map(|(index, text)| json!({"index": index, "embedding": embed(text)}));
        let tokens: usize = texts.iter().map(|text| text.split_whitespace().count()).sum();
        Self::json(
            json!({"object": "list", "data": Vec::from_iter(data), "usage": {"prompt_tokens": tokens}}).to_string(),
        )
    }

    /// An error in OpenAI's envelope.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Self::json(error_envelope(status, code, message).to_string()).status(status)
    }

    /// Exactly these bytes, labelled as JSON.
    pub fn json(body: impl Into<Bytes>) -> Self {
        Self::raw(JSON, [body])
    }

    /// Exactly these pieces, labelled as an event stream.
    pub fn events(pieces: impl IntoIterator<Item = impl Into<Bytes>>) -> Self {
        Self::raw(EVENT_STREAM, pieces)
    }

    /// Exactly these pieces.
    pub fn raw(content_type: &'static str, pieces: impl IntoIterator<Item = impl Into<Bytes>>) -> Self {
        Self::new(Content::Raw { content_type, pieces: pieces.into_iter().map(Into::into).collect() })
    }

    /// Never answers, not even with headers.
    pub fn hang() -> Self {
        Self::text("").after(std::future::pending())
    }

    pub fn status(mut self, status: u16) -> Self {
        self.status = status;
        self
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// The token counts of a text or tool-call answer.
    pub fn tokens(self, input: u64, output: u64) -> Self {
        self.usage(answer::usage(input, output))
    }

    /// The whole `usage` object of a text or tool-call answer; null leaves it out.
    pub fn usage(mut self, usage: Value) -> Self {
        if let Content::Answer(answer) = &mut self.content {
            answer.usage = Some(usage);
        }
        self
    }

    /// Why a text or tool-call answer ended, such as `length`.
    pub fn finish_reason(mut self, reason: &'static str) -> Self {
        if let Content::Answer(answer) = &mut self.content {
            answer.finish_reason = reason;
        }
        self
    }

    /// Waits this long before the headers.
    pub fn delay(self, delay: Duration) -> Self {
        self.after(async move { tokio::time::sleep(delay).await })
    }

    /// Sends the headers only once `ready` resolves.
    pub fn after(mut self, ready: impl Future<Output = ()> + Send + 'static) -> Self {
        self.held_until = Some(ready.boxed());
        self
    }

    /// Waits this long before each piece.
    pub fn pace(mut self, pace: Duration) -> Self {
        self.pace = pace;
        self
    }

    /// Sends that many pieces, and the rest once `ready` resolves.
    pub fn pause_after(mut self, pieces: usize, ready: impl Future<Output = ()> + Send + 'static) -> Self {
        self.interruption = Some((pieces, Interruption::Pause(ready.boxed())));
        self
    }

    /// Sends that many pieces and no more.
    pub fn break_after(mut self, pieces: usize, how: Break) -> Self {
        self.interruption = Some((pieces, Interruption::Break(how)));
        self
    }

    fn answer(message: Message, finish_reason: &'static str) -> Self {
        Self::new(Content::Answer(Answer { message, finish_reason, usage: None, thought: None }))
    }

    fn new(content: Content) -> Self {
        Self { status: 200, headers: Vec::new(), content, held_until: None, pace: Duration::ZERO, interruption: None }
    }
}

pub(crate) fn error_envelope(status: u16, code: &str, message: &str) -> Value {
    let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
    json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
}
