//! `[lanes."PROVIDER:NAME"]`, and the lanes that routes imply.

use std::collections::BTreeSet;
use std::sync::Arc;

use ring::digest::{Context as Digest, SHA256};
use wire::{Abilities, Ability, GateFields, Media, ServiceTier};

use super::providers::answer_deadlines;
use super::{ByName, price};
use crate::document::{Node, Table};
use crate::error::{Result, closest, quoted, unknown};
use crate::{Lane, Provider, Tariff, catalogue};

const MAX_KEY_BYTES: usize = 256;

const KEYS: &[&str] = &[
    "price",
    "flex_price",
    "priority_price",
    "model",
    "params",
    "version",
    "accepts",
    "tools",
    "structured_output",
    "context",
    "first_byte_timeout",
    "idle_timeout",
];

/// Request fields that belong to the client.
const CLIENT_FIELDS: [&str; 4] = ["model", "messages", "stream", "stream_options"];

pub(crate) struct Lanes<'a> {
    providers: &'a ByName<Provider>,
    in_order: Vec<Arc<Lane>>,
    by_key: ByName<Lane>,
    pub(crate) embedding: BTreeSet<Arc<str>>,
}

impl<'a> Lanes<'a> {
    pub(crate) fn read(root: &Table<'_>, providers: &'a ByName<Provider>) -> Result<Self> {
        let mut lanes = Self { providers, in_order: Vec::new(), by_key: ByName::new(), embedding: BTreeSet::new() };
        for (key, node) in root.named("lanes")? {
            let (provider, name) = lanes.split(key, &node)?;
            let table = node.table(KEYS)?;
            let model = table.optional("model", Node::model)?.unwrap_or(name);
            let own = table.optional("price", price::read)?.map(|standard| Tariff { standard, ..Tariff::default() });
            let tariff = own.or_else(|| catalogue::price(provider, model).map(Tariff::listed));
            let tariff = Tariff {
                flex: table.optional("flex_price", price::read)?,
                priority: table.optional("priority_price", price::read)?,
                ..tariff.ok_or_else(|| node.error(unpriced(provider, model, "add")))?
            };
            let params = table.optional("params", params)?.unwrap_or_default();
            let version = table.optional("version", Node::text)?.unwrap_or_default();
            let deadlines = answer_deadlines(&table, provider.deadlines)?;
            let usual = lane(key, provider, model, params, version, tariff);
            let context = table.optional("context", |node| node.integer(1..=1_000_000_000))?.or(usual.context);
            let lacks = lacks(&table, usual.lacks)?;
            let sees_video = node.get("accepts").is_some() && !lacks.has(Ability::Input(Media::Video));
            lanes.add(Lane { deadlines, context, lacks, sees_video, ..usual });
        }
        Ok(lanes)
    }

    /// The lane that a route names. One with no table of its own is added if the catalogue prices it.
    pub(super) fn resolve(&mut self, node: &Node<'_>) -> Result<Arc<Lane>> {
        let key = node.text()?;
        if let Some(lane) = self.by_key.get(key) {
            return Ok(Arc::clone(lane));
        }
        let implied = self.split(key, node).and_then(|(provider, model)| {
            let price = catalogue::price(provider, model)
                .ok_or_else(|| node.error(unpriced(provider, model, &format!("add [lanes.{}] with", quoted(key)))))?;
            Ok(lane(key, provider, model, Vec::new(), "", Tariff::listed(price)))
        });
        implied.map(|lane| self.add(lane)).map_err(|error| {
            let keys = || self.by_key.keys().map(|key| &**key);
            let lacks_provider = |known: &&str| known.split_once(':').is_some_and(|(_, name)| name == key);
            match keys().find(lacks_provider).or_else(|| closest(key, keys())) {
                Some(meant) => node.error(format_args!(
                    "unknown lane {}; did you mean {meant:?}? If not: {}",
                    quoted(key),
                    error.cause
                )),
                None => error,
            }
        })
    }

    /// The key of a lane that is named for embeddings.
    pub(crate) fn for_embeddings(&mut self, node: &Node<'_>) -> Result<Arc<str>> {
        let key = Arc::clone(&self.resolve(node)?.key);
        self.embedding.insert(Arc::clone(&key));
        Ok(key)
    }

    pub(crate) fn into_vec(self) -> Vec<Arc<Lane>> {
        self.in_order
    }

    fn add(&mut self, lane: Lane) -> Arc<Lane> {
        let lane = Arc::new(lane);
        self.by_key.insert(Arc::clone(&lane.key), Arc::clone(&lane));
        self.in_order.push(Arc::clone(&lane));
        lane
    }

