//! What is asked and answered: an app that extracts invoices from pasted correspondence.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::{Buf, Bytes, buf::Chain};
use serde_json::{Value, json};

pub const MODEL: &str = "large-model";

/// Prose with about one JSON escape in 40 bytes, and some characters outside ASCII.
pub(crate) const CORRESPONDENCE: [&str; 6] = [
    "Thank you for your order of 14 March. The \"Harbour\" desks left our warehouse on Tuesday, and the chairs will \
     follow as soon as the upholsterer in Malmö has finished with them.\n\n",
    "Item\tQuantity\tAmount\nOak desk, 160 cm\t4\t1,960.00\nTask chair\t4\t1,140.00\nDelivery\t1\t85.50\n\n",
    "Our terms are thirty days from the date of the invoice. Please quote the order number with your payment, since \
     the bank does not pass on the name of the sender.\n",
    "> Could you confirm whether the price includes assembly?\n> We were told \"yes\" on the phone.\n\nIt does. Two \
     fitters will come with the second delivery and take the packaging away with them.\n\n",
    "I have saved the signed copy as \\\\office\\accounts\\march.pdf for the auditors. They asked again about the \
     €120 deposit, which was returned in February and should not appear on this statement.\n",
    "With kind regards,\nAccounts receivable\nLindqvist Furniture — offices, schools and libraries\n\n",
];

/// Stands for the number that makes each request differ.
pub const SERIAL: &str = "############";
const SERIAL_DIGITS: usize = SERIAL.len();
const BYTES_PER_TURN: usize = 8 * 1024;

pub type Body = Chain<Bytes, Chain<Bytes, Bytes>>;

/// Requests of one size, no two of which ask the same question.
pub struct Prompts {
    pub(crate) path: &'static str,
    /// All that comes before the serial number, shared so that a request costs the load no large copy.
    start: Bytes,
    end: Bytes,
}

impl Prompts {
    /// Each body is `size` bytes long, or as short as four messages can be.
    pub fn new(size: usize, stream: bool) -> Self {
        let turns = size.div_ceil(BYTES_PER_TURN).max(1);
        let mut passages = CORRESPONDENCE.iter().cycle().flat_map(|passage| passage.split_inclusive(' '));
        let mut documents = vec![String::new(); turns];
        let mut room = size.saturating_sub(Self::of(&documents, stream).size());
        for (index, document) in documents.iter_mut().enumerate() {
            let leave = room - room / (turns - index);
            for word in &mut passages {
                let Some(left) = room.checked_sub(escaped_len(word)).filter(|&left| left >= leave) else { break };
                document.push_str(word);
                room = left;
            }
        }
        documents[0].push_str(&" ".repeat(room));
        Self::of(&documents, stream)
    }

    /// The fields are in the order in which OpenAI's Python SDK sends them, with `model` after the messages.
    fn of(documents: &[String], stream: bool) -> Self {
        let message = |role: &str, content: &str| format!(r#"{{"role":"{role}","content":{}}},"#, json!(content));
        let mut start = r#"{"messages":["#.to_owned();
        start += &message(
            "system",
            "You read correspondence for an accounts team. Reply in JSON with \"vendor\", \"total\" and \"summary\".",
        );
        for document in documents {
            start += &message("user", document);
            start += &message("assistant", r#"{"vendor": "Lindqvist Furniture", "total": null}"#);
        }
        start += r#"{"role":"user","content":"Now give me invoice "#;
        let end =
            format!(r#"."}}],"model":"{MODEL}","max_completion_tokens":400,"stream":{stream},"temperature":0.2}}"#);
        Self { path: "/v1/chat/completions", start: start.into(), end: end.into() }
    }

    /// The body has [`SERIAL`] in it.
    pub fn numbering(path: &'static str, body: &Value) -> Self {
        let text = body.to_string();
        let (start, end) = text.split_once(SERIAL).unwrap_or((&text, ""));
        Self { path, start: start.to_owned().into(), end: end.to_owned().into() }
    }

    fn size(&self) -> usize {
        self.start.len() + SERIAL_DIGITS + self.end.len()
    }

    pub fn body(&self) -> Body {
        static SENT: AtomicU64 = AtomicU64::new(0);
        let serial = format!("{:0SERIAL_DIGITS$}", SENT.fetch_add(1, Relaxed));
        self.start.clone().chain(Bytes::from(serial).chain(self.end.clone()))
    }
}

fn escaped_len(text: &str) -> usize {
    Value::from(text).to_string().len() - 2
}

/// The model's answer: a JSON object of about a hundred words.
pub fn answer() -> String {
    let summary = [CORRESPONDENCE[0], CORRESPONDENCE[2], CORRESPONDENCE[3]].concat();
    json!({"vendor": "Lindqvist Furniture", "total": 3185.5, "summary": summary}).to_string()
}

/// The answer with all the fields that OpenAI sends, and indented as it does.
pub fn completion() -> Bytes {
    let message = json!({"role": "assistant", "content": answer(), "refusal": null, "annotations": []});
    let completion = json!({
        "id": "chatcmpl-0123456789abcdefghijklmnopqrs",
        "object": "chat.completion",
        "created": 1_790_000_000,
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "logprobs": null, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": 260,
            "completion_tokens": 140,
            "total_tokens": 400,
            "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": 0, "audio_tokens": 0},
        },
        "service_tier": "default",
        "system_fingerprint": "fp_0123456789",
    });
    format!("{completion:#}").into()
}

/// The answer as the Responses API gives it.
pub fn response() -> Bytes {
    let content = json!([{"type": "output_text", "text": answer(), "annotations": [], "logprobs": []}]);
    let message = json!({"id": "msg_0123456789", "type": "message", "status": "completed", "role": "assistant", "content": content});
    let response = json!({
        "id": "resp_0123456789abcdefghijklmnopqrs",
        "object": "response",
        "created_at": 1_790_000_000,
        "status": "completed",
        "error": null,
        "model": MODEL,
        "output": [message],
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 260,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": 140,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 400,
        },
    });
    format!("{response:#}").into()
}

/// The answer as Anthropic gives it.
pub fn anthropic_message() -> Bytes {
    let message = json!({
        "id": "msg_0123456789abcdefghijklmn",
        "type": "message",
        "role": "assistant",
        "model": MODEL,
        "content": [{"type": "text", "text": answer()}],
        "stop_reason": "end_turn",
        "stop_sequence": null,
        "usage": {"input_tokens": 260, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 140},
    });
    message.to_string().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_are_distinct_json_of_the_size_asked_for() {
        for size in [1024, 10_000, 128 * 1024] {
            let prompts = Prompts::new(size, false);
            assert_eq!(prompts.body().remaining(), size);
            let messages = || serde_json::from_reader::<_, Value>(prompts.body().reader()).unwrap()["messages"].take();
            assert_ne!(messages(), messages());
        }
    }
}
