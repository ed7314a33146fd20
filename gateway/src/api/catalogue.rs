//! `GET /v1/lanes?catalogue=true`: the models that the bundled catalogue prices.

use std::fmt::Display;
use std::str::FromStr;
use std::time::SystemTime;

use config::catalogue::{Entry, Kind, Search, Tokens};
use policy::Money;
use routing::Caller;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::Api;
use super::price::{PriceSource, ShownPrice};
use crate::error::ApiError;

const MAX_SEARCH_BYTES: usize = 1000;

/// A parameter with no value, as a blank field of a form sends, is not set.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Filter {
    /// Search the catalogue, in place of listing the configured lanes. The other parameters need it.
    pub(super) catalogue: bool,
    /// Words that must each be in the model's provider, name or creator.
    search: String,
    /// A preset, or the name of a configured provider.
    provider: String,
    creator: String,
    #[serde(deserialize_with = "unless_blank")]
    kind: Option<Kind>,
    /// In tokens, such as `128000`, `128k` or `1m`.
    #[serde(deserialize_with = "unless_blank")]
    #[schemars(with = "Option<String>")]
    min_context: Option<Tokens>,
    /// In US dollars for a million input tokens.
    #[serde(deserialize_with = "unless_blank")]
    #[schemars(with = "Option<f64>")]
    max_price: Option<Money>,
    /// In US dollars for a million output tokens.
    #[serde(deserialize_with = "unless_blank")]
    #[schemars(with = "Option<f64>")]
    max_output_price: Option<Money>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Catalogue {
    object: &'static str,
    source: PriceSource,
    /// Cheapest first, for three input tokens to each of output.
    data: Vec<CatalogueEntry>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CatalogueEntry {
    object: &'static str,
    lane_key: String,
    /// The configured provider that has this preset, or else the preset.
    provider: String,
    preset: &'static str,
    /// Whether `lane_key` can be called as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    provider_configured: Option<bool>,
    model: String,
    name: Option<&'static str>,
    creator: Option<String>,
    kind: Kind,
    /// In tokens.
    context: Option<u64>,
    price: ShownPrice,
}

pub(super) async fn search(api: &Api, caller: &Caller, filter: Filter) -> Result<Catalogue, ApiError> {
    let Filter { search: text, provider, creator, kind, min_context, max_price, max_output_price, .. } = filter;
    if text.len() > MAX_SEARCH_BYTES {
        return Err(ApiError::invalid("search", format!("`search` is over {MAX_SEARCH_BYTES} bytes.")));
    }
    let snapshot = api.jobs.snapshot.load_full();
    let providers = &snapshot.config.providers;
    let named = providers.get(&*provider);
    if named.is_some_and(|provider| !config::catalogue::covers(provider)) {
        return Ok(Catalogue::new(Vec::new()));
    }
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    let preset = named.map(|provider| provider.preset.name.to_owned()).or(given(provider));
    let search = Search { text, preset, creator: given(creator), kind, min_context, max_price, max_output_price };
    let found = tokio::task::spawn_blocking(move || search.run(SystemTime::now())).await;
    let found = found.map_err(|_| batches::Error::Stopping)?.map_err(|error| ApiError::invalid(error.field, &error))?;

    let offers = |entry: &Entry| {
        let hosts = providers.values().filter(|it| it.preset.name == entry.preset);
        let hosts = hosts.filter(|it| named.is_none_or(|named| named.name == it.name));
        let offers = Vec::from_iter(hosts.map(|host| CatalogueEntry::new(entry, &host.name, Some(true))));
        if offers.is_empty() { vec![CatalogueEntry::new(entry, entry.preset, Some(false))] } else { offers }
    };
    Ok(Catalogue::new(found.iter().flat_map(offers).filter(|offer| caller.may_use(&offer.lane_key)).collect()))
}

impl Catalogue {
    pub(crate) fn new(data: Vec<CatalogueEntry>) -> Self {
        Self { object: "list", source: PriceSource::CATALOGUE, data }
    }
}

impl CatalogueEntry {
    pub(crate) fn new(entry: &Entry, provider: &str, provider_configured: Option<bool>) -> Self {
        Self {
            object: "catalogue.entry",
            lane_key: format!("{provider}:{}", entry.model),
            provider: provider.to_owned(),
            preset: entry.preset,
            provider_configured,
            model: entry.model.clone(),
            name: entry.name,
            creator: entry.creator.clone(),
            kind: entry.kind,
            context: entry.context,
            price: (&entry.price).into(),
        }
    }
}

fn unless_blank<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(text: D) -> Result<Option<T>, D::Error> {
    let text = String::deserialize(text)?;
    Some(text.trim()).filter(|text| !text.is_empty()).map(T::from_str).transpose().map_err(serde::de::Error::custom)
}
