//! Providers and lanes, with everything that a call needs prepared in advance.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use config::catalogue::Kind;
use config::{BatchMode, Deadlines, Tariff, TierPrice};
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Uri};
use policy::{Discount, Money, Price};
use secrecy::ExposeSecret;
use tokio::time::Instant;
use wire::{
    Ability, BatchApi, Delivery, Endpoint, LoopState, Media, ModelVersion, Outgoing, Preset, ServiceTier, Target, Unfit,
};

use crate::health::Health;
use crate::{Cooling, Origin, SetupError};

/// Shorter "keys" are placeholders for local servers, and replacing them would garble messages.
const SHORTEST_SECRET: usize = 8;

pub struct Provider {
    pub config: Arc<config::Provider>,
    pub(crate) origin: Origin,
    /// In the order of [`Endpoint::ALL`].
    paths: Vec<Uri>,
    pub(crate) headers: HeaderMap,
}

pub struct Lane {
    /// `provider:model`.
    pub key: Arc<str>,
    /// The key as a header value.
    pub header: HeaderValue,
    pub provider: Arc<Provider>,
    /// `None` for a model that a client named and the config does not.
    pub config: Option<Arc<config::Lane>>,
    /// Unknown is never free: such calls are counted as unpriced.
    pub price: Option<Price>,
    /// By [`ServiceTier`], each found when a call is first billed at it.
    tier_prices: [OnceLock<Box<TierPrice>>; ServiceTier::COUNT],
    /// False for a model whose name or price shows that it is for vectors, images or audio.
    pub chats: bool,
    pub(crate) target: Target,
    pub(crate) deadlines: Deadlines,
    pub(crate) health: Arc<Health>,
    /// Apart from the clients' health, so that trouble with mirrored calls never changes who serves a client.
    pub(crate) shadow_health: Arc<Health>,
    /// The [`ModelVersion`] of its latest answer, or 0.
    reported_model: AtomicU32,
}

impl Provider {
    pub fn new(config: Arc<config::Provider>) -> Result<Self, SetupError> {
        let origin = Origin::new(&config.base_url, config.ca_file.as_deref(), config.deadlines.connect)?;
        let mut headers = origin.headers().clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let Preset { auth, headers: usual, protocol, .. } = config.preset;
        for (name, value) in *usual {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        headers.extend(config.headers.clone());
        let key = config.api_key.as_ref().map(|key| [auth.prefix, key.expose_secret()].concat());
        if let Some(mut key) = key.and_then(|key| HeaderValue::try_from(key).ok()) {
            key.set_sensitive(true);
            headers.insert(auth.header, key);
        }
        let paths =
            Endpoint::ALL.iter().map(|it| endpoint(&config.base_url, protocol.path(*it))).collect::<Option<_>>();
        Ok(Self { config, origin, paths: paths.ok_or(SetupError::Address)?, headers })
    }

    fn target(&self, lane: &Arc<str>, model: &str, params: &[(String, String)]) -> Target {
        let mut target = Target::new(model, params, self.config.preset);
        (target.lane, target.has_responses) = (lane.clone(), self.config.responses);
        target
    }

    pub(crate) fn post<B>(&self, endpoint: Endpoint, body: B, forwarded: &HeaderMap) -> Request<B> {
        let mut request = Request::new(body);
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.paths[endpoint as usize].clone();
        *request.headers_mut() = self.headers_with(forwarded);
        request
    }

    pub(crate) fn headers_with(&self, forwarded: &HeaderMap) -> HeaderMap {
        let mut headers = self.headers.clone();
        for (name, value) in forwarded.iter().filter(|(name, _)| !self.headers.contains_key(*name)) {
            headers.append(name, value.clone());
        }
        headers
    }

    /// Providers sometimes quote the key in an error.
    pub fn redact(&self, body: Bytes) -> Bytes {
        match self.config.api_key.as_ref().map(ExposeSecret::expose_secret) {
            Some(key) if key.len() >= SHORTEST_SECRET && memchr::memmem::find(&body, key.as_bytes()).is_some() => {
                String::from_utf8_lossy(&body).replace(key, "[redacted]").into()
            }
            _ => body,
        }
    }
}

/// The path and query of an endpoint under a base URL. Either may have a query.
pub(crate) fn endpoint(base_url: &Uri, path: &str) -> Option<Uri> {
    let joint = if path.contains('?') { '&' } else { '?' };
    let query = base_url.query().map(|query| format!("{joint}{query}")).unwrap_or_default();
    format!("{}/{path}{query}", base_url.path().trim_end_matches('/')).parse().ok()
}

impl Lane {
    /// Keeps the health of the lane that it replaces, unless the operator has changed where or how it is called.
    pub fn configured(config: Arc<config::Lane>, provider: Arc<Provider>, replaced: Option<&Self>) -> Self {
        let mut lane = Self {
            target: provider.target(&config.key, &config.model, &config.params),
            deadlines: config.deadlines,
            ..Self::new(config.key.clone(), &config.model, provider, Some(config.price.clone()))
        };
        lane.target.lacks = config.lacks;
        if let Some(old) = replaced.filter(|old| {
            old.provider.headers == lane.provider.headers
                && old.provider.paths == lane.provider.paths
                && old.config.as_ref().is_some_and(|old| old.fingerprint == config.fingerprint)
        }) {
            (lane.health, lane.shadow_health) = (old.health.clone(), old.shadow_health.clone());
        }
        Self { config: Some(config), ..lane }
    }

