//! A model's answer, written as Anthropic's message or as its stream.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::{
    Call, Reply,
    answer::{Answer, Message},
    reply::Content,
};

impl Call {
    pub(crate) fn is_for_anthropic(&self) -> bool {
        self.uri.path().ends_with("/messages")
    }
}

impl Reply {
    /// An error in Anthropic's envelope.
    pub fn anthropic_error(status: u16, kind: &str, message: &str) -> Self {
        Self::json(error_envelope(kind, message).to_string()).status(status)
    }

    /// What the model thought first. Anthropic's format signs it with `signed:` and the thought, and Responses gives it as
    /// `encrypted_content`.
    pub fn thinking(mut self, thought: impl Into<String>) -> Self {
        if let Content::Answer(answer) = &mut self.content {
            answer.thought = Some(thought.into());
        }
        self
    }
}

impl Answer {
    pub(crate) fn anthropic_message(&self, call: &Call) -> Value {
        let blocks = self.blocks().into_iter().map(|block| block.whole).collect();
        message(call, blocks, Some(self.stop_reason()), self.anthropic_usage(call))
    }

    /// One piece per event, except that a block's start and stop go with its first and last deltas.
    pub(crate) fn anthropic_events(&self, call: &Call) -> Vec<Bytes> {
        let (mut usage, ending) = (self.anthropic_usage(call), json!({"stop_reason": self.stop_reason()}));
        let output = std::mem::replace(&mut usage["output_tokens"], 1.into());
        let start = event("message_start", json!({"message": message(call, Vec::new(), None, usage)}));
        let mut pieces = vec![start + &event("ping", json!({}))];
        for (index, Block { empty, deltas, .. }) in self.blocks().into_iter().enumerate() {
            let mut piece = event("content_block_start", json!({"index": index, "content_block": empty}));
            for (position, delta) in deltas.into_iter().enumerate() {
                pieces.extend((position > 0).then(|| std::mem::take(&mut piece)));
                piece += &event("content_block_delta", json!({"index": index, "delta": delta}));
            }
            pieces.push(piece + &event("content_block_stop", json!({"index": index})));
        }
        pieces.push(event("message_delta", json!({"delta": ending, "usage": {"output_tokens": output}})));
        pieces.push(event("message_stop", json!({})));
        pieces.into_iter().map(Bytes::from).collect()
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::from_iter(self.thought.as_deref().map(Block::thinking));
        match &self.message {
            Message::Text(text) => blocks.push(Block::text(text)),
            Message::ToolCalls(tools) => {
                let uses = tools.iter().enumerate();
                blocks.extend(uses.map(|(index, tool)| Block::tool_use(index, &tool.name, &tool.arguments)));
            }
        }
        blocks
    }

    fn stop_reason(&self) -> &'static str {
        match self.finish_reason {
            "stop" => "end_turn",
            "length" => "max_tokens",
            "tool_calls" => "tool_use",
            "content_filter" => "refusal",
            own => own,
        }
    }

    /// A scripted usage may be in either provider's terms.
    fn anthropic_usage(&self, call: &Call) -> Value {
        match self.usage(call) {
            own if own.get("input_tokens").is_some() => own,
            chat => json!({"input_tokens": chat["prompt_tokens"], "output_tokens": chat["completion_tokens"]}),
        }
    }
}

/// A content block: whole, and as a stream opens and fills it.
struct Block {
    whole: Value,
    empty: Value,
    deltas: Vec<Value>,
}

impl Block {
    fn text(text: &str) -> Self {
        let deltas = text.split_inclusive(' ').map(|word| json!({"type": "text_delta", "text": word})).collect();
        Self { whole: json!({"type": "text", "text": text}), empty: json!({"type": "text", "text": ""}), deltas }
    }

    fn thinking(thought: &str) -> Self {
        let block = |thought, signature| json!({"type": "thinking", "thinking": thought, "signature": signature});
        let signature = format!("signed:{thought}");
        let words = thought.split_inclusive(' ').map(|word| json!({"type": "thinking_delta", "thinking": word}));
        let deltas = words.chain([json!({"type": "signature_delta", "signature": signature})]).collect();
        Self { whole: block(thought, signature.as_str()), empty: block("", ""), deltas }
    }

    fn tool_use(index: usize, name: &str, arguments: &str) -> Self {
        let block =
            |input: Value| json!({"type": "tool_use", "id": format!("toolu_{index}"), "name": name, "input": input});
        let fragments = std::iter::once("").chain(arguments.split_inclusive(':'));
        let deltas = fragments.map(|part| json!({"type": "input_json_delta", "partial_json": part})).collect();
        Self { whole: block(serde_json::from_str(arguments).unwrap_or(json!({}))), empty: block(json!({})), deltas }
    }
}

pub(crate) fn error_envelope(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_simulated"})
}

fn message(call: &Call, content: Vec<Value>, stop_reason: Option<&str>, usage: Value) -> Value {
    json!({
        "id": "msg_simulated", "type": "message", "role": "assistant", "model": call.model, "content": content,
        "stop_reason": stop_reason, "stop_sequence": null, "usage": usage,
    })
}

fn event(kind: &str, mut data: Value) -> String {
    data["type"] = kind.into();
    format!("event: {kind}\ndata: {data}\n\n")
}
