//! List prices for hosted models, from Pydantic's `genai-prices`.
//!
//! That crate gives the cost of a call, not its rates, so rates are read off calls made of one kind of token, and
//! long-context tiers are found by bisection. Its data is decoded on first use, and only for a provider that it covers.

mod challengers;
mod listing;
mod names;
mod search;

use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, ProviderInfo, Usage, UsageKey};
use policy::{Discount, Money, Price, Rates, Tier};
use wire::ServiceTier;

use crate::Provider;
pub use challengers::{challengers, providers_of};
pub use listing::{Entry, chat_models};
pub use names::Kind;
pub use search::{Search, Tokens, UnknownName};

/// Where the prices come from, and the day on which that release was published.
pub const SOURCE: &str = "genai-prices 0.2.1";
pub const DATE: &str = "2026-10-30";

/// Each preset that has list prices, and its id in the data. They are named one by one, because the library's own
/// matching would take `openai-compatible` for OpenAI.
const PRESETS: [(&str, &str); 12] = [
    ("openai", "openai"),
    ("azure", "azure"),
    ("anthropic", "anthropic"),
    ("gemini", "google"),
    ("together", "together"),
    ("groq", "groq"),
    ("fireworks", "fireworks"),
    ("mistral", "mistral"),
    ("deepseek", "deepseek"),
    ("xai", "x-ai"),
    ("openrouter", "openrouter"),
    ("bedrock", "aws"),
];

/// Above every model's context window.
const LONGEST_INPUT: u64 = 1 << 24;

/// Today's list price, by the provider's preset. `None` means unknown, which is never the same as free.
///
/// It takes up to a few milliseconds, and longer the first time: keep the result.
pub fn price(provider: &Provider, model: &str) -> Option<Price> {
    price_on(catalogue_id(provider)?, model, SystemTime::now())
}

/// The standard price, if the catalogue does not list the tier.
pub(crate) fn price_at(provider: &Provider, model: &str, tier: ServiceTier) -> Option<Price> {
    tier_price_on(catalogue_id(provider)?, model, tier, SystemTime::now())
}

/// How many tokens a model takes, input and output together. `None` means that the catalogue does not say.
pub fn context(provider: &Provider, model: &str) -> Option<u64> {
    context_at(catalogue_id(provider)?, model)
}

/// The presets that have list prices.
pub fn presets() -> [&'static str; PRESETS.len()] {
    PRESETS.map(|(preset, _)| preset)
}

pub fn covers(provider: &Provider) -> bool {
    catalogue_id(provider).is_some()
}

/// The models that the catalogue lists for a provider.
pub(crate) fn models(provider: &Provider) -> Vec<String> {
    listing::listed(provider.preset.name).map(|(model, _)| model).collect()
}

fn catalogue_id(provider: &Provider) -> Option<&'static str> {
    id_of(provider.preset.name)
}

fn id_of(preset: &str) -> Option<&'static str> {
    PRESETS.iter().find_map(|(name, id)| (*name == preset).then_some(*id))
}

fn provider_info(id: &str) -> Option<ProviderInfo<'static>> {
    Calculator::bundled().providers().find(|listed| listed.id() == id)
}

/// The id of the entry that prices a model.
fn matched_id(provider: &'static str, model: &str) -> Option<String> {
    [Some(model), without_own_prefix(provider, model)].into_iter().flatten().find_map(|model| {
        let probe = Probe { provider, model, time: SystemTime::UNIX_EPOCH, context: None };
        Some(probe.call(1, UsageKey::OUTPUT_TOKENS, 1)?.model_id)
    })
}

fn context_at(provider: &'static str, model: &str) -> Option<u64> {
    let id = matched_id(provider, model)?;
    // Azure's data leaves most models to their creators' entries.
    let lists = [provider, "openai", "anthropic", "deepseek", "x-ai", "moonshotai"];
    let mut models = lists.into_iter().filter_map(provider_info).flat_map(ProviderInfo::models);
    models.find(|listed| listed.id() == id)?.context_window()
}

fn price_on(provider: &'static str, model: &str, day: SystemTime) -> Option<Price> {
    tier_price_on(provider, model, ServiceTier::Standard, day)
}

