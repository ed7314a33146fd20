//! What a span says, in the GenAI semantic conventions where they have a name for it. Never a prompt or an answer.

use std::sync::Arc;

use opentelemetry::KeyValue;
use routing::Account;
use upstream::{Lane, Outcome, Receipt};
use wire::Endpoint;

/// Clients choose the names of pass-through models.
const MAX_NAME_CHARS: usize = 256;

pub(super) fn served(account: &Account, lane: &Arc<Lane>) -> Vec<KeyValue> {
    let mut attributes = vec![
        KeyValue::new("lanekeeper.org", account.caller.org.name.clone()),
        KeyValue::new("lanekeeper.lane", format!("{:.MAX_NAME_CHARS$}", lane.key)),
        KeyValue::new("lanekeeper.gate", account.promise.gate(lane).as_str()),
    ];
    attributes.extend(account.caller.name().map(|name| KeyValue::new("lanekeeper.key", name.to_owned())));
    attributes.extend(account.route.as_ref().map(|route| KeyValue::new("lanekeeper.route", route.config.name.clone())));
    attributes
}

/// The conventions name no operation for moderation or audio.
pub(super) fn operation(route: &'static str) -> &'static str {
    match Endpoint::at(route).unwrap_or_default() {
        Endpoint::Chat | Endpoint::Responses => "chat",
        Endpoint::Completions => "text_completion",
        endpoint if endpoint.makes_images() => "generate_content",
        endpoint => endpoint.path(),
    }
}

pub(super) fn call(
    operation: &'static str,
    Receipt { lane, outcome, usage, estimated, cost, .. }: &Receipt,
) -> Vec<KeyValue> {
    let provider = &lane.provider.config;
    let default_port = if provider.base_url.scheme_str() == Some("https") { 443 } else { 80 };
    let mut attributes = vec![
        KeyValue::new("gen_ai.operation.name", operation),
        KeyValue::new("gen_ai.provider.name", provider_name(provider).to_owned()),
        KeyValue::new("gen_ai.request.model", model(lane)),
        KeyValue::new("server.address", provider.base_url.host().unwrap_or_default().to_owned()),
        KeyValue::new("server.port", i64::from(provider.base_url.port_u16().unwrap_or(default_port))),
    ];
    let tokens = [
        ("gen_ai.usage.input_tokens", usage.input),
        ("gen_ai.usage.output_tokens", usage.output),
        ("gen_ai.usage.cache_read.input_tokens", usage.cached),
        ("gen_ai.usage.cache_write.input_tokens", usage.cache_write),
        ("gen_ai.usage.reasoning.output_tokens", usage.reasoning),
    ];
    let used = tokens.into_iter().filter(|(_, count)| *count > 0);
    attributes.extend(used.map(|(name, count)| KeyValue::new(name, i64::try_from(count).unwrap_or(i64::MAX))));
    attributes.extend(estimated.then(|| KeyValue::new("lanekeeper.usage_estimated", true)));
    attributes.extend(cost.map(|cost| KeyValue::new("lanekeeper.cost_usd", cost.dollars())));
    if let Outcome::Failed(_, status) = outcome {
        attributes.push(KeyValue::new("lanekeeper.status", i64::from(status.as_u16())));
    }
    attributes
}

pub(super) fn model(lane: &Lane) -> String {
    let unlisted = || lane.key.split_once(':').map_or("", |(_, model)| model);
    format!("{:.MAX_NAME_CHARS$}", lane.config.as_ref().map_or_else(unlisted, |lane| &*lane.model))
}

/// The conventions' own name for a provider, where they have one.
fn provider_name(provider: &config::Provider) -> &str {
    match provider.preset.name {
        "gemini" => "gcp.gemini",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        "openai-compatible" => &provider.name,
        preset => preset,
    }
}
