//! A price list as clients see it: for each million tokens, as in the config.

use config::catalogue;
use policy::{Money, Price, Rates};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Price")]
pub(super) struct ShownPrice {
    #[serde(flatten)]
    base: ShownRates,
    /// The highest one that a call's input exceeds prices the whole call.
    tiers: Vec<ShownTier>,
    /// For one image, one second of a recording, or one character of speech.
    per_unit: Money,
    /// The share taken off in a provider's batch.
    batch_discount: Option<f64>,
}

/// For a million tokens of each kind.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Rates")]
struct ShownRates {
    input: Money,
    output: Money,
    cached_input: Money,
    cache_write: Money,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PriceTier")]
struct ShownTier {
    /// Input tokens.
    above: u64,
    price: ShownRates,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct PriceSource {
    /// `config`, or the catalogue's name and release.
    name: &'static str,
    /// The day of that release.
    date: Option<&'static str>,
}

impl PriceSource {
    pub(super) const CONFIG: Self = Self { name: "config", date: None };
    pub(super) const CATALOGUE: Self = Self { name: catalogue::SOURCE, date: Some(catalogue::DATE) };
}

impl From<&Price> for ShownPrice {
    fn from(price: &Price) -> Self {
        let tiers =
            price.tiers.iter().map(|tier| ShownTier { above: tier.above_input_tokens, price: tier.rates.into() });
        let batch_discount = price.batch_discount.map(|discount| f64::from(discount.ppm()) / 1e6);
        Self { base: price.base.into(), tiers: tiers.collect(), per_unit: price.per_unit, batch_discount }
    }
}

impl From<Rates> for ShownRates {
    fn from(rates: Rates) -> Self {
        let [input, output, cached_input, cache_write] =
            [rates.input, rates.output, rates.cached_input, rates.cache_write].map(|rate| rate.times(1_000_000));
        Self { input, output, cached_input, cache_write }
    }
}
