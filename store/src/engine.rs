//! What an engine must provide. Each call is one bounded trip; paging and limits are written once, above this.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::error::Result;
use crate::model::{Health, Lease, LogHead, LogPage, Page, Record};
use crate::transaction::Transaction;

pub(crate) type Reply<'a, T> = BoxFuture<'a, Result<T>>;

/// Durations are in milliseconds.
pub(crate) trait Engine: Send + Sync {
    fn health(&self) -> Health;
    fn is_shared(&self) -> bool;
    fn verify(&self) -> Reply<'_, ()>;
    fn durable(&self) -> Reply<'_, bool>;

    fn commit<'a>(&'a self, transaction: &'a Transaction) -> Reply<'a, ()>;
    fn lease(&self, queue: Place, duration: u64, limit: usize) -> Reply<'_, Vec<Lease>>;

    fn records(&self, collection: Place, range: IdRange, limit: usize) -> Reply<'_, RecordTrip>;
    fn read_log(&self, log: Place, after: u64, limit: usize) -> Reply<'_, Expiring<LogPage>>;
    fn log_heads(&self, org: String, logs: Vec<String>) -> Reply<'_, Vec<LogHead>>;
    fn counters(&self, table: Place) -> Reply<'_, Expiring<BTreeMap<String, i128>>>;

    /// A view frozen at this moment, if the engine can make one.
    fn snapshot(&self) -> Result<Option<Arc<dyn Engine>>>;
    /// Everything that may hold data, in every organization.
    fn catalog(&self) -> Reply<'_, Vec<(Kind, Place)>>;
    /// In the order in which they would be leased.
    fn queued_ids(&self, queue: Place) -> Reply<'_, Vec<String>>;
    fn queued(&self, queue: Place, id: String) -> Reply<'_, Option<Queued>>;
}

/// A collection, log, table or queue of one organization.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place {
    pub(crate) org: String,
    pub(crate) name: String,
}

impl Place {
    pub(crate) fn new(org: &str, name: &str) -> Self {
        Self { org: org.into(), name: name.into() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Collection,
    Log,
    Counters,
    Queue,
}

#[derive(Default)]
pub(crate) struct Expiring<T> {
    pub(crate) item: T,
    pub(crate) ttl: Option<u64>,
}

pub(crate) struct Queued {
    pub(crate) payload: Bytes,
    pub(crate) delay: u64,
    pub(crate) attempts: u32,
}

pub(crate) struct RecordTrip {
    pub(crate) records: Vec<Expiring<Record>>,
    /// The last id looked at, unless the range is known to be exhausted.
    pub(crate) resume_after: Option<String>,
}

/// The ids from `from`, included, to `until`, excluded.
#[derive(Clone)]
pub(crate) struct IdRange {
    pub(crate) from: Vec<u8>,
    pub(crate) until: Vec<u8>,
    pub(crate) descending: bool,
}

impl IdRange {
    pub(crate) fn only(id: &str) -> Self {
        Self { from: id.into(), until: followed_by(id, 0), descending: false }
    }

    pub(crate) fn of(page: &Page) -> Self {
        let prefix = page.prefix.as_deref().unwrap_or_default();
        // UTF-8 never holds 0xFF, so this bound is above every id with the prefix.
        let mut range = Self { from: prefix.into(), until: followed_by(prefix, 0xFF), descending: page.descending };
        if let Some(id) = &page.after {
            range.skip_through(id);
        }
        range
    }

    pub(crate) fn skip_through(&mut self, id: &str) {
        if self.descending {
            self.until = std::mem::take(&mut self.until).min(id.into());
        } else {
            self.from = std::mem::take(&mut self.from).max(followed_by(id, 0));
        }
    }
}

fn followed_by(text: &str, byte: u8) -> Vec<u8> {
    [text.as_bytes(), &[byte]].concat()
}
