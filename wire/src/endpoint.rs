//! The inference endpoints of OpenAI's API.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Endpoint {
    #[default]
    Chat,
    Responses,
    Completions,
    Embeddings,
    Moderations,
    ImageGenerations,
    ImageEdits,
    ImageVariations,
    Speech,
    Transcriptions,
    Translations,
}

impl Endpoint {
    pub const ALL: [Self; 11] = [
        Self::Chat,
        Self::Responses,
        Self::Completions,
        Self::Embeddings,
        Self::Moderations,
        Self::ImageGenerations,
        Self::ImageEdits,
        Self::ImageVariations,
        Self::Speech,
        Self::Transcriptions,
        Self::Translations,
    ];

    /// With or without `/v1`, since base URLs are written both ways.
    pub fn at(path: &str) -> Option<Self> {
        let path = path.strip_prefix("/v1").unwrap_or(path).strip_prefix('/')?;
        Self::ALL.into_iter().find(|endpoint| endpoint.path() == path)
    }

    pub const fn url(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Responses => "/v1/responses",
            Self::Completions => "/v1/completions",
            Self::Embeddings => "/v1/embeddings",
            Self::Moderations => "/v1/moderations",
            Self::ImageGenerations => "/v1/images/generations",
            Self::ImageEdits => "/v1/images/edits",
            Self::ImageVariations => "/v1/images/variations",
            Self::Speech => "/v1/audio/speech",
            Self::Transcriptions => "/v1/audio/transcriptions",
            Self::Translations => "/v1/audio/translations",
        }
    }

    /// Below a provider's base URL.
    pub const fn path(self) -> &'static str {
        self.url().split_at("/v1/".len()).1
    }

    /// Whether any chat model could answer it.
    pub fn is_conversation(self) -> bool {
        matches!(self, Self::Chat | Self::Responses)
    }

    /// Whether it answers in words, counted in tokens.
    pub fn makes_text(self) -> bool {
        self.is_conversation() || self == Self::Completions
    }

    pub fn makes_images(self) -> bool {
        matches!(self, Self::ImageGenerations | Self::ImageEdits | Self::ImageVariations)
    }

    pub fn hears_audio(self) -> bool {
        matches!(self, Self::Transcriptions | Self::Translations)
    }

    /// Vectors and moderation scores mean something only for the model that made them, and no grader hears speech.
    pub fn may_change_model(self) -> bool {
        !matches!(self, Self::Embeddings | Self::Moderations | Self::Speech)
    }

    pub fn takes_forms(self) -> bool {
        self.hears_audio() || matches!(self, Self::ImageEdits | Self::ImageVariations)
    }

    /// The same ones as at OpenAI.
    pub fn takes_batches(self) -> bool {
        !self.hears_audio() && !matches!(self, Self::Speech | Self::ImageVariations)
    }

    /// Where `model` is optional, the name that a request without one is counted under. It is not sent.
    pub fn implied_model(self) -> Option<&'static str> {
        match self {
            Self::Moderations => Some("omni-moderation-latest"),
            _ => self.makes_images().then_some("default-image-model"),
        }
    }
}
