//! Which lanes a sweep's names and selectors mean.

use std::collections::BTreeSet;
use std::sync::Arc;

use policy::Usage;
use routing::{Caller, Refusal, Snapshot};
use serde_json::json;
use upstream::Lane;
use wire::{Endpoint, Media};

use super::baseline::BaselineLane;
use super::rows::{Questions, TYPICAL_OUTPUT_TOKENS};
use crate::error::{Error, Result};

const MAX_LANES: usize = 64;
const MAX_CHEAPEST: usize = 12;
const AUTO: &str = "auto:";

pub(super) struct Chooser<'a> {
    snapshot: &'a Arc<Snapshot>,
    caller: &'a Caller,
    embedders: &'a [Arc<Lane>],
    endpoint: Endpoint,
    media: BTreeSet<Media>,
    /// Of an average row.
    usage: Usage,
    chosen: Vec<Arc<Lane>>,
}

impl<'a> Chooser<'a> {
    pub(super) fn new(
        snapshot: &'a Arc<Snapshot>,
        caller: &'a Caller,
        questions: &Questions,
        endpoint: Endpoint,
        embedders: &'a [Arc<Lane>],
    ) -> Self {
        let requests = &questions.requests;
        let input = requests.iter().map(|ask| ask.input_tokens).sum::<u64>() / requests.len().max(1) as u64;
        let media = requests.iter().flat_map(|ask| ask.media.iter().copied()).collect();
        let usage = Usage { input, output: TYPICAL_OUTPUT_TOKENS, ..Usage::default() };
        Self { snapshot, caller, embedders, endpoint, media, usage, chosen: Vec::new() }
    }

    /// Takes the lanes whose score reached the bar, as the config has them today.
    pub(super) fn promote(
        &mut self,
        scores: &[(Arc<str>, Option<f64>)],
        min_score: f64,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        for (key, _) in scores.iter().filter(|(_, score)| *score >= Some(min_score)) {
            match self.named("promote_from", key) {
                Ok(lane) => self.add(lane),
                Err(error) => warnings.push(format!("{key} is not promoted. {error}")),
            }
        }
        let lanes = scores.iter().map(|(key, score)| json!({ "lane_key": key, "score": score })).collect();
        if self.chosen.is_empty() { Err(Error::NoLanesToPromote { min_score, lanes }) } else { Ok(()) }
    }

    /// Selectors go last, so that they never pick a lane that is also named. The baseline's is never run again.
    pub(super) async fn choose(&mut self, names: &[String], baseline: Option<&BaselineLane>) -> Result<Vec<Arc<Lane>>> {
        let too_many = || Error::invalid("lanes", format_args!("must come to between 1 and {MAX_LANES} lanes"));
        if names.len() > MAX_LANES {
            return Err(too_many());
        }
        let is_selector = |name: &&String| name.starts_with(AUTO) && self.snapshot.lanes.split(name).is_none();
        let (selectors, others): (Vec<_>, Vec<_>) = names.iter().partition(is_selector);
        let is_logged = |name: &str| baseline.is_some_and(|baseline| baseline.is_named(name));
        for name in others.into_iter().filter(|name| !is_logged(name)) {
            let lane = match self.snapshot.config.providers.contains_key(&**name) {
                true => self.cheapest(Some(name)).await?.into_iter().next().ok_or_else(|| nothing_for(name))?,
                false => self.named("lanes", name)?,
            };
            self.add(lane);
        }
        for selector in selectors {
            let count = selector.strip_prefix("auto:cheapest_").and_then(|count| count.parse().ok());
            let count = count.filter(|count| (1..=MAX_CHEAPEST).contains(count)).ok_or_else(|| {
                Error::invalid(
                    "lanes",
                    format_args!("has {selector:.60}, but a selector is auto:cheapest_N, for N up to {MAX_CHEAPEST}"),
                )
            })?;
            let mut lanes = self.cheapest(None).await?;
            if lanes.is_empty() {
                return Err(nothing_for(selector));
            }
            lanes.retain(|lane| !is_logged(&lane.key) && self.chosen.iter().all(|known| known.key != lane.key));
            self.chosen.extend(lanes.into_iter().take(count));
        }
        self.chosen.retain(|lane| !is_logged(&lane.key));
        (usize::from(baseline.is_none())..=MAX_LANES)
            .contains(&self.chosen.len())
            .then(|| self.chosen.clone())
            .ok_or_else(too_many)
    }

    pub(super) fn named(&self, field: &str, name: &str) -> Result<Arc<Lane>> {
        let invalid =
            |problem| Error::invalid(field, format_args!("names {:?}, which {problem}", format!("{name:.200}")));
        let known = self.snapshot.lanes.split(name).map(|_| self.snapshot.lanes.resolve(name));
        let lane = known.ok_or_else(|| invalid("is not `provider:model` for a configured provider"))?;
        let refusal = match self.caller.org.blocks.load().get(&*lane.key) {
            _ if lane.price.is_none() => return Err(invalid("has no known price; give it one in the config")),
            _ if !self.caller.may_use(&lane.key) => Refusal::NotAllowed(lane.key.to_string()),
            Some(block) => Refusal::Blocked { lane: lane.key.clone(), reason: block.reason.clone() },
            None => return Ok(lane),
        };
        Err(batches::Error::from(refusal).into())
    }

    fn add(&mut self, lane: Arc<Lane>) {
        if self.chosen.iter().all(|known| known.key != lane.key) {
            self.chosen.push(lane);
        }
    }

    /// The lanes that can serve the dataset, cheapest first: the configured ones, or with none the catalogue's.
    async fn cheapest(&self, provider: Option<&str>) -> Result<Vec<Arc<Lane>>> {
        if self.endpoint.makes_images() {
            return Err(Error::invalid(
                "lanes",
                "must each be `provider:model`, since selectors choose among chat models",
            ));
        }
        let is_wanted = |name: &str| provider.is_none_or(|provider| provider == name);
        let configured = self.snapshot.lanes.configured().iter().filter(|lane| lane.chats);
        let mut lanes = Vec::from_iter(configured.filter(|lane| is_wanted(&lane.provider.config.name)).cloned());
        if lanes.is_empty() {
            let names = self.snapshot.config.providers.keys().filter(|name| is_wanted(name));
            let providers = Vec::from_iter(names.filter_map(|name| self.snapshot.lanes.provider(name)).cloned());
            // Pricing a few hundred models takes a moment.
            let pricing = tokio::task::spawn_blocking(move || providers.iter().flat_map(listed).collect());
            lanes = pricing.await.map_err(|_| batches::Error::Stopping)?;
        }
        let blocks = self.caller.org.blocks.load();
        lanes.retain(|lane| {
            self.caller.may_use(&lane.key)
                && !blocks.contains_key(&*lane.key)
                && self.embedders.iter().all(|embedder| embedder.key != lane.key)
                && self.media.iter().all(|media| lane.accepts(*media))
        });
        lanes.sort_by_cached_key(|lane| lane.price.as_ref().map(|price| price.cost(&self.usage)));
        Ok(lanes)
    }
}

fn listed(provider: &Arc<upstream::Provider>) -> Vec<Arc<Lane>> {
    let lanes = config::catalogue::chat_models(&provider.config).map(|model| Lane::unlisted(provider.clone(), &model));
    lanes.filter(|lane| lane.price.as_ref().is_some_and(|price| price.base.output.femto() > 0)).map(Arc::new).collect()
}

fn nothing_for(selector: &str) -> Error {
    Error::invalid("lanes", format_args!("has {selector}, but no lane that it could mean can serve this dataset"))
}
