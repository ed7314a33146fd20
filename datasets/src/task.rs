//! How an eval turns a row into a chat request.

use std::sync::Arc;

use graders::Case;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::row::{Json, Row, json, list, text};
use crate::template::{self, Template};
use crate::{Item, input};

const MAX_MESSAGES: usize = 256;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "a prompt: text, or a list of messages that each have a `role` and a text `content`")]
pub enum Prompt {
    Text(String),
    Messages(Vec<Message<String>>),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message<Content> {
    role: String,
    content: Content,
}

#[derive(Debug, Default)]
pub struct Task {
    prompt: Option<Prompt>,
    messages: Vec<Message<Template>>,
    /// As it was written: models write an object's keys in the order of its schema.
    output_schema: Option<Json>,
}

impl Task {
    pub fn new(prompt: Option<Prompt>, output_schema: Option<Json>) -> Result<Self, String> {
        let messages = match &prompt {
            None => Vec::new(),
            Some(Prompt::Text(source)) => {
                let content = Template::new(source)?;
                vec![Message { role: if content.is_constant() { "system" } else { "user" }.into(), content }]
            }
            Some(Prompt::Messages(messages)) if !(1..=MAX_MESSAGES).contains(&messages.len()) => {
                return Err(format!("needs from 1 to {MAX_MESSAGES} messages"));
            }
            Some(Prompt::Messages(messages)) => (messages.iter())
                .map(|it| Ok(Message { role: it.role.clone(), content: Template::new(&it.content)? }))
                .collect::<Result<_, String>>()?,
        };
        Ok(Self { prompt, messages, output_schema })
    }

    pub fn prompt(&self) -> Option<&Prompt> {
        self.prompt.as_ref()
    }

    pub fn output_schema(&self) -> Option<&RawValue> {
        self.output_schema.as_deref()
    }

    /// The body of the chat request, without a `model`. A row that is a whole request is sent as it is.
    pub fn request(&self, item: &Item) -> Result<Json, String> {
        let mut request = item.input.as_deref().and_then(Row::parse).unwrap_or_default();
        if request.get("messages").is_none() {
            let messages = self.messages(item, request.0.shift_remove("input"))?;
            request.0.shift_insert(0, "messages".into(), json(&messages));
            if let Some(schema) = self.output_schema.as_ref().filter(|_| request.get("response_format").is_none()) {
                let format = format!(r#"{{"type":"json_schema","json_schema":{{"name":"output","schema":{schema}}}}}"#);
                request.0.insert("response_format".into(), RawValue::from_string(format).map_err(|it| it.to_string())?);
            }
        }
        Ok(json(&request))
    }

    /// The body of a request for an image, whose prompt is what the messages of [`Self::request`] say.
    pub fn image_request(&self, item: &Item) -> Result<Json, String> {
        let mut request = item.input.as_deref().and_then(Row::parse).unwrap_or_default();
        let content = request.0.shift_remove("input");
        if request.get("messages").is_some() || !item.media().is_empty() {
            return Err("an image is made from text alone, and it has `messages` or an attachment".into());
        }
        let said = Vec::from_iter(self.messages(item, content)?.iter().map(|message| text(&message.content)));
        request.0.shift_insert(0, "prompt".into(), json(&said.join("\n\n")));
        Ok(json(&request))
    }

    /// The row as a judge is shown it.
    pub fn case(&self, item: &Item) -> Case {
        let input = item.input.as_deref().and_then(Row::parse).unwrap_or_default();
        let (fields, _) = fields_and_media(item, input.get("input"));
        // A sweep has no row whose request cannot be made.
        Case::new(self.request(item).unwrap_or_default().get().as_bytes()).of_row(template::item(fields))
    }

    fn messages(&self, item: &Item, content: Option<Json>) -> Result<Vec<Message<Json>>, String> {
        let (fields, media) = fields_and_media(item, content.as_deref());
        let render =
            |it: &Message<Template>| Ok(Message { role: it.role.clone(), content: json(&it.content.render(&fields)?) });
        let mut messages = self.messages.iter().map(render).collect::<Result<Vec<_>, String>>()?;

        // A prompt that uses nothing of the row is instructions, and the row follows it.
        if self.messages.iter().all(|message| message.content.is_constant()) {
            let content = content.ok_or_else(|| {
                let names = crate::error::listed(fields.names());
                format!("it has only the fields {names}, so the eval needs a `prompt` such as \"{{{{item.NAME}}}}\"")
            })?;
            messages.push(Message { role: "user".into(), content });
        } else if !media.is_empty() {
            let last = messages.iter_mut().rfind(|message| message.role == "user");
            let last = last.ok_or("its input has media, and the prompt has no user message to carry them")?;
            let words = Row([("type".into(), json("text")), ("text".into(), last.content.clone())].into());
            last.content = json(&[words].into_iter().chain(media).collect::<Vec<_>>());
        }
        Ok(messages)
    }

    /// For a prompt that belongs to the imported file: the row becomes what the prompt makes of it.
    pub(crate) fn apply(&self, item: &mut Item) -> Result<(), String> {
        let is_text = matches!(self.prompt, Some(Prompt::Text(_)));
        let mut request = Row::parse(&self.request(item)?).unwrap_or_default();
        let messages = request.get("messages").and_then(crate::row::parse::<Vec<Message<Json>>>);
        if let Some([only]) = messages.as_deref().filter(|_| is_text) {
            request.0.shift_remove("messages");
            request.0.shift_insert(0, "input".into(), only.content.clone());
        }
        item.input = Some(json(&request));
        Ok(())
    }
}

/// A row's fields, with the text of `content` as `input`, and the other parts of `content`.
fn fields_and_media(item: &Item, content: Option<&RawValue>) -> (Arc<Row>, Vec<Row>) {
    let parts = content.and_then(list).unwrap_or_default();
    let (texts, media): (Vec<Row>, Vec<Row>) =
        parts.iter().filter_map(|part| Row::parse(part)).partition(|part| input::kind(part) == "text");
    let mut fields = item.fields.clone();
    if let Some(content) = content {
        let joined = || json(&texts.iter().filter_map(|it| it.get("text")).map(text).collect::<Vec<_>>().join("\n"));
        fields.0.insert("input".into(), if parts.is_empty() { content.to_owned() } else { joined() });
    }
    (Arc::new(fields), media)
}
