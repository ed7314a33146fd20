//! The APIs that a client and its provider speak.

use bytes::Bytes;
use lanekeeper_benches::{
    bodies,
    chat::{self, Prompts},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Api {
    Chat,
    Responses,
    /// Responses, to a provider that has only chat.
    Translated,
    /// Chat, to Anthropic.
    Anthropic,
    Embeddings,
}

impl Api {
    /// What the lane's provider sends.
    pub(crate) fn reply(self) -> Bytes {
        match self {
            Self::Chat | Self::Translated => chat::completion(),
            Self::Responses => chat::response(),
            Self::Anthropic => chat::anthropic_message(),
            Self::Embeddings => bodies::vectors(6).into(),
        }
    }

    pub(crate) fn reference_reply(self) -> Bytes {
        if self == Self::Responses { chat::response() } else { chat::completion() }
    }

    /// What an answer has once Lanekeeper has rewritten it, and its original does not.
    pub(crate) fn mark_of_rewriting(self) -> Option<&'static str> {
        match self {
            Self::Responses => Some("_lk1_"),
            Self::Translated => Some("output_text"),
            Self::Anthropic => Some("chat.completion"),
            Self::Chat | Self::Embeddings => None,
        }
    }

    pub(crate) fn config(self) -> Option<&'static str> {
        match self {
            Self::Translated => Some("providers.cheap.responses = false"),
            Self::Anthropic => Some("providers.cheap.preset = 'anthropic'"),
            Self::Chat | Self::Responses | Self::Embeddings => None,
        }
    }

    /// The requests that get the cheap lane admitted. Embeddings are never gated.
    pub(crate) fn audition(self) -> Option<Prompts> {
        match self {
            Self::Responses => Some(bodies::responses(1024)),
            Self::Chat | Self::Translated | Self::Anthropic => Some(Prompts::new(1024, false)),
            Self::Embeddings => None,
        }
    }
}
