//! What a call costs.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Money;

/// Anthropic, the only provider to report such writes, charges this many times the input rate for them.
const HOUR_WRITE_FACTOR: u64 = 2;

/// The tokens of one call, or a sum of calls. Stored as a list, in the order of its fields.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 9]", into = "[u64; 9]")]
pub struct Usage {
    /// All input, including `cached` and `cache_write`.
    pub input: u64,
    pub cached: u64,
    pub cache_write: u64,
    /// All output, including `reasoning`.
    pub output: u64,
    pub reasoning: u64,
    /// The audio or image tokens among `input` and `output`, which some models price apart.
    pub media_input: u64,
    pub media_output: u64,
    /// Images made, seconds of audio heard, or characters spoken.
    pub units: u64,
    /// Those among `cache_write` that are kept for an hour.
    pub cache_write_1h: u64,
}

impl Usage {
    /// Of one call, when this is the sum of so many.
    pub fn mean(self, calls: u64) -> Self {
        <[u64; 9]>::from(self).map(|count| count / calls.max(1)).into()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
        self.media_input = self.media_input.saturating_add(other.media_input);
        self.media_output = self.media_output.saturating_add(other.media_output);
        self.units = self.units.saturating_add(other.units);
        self.cache_write_1h = self.cache_write_1h.saturating_add(other.cache_write_1h);
    }
}

impl From<[u64; 9]> for Usage {
    fn from(
        [input, cached, cache_write, output, reasoning, media_input, media_output, units, cache_write_1h]: [u64; 9],
    ) -> Self {
        Self { input, cached, cache_write, output, reasoning, media_input, media_output, units, cache_write_1h }
    }
}

impl From<Usage> for [u64; 9] {
    fn from(
        Usage { input, cached, cache_write, output, reasoning, media_input, media_output, units, cache_write_1h }: Usage,
    ) -> Self {
        [input, cached, cache_write, output, reasoning, media_input, media_output, units, cache_write_1h]
    }
}

/// The price of one token of each kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rates {
    pub input: Money,
    pub output: Money,
    pub cached_input: Money,
    pub cache_write: Money,
}

/// Rates that apply to the whole of a call whose input is longer than a threshold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tier {
    pub above_input_tokens: u64,
    pub rates: Rates,
}

/// A lane's price list. Tiers may come in any order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Price {
    pub base: Rates,
    pub tiers: Vec<Tier>,
    pub batch_discount: Option<Discount>,
    /// For audio or image tokens. `None` means the rate for text.
    pub media_input: Option<Money>,
    pub media_output: Option<Money>,
    pub per_unit: Money,
}

impl Price {
    /// The cost of one call, before any batch discount. Each input token is billed once, whatever the provider reports.
    pub fn cost(&self, usage: &Usage) -> Money {
        let reached = self.tiers.iter().filter(|tier| usage.input > tier.above_input_tokens);
        let rates = reached.max_by_key(|tier| tier.above_input_tokens).map_or(&self.base, |tier| &tier.rates);
        let cached = usage.cached.min(usage.input);
        let written = usage.cache_write.min(usage.input - cached);
        let for_an_hour = usage.cache_write_1h.min(written);
        let (heard, made) =
            (usage.media_input.min(usage.input - cached - written), usage.media_output.min(usage.output));
        rates.input.times(usage.input - cached - written - heard)
            + rates.cached_input.times(cached)
            + rates.cache_write.times(written - for_an_hour)
            + rates.input.times(for_an_hour).times(HOUR_WRITE_FACTOR)
            + self.media_input.unwrap_or(rates.input).times(heard)
            + rates.output.times(usage.output - made)
            + self.media_output.unwrap_or(rates.output).times(made)
            + self.per_unit.times(usage.units)
    }

    /// Whether the usage counts what this price charges for. If it does not, the cost is unknown, not zero.
    pub fn is_measured_by(&self, usage: &Usage) -> bool {
        let (by_token, by_unit) = (self.base != Rates::default(), self.per_unit != Money::ZERO);
        (by_token && usage.input.max(usage.output) > 0) || (by_unit && usage.units > 0) || !(by_token || by_unit)
    }

    /// With every rate reduced, for comparing lanes. A bill applies the discount to each call's cost instead.
    pub fn less(mut self, discount: Option<Discount>) -> Self {
        let rates = self.tiers.iter_mut().map(|tier| &mut tier.rates).chain([&mut self.base]);
        let rates = rates.flat_map(|it| [&mut it.input, &mut it.output, &mut it.cached_input, &mut it.cache_write]);
        for rate in rates.chain(&mut self.media_input).chain(&mut self.media_output).chain([&mut self.per_unit]) {
            *rate = discount.map_or(*rate, |discount| discount.apply(*rate));
        }
        self
    }
}

/// A share taken off a price, in parts per million.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Discount(u32);

impl Discount {
    const WHOLE: u32 = 1_000_000;

    /// `None` above 1,000,000.
    pub const fn from_ppm(ppm: u32) -> Option<Self> {
        if ppm <= Self::WHOLE { Some(Self(ppm)) } else { None }
    }

    pub const fn ppm(self) -> u32 {
        self.0
    }

    /// What is left to pay, rounded towards zero.
    pub fn apply(self, amount: Money) -> Money {
        let (whole, kept) = (i128::from(Self::WHOLE), i128::from(Self::WHOLE - self.0));
        Money::from_femto(amount.femto() / whole * kept + amount.femto() % whole * kept / whole)
    }
}
