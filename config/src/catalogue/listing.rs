//! The catalogue as a list, with each model under a name that its provider's API takes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use genai_prices::{ModelInfo, ProviderInfo};
use policy::{Money, Price};

use super::names::{Kind, creator};
use super::{context_at, id_of, matched_id, price_on, provider_info};
use crate::Provider;

/// One model at one provider.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub preset: &'static str,
    pub model: String,
    /// For people, such as `GPT-5.4 mini`.
    pub name: Option<&'static str>,
    pub creator: Option<String>,
    pub kind: Kind,
    pub context: Option<u64>,
    pub price: Price,
}

impl Entry {
    /// Any name that the catalogue prices, listed or not, such as a dated snapshot.
    pub fn find(preset: &'static str, model: &str, day: SystemTime) -> Option<Self> {
        let context = context_at(id_of(preset)?, model);
        Self::new(preset, model.to_owned(), None, context, day)
    }

    fn new(
        preset: &'static str,
        model: String,
        name: Option<&'static str>,
        context: Option<u64>,
        day: SystemTime,
    ) -> Option<Self> {
        let price = price_on(id_of(preset)?, &model, day)?;
        Some(Self { preset, name, creator: creator(preset, &model), kind: Kind::of(&model), context, price, model })
    }

    /// The cost of three input tokens and one of output, by which lists are ordered.
    pub fn typical_cost(&self) -> Money {
        self.price.base.input.times(3) + self.price.base.output
    }
}

/// Those that take chat completions.
pub fn chat_models(provider: &Provider) -> impl Iterator<Item = String> + use<> {
    listed(provider.preset.name).map(|(model, _)| model).filter(|model| Kind::of(model) == Kind::Chat)
}

/// A preset's priced models. Pricing hundreds takes a moment, and prices change only at midnight, so they are kept.
pub(super) fn entries(preset: &'static str, now: SystemTime) -> Arc<[Entry]> {
    type OfDay = (u64, Arc<[Entry]>);
    static KEPT: Mutex<BTreeMap<&str, OfDay>> = Mutex::new(BTreeMap::new());
    let today = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() / 86_400;
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, entries)) = kept.get(preset).filter(|(day, _)| *day == today) {
        return entries.clone();
    }
    let entry =
        |(model, info): (_, ModelInfo<'static>)| Entry::new(preset, model, info.name(), info.context_window(), now);
    let entries: Arc<[Entry]> = listed(preset).filter_map(entry).collect();
    kept.insert(preset, (today, entries.clone()));
    entries
}

pub(super) fn listed(preset: &'static str) -> impl Iterator<Item = (String, ModelInfo<'static>)> {
    let id = id_of(preset);
    // Azure's data leaves most of OpenAI's models to OpenAI's entries.
    let lists = id.into_iter().chain((preset == "azure").then_some("openai"));
    let mut seen = Vec::new();
    lists.filter_map(provider_info).flat_map(ProviderInfo::models).filter_map(move |info| {
        let model = callable_name(id?, info.id()).filter(|model| is_offered(preset, model) && !seen.contains(model))?;
        seen.extend((preset == "azure").then(|| model.clone()));
        Some((model, info))
    })
}

/// Some ids in the data are only labels. The name that is listed is one that leads back to the same entry.
fn callable_name(provider: &'static str, id: &str) -> Option<String> {
    let names = match provider {
        "fireworks" => ["models", "routers"].map(|folder| format!("accounts/fireworks/{folder}/{id}")),
        "aws" => [id.replace("regional.", "us."), id.replace("regional.", "")],
        _ => [id.to_owned(), format!("{id}-latest")],
    };
    names.into_iter().find(|name| matched_id(provider, name).is_some_and(|matched| matched == id))
}

/// The data also has patterns for fine-tunes, and names that only Vertex AI or OpenRouter takes.
pub(super) fn is_offered(preset: &str, model: &str) -> bool {
    match preset {
        "openai" => !model.contains(':') && !model.contains(".ft-") && !model.contains("gpt-oss"),
        "azure" | "mistral" => !model.contains(':') && !model.contains(".ft-"),
        "gemini" => !model.contains("claude") && !model.ends_with("-maas"),
        "openrouter" => model.contains('/'),
        _ => true,
    }
}