fn tier_price_on(provider: &'static str, model: &str, tier: ServiceTier, day: SystemTime) -> Option<Price> {
    let probe = [Some(model), without_own_prefix(provider, model)]
        .into_iter()
        .flatten()
        .find_map(|model| Probe::at_dearest_hour(provider, model, day))?;
    let probe = Probe { context: (tier != ServiceTier::Standard).then(|| ("service_tier", tier.as_str())), ..probe };
    let base = probe.rates(1)?;
    let kind = Kind::of(model);
    let per_unit = probe.per_unit(kind).unwrap_or_default();
    // The library also answers zero for a model that it lists without prices, or prices by the page.
    let is_free = model.ends_with(":free") || (kind == Kind::Moderation && provider == "openai");
    if base.input == Money::ZERO && per_unit == Money::ZERO && !is_free {
        return None;
    }
    let (media_input, media_output) = probe.media_rates(kind, base);
    let (tiers, batch_discount) = (probe.tiers(base)?, probe.batch_discount(base));
    Some(Price { base, tiers, batch_discount, media_input, media_output, per_unit })
}

/// `openai/gpt-4o` at OpenAI, or `models/gemini-2.5-pro` at Google. Another vendor's prefix names another model.
fn without_own_prefix<'a>(provider: &str, model: &'a str) -> Option<&'a str> {
    let (prefix, name) = model.split_once('/')?;
    let is_alias = matches!((provider, prefix), ("google", "models" | "gemini") | ("x-ai", "xai"));
    (prefix == provider || is_alias).then_some(name)
}

/// A float's error is far below Money's last digit, so rounding recovers the listed decimal.
fn per_token(dollars: f64, tokens: u64) -> Money {
    Money::from_femto((dollars / tokens as f64 * 1e15).round() as i128)
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    provider: &'static str,
    model: &'a str,
    time: SystemTime,
    /// What selects a price other than the standard one.
    context: Option<(&'static str, &'static str)>,
}

