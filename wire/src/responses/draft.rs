//! The output of a response as it is written, and the events that tell of each step.
//!
//! Text is held as it is spelt in JSON, without quotes, so it is never decoded and half a surrogate pair survives.

use super::events::Events;
use super::{Place, Token};
use crate::Defect;

const MAX_ITEMS: usize = 2048;
const MAX_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub(super) struct Draft {
    token: Token,
    items: Vec<Output>,
    bytes: usize,
    pub(super) events: Events,
}

#[derive(Debug)]
struct Output {
    id: String,
    kind: Kind,
    text: String,
    status: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Refusal,
    Reasoning,
    Call {
        call_id: String,
        name: String,
    },
    /// Reasoning that has nothing but this `encrypted_content`.
    Carrier(String),
}

const OPEN: &str = "in_progress";

impl Draft {
    pub(super) fn new(token: Token, is_streamed: bool) -> Self {
        Self { token, items: Vec::new(), bytes: 0, events: Events { next: 0, unsent: is_streamed.then(Vec::new) } }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Adds to the latest item, or else to a new one.
    pub(super) fn say(&mut self, kind: Kind, text: &str) -> Result<(), Defect> {
        if text.is_empty() {
            return Ok(());
        }
        let latest = self.items.len().checked_sub(1).filter(|index| self.items[*index].kind == kind);
        let index = latest.map_or_else(|| self.open(kind), Ok)?;
        self.extend(index, text)
    }

    /// Calls stay open to the end, since the fragments of several may come in any order.
    pub(super) fn open(&mut self, kind: Kind) -> Result<usize, Defect> {
        let index = self.items.len();
        if index == MAX_ITEMS {
            return Err(Defect::TooLarge);
        }
        if self.items.last().is_some_and(|last| !matches!(last.kind, Kind::Call { .. })) {
            self.close(index - 1, "completed");
        }
        let prefix = match &kind {
            Kind::Text | Kind::Refusal => "msg",
            Kind::Reasoning | Kind::Carrier(_) => "rs",
            Kind::Call { call_id, name } => {
                self.spend(call_id.len() + name.len())?;
                "fc"
            }
        };
        let item = Output { id: self.token.id(prefix, Place::Output(index)), kind, text: String::new(), status: OPEN };
        self.events.add("output_item.added", format_args!(r#""output_index":{index},"item":{}"#, item.json()));
        if let Some(part) = item.part() {
            self.events.add("content_part.added", format_args!(r#"{},"part":{part}"#, item.place(index)));
        }
        self.items.push(item);
        Ok(index)
    }

    pub(super) fn extend(&mut self, index: usize, text: &str) -> Result<(), Defect> {
        self.spend(text.len())?;
        let Some(item) = self.items.get_mut(index).filter(|_| !text.is_empty()) else { return Ok(()) };
        item.text.push_str(text);
        let ([delta, _], _) = item.names();
        self.events.add(delta, format_args!(r#"{},"delta":"{text}"{}"#, item.place(index), item.logprobs()));
        Ok(())
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Defect> {
        self.bytes += bytes;
        if self.bytes > MAX_BYTES { Err(Defect::TooLarge) } else { Ok(()) }
    }

    /// Closes every item, and gives the list of them.
    pub(super) fn finish(&mut self, status: &'static str) -> String {
        (0..self.items.len()).for_each(|index| self.close(index, status));
        format!("[{}]", self.items.iter().map(Output::json).collect::<Vec<_>>().join(","))
    }

    fn close(&mut self, index: usize, status: &'static str) {
        // Clients parse the arguments of a finished call, and some providers give none for a tool that takes none.
        if self.items.get(index).is_some_and(|it| matches!(it.kind, Kind::Call { .. }) && it.text.is_empty()) {
            let _ = self.extend(index, if status == "completed" { "{}" } else { "" });
        }
        let Some(item) = self.items.get_mut(index).filter(|item| item.status == OPEN) else { return };
        item.status = status;
        if self.events.unsent.is_none() {
            return;
        }
        let (([_, done], field), place, text) = (item.names(), item.place(index), &item.text);
        match &item.kind {
            Kind::Carrier(_) => {}
            Kind::Call { name, .. } => {
                self.events.add(done, format_args!(r#"{place},"name":"{name}","{field}":"{text}""#))
            }
            _ => self.events.add(done, format_args!(r#"{place},"{field}":"{text}"{}"#, item.logprobs())),
        }
        if let Some(part) = item.part() {
            self.events.add("content_part.done", format_args!(r#"{place},"part":{part}"#));
        }
        self.events.add("output_item.done", format_args!(r#""output_index":{index},"item":{}"#, item.json()));
    }
}

impl Output {
    fn json(&self) -> String {
        let Self { id, kind, text, status } = self;
        let content = self.part().filter(|_| *status != OPEN).unwrap_or_default();
        match kind {
            Kind::Text | Kind::Refusal => {
                format!(
                    r#"{{"id":"{id}","type":"message","role":"assistant","status":"{status}","content":[{content}]}}"#
                )
            }
            Kind::Reasoning => format!(r#"{{"id":"{id}","type":"reasoning","summary":[],"content":[{content}]}}"#),
            Kind::Carrier(state) => {
                format!(r#"{{"id":"{id}","type":"reasoning","summary":[],"encrypted_content":"{state}"}}"#)
            }
            Kind::Call { call_id, name } => format!(
                r#"{{"id":"{id}","type":"function_call","status":"{status}","call_id":"{call_id}","name":"{name}","arguments":"{text}"}}"#
            ),
        }
    }

    fn part(&self) -> Option<String> {
        let text = &self.text;
        match self.kind {
            Kind::Text => Some(format!(r#"{{"type":"output_text","text":"{text}","annotations":[],"logprobs":[]}}"#)),
            Kind::Refusal => Some(format!(r#"{{"type":"refusal","refusal":"{text}"}}"#)),
            Kind::Reasoning => Some(format!(r#"{{"type":"reasoning_text","text":"{text}"}}"#)),
            Kind::Call { .. } | Kind::Carrier(_) => None,
        }
    }

    /// Its two events, and the member that holds the whole text in the second.
    fn names(&self) -> ([&'static str; 2], &'static str) {
        match self.kind {
            Kind::Text => (["output_text.delta", "output_text.done"], "text"),
            Kind::Refusal => (["refusal.delta", "refusal.done"], "refusal"),
            Kind::Reasoning | Kind::Carrier(_) => (["reasoning_text.delta", "reasoning_text.done"], "text"),
            Kind::Call { .. } => (["function_call_arguments.delta", "function_call_arguments.done"], "arguments"),
        }
    }

    fn place(&self, index: usize) -> String {
        let part = if matches!(self.kind, Kind::Call { .. }) { "" } else { r#","content_index":0"# };
        format!(r#""item_id":"{}","output_index":{index}{part}"#, self.id)
    }

    fn logprobs(&self) -> &'static str {
        if self.kind == Kind::Text { r#","logprobs":[]"# } else { "" }
    }
}
