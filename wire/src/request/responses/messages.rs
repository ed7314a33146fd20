//! The items of an input as chat messages.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::to_chat::{encode, lacks, unreadable};
use crate::Unfit;
use crate::responses::Item;

type Raw<'a> = &'a RawValue;

#[derive(Deserialize)]
struct Given<'a> {
    role: Option<String>,
    #[serde(borrow)]
    content: Option<Raw<'a>>,
    call_id: Option<String>,
    name: Option<Raw<'a>>,
    arguments: Option<Raw<'a>>,
    output: Option<Raw<'a>>,
}

#[derive(Deserialize)]
struct GivenPart<'a> {
    r#type: String,
    #[serde(borrow)]
    text: Option<Raw<'a>>,
    refusal: Option<Raw<'a>>,
    image_url: Option<Raw<'a>>,
    detail: Option<Raw<'a>>,
    file_id: Option<Raw<'a>>,
    file_data: Option<Raw<'a>>,
    filename: Option<Raw<'a>>,
    input_audio: Option<Raw<'a>>,
}

#[derive(Default, Serialize)]
struct Message<'a> {
    role: &'static str,
    content: Option<Content<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<String>,
    #[serde(flatten)]
    carried: Map<String, Value>,
}

/// Text alone is sent as one string, which every provider takes.
enum Content<'a> {
    Text(Vec<Raw<'a>>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: Raw<'a> },
    ImageUrl { image_url: Image<'a> },
    File { file: File<'a> },
    InputAudio { input_audio: Raw<'a> },
}

#[derive(Serialize)]
struct Image<'a> {
    url: Raw<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Raw<'a>>,
}

#[derive(Serialize)]
struct File<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    file_id: Option<Raw<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file_data: Option<Raw<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    filename: Option<Raw<'a>>,
}

#[derive(Serialize)]
struct ToolCall<'a> {
    id: String,
    r#type: &'static str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Raw<'a>,
    arguments: Raw<'a>,
}

pub(super) fn write(instructions: Option<Raw<'_>>, items: &[Item], has_developer: bool) -> Result<Bytes, Unfit> {
    let mut messages = Vec::new();
    if let Some(instructions) = instructions.filter(|text| text.get() != "\"\"") {
        let content = Content::read(instructions, "instructions")?;
        messages.push(Message { role: "system", content: Some(content), ..Message::default() });
    }
    for (index, item) in items.iter().enumerate() {
        add(&mut messages, item, &format!("input[{index}]"), has_developer)?;
    }
    Ok(encode(messages))
}

/// The text and the calls of one answer are separate items, and one message.
fn add<'a>(messages: &mut Vec<Message<'a>>, item: &'a Item, field: &str, has_developer: bool) -> Result<(), Unfit> {
    let invalid = || unreadable(field);
    let given: Given<'a> = serde_json::from_slice(item.json()).map_err(|_| invalid())?;
    let answer = messages.last_mut().filter(|last| last.role == "assistant");
    match item.kind() {
        "message" => {
            let content = Content::read(given.content.ok_or_else(invalid)?, field)?;
            let role = match given.role.as_deref() {
                Some("user") => "user",
                Some("assistant") => "assistant",
                Some("developer") if has_developer => "developer",
                Some("system" | "developer") => "system",
                _ => return Err(invalid()),
            };
            match (answer.filter(|_| role == "assistant"), content) {
                (Some(Message { content: Some(Content::Text(all)), .. }), Content::Text(more)) => all.extend(more),
                (Some(Message { content: none @ None, .. }), content) => *none = Some(content),
                (_, content) => messages.push(Message { role, content: Some(content), ..Message::default() }),
            }
        }
        "function_call" => {
            let (id, (name, arguments)) = given.call_id.zip(given.name.zip(given.arguments)).ok_or_else(invalid)?;
            let call = ToolCall { id, r#type: "function", function: Function { name, arguments }, extra_content: None };
            match answer {
                Some(answer) => answer.tool_calls.push(call),
                None => messages.push(Message { role: "assistant", tool_calls: vec![call], ..Message::default() }),
            }
        }
        "function_call_output" => {
            let (id, output) = given.call_id.zip(given.output).ok_or_else(invalid)?;
            let content @ Content::Text(_) = Content::read(output, field)? else {
                return Err(lacks(format_args!("`{field}`, a tool's result that is not text")));
            };
            messages.push(Message {
                role: "tool",
                content: Some(content),
                tool_call_id: Some(id),
                ..Message::default()
            });
        }
        "reasoning" if item.is_translated_reasoning() || item.mentions().next().is_none() => {
            if let Some((answer, mut carried)) = answer.zip(item.carried()) {
                for call in &mut answer.tool_calls {
                    call.extra_content = carried.extra_content.remove(&call.id);
                }
                answer.carried = carried.message;
            }
        }
        "reasoning" | "compaction" | "item_reference" => {
            return Err(lacks(format_args!("`{field}`, which a provider holds")));
        }
        _ => return Err(lacks(format_args!("the kind of item in `{field}`"))),
    }
    Ok(())
}

impl<'a> Content<'a> {
    fn read(json: Raw<'a>, field: &str) -> Result<Self, Unfit> {
        if is_text(json) {
            return Ok(Self::Text(vec![json]));
        }
        let given: Vec<GivenPart<'a>> = serde_json::from_str(json.get()).map_err(|_| unreadable(field))?;
        let parts: Vec<_> = given.into_iter().map(|part| Part::read(part, field)).collect::<Result<_, _>>()?;
        let texts = parts.iter().map(|part| if let Part::Text { text } = part { Some(*text) } else { None });
        Ok(texts.collect::<Option<_>>().map_or(Self::Parts(parts), Self::Text))
    }
}

impl<'a> Part<'a> {
    fn read(given: GivenPart<'a>, field: &str) -> Result<Self, Unfit> {
        let GivenPart { file_id, file_data, filename, .. } = given;
        match (given.r#type.as_str(), given.image_url, given.input_audio) {
            ("input_text" | "output_text" | "text" | "refusal", ..) => {
                let text = given.text.or(given.refusal).filter(|text| is_text(text));
                Ok(Self::Text { text: text.ok_or_else(|| unreadable(field))? })
            }
            ("input_image", Some(url), _) => Ok(Self::ImageUrl {
                image_url: Image { url, detail: given.detail.filter(|it| it.get() != "\"auto\"") },
            }),
            ("input_image", ..) => Err(lacks(format_args!("`{field}`, an image given by its file id"))),
            ("input_file", ..) if file_id.or(file_data).is_some() => {
                Ok(Self::File { file: File { file_id, file_data, filename } })
            }
            ("input_file", ..) => Err(lacks(format_args!("`{field}`, a file given by its URL"))),
            ("input_audio", _, Some(input_audio)) => Ok(Self::InputAudio { input_audio }),
            _ => Err(lacks(format_args!("the kind of content in `{field}`"))),
        }
    }
}

impl Serialize for Content<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Parts(parts) => parts.serialize(serializer),
            Self::Text(texts) if texts.len() == 1 => texts[0].serialize(serializer),
            Self::Text(texts) => {
                let spellings: Vec<_> = texts.iter().map(|text| &text.get()[1..text.get().len() - 1]).collect();
                let joined = RawValue::from_string(format!("\"{}\"", spellings.join("\\n")));
                joined.map_err(serde::ser::Error::custom)?.serialize(serializer)
            }
        }
    }
}

fn is_text(json: Raw<'_>) -> bool {
    json.get().starts_with('"')
}
