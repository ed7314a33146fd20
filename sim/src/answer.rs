//! A model's answer, written as a completion or as a stream.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::Call;

const ID: &str = "chatcmpl-simulated";
const CREATED: u64 = 1_700_000_000;
const BYTES_PER_TOKEN: usize = 4;

pub(crate) struct Answer {
    pub(crate) message: Message,
    pub(crate) finish_reason: &'static str,
    /// Unless given, usage follows from the sizes of the request and the message.
    pub(crate) usage: Option<Value>,
    pub(crate) thought: Option<String>,
}

pub(crate) enum Message {
    Text(String),
    ToolCalls(Vec<ToolCall>),
}

pub(crate) struct ToolCall {
    pub(crate) name: String,
    pub(crate) arguments: String,
}

impl Answer {
    pub(crate) fn completion(&self, call: &Call) -> Bytes {
        if call.is_for_anthropic() {
            return self.anthropic_message(call).to_string().into();
        }
        if call.is_for_responses() {
            return self.response(call).to_string().into();
        }
        let message = match &self.message {
            Message::Text(text) => json!({"role": "assistant", "content": text}),
            Message::ToolCalls(tools) => {
                let tools = tools.iter().enumerate().map(|(index, tool)| tool.json(index, &tool.arguments));
                json!({"role": "assistant", "content": null, "tool_calls": tools.collect::<Value>()})
            }
        };
        let choice = json!({"index": 0, "message": message, "finish_reason": self.finish_reason});
        envelope("chat.completion", call, json!([choice]), self.usage(call)).to_string().into()
    }

    /// One piece per event: the role, the deltas, the finish reason, the usage if asked for, and `[DONE]`.
    pub(crate) fn events(&self, call: &Call) -> Vec<Bytes> {
        if call.is_for_anthropic() {
            return self.anthropic_events(call);
        }
        if call.is_for_responses() {
            return self.response_events(call);
        }
        let event = |choices, usage| {
            Bytes::from(format!("data: {}\n\n", envelope("chat.completion.chunk", call, choices, usage)))
        };
        let delta = |delta: Value, finish_reason: Option<&str>| {
            event(json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]), Value::Null)
        };
        let mut events = vec![delta(json!({"role": "assistant", "content": ""}), None)];
        events.extend(self.message.deltas().into_iter().map(|content| delta(content, None)));
        events.push(delta(json!({}), Some(self.finish_reason)));
        let usage = self.usage(call);
        if call.include_usage && !usage.is_null() {
            events.push(event(json!([]), usage));
        }
        events.push(Bytes::from_static(b"data: [DONE]\n\n"));
        events
    }

    pub(crate) fn usage(&self, call: &Call) -> Value {
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        self.usage.clone().unwrap_or_else(|| usage(tokens(call.body.len()), tokens(self.message.len())))
    }
}

impl Message {
    /// Text arrives by the word, and arguments in fragments that are not JSON by themselves.
    fn deltas(&self) -> Vec<Value> {
        match self {
            Self::Text(text) => text.split_inclusive(' ').map(|word| json!({"content": word})).collect(),
            Self::ToolCalls(tools) => tools.iter().enumerate().flat_map(|(index, tool)| tool.deltas(index)).collect(),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::ToolCalls(tools) => tools.iter().map(|tool| tool.name.len() + tool.arguments.len()).sum(),
        }
    }
}

impl ToolCall {
    fn json(&self, index: usize, arguments: &str) -> Value {
        let function = json!({"name": self.name, "arguments": arguments});
        json!({"id": format!("call_{index}"), "type": "function", "function": function})
    }

    fn deltas(&self, index: usize) -> impl Iterator<Item = Value> {
        let fragments = self.arguments.split_inclusive(':').map(|part| json!({"function": {"arguments": part}}));
        std::iter::once(self.json(index, "")).chain(fragments).map(move |mut delta| {
            delta["index"] = index.into();
            json!({"tool_calls": [delta]})
        })
    }
}

pub(crate) fn usage(input: u64, output: u64) -> Value {
    json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input.saturating_add(output)})
}

fn envelope(object: &str, call: &Call, choices: Value, usage: Value) -> Value {
    let mut envelope = json!({"id": ID, "object": object, "created": CREATED, "model": call.model, "choices": choices});
    if call.include_usage || !usage.is_null() {
        envelope["usage"] = usage;
    }
    envelope
}
