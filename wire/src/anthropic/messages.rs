//! `messages`, as Anthropic's `messages` and `system`.

use foldhash::HashMap;

use super::parts::{self, Part, Parts};
use super::slices::{Fields, Json, fields, inner, is_blank, list};
use super::thinking::Replay;
use super::{Fit, unfit};
use crate::json::{self, Reader};
use crate::{Dropped, Unfit};

const FIELDS: [&str; 10] = [
    "role",
    "content",
    "name",
    "cache_control",
    "tool_call_id",
    "tool_calls",
    "thinking_blocks",
    "refusal",
    "audio",
    "function_call",
];

/// A system message's name and content.
type Instruction<'a> = (Option<&'a [u8]>, Parts<'a>);

struct Conversation<'a, 'w> {
    out: &'w mut Json<'a>,
    dropped: &'w mut Dropped,
    system: smallvec::SmallVec<Instruction<'a>, 1>,
    last: Last,
    /// How many calls have had each id. Some providers number theirs afresh in each answer.
    calls: HashMap<&'a [u8], u64>,
}

/// The message that was written last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Last {
    Nothing,
    User,
    Assistant,
    /// It is still open, because the results of one answer's calls belong in one message.
    Results,
}

pub(super) fn write<'a>(out: &mut Json<'a>, messages: Option<&'a [u8]>, dropped: &mut Dropped) -> Fit {
    let messages = list("messages", messages, FIELDS)?;
    // A thought is valid only while nothing before it changes, and apps often edit the history between turns.
    let turn = messages.iter().rposition(|[role, ..]| !matches!(inner(*role), Some(b"assistant" | b"tool")));
    out.next(r#""messages":["#);
    let mut conversation =
        Conversation { out, dropped, system: Default::default(), last: Last::Nothing, calls: HashMap::default() };
    for (index, message) in messages.into_iter().enumerate() {
        let added = conversation.add(message, Some(index) > turn);
        added.map_err(|Unfit(why)| Unfit(format!("{why}, in `messages[{index}]`")))?;
    }
    conversation.finish()
}

