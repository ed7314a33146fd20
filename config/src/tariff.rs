//! A lane's price at each service tier.

use policy::{Money, Price, Rates};
use wire::ServiceTier;

use crate::{Provider, catalogue};

/// What is given about a lane's prices. The rest follows from the catalogue, or from the standard price.
#[derive(Debug, Clone, Default)]
pub struct Tariff {
    pub standard: Price,
    /// Whether `standard` is the catalogue's. A lane's own price replaces the catalogue's at every tier.
    pub is_listed: bool,
    /// The one that the lane's `params` ask for.
    pub tier: ServiceTier,
    pub flex: Option<Price>,
    pub priority: Option<Price>,
}

#[derive(Debug, Clone)]
pub struct TierPrice {
    pub price: Price,
    /// Neither the config nor the catalogue has it.
    pub is_guess: bool,
}

impl Tariff {
    pub fn listed(standard: Price) -> Self {
        Self { standard, is_listed: true, ..Self::default() }
    }

    /// It may ask the catalogue: keep the result.
    pub fn at(&self, tier: ServiceTier, provider: &Provider, model: &str) -> TierPrice {
        let given = match tier {
            ServiceTier::Standard => Some(&self.standard),
            ServiceTier::Flex => self.flex.as_ref(),
            ServiceTier::Priority => self.priority.as_ref(),
        };
        // The catalogue answers with the standard rates for a tier that it does not know.
        let listed = || catalogue::price_at(provider, model, tier).filter(|price| price.base != self.standard.base);
        if let Some(price) = given.cloned().or_else(|| self.is_listed.then(listed).flatten()) {
            return TierPrice { price, is_guess: false };
        }
        if tier == ServiceTier::Priority {
            return TierPrice { price: doubled(self.standard.clone()), is_guess: true };
        }
        let discount = self.standard.batch_discount.or_else(|| provider.preset.batch_api?.discount);
        let price = self.standard.clone().less(discount.filter(|_| provider.preset.dialect.discounts_flex));
        TierPrice { price, is_guess: false }
    }
}

/// About what OpenAI charges for priority.
fn doubled(mut price: Price) -> Price {
    for rates in price.tiers.iter_mut().map(|tier| &mut tier.rates).chain([&mut price.base]) {
        let Rates { input, output, cached_input, cache_write } = rates;
        [input, output, cached_input, cache_write].into_iter().for_each(|rate| *rate = Money::times(*rate, 2));
    }
    price
}
