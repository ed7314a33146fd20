//! Finding models in the catalogue.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use policy::Money;

use super::listing::{Entry, entries};
use super::{Kind, presets};
use crate::error::{quoted, unknown};

/// An entry is found if it meets every condition that is set. Case never matters.
#[derive(Debug, Clone, Default)]
pub struct Search {
    /// Words that must each be in the entry's `preset:model`, its name or its creator.
    pub text: String,
    pub preset: Option<String>,
    pub creator: Option<String>,
    pub kind: Option<Kind>,
    /// A model whose context is unknown does not meet it.
    pub min_context: Option<Tokens>,
    /// For a million input tokens.
    pub max_price: Option<Money>,
    /// For a million output tokens.
    pub max_output_price: Option<Money>,
}

/// A count of tokens as people write it: `128000`, `128k` or `1m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tokens(pub u64);

/// A misspelt provider or creator, which must not look like a search that found nothing.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct UnknownName {
    pub field: &'static str,
    message: String,
}

impl Search {
    /// Cheapest first, and those priced by the unit last. The first search of a day takes up to a second.
    pub fn run(&self, now: SystemTime) -> Result<Vec<Entry>, UnknownName> {
        let all = presets();
        let preset = self.preset.as_ref().map(|preset| preset.to_lowercase());
        let wanted = all.into_iter().filter(|known| preset.as_ref().is_none_or(|preset| preset == known));
        let lists = Vec::from_iter(wanted.map(|preset| entries(preset, now)));
        if let Some(preset) = preset.filter(|_| lists.is_empty()) {
            let message = format!("the catalogue has no provider {}; it has {}", quoted(&preset), all.join(", "));
            return Err(UnknownName { field: "provider", message });
        }
        let text = self.text.to_lowercase();
        let words = Vec::from_iter(text.split_whitespace());
        let listed = lists.iter().flat_map(|list| list.iter());
        let mut found = Vec::from_iter(listed.filter(|entry| self.admits(entry) && mentions(entry, &words)).cloned());
        if let Some(creator) = self.creator.as_ref().filter(|_| found.is_empty()) {
            check_creator(&creator.to_lowercase(), now)?;
        }
        found.sort_by_key(|entry| (entry.price.per_unit, entry.typical_cost()));
        Ok(found)
    }

    fn admits(&self, entry: &Entry) -> bool {
        let is_by_token = entry.price.per_unit == Money::ZERO;
        let within =
            |most: Option<Money>, rate: Money| most.is_none_or(|most| is_by_token && rate.times(1_000_000) <= most);
        let made_by = |wanted: &String| entry.creator.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
        self.creator.as_ref().is_none_or(made_by)
            && self.kind.is_none_or(|kind| kind == entry.kind)
            && self.min_context.is_none_or(|Tokens(least)| entry.context.is_some_and(|context| context >= least))
            && within(self.max_price, entry.price.base.input)
            && within(self.max_output_price, entry.price.base.output)
    }
}

impl FromStr for Tokens {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let in_units = |suffix, unit| Some((text.strip_suffix(suffix)?, unit));
        let (count, unit) = in_units(['k', 'K'], 1_000).or(in_units(['m', 'M'], 1_000_000)).unwrap_or((text, 1));
        let tokens = count.parse().ok().and_then(|count: u64| count.checked_mul(unit));
        tokens.map(Self).ok_or("expected a whole number of tokens, such as 128000, 128k or 1m")
    }
}

/// Rounded down to thousands.
impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 1_000 { write!(f, "{}", self.0) } else { write!(f, "{}k", self.0 / 1_000) }
    }
}

fn mentions(entry: &Entry, words: &[&str]) -> bool {
    let (name, creator) = (entry.name.unwrap_or_default(), entry.creator.as_deref().unwrap_or_default());
    let text = format!("{}:{} {name} {creator}", entry.preset, entry.model).to_lowercase();
    words.iter().all(|word| text.contains(word))
}

fn check_creator(creator: &str, now: SystemTime) -> Result<(), UnknownName> {
    let lists = presets().map(|preset| entries(preset, now));
    let known = lists.iter().flat_map(|list| list.iter()).filter_map(|entry| entry.creator.as_deref());
    let known = BTreeSet::from_iter(known);
    match known.contains(creator) {
        true => Ok(()),
        false => Err(UnknownName { field: "creator", message: unknown("creator", creator, known) }),
    }
}
