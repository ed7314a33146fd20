//! A stateless Responses request as a chat request. Text and schemas keep their bytes, and so the order of their keys.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::messages;
use crate::request::{Dropped, Request, Unfit};
use crate::splice::Edit;
use crate::{Endpoint, json};

/// They change the answer, or what becomes of it, and chat has nothing like them.
const UNTRANSLATABLE: [&str; 9] = [
    "previous_response_id",
    "conversation",
    "prompt",
    "context_management",
    "moderation",
    "access_programs",
    "messages",
    "items",
    "n",
];
/// They cannot change the answer.
const HARMLESS: [&str; 8] = [
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "max_tool_calls",
    "storage_routing",
    "client_metadata",
    "image",
];
/// The gateway honours them itself, or they are given under other names. Any other field is the provider's to judge.
const CONSUMED: [&str; 13] = [
    "input",
    "instructions",
    "text",
    "reasoning",
    "max_output_tokens",
    "store",
    "metadata",
    "include",
    "stream_options",
    "background",
    "background_options",
    "truncation",
    "top_logprobs",
];

type Members<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default, Deserialize)]
struct Text<'a> {
    #[serde(borrow)]
    format: Option<Members<'a>>,
    verbosity: Option<&'a RawValue>,
}

impl Request {
    /// For what reads only chat, such as a dataset. `None` when there is no such request.
    pub fn as_chat(&self) -> Option<Self> {
        match self.endpoint {
            Endpoint::Chat => Some(self.clone()),
            Endpoint::Responses => self.translated(true).ok().map(|(chat, _)| chat),
            _ => None,
        }
    }

    /// `is_current` is for a provider that has kept up with OpenAI's names.
    pub(super) fn translated(&self, is_current: bool) -> Result<(Self, Dropped), Unfit> {
        let get = |name| self.object.get(name);
        let wants_logprobs = get("top_logprobs").is_some_and(|count| count != b"0")
            || get("include").is_some_and(|list| memchr::memmem::find(list, b"logprobs").is_some());
        let obstacle = (UNTRANSLATABLE.into_iter().find(|name| get(name).is_some_and(json::has_content)))
            .or(self.is_background().then_some("background"))
            .or(wants_logprobs.then_some("top_logprobs"));
        if let Some(field) = obstacle {
            return Err(lacks(format_args!("`{field}`")));
        }

        let mut dropped = Dropped::default();
        HARMLESS.into_iter().filter(|name| get(name).is_some()).for_each(|name| dropped.note(name));
        if get("truncation") == Some(b"\"auto\"") {
            dropped.note("truncation");
        }
        let mut reasoning: Members<'_> = self.read("reasoning")?.unwrap_or_default();
        reasoning.retain(|_, value| value.get() != "null");
        let effort = reasoning.remove("effort");
        if reasoning.remove("summary").or(reasoning.remove("generate_summary")).is_some() {
            dropped.note("reasoning.summary");
        }
        if !reasoning.is_empty() {
            return Err(lacks("a setting of `reasoning` other than its effort"));
        }
        let text: Text<'_> = self.read("text")?.unwrap_or_default();
        let tools: Vec<Members<'_>> = self.read("tools")?.unwrap_or_default();
        let tools = tools.into_iter().enumerate().map(tool).collect::<Result<Vec<_>, _>>()?;
        let items = self.items().map_err(|_| unreadable("input"))?;
        let copy = |name| get(name).map(Bytes::copy_from_slice);

        let mut edits: Vec<Edit<'_>> = vec![
            ("messages", Some(messages::write(self.read("instructions")?, &items, is_current)?)),
            ("tools", (!tools.is_empty()).then(|| encode(&tools))),
            ("tool_choice", self.tool_choice()?.filter(|_| !tools.is_empty())),
            ("parallel_tool_calls", copy("parallel_tool_calls").filter(|it| !tools.is_empty() && it != "true")),
        ];
        let renamed = [
            (if is_current { "max_completion_tokens" } else { "max_tokens" }, copy("max_output_tokens")),
            ("reasoning_effort", effort.map(encode)),
            ("verbosity", text.verbosity.map(encode)),
            ("response_format", text.format.map(response_format).transpose()?.flatten()),
        ];
        edits.extend(renamed.into_iter().filter(|(_, value)| value.is_some()));
        edits.extend(UNTRANSLATABLE.iter().chain(&HARMLESS).chain(&CONSUMED).map(|name| (*name, None)));
        let chat = Self::parse(Endpoint::Chat, self.object.splice(&edits).to_vec().into());
        Ok((chat.map_err(|_| unreadable("input"))?, dropped))
    }

    fn tool_choice(&self) -> Result<Option<Bytes>, Unfit> {
        match self.object.get("tool_choice") {
            Some(mode) if mode.starts_with(b"\"") => Ok(Some(Bytes::copy_from_slice(mode))),
            _ => match self.read::<Members<'_>>("tool_choice")? {
                Some(choice) if kind(&choice) == "\"function\"" => Ok(Some(encode(nest("function", choice)))),
                Some(_) => Err(lacks("this kind of `tool_choice`")),
                None => Ok(None),
            },
        }
    }

    fn read<'a, T: Deserialize<'a>>(&'a self, field: &str) -> Result<Option<T>, Unfit> {
        self.object.get(field).map(serde_json::from_slice).transpose().map_err(|_| unreadable(field))
    }
}

fn tool((index, mut tool): (usize, Members<'_>)) -> Result<impl Serialize, Unfit> {
    tool.retain(|name, value| !matches!(value.get(), "null" | "false") && name != "output_schema");
    let is_plain = |name: &String| matches!(&**name, "type" | "name" | "description" | "parameters" | "strict");
    if kind(&tool) != "\"function\"" || !tool.keys().all(is_plain) {
        return Err(lacks(format_args!("`tools[{index}]`, which is not a plain function")));
    }
    Ok(nest("function", tool))
}

fn response_format(format: Members<'_>) -> Result<Option<Bytes>, Unfit> {
    match kind(&format) {
        "\"text\"" => Ok(None),
        "\"json_object\"" => Ok(Some(encode(format))),
        "\"json_schema\"" => Ok(Some(encode(nest("json_schema", format)))),
        _ => Err(lacks("this kind of `text.format`")),
    }
}

/// Responses has an object's members beside its `type`, and chat has them under the type's name.
fn nest<'a>(kind: &'static str, mut members: Members<'a>) -> impl Serialize + use<'a> {
    #[derive(Serialize)]
    struct Nested<'a> {
        r#type: &'static str,
        #[serde(flatten)]
        members: BTreeMap<&'static str, Members<'a>>,
    }
    members.remove("type");
    Nested { r#type: kind, members: BTreeMap::from([(kind, members)]) }
}

fn kind<'a>(members: &Members<'a>) -> &'a str {
    members.get("type").map_or("", |kind| kind.get())
}

pub(super) fn encode(value: impl Serialize) -> Bytes {
    serde_json::to_vec(&value).unwrap_or_default().into()
}

pub(super) fn lacks(what: impl std::fmt::Display) -> Unfit {
    Unfit(format!("speaks only chat, which cannot express {what}"))
}

pub(super) fn unreadable(field: &str) -> Unfit {
    Unfit(format!("speaks only chat, and `{field}` cannot be translated because it is not valid"))
}
