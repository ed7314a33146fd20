//! Finding models in the catalogue.

use std::collections::BTreeSet;
use std::time::SystemTime;

use policy::Money;

use super::listing::{Entry, entries};
use super::{Kind, PRESETS};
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
    pub min_context: Option<u64>,
    /// For a million input tokens.
    pub max_price: Option<Money>,
    /// For a million output tokens.
    pub max_output_price: Option<Money>,
}

/// A misspelt provider or creator, which must not look like a search that found nothing.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct UnknownName {
    pub field: &'static str,
    message: String,
}

impl Search {
    /// Cheapest first. The first search of a day takes up to a second.
    pub fn run(&self, now: SystemTime) -> Result<Vec<Entry>, UnknownName> {
        let all = PRESETS.map(|(preset, _)| preset);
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
        found.sort_by_key(Entry::typical_cost);
        Ok(found)
    }

    fn admits(&self, entry: &Entry) -> bool {
        let within = |most: Option<Money>, rate: Money| most.is_none_or(|most| rate.times(1_000_000) <= most);
        let made_by = |wanted: &String| entry.creator.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(wanted));
        self.creator.as_ref().is_none_or(made_by)
            && self.kind.is_none_or(|kind| kind == entry.kind)
            && self.min_context.is_none_or(|least| entry.context.is_some_and(|context| context >= least))
            && within(self.max_price, entry.price.base.input)
            && within(self.max_output_price, entry.price.base.output)
    }
}

fn mentions(entry: &Entry, words: &[&str]) -> bool {
    let (name, creator) = (entry.name.unwrap_or_default(), entry.creator.as_deref().unwrap_or_default());
    let text = format!("{}:{} {name} {creator}", entry.preset, entry.model).to_lowercase();
    words.iter().all(|word| text.contains(word))
}

fn check_creator(creator: &str, now: SystemTime) -> Result<(), UnknownName> {
    let lists = PRESETS.map(|(preset, _)| entries(preset, now));
    let known = lists.iter().flat_map(|list| list.iter()).filter_map(|entry| entry.creator.as_deref());
    let known = BTreeSet::from_iter(known);
    match known.contains(creator) {
        true => Ok(()),
        false => Err(UnknownName { field: "creator", message: unknown("creator", creator, known) }),
    }
}
