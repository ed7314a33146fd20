//! A configuration after every name is resolved, every default applied and every limit checked.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, Uri};
use policy::{Money, Price, Rate, Rules};
use secrecy::SecretString;
use wire::{Abilities, Preset};

use crate::Tariff;

/// The organization of whatever names none.
pub const DEFAULT_ORG: &str = "default";

/// Every type of event that a webhook can ask for.
pub const EVENT_TYPES: &[&str] = &[
    "lane.admitted",
    "lane.drifted",
    "lane.diagnosed",
    "lane.stale",
    "lane.blocked",
    "lane.unblocked",
    "route.fallback",
    "shadow.blind",
    "budget.warning",
    "batch.completed",
    "batch.failed",
    "batch.expired",
    "batch.cancelled",
];

#[derive(Debug, Clone)]
pub struct Config {
    pub server: Server,
    pub store: Store,
    pub limits: Limits,
    pub capture: Capture,
    pub telemetry: Option<Telemetry>,
    pub providers: BTreeMap<Arc<str>, Arc<Provider>>,
    pub default_provider: Arc<Provider>,
    /// Those with a table in file order, then those that routes imply.
    pub lanes: Vec<Arc<Lane>>,
    /// For `embedding_similarity` graders that name no lane.
    pub embedding_lane: Option<Arc<str>>,
    /// The keys of the lanes that embed, and so cannot chat.
    pub embedding_lanes: BTreeSet<Arc<str>>,
    pub evals: Vec<Arc<Eval>>,
    /// In file order: the first match wins.
    pub routes: Vec<Arc<Route>>,
    pub keys: Vec<Arc<Key>>,
    /// Every organization named anywhere, and the default one.
    pub orgs: BTreeMap<Arc<str>, Org>,
    pub webhooks: Vec<Webhook>,
    /// The other files that the configuration names, to watch.
    pub files: Vec<PathBuf>,
    /// Settings that are valid but will surprise.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Server {
    pub listen: SocketAddr,
    pub workers: usize,
    pub tls: Option<Tls>,
    pub drain_delay: Duration,
    pub drain_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Store {
    pub dir: PathBuf,
    pub redis_url: Option<SecretString>,
    pub redis_ca_file: Option<PathBuf>,
    pub sync_interval: Duration,
    pub files_url: Option<String>,
    /// How long a response that the gateway wrote from a lane's chat can be continued.
    pub keep_responses: Duration,
    /// What one node may add of those in a day.
    pub kept_bytes_per_day: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub max_body_bytes: usize,
    pub max_buffered_bytes: usize,
    pub max_connections: usize,
    pub client_timeout: Duration,
    pub shadow_queue_bytes: usize,
    pub max_sweep_items: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_body_bytes: 64 << 20,
            max_buffered_bytes: 1 << 30,
            max_connections: 50_000,
            client_timeout: Duration::from_secs(30),
            shadow_queue_bytes: 256 << 20,
            max_sweep_items: 250_000,
        }
    }
}

/// What becomes of captured traffic. Routes and keys say what is captured.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capture {
    pub retention: Duration,
    /// For each organization.
    pub max_bytes: usize,
    pub queue_bytes: usize,
}

#[derive(Clone, PartialEq)]
pub struct Telemetry {
    pub otlp_endpoint: Uri,
    pub sample_rate: Rate,
    pub service_name: String,
    pub headers: HeaderMap,
}

