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
    /// From a content part's `type`.
    pub fn of_part(kind: &str) -> Option<Self> {
        match kind {
            "image_url" => Some(Self::Image),
            "file" | "document_url" => Some(Self::Document),
            "input_audio" | "audio_url" => Some(Self::Audio),
            "video_url" => Some(Self::Video),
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
