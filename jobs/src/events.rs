//! What happened and why. An event's id follows from its cause, so it is stored once however many nodes see it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use policy::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use store::{Expect, Page, Store, StoreError, Transaction};
use tokio::sync::Notify;

use crate::metrics::owned;
use crate::saved::hex_digest;
use crate::webhooks::Webhooks;
use crate::{Checkup, Metrics};

const COLLECTION: &str = "events";
const CAUSES: &str = "event-causes";
const RETENTION: Duration = Duration::from_hours(90 * 24);
const MAX_BACKLOG: usize = 10_000;
/// A filtered listing reads at most this many events before it returns what it has.
const MAX_SCANNED: usize = 10_000;

/// Tells other nodes that a verdict has changed.
pub(crate) const VERDICTS_TOPIC: &str = "verdicts";

#[derive(Clone, Debug)]
pub struct Event {
    pub org: Arc<str>,
    /// Sorts by time.
    pub id: String,
    pub kind: &'static str,
    pub at: Timestamp,
    pub data: Value,
    /// For an event that nodes notice at different times: its cause, and how long that counts as one occasion.
    occasion: Option<(String, Duration)>,
    /// Ordered as the event is stored, and so just once.
    pub(crate) checkup: Option<Checkup>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct ShownEvent<'a> {
    id: &'a str,
    object: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    created_at: u64,
    /// It has a `reason`. Its other fields depend on the type.
    #[schemars(with = "serde_json::Map<String, Value>")]
    data: &'a Value,
}

pub struct Events {
    store: Store,
    metrics: Arc<Metrics>,
    backlog: Mutex<VecDeque<Event>>,
    /// Holds the transaction whose outcome is unknown, and lets one flush run at a time.
    sending: tokio::sync::Mutex<Option<(Event, Transaction)>>,
    pub(crate) raised: Notify,
    pub(crate) webhooks: Webhooks,
}

pub struct EventPage {
    pub events: Vec<Value>,
    /// Where to continue, if there is more.
    pub next: Option<String>,
}

impl Event {
    /// `at` and `cause` must be the same on every node that sees this happen.
    pub fn new(org: &Arc<str>, kind: &'static str, at: Timestamp, cause: &str, data: Value) -> Self {
        let id = format!("evt_{:012x}{}", at.millis(), hex_digest(&format!("{org}\n{kind}\n{cause}"), 8));
        Self { org: org.clone(), id, kind, at, data, occasion: None, checkup: None }
    }

    /// For what each node notices by itself. Others with the same kind and cause are dropped for `period`.
    pub(crate) fn once_in(period: Duration, org: &Arc<str>, kind: &'static str, cause: &str, data: Value) -> Self {
        Self::new(org, kind, crate::now(), cause, data).only_once_in(period, cause)
    }

    /// The same, for an event that is already made.
    pub(crate) fn only_once_in(self, period: Duration, cause: &str) -> Self {
        Self { occasion: Some((format!("{}/{cause}", self.kind), period)), ..self }
    }

    pub fn to_json(&self) -> Value {
        let Self { id, kind, at, data, .. } = self;
        json!(ShownEvent { id, object: "event", kind, created_at: at.seconds(), data })
    }
}

impl Events {
    pub(crate) fn new(store: Store, metrics: Arc<Metrics>) -> Self {
        Self {
            store,
            metrics,
            backlog: Mutex::default(),
            sending: tokio::sync::Mutex::default(),
            raised: Notify::new(),
            webhooks: Webhooks::default(),
        }
    }

    pub fn raise(&self, event: Event) {
        let mut backlog = self.backlog.lock();
        if backlog.len() < MAX_BACKLOG {
            backlog.push_back(event);
        } else {
            self.metrics.dropped.get_or_create(&owned([("what", "event")])).inc();
        }
        self.raised.notify_one();
    }

    /// Adds the event and its webhook deliveries to a transaction, which then conflicts if the event is already stored.
    pub fn write(&self, event: &Event, transaction: &mut Transaction) {
        transaction.put(COLLECTION, &event.id, event.to_json().to_string(), Expect::Absent, Some(RETENTION));
        if let Some((cause, period)) = &event.occasion {
            transaction.put(CAUSES, cause, event.id.clone(), Expect::Absent, Some(*period));
        }
        event.checkup.iter().for_each(|checkup| checkup.order(&event.id, transaction));
        self.webhooks.enqueue(event, transaction);
    }

    /// Adds fields to a stored event's data, and gives that data. Webhooks are not told.
    pub async fn amend(
        &self,
        org: &str,
        id: &str,
        fields: Value,
        transaction: &mut Transaction,
    ) -> Result<Value, StoreError> {
        let (mut event, expect) = crate::stored::load::<Value>(&self.store, org, COLLECTION, id).await?;
        if let (Some(Value::Object(data)), Value::Object(fields)) = (event.get_mut("data"), fields) {
            data.extend(fields);
            transaction.put(COLLECTION, id, event.to_string(), expect, Some(RETENTION));
        }
        Ok(event["data"].clone())
    }

    pub async fn flush(&self) -> Result<(), StoreError> {
        let mut sending = self.sending.lock().await;
        loop {
            if sending.is_none() {
                *sending = self.backlog.lock().pop_front().map(|event| {
                    let mut transaction = Transaction::new(&event.org);
                    self.write(&event, &mut transaction);
                    transaction.notify(VERDICTS_TOPIC);
                    (event, transaction)
                });
            }
            let Some((event, transaction)) = &*sending else { return Ok(()) };
            match self.store.commit(transaction).await {
                Ok(()) => self.recorded(event),
                Err(StoreError::Conflict { .. }) => {}
                Err(error) => return Err(error),
            }
            *sending = None;
        }
    }

    /// Logs and counts an event that this node has stored.
    pub fn recorded(&self, event: &Event) {
        let text = |field| event.data.get(field).and_then(Value::as_str);
        let (route, lane, reason) = (text("route"), text("lane_key"), text("reason"));
        tracing::info!(org = &*event.org, route, lane, reason, id = event.id, "{}", event.kind);
        self.metrics.events.get_or_create(&owned([("org", &*event.org), ("type", event.kind)])).inc();
    }

    /// Newest first.
    pub async fn list(
        &self,
        org: &str,
        mut after: Option<String>,
        limit: usize,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<EventPage, StoreError> {
        let page_size = (limit + 1).max(100);
        let mut events = Vec::new();
        for _ in 0..MAX_SCANNED.div_ceil(page_size) {
            let page = Page { after: after.clone(), limit: page_size, descending: true, prefix: None };
            let records = self.store.list(org, COLLECTION, page).await?;
            let is_last_page = records.len() < page_size;
            for record in records {
                if let Some(event) = serde_json::from_slice(&record.value).ok().filter(&wanted) {
                    if events.len() == limit {
                        return Ok(EventPage { events, next: after });
                    }
                    events.push(event);
                }
                after = Some(record.id);
            }
            if is_last_page {
                return Ok(EventPage { events, next: None });
            }
        }
        Ok(EventPage { events, next: after })
    }
}
