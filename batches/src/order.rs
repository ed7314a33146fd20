//! What a client asks for when it creates or quotes a batch.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use policy::Money;
use routing::Caller;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use wire::batch::{inline_item, write_input_line};
use wire::{Endpoint, GateFields};

use crate::error::{Error, Result};
use crate::files::{Content, ExpiresAfter, RETENTION};
use crate::records::{DAY, digest};

const FIELDS: [&str; 8] = [
    "input_file_id",
    "items",
    "endpoint",
    "completion_window",
    "deadline_seconds",
    "metadata",
    "output_expires_after",
    "quote_id",
];

#[derive(Clone)]
pub struct Order {
    pub source: Source,
    pub terms: Terms,
    pub metadata: Option<BTreeMap<String, String>>,
    pub results_lifetime: Duration,
    pub quote_id: Option<String>,
    /// Kept with the batch for the [`Follower`](crate::Follower).
    pub owner: Option<Value>,
    /// What the follower expects to spend, which is reserved with the rest.
    pub owner_cost: Money,
    /// Equal for orders that ask for the same work, however their JSON is spaced or ordered.
    pub fingerprint: String,
}

#[derive(Clone)]
pub enum Source {
    File(String),
    /// Inline items, already written as the lines of a file.
    Items(Bytes),
    /// An owner's lines, which it makes again for each reading.
    Made(Arc<dyn Fn() -> Content + Send + Sync>),
}

/// How a batch's items find their lanes, and how long they have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub endpoint: Endpoint,
    /// The creating key, by name. Its permissions are looked up again for every item.
    pub(crate) key: Option<String>,
    /// Those of the creating request that routes match on.
    pub(crate) headers: Vec<(String, String)>,
    /// The JSON text of each gate field. A line's own fields come first.
    pub gate: BTreeMap<String, String>,
    /// An item that names no model, and matches no route, goes to the cheapest lane.
    pub(crate) cheapest_by_default: bool,
    /// Each line's `model` is the lane that answers it, whatever routes there are.
    pub pinned: bool,
    pub calls_only: bool,
    pub window: Duration,
    pub sponsor: Option<Sponsor>,
}

/// The route whose shadow spend a batch is. Such a batch needs no key, and stops at the route's shadow budget.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sponsor {
    pub route: String,
    /// What an open call is counted as against that budget.
    pub cost_per_call: Money,
}

struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl Order {
    pub fn new(caller: &Caller, source: Source, fingerprint: String) -> Self {
        let terms = Terms {
            endpoint: Endpoint::Chat,
            key: caller.name().map(Into::into),
            headers: Vec::new(),
            gate: BTreeMap::new(),
            cheapest_by_default: matches!(source, Source::Items(_)),
            pinned: false,
            calls_only: false,
            window: DAY,
            sponsor: None,
        };
        Self {
            source,
            terms,
            metadata: None,
            results_lifetime: RETENTION,
            quote_id: None,
            owner: None,
            owner_cost: Money::ZERO,
            fingerprint,
        }
    }

    /// The body of `POST /v1/batches` or `POST /v1/quotes/model`.
    pub fn parse(caller: &Caller, headers: &HeaderMap, body: &Bytes) -> Result<Self> {
        let fields = Fields::parse(body)?;
        let endpoint = fields.endpoint()?;
        let (source, input) = fields.source(endpoint, body)?;
        match (fields.read::<String>("completion_window", "a string")?.as_deref(), &source) {
            (Some("24h"), _) | (None, Source::Items(_)) => {}
            _ => return Err(Error::invalid("completion_window", "must be \"24h\"")),
        }
        let mut order = Self::new(caller, source, String::new());
        order.terms.endpoint = endpoint;
        order.terms.cheapest_by_default &= endpoint.is_conversation();
        for name in GateFields::NAMES {
            order.terms.gate.extend(fields.0.get(name).map(|raw| (name.to_owned(), canonical(raw))));
        }
        order.terms.gate_fields()?;
        order.terms.headers = matched_headers(caller, headers);
        if let Some(seconds) = fields.read::<u64>("deadline_seconds", "a whole number")? {
            if !(1..=DAY.as_secs()).contains(&seconds) {
                return Err(Error::invalid("deadline_seconds", "must be from 1 to 86400"));
            }
            // A provider's own batch may take all day.
            (order.terms.window, order.terms.calls_only) = (Duration::from_secs(seconds), seconds < DAY.as_secs());
        }
        if let Some(after) = fields.read::<ExpiresAfter>("output_expires_after", "{anchor, seconds}")? {
            order.results_lifetime = after.lifetime("output_expires_after")?;
        }
        order.metadata = fields.metadata()?;
        order.quote_id = fields.read("quote_id", "a string")?;
        let Terms { gate, headers, window, .. } = &order.terms;
        order.fingerprint = digest(&[input.as_bytes(), &serde_json::to_vec(&(endpoint, gate, headers, window))?]);
        Ok(order)
    }

    /// Equal for orders that are the same in every field.
    pub(crate) fn identity(&self) -> Result<String> {
        let rest = serde_json::to_vec(&(&self.metadata, self.results_lifetime, &self.quote_id))?;
        Ok(digest(&[self.fingerprint.as_bytes(), &rest]))
    }
}

