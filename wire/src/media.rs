//! What a message can hold besides text.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Media {
    Image,
    Document,
    Audio,
    Video,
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
