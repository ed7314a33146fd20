//! A model's answer, written as a response of the Responses API or as its stream.

use bytes::Bytes;
use serde_json::{Value, json};

use crate::{
    Call,
    answer::{Answer, Message},
};

impl Call {
    pub(crate) fn is_for_responses(&self) -> bool {
        self.uri.path().ends_with("/responses")
    }
}

impl Answer {
    pub(crate) fn response(&self, call: &Call) -> Value {
        let (chat, is_whole) = (self.usage(call), self.finish_reason != "length");
        let usage = json!({
            "input_tokens": chat["prompt_tokens"],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": chat["completion_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": chat["total_tokens"],
        });
        json!({
            "id": "resp_simulated", "object": "response", "created_at": 1_700_000_000, "model": call.model,
            "status": if is_whole { "completed" } else { "incomplete" },
            "incomplete_details": (!is_whole).then(|| json!({"reason": "max_output_tokens"})),
            "output": self.items(), "parallel_tool_calls": true, "tool_choice": "auto", "tools": [], "usage": usage,
        })
    }

    /// One piece per event.
    pub(crate) fn response_events(&self, call: &Call) -> Vec<Bytes> {
        let last = self.response(call);
        let mut first = last.clone();
        (first["status"], first["output"], first["usage"]) = ("in_progress".into(), json!([]), Value::Null);
        let mut events = vec![("created".to_owned(), json!({"response": first}))];
        for (index, item) in self.items().into_iter().enumerate() {
            let mut add = |kind: &str, mut data: Value| {
                data["output_index"] = index.into();
                if data.get("item").is_none() {
                    (data["item_id"], data["content_index"]) = (item["id"].clone(), 0.into());
                }
                events.push((kind.to_owned(), data));
            };
            let mut empty = item.clone();
            if let Some(arguments) = item["arguments"].as_str() {
                empty["arguments"] = "".into();
                add("output_item.added", json!({"item": empty}));
                arguments
                    .split_inclusive(':')
                    .for_each(|it| add("function_call_arguments.delta", json!({"delta": it})));
                add("function_call_arguments.done", json!({"name": item["name"], "arguments": arguments}));
            } else if let Some(text) = item["content"][0]["text"].as_str() {
                empty["content"] = json!([]);
                add("output_item.added", json!({"item": empty}));
                add("content_part.added", json!({"part": text_part("")}));
                text.split_inclusive(' ').for_each(|it| add("output_text.delta", json!({"delta": it, "logprobs": []})));
                add("output_text.done", json!({"text": text, "logprobs": []}));
                add("content_part.done", json!({"part": text_part(text)}));
            } else {
                add("output_item.added", json!({"item": empty}));
            }
            add("output_item.done", json!({"item": item}));
        }
        events.push((last["status"].as_str().unwrap_or_default().to_owned(), json!({"response": last})));
        let write = |(number, (kind, mut data)): (usize, (String, Value))| {
            (data["type"], data["sequence_number"]) = (format!("response.{kind}").into(), number.into());
            Bytes::from(format!("event: response.{kind}\ndata: {data}\n\n"))
        };
        events.into_iter().enumerate().map(write).collect()
    }

    fn items(&self) -> Vec<Value> {
        let reasoning =
            |it: &String| json!({"id": "rs_0", "type": "reasoning", "summary": [], "encrypted_content": it});
        let mut items = Vec::from_iter(self.thought.iter().map(reasoning));
        match &self.message {
            Message::Text(text) => items.push(json!({
                "id": "msg_0", "type": "message", "role": "assistant", "status": "completed", "content": [text_part(text)],
            })),
            Message::ToolCalls(tools) => items.extend(tools.iter().enumerate().map(|(index, tool)| {
                json!({
                    "id": format!("fc_{index}"), "type": "function_call", "status": "completed",
                    "call_id": format!("call_{index}"), "name": tool.name, "arguments": tool.arguments,
                })
            })),
        }
        items
    }
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}
