//! Cheaper models that are worth an audition against the one that an app uses.

use std::time::SystemTime;

use super::PRESETS;
use super::listing::{Entry, is_offered};

const OPENAI: &str = "gpt-6.1-sol gpt-6.1-terra gpt-5.4-mini gpt-5.4-nano gpt-6-luna";

/// Each provider's current general-purpose models. The data keeps retired ones too, and its library does not tell
/// them apart, so these are chosen again whenever the catalogue is updated.
const CURRENT: [(&str, &str); 12] = [
    ("openai", OPENAI),
    ("azure", OPENAI),
    ("anthropic", "claude-opus-5-5 claude-sonnet-5-5 claude-haiku-4-5 claude-haiku-5-5"),
    ("gemini", "gemini-3.8-flash gemini-3.5-flash-lite gemini-3.1-flash-lite"),
    ("together", "zai-org/GLM-5.3 deepseek-ai/DeepSeek-V4.1-Flash openai/gpt-oss-120b Qwen/Qwen3.5-9B"),
    ("groq", "qwen/qwen3.8-27b openai/gpt-oss-120b openai/gpt-oss-20b"),
    (
        "fireworks",
        "accounts/fireworks/models/glm-5p3 accounts/fireworks/models/deepseek-v4p1-flash \
         accounts/fireworks/models/gpt-oss-120b accounts/fireworks/models/glm-5p3-flash",
    ),
    ("mistral", "mistral-large-4 mistral-large-2512 mistral-small-2603 ministral-8b-2512"),
    ("deepseek", "deepseek-v4-pro deepseek-flash"),
    ("xai", "grok-4.7 grok-4.3"),
    ("openrouter", "anthropic/claude-haiku-4.5 google/gemini-3.1-flash-lite openai/gpt-5.4-nano openai/gpt-oss-120b"),
    ("bedrock", "mistral.mistral-large-3-675b-instruct openai.gpt-oss-120b-1:0 openai.gpt-oss-20b-1:0"),
];

/// Up to three of a preset's models that cost at most four fifths as much as `incumbent`, and no more for input or
/// for output, dearest first. They span that range, since the dearest is likeliest to pass and the cheapest saves most.
pub fn challengers(incumbent: &Entry, preset: &str, now: SystemTime) -> Vec<Entry> {
    let usual = incumbent.price.base;
    let mut cheaper = current(preset, now);
    cheaper.retain(|entry| {
        let own = entry.price.base;
        own.input <= usual.input
            && own.output <= usual.output
            && entry.typical_cost().times(5) <= incumbent.typical_cost().times(4)
    });
    cheaper.sort_by_key(|entry| std::cmp::Reverse(entry.typical_cost()));
    let ends_and_middle = [0, cheaper.len() / 2, cheaper.len().saturating_sub(1)];
    let picked = cheaper.into_iter().enumerate().filter(|(place, _)| ends_and_middle.contains(place));
    picked.map(|(_, entry)| entry).collect()
}

/// Where a model is offered, if its name is given without a provider. Its creator's own API, if any, is the only one.
pub fn providers_of(model: &str, now: SystemTime) -> Vec<Entry> {
    let presets = PRESETS.into_iter().filter(|(preset, _)| is_offered(preset, model));
    let mut offers = Vec::from_iter(presets.filter_map(|(preset, _)| Entry::find(preset, model, now)));
    let is_creators = |entry: &Entry| {
        let provider = if entry.preset == "gemini" { "google" } else { entry.preset };
        entry.creator.as_deref() == Some(provider) && !model.contains(['/', ':'])
    };
    if offers.iter().any(is_creators) {
        offers.retain(is_creators);
    }
    offers
}

fn current(preset: &str, now: SystemTime) -> Vec<Entry> {
    let Some((preset, models)) = CURRENT.iter().find(|(name, _)| *name == preset) else { return Vec::new() };
    models.split_whitespace().filter_map(|model| Entry::find(preset, model, now)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::{Kind, listing::listed};
    use super::*;

    fn now() -> SystemTime {
        SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1_798_761_600)
    }

    #[test]
    fn every_provider_s_current_models_are_listed_and_priced_chat_models() {
        assert_eq!(CURRENT.map(|(preset, _)| preset), PRESETS.map(|(preset, _)| preset));
        for (preset, models) in CURRENT {
            let names = Vec::from_iter(listed(preset).map(|(model, _)| model));
            for model in models.split_whitespace() {
                let kind = Entry::find(preset, model, now()).map(|entry| entry.kind);
                assert!(kind == Some(Kind::Chat) && names.iter().any(|name| name == model), "{preset}:{model}");
            }
        }
    }

    #[test]
    fn challengers_are_clearly_cheaper_and_span_the_range() {
        let against = |preset, model, at| {
            let found = challengers(&Entry::find(preset, model, now()).unwrap(), at, now());
            Vec::from_iter(found.into_iter().map(|entry| entry.model))
        };
        assert_eq!(against("openai", "gpt-5.4", "openai"), ["gpt-6.1-sol", "gpt-5.4-mini", "gpt-6-luna"]);
        assert_eq!(against("openai", "gpt-4o-mini", "groq"), ["openai/gpt-oss-20b"]);
        assert_eq!(against("openai", "gpt-4o-mini", "openai"), ["gpt-6-luna"]);
        assert_eq!(against("openai", "gpt-5-nano", "openai"), [""; 0]);
    }

    #[test]
    fn a_bare_name_means_its_creator_s_api_or_else_every_host() {
        let at = |model| Vec::from_iter(providers_of(model, now()).into_iter().map(|entry| entry.preset));
        assert_eq!(at("gpt-4o"), ["openai"]);
        assert_eq!(at("claude-sonnet-4-5"), ["anthropic"]);
        assert_eq!(at("gemini-2.5-pro"), ["gemini"]);
        assert_eq!(at("llama-3.3-70b-versatile"), ["groq"]);
        assert_eq!(at("openai/gpt-oss-120b"), ["together", "groq", "openrouter"]);
        assert_eq!(at("nothing"), [""; 0]);
    }
}
