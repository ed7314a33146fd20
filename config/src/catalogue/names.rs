//! What a model is for and who made it, as far as its name tells: the data says neither.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "ModelKind")]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Chat,
    Embedding,
    Completion,
    Moderation,
    Image,
    Speech,
    Transcription,
    Realtime,
    /// Made for one job, such as search, coding agents or reranking.
    Specialist,
}

/// The first row that has a part of the name decides.
const KINDS: [(Kind, &str); 8] = [
    (Kind::Embedding, "embed"),
    (Kind::Transcription, "whisper transcribe"),
    (Kind::Speech, "tts orpheus"),
    (Kind::Realtime, "realtime live voice -sonic audio streaming"),
    (Kind::Image, "image banana"),
    (Kind::Moderation, "moderation guard"),
    (Kind::Completion, "babbage curie davinci turbo-instruct"),
    (Kind::Specialist, "rerank ocr -search deep-research codex computer-use robotics cyber rosalind multi-agent"),
];

/// Each creator, and how a word in the names of its models begins.
const CREATORS: [(&str, &str); 18] = [
    ("openai", "openai chatgpt gpt-3 gpt-4 gpt-5 gpt-6 gpt-oss"),
    ("anthropic", "anthropic claude"),
    ("google", "google gemini gemma"),
    ("deepseek", "deepseek"),
    ("nvidia", "nvidia nemotron"),
    ("meta", "meta llama codellama muse"),
    ("mistral", "mistral mixtral ministral codestral devstral magistral pixtral voxtral"),
    ("xai", "x-ai grok"),
    ("alibaba", "qwen"),
    ("moonshot", "moonshot kimi"),
    ("zai", "z-ai zai glm thudm"),
    ("minimax", "minimax"),
    ("amazon", "amazon"),
    ("microsoft", "microsoft phi- mai- wizardlm"),
    ("cohere", "cohere"),
    ("writer", "writer"),
    ("thinkingmachines", "thinkingmachines inkling"),
    ("nousresearch", "nousresearch"),
];

impl Kind {
    pub const ALL: [Self; 9] = [
        Self::Chat,
        Self::Embedding,
        Self::Completion,
        Self::Moderation,
        Self::Image,
        Self::Speech,
        Self::Transcription,
        Self::Realtime,
        Self::Specialist,
    ];

    pub fn of(model: &str) -> Self {
        let model = model.to_lowercase();
        let named = KINDS.iter().find(|(_, parts)| parts.split(' ').any(|part| model.contains(part)));
        named.map_or(if model == "ada" { Self::Completion } else { Self::Chat }, |(kind, _)| *kind)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Embedding => "embedding",
            Self::Completion => "completion",
            Self::Moderation => "moderation",
            Self::Image => "image",
            Self::Speech => "speech",
            Self::Transcription => "transcription",
            Self::Realtime => "realtime",
            Self::Specialist => "specialist",
        }
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(text));
        found.ok_or_else(|| unknown("kind", text, Self::ALL.map(Self::as_str)))
    }
}

/// `publisher/model` is the publisher's, even if it was tuned from another's model.
pub(super) fn creator(preset: &str, model: &str) -> Option<String> {
    let model =
        model.trim_start_matches("accounts/fireworks/models/").trim_start_matches("accounts/fireworks/routers/");
    let model = model.trim_start_matches('~').to_lowercase();
    let known = |word: &str| {
        let found = CREATORS.iter().find(|(_, starts)| starts.split(' ').any(|start| word.starts_with(start)));
        found.map(|(creator, _)| *creator)
    };
    let creator = match model.split_once('/') {
        Some((publisher, _)) => Some(known(publisher).unwrap_or(publisher)),
        None => model.split('.').find_map(known).or(match preset {
            "openai" | "azure" => Some("openai"),
            _ => None,
        }),
    };
    creator.map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_the_kind_and_the_creator() {
        for (preset, model, kind, made_by) in [
            ("openai", "o4-mini", Kind::Chat, Some("openai")),
            ("azure", "text-embedding-ada-002", Kind::Embedding, Some("openai")),
            ("azure", "phi-4", Kind::Chat, Some("microsoft")),
            ("openai", "gpt-4o-mini-transcribe", Kind::Transcription, Some("openai")),
            ("openai", "gpt-4o-search-preview", Kind::Specialist, Some("openai")),
            ("gemini", "gemini-2.5-flash-image", Kind::Image, Some("google")),
            ("groq", "deepseek-r1-distill-llama-70b", Kind::Chat, Some("deepseek")),
            ("groq", "meta-llama/llama-guard-4-12b", Kind::Moderation, Some("meta")),
            ("together", "NousResearch/Nous-Hermes-Llama2-13b", Kind::Chat, Some("nousresearch")),
            ("together", "Qwen/Qwen3.5-9B", Kind::Chat, Some("alibaba")),
            ("fireworks", "accounts/fireworks/routers/kimi-k3-fast", Kind::Chat, Some("moonshot")),
            ("fireworks", "accounts/fireworks/models/ember-1", Kind::Chat, None),
            ("bedrock", "us.anthropic.claude-opus-5", Kind::Chat, Some("anthropic")),
            ("openrouter", "sao10k/l3-lunaris-8b", Kind::Chat, Some("sao10k")),
        ] {
            assert_eq!((Kind::of(model), creator(preset, model).as_deref()), (kind, made_by), "{model}");
        }
        for kind in Kind::ALL {
            assert_eq!(serde_json::json!(kind), kind.as_str());
        }
    }
}