#[derive(Clone)]
pub struct Provider {
    pub name: Arc<str>,
    pub preset: &'static Preset,
    /// May have a query. Its path has no trailing slash, except that `Uri` shows an empty path as `/`.
    pub base_url: Uri,
    /// Always a valid header value.
    pub api_key: Option<SecretString>,
    pub ca_file: Option<PathBuf>,
    pub headers: HeaderMap,
    pub deadlines: Deadlines,
    pub batch: Option<BatchMode>,
    /// Whether Responses requests go to it as they are.
    pub responses: bool,
    pub execution_fee: Money,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deadlines {
    pub connect: Duration,
    pub first_byte: Duration,
    pub idle: Duration,
}

impl Default for Deadlines {
    fn default() -> Self {
        // Reasoning models can think for minutes before they say anything.
        Self { connect: Duration::from_secs(10), first_byte: Duration::from_secs(600), idle: Duration::from_secs(300) }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchMode {
    Native,
    Calls,
}

#[derive(Debug, Clone)]
pub struct Lane {
    /// `provider:name`, in printable ASCII.
    pub key: Arc<str>,
    pub provider: Arc<Provider>,
    pub model: String,
    /// Top-level request fields and their JSON text, in file order.
    pub params: Vec<(String, String)>,
    /// At the service tier that it asks for.
    pub price: Price,
    pub tariff: Tariff,
    pub deadlines: Deadlines,
    /// Only what it is known to lack.
    pub lacks: Abilities,
    /// Its `accepts` lists video. Servers may drop one in silence, so a judge is not assumed to see it.
    pub sees_video: bool,
    /// Tokens of input and output together.
    pub context: Option<u64>,
    /// Changes when the key, model, params or version does, and never with the price.
    pub fingerprint: String,
}

pub struct Eval {
    pub id: Arc<str>,
    pub org: Arc<str>,
    pub name: Option<String>,
    pub graders: graders::Eval,
    pub task: datasets::Task,
}

#[derive(Debug, Clone)]
pub struct Route {
    pub name: Arc<str>,
    pub org: Arc<str>,
    pub matcher: Matcher,
    pub eval: Arc<Eval>,
    pub rules: Rules,
    pub lanes: Vec<Arc<Lane>>,
    pub reference: Option<Arc<Lane>>,
    pub fallback: Option<Arc<Lane>>,
    pub shadow_rate: Rate,
    pub alert_rate: Rate,
    pub max_share: Rate,
    pub max_p95_latency: Option<Duration>,
    pub shadow_budget_per_hour: Option<Money>,
    pub capture_rate: Rate,
    /// The id or name of the dataset that its lanes are swept on, after an alarm and before they go stale.
    pub dataset: Option<String>,
    pub restricted: bool,
}

/// A request matches when it meets every condition that is set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Matcher {
    pub model: Option<Arc<str>>,
    pub system_contains: Option<String>,
    /// Any one of these keys; empty means any key.
    pub keys: Vec<Arc<str>>,
    /// All of these headers, with exactly these values.
    pub headers: Vec<(HeaderName, String)>,
}

#[derive(Debug, Clone)]
pub struct Key {
    pub name: Arc<str>,
    pub secret: SecretString,
    pub org: Arc<str>,
    pub admin: bool,
    /// It may call the provider endpoints that the gateway does not serve itself.
    pub passthrough: bool,
    pub project: Option<Arc<str>>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub models: Option<Vec<String>>,
    pub capture_rate: Rate,
    pub restricted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Org {
    pub monthly_budget: Option<Money>,
}

#[derive(Clone)]
pub struct Webhook {
    /// May itself be a secret, as Slack's are: log only its host.
    pub url: Uri,
    /// As given: `whsec_` and valid base64, or else the raw key.
    pub secret: Option<SecretString>,
    /// Event types, or prefixes that end in `*`.
    pub events: Vec<String>,
    pub org: Arc<str>,
    pub format: WebhookFormat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WebhookFormat {
    Standard,
    Slack,
}

impl Config {
    /// Whether any of the organization's traffic is captured.
    pub fn captures(&self, org: &str) -> bool {
        let routes = self.routes.iter().map(|route| (&route.org, route.capture_rate));
        let keys = self.keys.iter().map(|key| (&key.org, key.capture_rate));
        routes.chain(keys).any(|(owner, rate)| **owner == *org && rate > Rate::ZERO)
    }
}

impl Webhook {
    pub fn wants(&self, event_type: &str) -> bool {
        self.events.iter().any(|pattern| matches_pattern(pattern, event_type))
    }
}

/// A pattern is a whole name, or a prefix that ends in `*`.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

// Paths, queries and header values can all hold credentials, so these show only the host.

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("name", &self.name)
            .field("host", &self.base_url.host())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Telemetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Telemetry").field("host", &self.otlp_endpoint.host()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("org", &self.org).field("host", &self.url.host()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Eval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Eval").field("id", &self.id).field("org", &self.org).finish_non_exhaustive()
    }
}