    fn split<'k>(&self, key: &'k str, node: &Node<'_>) -> Result<(&'a Arc<Provider>, &'k str)> {
        node.ensure(
            key.len() <= MAX_KEY_BYTES && key.bytes().all(|byte| byte.is_ascii_graphic()),
            format_args!("a lane's name must be at most {MAX_KEY_BYTES} printable ASCII characters, with no spaces"),
        )?;
        let (provider, name) = (key.split_once(':').filter(|(_, name)| !name.is_empty()))
            .ok_or_else(|| node.error(r#"a lane is named "provider:model", such as "openai:gpt-5.4""#))?;
        let names = self.providers.keys().map(|name| &**name);
        let provider = self.providers.get(provider).ok_or_else(|| node.error(unknown("provider", provider, names)))?;
        Ok((provider, name))
    }
}

fn lane(
    key: &str,
    provider: &Arc<Provider>,
    model: &str,
    params: Vec<(String, String)>,
    version: &str,
    tariff: Tariff,
) -> Lane {
    let asked = params.iter().find(|(name, _)| name == "service_tier");
    let tier = asked.and_then(|(_, json)| ServiceTier::of(json.as_bytes())).unwrap_or_default();
    Lane {
        key: key.into(),
        provider: Arc::clone(provider),
        model: model.to_owned(),
        fingerprint: fingerprint(key, model, version, &params),
        params,
        price: tariff.at(tier, provider, model).price,
        tariff: Tariff { tier, ..tariff },
        deadlines: provider.deadlines,
        lacks: provider.preset.dialect.lacks,
        sees_video: false,
        context: catalogue::context(provider, model),
    }
}

/// What the lane's table says wins over what is known of its provider.
fn lacks(table: &Table<'_>, usual: Abilities) -> Result<Abilities> {
    let accepts = table.optional("accepts", |node| node.list(media))?;
    let media = Media::ALL.map(|kind| (Ability::Input(kind), accepts.as_ref().map(|it| it.contains(&Some(kind)))));
    let others = [
        (Ability::Tools, table.optional("tools", Node::boolean)?),
        (Ability::StructuredOutput, table.optional("structured_output", Node::boolean)?),
    ];
    Ok(media.into_iter().chain(others).fold(usual, |lacks, (ability, has)| match has {
        Some(true) => lacks.without(ability),
        Some(false) => lacks.with(ability),
        None => lacks,
    }))
}

/// `None` for text, which every lane takes.
fn media(node: &Node<'_>) -> Result<Option<Media>> {
    let kinds = Media::ALL.map(|kind| (kind.as_str(), Some(kind)));
    node.choice(&[&[("text", None)][..], &kinds].concat())
}

/// The fingerprint that a model with no table would have as a lane of a route.
pub fn implied_fingerprint(key: &str, model: &str) -> String {
    fingerprint(key, model, "", &[])
}

/// Scorecards are stored under this value, so a change to the recipe would discard every one of them.
fn fingerprint(key: &str, model: &str, version: &str, params: &[(String, String)]) -> String {
    let mut params: Vec<_> = params.iter().collect();
    params.sort_unstable();
    let mut digest = Digest::new(&SHA256);
    for part in [key, model, version].into_iter().chain(params.into_iter().flat_map(|(name, json)| [&**name, json])) {
        digest.update(&(part.len() as u64).to_be_bytes());
        digest.update(part.as_bytes());
    }
    data_encoding::HEXLOWER.encode(&digest.finish().as_ref()[..16])
}

fn params(node: &Node<'_>) -> Result<Vec<(String, String)>> {
    let param = |(name, node): (&str, Node<'_>)| {
        let is_reserved = CLIENT_FIELDS.contains(&name) || GateFields::NAMES.contains(&name);
        node.ensure(!is_reserved, format_args!("a lane's params cannot set {name}"))?;
        Ok((name.to_owned(), node.json()?))
    };
    node.entries()?.into_iter().map(param).collect()
}

fn unpriced(provider: &Provider, model: &str, add: &str) -> String {
    let listed = catalogue::models(provider);
    let hint = closest(model, listed.iter().map(String::as_str)).filter(|meant| *meant != model);
    let hint = hint.map(|meant| format!(" (did you mean {meant:?}?)")).unwrap_or_default();
    format!(
        "the catalogue has no price for {}{hint}; {add} price = {{ input = …, output = … }} in USD per million tokens, \
         or 0 if it is free",
        quoted(model)
    )
}
