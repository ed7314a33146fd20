//! Requests of other shapes and endpoints than the usual chat. Each has about `size` bytes.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::chat::{CORRESPONDENCE, MODEL, Prompts, SERIAL};

pub fn short_messages(size: usize) -> Prompts {
    let message = |turn| json!({"role": (["user", "assistant"][turn % 2]), "content": format!("Is it line {turn}?")});
    chat(filled(size, message), json!({}))
}

/// A tool's result, which is JSON inside a string inside JSON.
pub fn heavy_escapes(size: usize) -> Prompts {
    let row = |row| json!({"id": row, "path": "C:\\books\\a.txt", "note": "\"a\"\n\tb"});
    chat(vec![user(format!("{:#}", json!(filled(size / 2, row))))], json!({}))
}

pub fn non_latin(size: usize) -> Prompts {
    let text = "請求書を三十日以内にお支払いください。 Просим оплатить счёт в срок. شكرا لطلبكم 🙂\n";
    chat(vec![user(text.repeat(size / text.len()))], json!({}))
}

pub fn image(size: usize) -> Prompts {
    let mut pixels = vec![0; size / 4 * 3];
    fastrand::Rng::with_seed(1).fill(&mut pixels);
    let url = format!("data:image/png;base64,{}", STANDARD.encode(pixels));
    chat(vec![user(json!([{"type": "image_url", "image_url": {"url": url}}]))], json!({}))
}

pub fn tool_schemas(size: usize) -> Prompts {
    let tool = |number| {
        let properties = json!({
            "account": {"type": "string", "description": "The account's number, as on the statement"},
            "currency": {"type": "string", "enum": ["eur", "sek", "usd"]},
            "lines": {"type": "array", "items": {"type": "object", "properties": {"amount": {"type": "number"}}}},
        });
        let parameters = json!({"type": "object", "properties": properties, "required": ["account"]});
        let function = json!({"name": format!("post_{number}"), "description": "Posts it", "parameters": parameters});
        json!({"type": "function", "function": function})
    };
    chat(Vec::new(), json!({"tools": filled(size, tool)}))
}

pub fn responses(size: usize) -> Prompts {
    let mut input = filled(size - 200, |turn| user(passage(turn)));
    input.push(user(question()));
    let body = json!({"model": MODEL, "instructions": "Reply in JSON.", "input": input, "store": false});
    Prompts::numbering("/v1/responses", &body)
}

pub fn embeddings(model: &str, size: usize) -> Prompts {
    let mut input = filled(size - 100, |turn| passage(turn).into());
    input.push(question().into());
    Prompts::numbering("/v1/embeddings", &json!({"model": model, "input": input, "encoding_format": "base64"}))
}

/// The answer to [`embeddings`]: as the SDKs ask for them, 1,536 numbers in base64 for each text.
pub fn vectors(count: usize) -> String {
    let vector = |index| json!({"object": "embedding", "index": index, "embedding": STANDARD.encode([7; 4 * 1536])});
    let (data, usage) = (Vec::from_iter((0..count).map(vector)), json!({"prompt_tokens": 250, "total_tokens": 250}));
    json!({"object": "list", "data": data, "model": "embedder", "usage": usage}).to_string()
}

fn chat(mut messages: Vec<Value>, mut body: Value) -> Prompts {
    messages.push(user(question()));
    (body["messages"], body["model"]) = (messages.into(), MODEL.into());
    Prompts::numbering("/v1/chat/completions", &body)
}

fn filled(size: usize, item: impl Fn(usize) -> Value) -> Vec<Value> {
    let mut room = size;
    let fits = |item: &Value| room.checked_sub(item.to_string().len() + 1).map(|left| room = left).is_some();
    (0..).map(item).take_while(fits).collect()
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn passage(turn: usize) -> &'static str {
    CORRESPONDENCE[turn % CORRESPONDENCE.len()]
}

fn question() -> String {
    format!("Now give me invoice {SERIAL}.")
}

#[cfg(test)]
mod tests {
    use bytes::Buf;

    use super::*;

    #[test]
    fn each_shape_is_distinct_json_near_the_size_asked_for() {
        for shape in [short_messages, heavy_escapes, non_latin, image, tool_schemas, responses] {
            let prompts = shape(100_000);
            assert!((85_000..115_000).contains(&prompts.body().remaining()), "{}", prompts.body().remaining());
            let body = || serde_json::from_reader::<_, Value>(prompts.body().reader()).unwrap();
            assert_ne!(body(), body());
        }
    }
}
