//! What was asked, as a judge is shown it.

use serde_json::Value;
use wire::{Media, Request};

#[derive(Debug, Default)]
pub struct Case {
    /// The whole request in words: its tools, and each turn with the calls that it made.
    pub(super) request: String,
    /// Its content parts that are not text.
    pub(super) attachments: Vec<(Media, Value)>,
    /// A dataset row's fields. Live traffic has none.
    pub(super) row: Option<minijinja::Value>,
}

impl Case {
    /// Of live traffic.
    pub fn of(request: &Request) -> Self {
        // A judge's lane is sent attachments in chat's form.
        let mut case = Self::new(request.as_chat().as_ref().unwrap_or(request).body());
        if request.endpoint().makes_images() {
            case.attachments.extend(request.source_images().iter().map(|image| (image.kind, image.part())));
        }
        case
    }

    /// From a request's body.
    pub fn new(request: &[u8]) -> Self {
        let (mut case, mut body) = (Self::default(), serde_json::from_slice::<Value>(request).unwrap_or_default());
        let mut take = |name: &str| body.get_mut(name).map(Value::take).filter(|value| !value.is_null());
        let mut sections = Vec::new();
        for (name, heading) in [("tools", "tools on offer"), ("response_format", "format asked for")] {
            // An image's or a transcript's format is a word, and says nothing of what is wanted.
            sections.extend(
                take(name).filter(|value| !value.is_string()).map(|value| (heading.to_owned(), value.to_string())),
            );
        }
        sections.extend(take("instructions").map(|text| ("system".to_owned(), case.words(text))));
        match ["messages", "input", "prompt"].into_iter().find_map(take) {
            Some(Value::Array(turns)) => sections.extend(turns.into_iter().map(|turn| case.turn(turn))),
            other => sections.push(("user".to_owned(), case.words(other.unwrap_or_default()))),
        }
        case.request = match &sections[..] {
            [(role, text)] if role == "user" => text.clone(),
            all => Vec::from_iter(all.iter().map(|(heading, text)| format!("[{heading}]\n{text}"))).join("\n\n"),
        };
        case
    }

    /// `fields` are what a prompt sees as `item`.
    pub fn of_row(self, fields: minijinja::Value) -> Self {
        Self { row: Some(fields), ..self }
    }

    fn turn(&mut self, mut turn: Value) -> (String, String) {
        let Some(role) = turn["role"].as_str().map(str::to_owned) else { return ("item".to_owned(), self.words(turn)) };
        let said = self.words(turn.get_mut("content").map(Value::take).unwrap_or_default());
        let calls =
            turn["tool_calls"].as_array().into_iter().flatten().map(|call| call.get("function").unwrap_or(call));
        let calls = calls.chain(turn.get("function_call").filter(|call| !call.is_null()));
        let lines =
            [said].into_iter().filter(|said| !said.is_empty()).chain(calls.map(|call| format!("(calls {call})")));
        (role, Vec::from_iter(lines).join("\n"))
    }

    fn words(&mut self, content: Value) -> String {
        match content {
            Value::Null => String::new(),
            Value::String(text) => text,
            Value::Array(parts) => Vec::from_iter(parts.into_iter().map(|part| self.words(part))).join("\n"),
            part => {
                match (part["type"].as_str().and_then(|kind| Media::of_part(kind.as_bytes())), part["text"].as_str()) {
                    (Some(kind), _) => {
                        self.attachments.push((kind, part));
                        format!("(attached {})", kind.as_str())
                    }
                    (None, Some(text)) => text.to_owned(),
                    (None, None) => part.to_string(),
                }
            }
        }
    }
}