impl<'a> Conversation<'a, '_> {
    fn add(&mut self, message: Fields<'a, 10>, is_this_turn: bool) -> Fit {
        let [role, content, name, cache_control, call_id, calls, thoughts, refusal, audio, function_call] = message;
        let mut parts = parts::read(content, cache_control, self.dropped)?;
        let is_all_text = parts.iter().all(Part::is_text);
        match inner(role) {
            Some(b"user") if parts.is_empty() => return unfit("a user message that is empty"),
            Some(b"user") => {
                self.begin(Last::User).put(r#"{"role":"user","content":"#);
                write_content(self.out, [(name, parts)]);
                self.out.put("}");
            }
            Some(b"system" | b"developer" | b"assistant") if !is_all_text => {
                return unfit("an image or document from anyone but the user or a tool");
            }
            Some(b"system" | b"developer") => self.system.extend((!parts.is_empty()).then_some((name, parts))),
            Some(b"assistant") if audio.or(function_call).is_some() => return unfit("`audio` or `function_call`"),
            Some(b"assistant") => {
                name.inspect(|_| self.dropped.note("messages.name"));
                parts.extend(Part::text(refusal));
                self.assistant(&parts, calls, thoughts.filter(|_| is_this_turn), cache_control)?;
            }
            Some(b"tool") => self.result(call_id, parts, cache_control)?,
            _ => return unfit("this `role`"),
        }
        Ok(())
    }

    fn begin(&mut self, kind: Last) -> &mut Json<'a> {
        if std::mem::replace(&mut self.last, kind) == Last::Results {
            self.out.put("]}");
        }
        self.out.next("")
    }

    fn assistant(
        &mut self,
        parts: &[Part<'a>],
        calls: Option<&'a [u8]>,
        thoughts: Option<&'a [u8]>,
        cache_control: Option<&'a [u8]>,
    ) -> Fit {
        let calls = list("tool_calls", calls, ["id", "function", "cache_control"])?;
        if parts.is_empty() && calls.is_empty() {
            return Ok(());
        }
        let mut thoughts = Replay::read(thoughts)?;
        self.begin(Last::Assistant).put(r#"{"role":"assistant","content":["#);
        thoughts.write_up_to(0, self.out);
        parts.iter().for_each(|part| part.write(self.out));
        for (position, &[id, function, own_control]) in (1..).zip(&calls) {
            let (Some(id), [name @ Some(_), arguments]) = (inner(id), fields(function, ["name", "arguments"])) else {
                return unfit("`tool_calls` other than to functions, each with an `id`");
            };
            thoughts.write_up_to(position, self.out);
            *self.calls.entry(id).or_default() += 1;
            self.out.next(r#"{"type":"tool_use","id":"#);
            self.write_id(id);
            write_input(self.out.member("name", name).next(r#""input":"#), arguments)?;
            let is_only_place = parts.is_empty() && position == calls.len() as u64;
            self.out.member("cache_control", own_control.or(cache_control.filter(|_| is_only_place))).put("}");
        }
        thoughts.write_up_to(u64::MAX, self.out);
        self.out.put("]}");
        Ok(())
    }

    fn result(&mut self, id: Option<&'a [u8]>, mut parts: Parts<'a>, mut cache_control: Option<&'a [u8]>) -> Fit {
        let Some(id) = inner(id) else { return unfit("a tool message without a `tool_call_id`") };
        if self.last != Last::Results {
            self.begin(Last::Results).put(r#"{"role":"user","content":["#);
        }
        self.out.next(r#"{"type":"tool_result","tool_use_id":"#);
        self.write_id(id);
        // The blocks inside a result cannot be cached by themselves.
        parts.iter_mut().for_each(|part| cache_control = part.cache_control.take().or(cache_control));
        if !parts.is_empty() {
            write_content(self.out.next(r#""content":"#), [(None, parts)]);
        }
        self.out.member("cache_control", cache_control).put("}");
        Ok(())
    }

    /// Anthropic takes only letters, digits, `_` and `-`, and no id twice.
    fn write_id(&mut self, id: &[u8]) {
        self.out.put("\"");
        for &byte in id {
            match byte {
                b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' => self.out.put([byte]),
                _ => self.out.put("-").number(byte.into()).put("-"),
            };
        }
        if let Some(&uses) = self.calls.get(id).filter(|uses| **uses > 1 || id.is_empty()) {
            self.out.put("--").number(uses);
        }
        self.out.put("\"");
    }

    fn finish(self) -> Fit {
        match self.last {
            Last::Nothing => return unfit("`messages` with none from the user"),
            // Anthropic would carry on with that message, or refuse, where OpenAI starts a new one.
            Last::Assistant => return unfit("`messages` that end with the assistant's"),
            Last::User => self.out.put("]"),
            Last::Results => self.out.put("]}]"),
        };
        if !self.system.is_empty() {
            write_content(self.out.next(r#""system":"#), &self.system[..]);
        }
        Ok(())
    }
}

/// The content of one or more messages. Anthropic has no field for a speaker's name, so that leads the text.
fn write_content<'a>(out: &mut Json<'a>, messages: impl AsRef<[(Option<&'a [u8]>, Parts<'a>)]>) {
    if let [(None, parts)] = messages.as_ref()
        && let [only] = &parts[..]
        && let Some(text) = only.bare()
    {
        out.share(text);
        return;
    }
    out.put("[");
    for (name, parts) in messages.as_ref() {
        if let Some(name) = inner(*name).filter(|name| !is_blank(name)) {
            out.next(r#"{"type":"text","text":""#).put(name).put(r#":"}"#);
        }
        parts.iter().for_each(|part| part.write(out));
    }
    out.put("]");
}

fn write_input(out: &mut Json<'_>, arguments: Option<&[u8]>) -> Fit {
    let text = arguments.and_then(json::text);
    let input = text.as_deref().map(str::as_bytes).or(arguments).unwrap_or_default().trim_ascii();
    let is_object = input.starts_with(b"{") && Reader::new(input).raw().is_ok_and(|raw| raw.len() == input.len());
    match input {
        b"" => out.put("{}"),
        _ if is_object => out.put(input),
        _ => return unfit("a tool call whose `arguments` are not a JSON object"),
    };
    Ok(())
}
