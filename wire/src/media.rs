//! What a message can hold besides text.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    Image,
    Document,
    Audio,
    Video,
}

/// An image or a video in an answer.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Attachment {
    pub kind: Media,
    /// On the web, or a data URL. The gateway never fetches it.
    pub url: Arc<str>,
}

impl Attachment {
    /// `None` for any other scheme, such as `file:`, which a judge's server might read.
    pub fn new(kind: Media, url: &str) -> Option<Self> {
        let scheme = url.split_once(':')?.0;
        let is_safe = ["https", "http", "data"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
        is_safe.then(|| Self { kind, url: url.into() })
    }

    /// An image in Base64, whose first bytes say what it is.
    pub(crate) fn encoded_image(base64: &str) -> Option<Self> {
        let formats = [("iVBOR", "png"), ("/9j/", "jpeg"), ("UklGR", "webp"), ("R0lGO", "gif")];
        let format = formats.iter().find(|(start, _)| base64.starts_with(start)).map_or("png", |(_, name)| name);
        (!base64.is_empty())
            .then(|| Self { kind: Media::Image, url: format!("data:image/{format};base64,{base64}").into() })
    }

    /// The `image_url` and `video_url` parts of a JSON list. Anything else has none.
    pub fn all_in(parts: &[u8]) -> Vec<Self> {
        let parts: Option<Vec<Value>> = parts.starts_with(b"[").then(|| serde_json::from_slice(parts).ok()).flatten();
        let read = |part: &Value| {
            let name = part["type"].as_str()?;
            let kind = Media::of_part(name.as_bytes()).filter(|kind| matches!(kind, Media::Image | Media::Video))?;
            Self::new(kind, part[name].as_str().or(part[name]["url"].as_str())?)
        };
        parts.iter().flatten().filter_map(read).collect()
    }

    /// As a content part of a chat request.
    pub fn part(&self) -> Value {
        let name = format!("{}_url", self.kind.as_str());
        json!({ "type": name, &name: { "url": self.url } })
    }
}

impl Media {
    pub const ALL: [Self; 4] = [Self::Image, Self::Document, Self::Audio, Self::Video];

    /// From a content part's `type`, which is also the name of the member that holds it.
    pub fn of_part(kind: &[u8]) -> Option<Self> {
        match kind {
            b"image_url" => Some(Self::Image),
            b"file" | b"document_url" => Some(Self::Document),
            b"input_audio" | b"audio_url" => Some(Self::Audio),
            b"video_url" => Some(Self::Video),
            _ => None,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Document => "document",
            Self::Audio => "audio",
            Self::Video => "video",
        }
    }
}