    /// A model that a client named, passed through as it is.
    pub fn unlisted(provider: Arc<Provider>, model: &str) -> Self {
        let price = config::catalogue::price(&provider.config, model);
        Self::new(format!("{}:{model}", provider.config.name).into(), model, provider, price)
    }

    fn new(key: Arc<str>, model: &str, provider: Arc<Provider>, price: Option<Price>) -> Self {
        let printable = key.replace(|character| !matches!(character, ' '..='~'), "?");
        Self {
            header: HeaderValue::try_from(printable).unwrap_or(HeaderValue::from_static("?")),
            target: provider.target(&key, model, &[]),
            key,
            config: None,
            chats: !matches!(
                Kind::of(model),
                Kind::Embedding | Kind::Image | Kind::Speech | Kind::Transcription | Kind::Moderation
            ) && price.as_ref().is_none_or(|price| price.per_unit == Money::ZERO),
            price,
            tier_prices: Default::default(),
            deadlines: provider.config.deadlines,
            health: Arc::default(),
            shadow_health: Arc::default(),
            reported_model: AtomicU32::new(0),
            provider,
        }
    }

    /// How long a rate limit keeps mirrored calls from the lane, if that is worth waiting out.
    pub fn brief_limit(&self, patience: std::time::Duration, now: Instant) -> Option<std::time::Duration> {
        self.health.brief_limit(patience, now).max(self.shadow_health.brief_limit(patience, now))
    }

    /// A run of failed calls, by clients or else by mirrors.
    pub fn trouble(&self) -> Option<crate::Trouble> {
        self.health.trouble().or_else(|| self.shadow_health.trouble())
    }

    /// The provider's own batch API, if batches are to use it.
    pub fn batch_api(&self) -> Option<BatchApi> {
        let config::Provider { batch, preset, .. } = &*self.provider.config;
        match batch {
            // A batch has no service tiers, and its discount does not add to that of `flex`.
            _ if self.tier() != ServiceTier::Standard => None,
            None => preset.batch_api,
            Some(BatchMode::Native) => preset.batch_api.or(Some(BatchApi::COMPATIBLE)),
            Some(BatchMode::Calls) => None,
        }
    }

    /// What that API takes off the price.
    pub fn batch_discount(&self) -> Option<Discount> {
        let api = self.batch_api()?;
        self.price.as_ref()?.batch_discount.or(api.discount)
    }

    /// What this lane's provider gets for a request.
    pub fn outgoing(&self, request: &wire::Request) -> Result<Outgoing, Unfit> {
        request.outgoing(&self.target, Delivery::AsAsked)
    }

    /// Whether it gets Responses requests as they are.
    pub fn speaks_responses(&self) -> bool {
        self.target.speaks_responses()
    }

    /// Whether it could be sent a copy of this request, for grading.
    pub fn can_mirror(&self, request: &wire::Request) -> bool {
        request.outgoing(&self.target, Delivery::Mirror).is_ok()
    }

    pub fn accepts(&self, media: Media) -> bool {
        !self.target.lacks.has(Ability::Input(media))
    }

    /// Whether its provider makes such state, and wants it back.
    pub fn holds(&self, state: LoopState) -> bool {
        self.provider.config.preset.dialect.state == Some(state)
    }

    pub fn context(&self) -> Option<u64> {
        self.config.as_ref()?.context
    }

    pub fn is_too_small_for(&self, request: &wire::Request) -> bool {
        self.context().is_some_and(|context| request.estimated_context() > context)
    }

    fn tier(&self) -> ServiceTier {
        self.config.as_ref().map(|config| config.tariff.tier).unwrap_or_default()
    }

    /// The price at the tier that an answer reported, or else at the lane's own, and whether it is a guess.
    pub fn price_at(&self, reported: Option<ServiceTier>) -> Option<(&Price, bool)> {
        let (own, tier) = (self.price.as_ref()?, reported.unwrap_or_else(|| self.tier()));
        if tier == ServiceTier::Standard && tier == self.tier() {
            return Some((own, false));
        }
        let found = self.tier_prices[tier as usize].get_or_init(|| {
            let tariff = self.config.as_ref().map_or_else(|| Tariff::listed(own.clone()), |it| it.tariff.clone());
            tariff.at(tier, &self.provider.config, self.model()).into()
        });
        Some((&found.price, found.is_guess))
    }

    /// The provider's name for it.
    pub fn model(&self) -> &str {
        let named = || self.key.split_once(':').map_or(&*self.key, |(_, model)| model);
        self.config.as_ref().map_or_else(named, |config| &config.model)
    }

    /// For a lane that the config lacks, the one that it would have if a route named it.
    pub fn fingerprint(&self) -> String {
        let implied = || config::implied_fingerprint(&self.key, self.model());
        self.config.as_ref().map_or_else(implied, |config| config.fingerprint.clone())
    }

    pub fn reported_model(&self) -> Option<ModelVersion> {
        NonZeroU32::new(self.reported_model.load(Relaxed)).map(ModelVersion)
    }

    /// It is written only when it changes, since every worker reads this cache line.
    pub(crate) fn note_model(&self, model: Option<ModelVersion>) {
        if let Some(ModelVersion(new)) = model.filter(|_| model != self.reported_model()) {
            self.reported_model.store(new.get(), Relaxed);
        }
    }

    pub fn cooling(&self, now: Instant) -> Option<Cooling> {
        self.health.cooling(now)
    }
}