impl<'a> Probe<'a> {
    /// Some providers discount the night. The peak price never understates a bill, nor depends on when it is asked for.
    fn at_dearest_hour(provider: &'static str, model: &'a str, day: SystemTime) -> Option<Self> {
        let midnight = day.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs() / 86_400 * 86_400;
        let priced = (0..24).map_while(|hour| {
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(midnight + hour * 3600);
            let probe = Self { provider, model, time, context: None };
            Some((probe.call(1, UsageKey::OUTPUT_TOKENS, 1)?.total_price, probe))
        });
        priced.max_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, probe)| probe)
    }

    fn call(self, input: u64, other: UsageKey, count: u64) -> Option<PriceCalculation> {
        self.price_of(&Usage::from([(UsageKey::INPUT_TOKENS, input as f64), (other, count as f64)]))
    }

    fn price_of(self, usage: &Usage) -> Option<PriceCalculation> {
        let request = PriceRequest::new(self.model, usage).with_provider_id(self.provider).with_timestamp(self.time);
        let request = match self.context {
            Some((key, value)) => request.with_price_context(key, value),
            None => request,
        };
        Calculator::bundled().calculate(&request).ok()
    }

    /// The rates for a call with this many input tokens.
    fn rates(self, input: u64) -> Option<Rates> {
        let when_all_are = |kind| Some(per_token(self.call(input, kind, input)?.input_price, input));
        let plain = self.call(input, UsageKey::OUTPUT_TOKENS, 1)?;
        Some(Rates {
            input: per_token(plain.input_price, input),
            output: per_token(plain.output_price, 1),
            cached_input: when_all_are(UsageKey::CACHE_READ_TOKENS)?,
            cache_write: when_all_are(UsageKey::CACHE_WRITE_TOKENS)?,
        })
    }

    /// Those that differ from the rates for text.
    fn media_rates(self, kind: Kind, base: Rates) -> (Option<Money>, Option<Money>) {
        let (input, output) = match kind {
            Kind::Image => (UsageKey::INPUT_IMAGE_TOKENS, UsageKey::OUTPUT_IMAGE_TOKENS),
            _ => (UsageKey::INPUT_AUDIO_TOKENS, UsageKey::OUTPUT_AUDIO_TOKENS),
        };
        let rate = |all, part| Some(per_token(self.price_of(&Usage::from([(all, 1.0), (part, 1.0)]))?.total_price, 1));
        (
            rate(UsageKey::INPUT_TOKENS, input).filter(|rate| *rate != base.input),
            rate(UsageKey::OUTPUT_TOKENS, output).filter(|rate| *rate != base.output),
        )
    }

    fn per_unit(self, kind: Kind) -> Option<Money> {
        let usage = match kind {
            Kind::Transcription => Usage::from([(UsageKey::AUDIO_SECONDS, 1.0), (UsageKey::INPUT_AUDIO_SECONDS, 1.0)]),
            Kind::Speech => Usage::from([(UsageKey::INPUT_CHARACTERS, 1.0)]),
            _ => return None,
        };
        Some(per_token(self.price_of(&usage)?.total_price, 1))
    }

    fn tiers(self, base: Rates) -> Option<Vec<Tier>> {
        let last = self.rates(LONGEST_INPUT)?;
        let (mut tiers, mut current, mut low) = (Vec::new(), base, 1);
        while current != last && low < LONGEST_INPUT {
            let mut high = LONGEST_INPUT;
            while high - low > 1 {
                let middle = low.midpoint(high);
                if self.rates(middle)? == current { low = middle } else { high = middle }
            }
            current = self.rates(high)?;
            tiers.push(Tier { above_input_tokens: low, rates: current });
            low = high;
        }
        Some(tiers)
    }

    /// The smaller of the discounts on input and on output.
    fn batch_discount(self, base: Rates) -> Option<Discount> {
        let batch = Self { context: Some(("processing", "batch")), ..self }.rates(1)?;
        let ppm = |full: Money, reduced: Money| ((full - reduced).femto() * 1_000_000).checked_div(full.femto());
        let least = [ppm(base.input, batch.input), ppm(base.output, batch.output)].into_iter().flatten().min()?;
        Discount::from_ppm(u32::try_from(least).ok().filter(|ppm| *ppm > 0)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_year_2027() -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_798_761_600)
    }

    fn per_million(rates: Rates) -> [String; 4] {
        [rates.input, rates.output, rates.cached_input, rates.cache_write].map(|rate| rate.times(1_000_000).to_string())
    }

    #[test]
    fn rates_tiers_and_the_batch_discount_are_exact() {
        let price = price_on("openai", "gpt-5.4", new_year_2027()).unwrap();
        assert_eq!(per_million(price.base), ["2.5000", "15.0000", "0.2500", "2.5000"]);
        let [tier] = price.tiers[..] else { panic!("{price:?}") };
        assert_eq!(tier.above_input_tokens, 272_000);
        assert_eq!(per_million(tier.rates), ["5.0000", "22.5000", "0.5000", "5.0000"]);
        assert_eq!(price.batch_discount, Discount::from_ppm(500_000));
    }

    #[test]
    fn audio_and_images_have_their_own_rates() {
        let cost =
            |model, usage: policy::Usage| price_on("openai", model, new_year_2027()).unwrap().cost(&usage).to_string();
        let (none, million) = (policy::Usage::default(), 1_000_000);
        assert_eq!(cost("whisper-1", policy::Usage { units: 60, ..none }), "0.0060");
        assert_eq!(cost("tts-1", policy::Usage { units: million, ..none }), "15.0000");
        assert_eq!(
            cost("gpt-4o-transcribe", policy::Usage { input: 2 * million, media_input: million, ..none }),
            "8.5000"
        );
        assert_eq!(cost("gpt-image-1.5", policy::Usage { output: million, media_output: million, ..none }), "32.0000");
        assert_eq!(cost("omni-moderation-latest", policy::Usage { input: million, ..none }), "0.0000");
    }

    #[test]
    fn dated_and_prefixed_names_have_the_plain_name_s_price() {
        for (provider, plain, other) in [
            ("openai", "gpt-5.4", "gpt-5.4-2026-03-05"),
            ("openai", "gpt-5.4", "gpt-5.4-20260305"),
            ("openai", "gpt-4o-mini", "openai/gpt-4o-mini"),
            ("google", "gemini-2.5-pro", "models/gemini-2.5-pro"),
        ] {
            let expected = price_on(provider, plain, new_year_2027()).unwrap();
            assert_eq!(price_on(provider, other, new_year_2027()), Some(expected), "{other}");
        }
    }

    #[test]
    fn every_hosted_preset_is_priced_under_the_names_that_its_api_takes() {
        for (preset, model, rates) in [
            ("azure", "gpt-4o", ["2.5000", "10.0000", "1.2500", "2.5000"]),
            ("anthropic", "claude-sonnet-4-5-20250929", ["3.0000", "15.0000", "0.3000", "3.7500"]),
            ("bedrock", "openai.gpt-oss-120b-1:0", ["0.1500", "0.6000", "0.1500", "0.1500"]),
            ("bedrock", "us.anthropic.claude-haiku-4-5-20251001-v1:0", ["1.1000", "5.5000", "0.1100", "1.3750"]),
            ("fireworks", "accounts/fireworks/models/llama-v3p1-8b-instruct", ["0.2000", "0.2000", "0.2000", "0.2000"]),
            ("openai", "text-embedding-3-small", ["0.0200", "0.0000", "0.0200", "0.0200"]),
            ("azure", "text-embedding-3-large", ["0.1300", "0.0000", "0.1300", "0.1300"]),
            ("gemini", "gemini-embedding-001", ["0.1500", "0.0000", "0.1500", "0.1500"]),
        ] {
            let price = price_on(id_of(preset).unwrap(), model, new_year_2027());
            assert_eq!(price.map(|price| per_million(price.base)), Some(rates.map(String::from)), "{preset}:{model}");
        }
    }

    #[test]
    fn the_context_is_that_of_the_entry_that_prices_the_model() {
        for (provider, model, context) in [
            ("openai", "gpt-4o-2024-08-06", Some(128_000)),
            ("openai", "openai/gpt-5.4-mini", Some(400_000)),
            ("azure", "gpt-4o", Some(128_000)),
            ("anthropic", "claude-haiku-4-5-20251001", Some(200_000)),
            ("groq", "gemma2-9b-it", None),
            ("openai", "gpt-nothing", None),
        ] {
            assert_eq!(context_at(provider, model), context, "{provider}:{model}");
        }
    }

    #[test]
    fn the_source_names_the_release_that_is_compiled_in() {
        let (name, version) = SOURCE.split_once(' ').unwrap();
        let locked = format!("name = \"{name}\"\nversion = \"{version}\"");
        assert!(include_str!("../../../Cargo.lock").contains(&locked), "update SOURCE and DATE");
    }

    #[test]
    fn unknown_is_never_free() {
        for (provider, model) in [("openai", "gpt-nothing"), ("openai", "acme/gpt-4o"), ("google", "gemma-3")] {
            assert_eq!(price_on(provider, model, new_year_2027()), None, "{model}");
        }
        assert_eq!(price_on("openrouter", "deepseek-chat:free", new_year_2027()), Some(Price::default()));
    }

    #[test]
    fn a_price_that_varies_by_the_hour_is_taken_at_its_peak() {
        for hour in [0, 3, 12, 23] {
            let price = price_on("deepseek", "deepseek-chat", new_year_2027() + Duration::from_secs(hour * 3600));
            assert_eq!(per_million(price.unwrap().base)[0], "0.2700");
        }
    }

    #[test]
    fn every_recovered_price_bills_a_mixed_call_as_the_library_does() {
        let (mut priced, mut with_two_tiers) = (0, 0);
        for (preset, provider) in PRESETS {
            // OpenRouter's list is long, and slow to search in a debug build.
            let models = Vec::from_iter(listing::listed(preset).map(|(model, _)| model));
            for model in models.iter().filter(|model| provider != "openrouter" || model.starts_with("qwen/qwen3")) {
                let Some(price) = price_on(provider, model, new_year_2027()) else { continue };
                priced += 1;
                with_two_tiers += usize::from(price.tiers.len() > 1);
                let time = Probe::at_dearest_hour(provider, model, new_year_2027()).unwrap().time;
                let edges = price.tiers.iter().flat_map(|tier| [tier.above_input_tokens, tier.above_input_tokens + 1]);
                for input in edges.chain([5_000, 150_000, 900_000]) {
                    let ours =
                        policy::Usage { input, cached: 1_100, cache_write: 700, output: 333, ..Default::default() };
                    let theirs = Usage::from([
                        (UsageKey::INPUT_TOKENS, input as f64),
                        (UsageKey::CACHE_READ_TOKENS, 1_100.0),
                        (UsageKey::CACHE_WRITE_TOKENS, 700.0),
                        (UsageKey::OUTPUT_TOKENS, 333.0),
                    ]);
                    let request = PriceRequest::new(model, &theirs).with_provider_id(provider).with_timestamp(time);
                    let expected = Calculator::bundled().calculate(&request).unwrap().total_price;
                    assert!((price.cost(&ours).dollars() - expected).abs() < 1e-9, "{provider} {model} at {input}");
                }
            }
        }
        assert!(priced > 500 && with_two_tiers > 0, "{priced} priced, {with_two_tiers} with two tiers");
    }
}