impl Terms {
    pub(crate) fn gate_fields(&self) -> Result<Option<GateFields>> {
        let parse = || GateFields::parse(|name| self.gate.get(name).map(String::as_bytes));
        Ok((!self.gate.is_empty()).then(parse).transpose()?)
    }
}

impl<'a> Fields<'a> {
    fn parse(body: &'a [u8]) -> Result<Self> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(body).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            let message = format!("The request body is not a valid JSON object: see {place}.");
            Error::Invalid { code: "invalid_json".into(), param: None, message }
        })?;
        fields.retain(|_, value| value.get() != "null");
        // A misspelt gate field would otherwise run the batch ungated.
        match fields.keys().find(|name| !FIELDS.iter().chain(&GateFields::NAMES).any(|known| known == name)) {
            Some(name) => Err(Error::invalid(&format!("{name:.100}"), "is not one that a batch has")),
            None => Ok(Self(fields)),
        }
    }

    fn read<T: DeserializeOwned>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let parsed = self.0.get(name).map(|raw| serde_json::from_str(raw.get())).transpose();
        parsed.map_err(|_| Error::invalid(name, format_args!("must be {expected}")))
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let known = Endpoint::ALL.into_iter().filter(|endpoint| endpoint.takes_batches());
        let found = match self.read::<String>("endpoint", "a string")? {
            Some(url) => known.clone().find(|endpoint| endpoint.url() == url),
            None => (!self.0.contains_key("input_file_id")).then_some(Endpoint::Chat),
        };
        let urls = || Vec::from_iter(known.map(Endpoint::url)).join(", ");
        found.ok_or_else(|| Error::invalid("endpoint", format_args!("must be one of {}", urls())))
    }

    /// The input, and text that identifies it.
    fn source(&self, endpoint: Endpoint, body: &Bytes) -> Result<(Source, String)> {
        let items = match (self.read::<String>("input_file_id", "a string")?, self.0.get("items")) {
            (Some(id), None) => return Ok((Source::File(id.clone()), id)),
            (None, Some(items)) => serde_json::from_str::<Vec<&RawValue>>(items.get()).ok(),
            _ => return Err(Error::invalid("input_file_id", "or else `items` is required, but not both")),
        };
        let items = items.filter(|items| !items.is_empty());
        let (mut lines, mut identity) = (Vec::new(), String::new());
        for (index, item) in items.ok_or_else(|| Error::invalid("items", "must be a list of items"))?.iter().enumerate()
        {
            let (custom_id, request) = inline_item(endpoint, body.slice_ref(item.get().as_bytes()))
                .map_err(|error| Error::in_item(index as u64, error.code, error.param.as_deref(), &error.message))?;
            write_input_line(&mut lines, &custom_id, endpoint.url(), request);
            identity = digest(&[identity.as_bytes(), canonical(item).as_bytes()]);
        }
        Ok((Source::Items(lines.into()), identity))
    }

    fn metadata(&self) -> Result<Option<BTreeMap<String, String>>> {
        const EXPECTED: &str = "at most 16 pairs of strings, with keys of up to 64 characters and values of up to 512";
        let metadata: Option<BTreeMap<String, String>> = self.read("metadata", EXPECTED)?;
        let fits = |(key, value): (&String, &String)| key.chars().count() <= 64 && value.chars().count() <= 512;
        if metadata.as_ref().is_some_and(|pairs| pairs.len() > 16 || !pairs.iter().all(fits)) {
            return Err(Error::invalid("metadata", format_args!("must be {EXPECTED}")));
        }
        Ok(metadata)
    }
}

/// Without spacing, and with keys in order.
fn canonical(raw: &RawValue) -> String {
    let Ok(mut value) = serde_json::from_str::<Value>(raw.get()) else { return raw.get().to_owned() };
    value.sort_all_objects();
    value.to_string()
}

fn matched_headers(caller: &Caller, headers: &HeaderMap) -> Vec<(String, String)> {
    let wanted = caller.org.routes().iter().flat_map(|route| &route.config.matcher.headers);
    let present = wanted.filter(|(name, value)| headers.get_all(name).iter().any(|given| given == value));
    present.map(|(name, value)| (name.to_string(), value.clone())).collect()
}
