//! What the one pass over a Responses request notes.

use std::sync::Arc;

use jiter::Peek;

use crate::json::{self, Key, Reader, Scan};
use crate::request::Messages;
use crate::responses::Session;
use crate::{Ability, Media};

/// Fields that the gateway acts on, so none may be repeated. `items` is a conversation's name for `input`.
const FIELDS: [(&[&str], &str); 10] = [
    (&["input", "items"], "input"),
    (&["instructions"], "instructions"),
    (&["tools"], "tools"),
    (&["prompt"], "prompt"),
    (&["previous_response_id"], "previous_response_id"),
    (&["conversation"], "conversation"),
    (&["prompt_cache_options"], "prompt_cache_options"),
    (&["background"], "background"),
    (&["store"], "store"),
    (&["text"], "text"),
];
/// They name what belongs to a provider's whole account, and was not made through a response.
const ACCOUNT_RESOURCES: [&str; 6] =
    ["vector_store_ids", "container_id", "container", "skill_id", "video_id", "tunnel_id"];
/// The app's own JSON, and citations, in which an id gives access to nothing.
const OPAQUE: [&str; 6] = ["parameters", "output_schema", "filters", "arguments", "annotations", "results"];
/// Twice the depth of the deepest id in the API.
const MAX_DEPTH: u8 = 12;

#[derive(Clone, Debug, Default)]
pub(in crate::request) struct Turn {
    pub(in crate::request) file_ids: Vec<String>,
    pub(in crate::request) repeated: Option<&'static str>,
    pub(super) account_resource: Option<&'static str>,
    pub(super) has_ids: bool,
    pub(super) session: Option<Arc<Session>>,
    seen: u16,
}

impl Turn {
    /// Gives the size of the field's text, or `None` if the field is not one of these.
    pub(in crate::request) fn scan(
        &mut self,
        name: &[u8],
        value: &mut Reader<'_>,
        messages: &mut Messages,
    ) -> Scan<Option<usize>> {
        let is_it = |(names, _): &(&[&str], _)| names.iter().any(|it| it.as_bytes() == name);
        let Some(position) = FIELDS.iter().position(is_it) else { return Ok(None) };
        let field = FIELDS[position].1;
        self.repeated = self.repeated.or((self.seen & 1 << position != 0).then_some(field));
        self.seen |= 1 << position;
        let span = value.visit(|value| match field {
            "input" | "instructions" if value.skip_prose() => Ok(()),
            "input" => value.items(|item| self.scan_item(item, messages)),
            "prompt" if value.peek()? != Peek::Null => {
                self.account_resource = Some("prompt");
                self.walk(value, messages, MAX_DEPTH)
            }
            "tools" => self.walk(value, messages, MAX_DEPTH),
            _ => Ok(()),
        })?;
        if field == "instructions" {
            messages.instructions.insert(0, span.clone());
        }
        Ok(Some(if matches!(field, "input" | "instructions" | "tools") { span.len() } else { 0 }))
    }

    fn scan_item(&mut self, item: &mut Reader<'_>, messages: &mut Messages) -> Scan {
        let (mut instructs, mut content) = (false, None);
        item.members(|value, key| {
            if key.spelling == b"role" {
                instructs = matches!(value.raw()?, b"\"system\"" | b"\"developer\"");
            } else if key.is("content") {
                content = Some(value.visit(|content| self.walk(content, messages, MAX_DEPTH))?);
            } else if key.is("id") || key.is("encrypted_content") || key.is("approval_request_id") {
                self.has_ids = true;
            } else {
                self.scan_member(value, key, messages, MAX_DEPTH)?;
            }
            Ok(())
        })?;
        messages.instructions.extend(content.filter(|_| instructs));
        Ok(())
    }

    fn walk(&mut self, value: &mut Reader<'_>, messages: &mut Messages, depth: u8) -> Scan {
        if value.skip_prose() || depth == 0 {
            return Ok(());
        }
        match value.peek()? {
            Peek::Array => value.items(|item| self.walk(item, messages, depth - 1)),
            Peek::Object => value.members(|value, key| self.scan_member(value, key, messages, depth - 1)),
            _ => Ok(()),
        }
    }

    fn scan_member(&mut self, value: &mut Reader<'_>, key: Key<'_>, messages: &mut Messages, depth: u8) -> Scan {
        if value.peek()? == Peek::Null || OPAQUE.iter().any(|name| key.spelling == name.as_bytes()) {
            return Ok(());
        }
        if key.is("file_ids") {
            return value.items(|id| id.raw().map(|id| self.file_ids.extend(json::text(id).map(Into::into))));
        }
        if key.is("file_id") || matches!(key.spelling, b"image_url" | b"file_data" | b"file_url") {
            let attachment = value.prose()?;
            messages.attachments += 1;
            let media = if key.spelling == b"image_url" { Media::Image } else { Media::Document };
            if !key.is("file_id") {
                messages.media = messages.media.with(Ability::Input(media));
            }
            messages.attachment_bytes += attachment.len();
            self.file_ids.extend(key.is("file_id").then(|| json::text(attachment)).flatten().map(Into::into));
            return Ok(());
        }
        // A `container` that is an object asks for a new one.
        if value.peek()? != Peek::Object {
            self.account_resource = self.account_resource.or(ACCOUNT_RESOURCES.into_iter().find(|name| key.is(name)));
        }
        self.walk(value, messages, depth)
    }
}
