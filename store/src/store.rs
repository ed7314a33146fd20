use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast;

use crate::engine::{Engine, IdRange, Place};
use crate::error::{Result, StoreError};
use crate::limits::{TRIP_ITEMS, millis};
use crate::model::{Health, Lease, LogHead, LogPage, Notice, Page, Record};
use crate::redis::Redis;
use crate::sqlite::Sqlite;
use crate::transaction::Transaction;

/// A receiver that falls further behind gets `Lagged`, which means the same as [`Notice::Reconnected`].
const NOTICE_BACKLOG: usize = 4096;

/// A cheap handle, usable from any tokio runtime. The engine's thread stops when the last clone is dropped.
#[derive(Clone)]
pub struct Store {
    pub(crate) engine: Arc<dyn Engine>,
    notices: broadcast::Sender<Notice>,
}

impl Store {
    /// Opens or creates a store in `dir`, and locks it against other processes.
    pub fn sqlite(dir: &Path) -> Result<Self, StoreError> {
        Self::start(|notices| Sqlite::open(dir, notices))
    }

    /// Opens an existing store for reading, even while a gateway runs on it.
    pub fn sqlite_read_only(dir: &Path) -> Result<Self, StoreError> {
        Self::start(|_| Sqlite::open_read_only(dir))
    }

    /// Connects in the background and reconnects by itself, so Redis need not be up. `url` is one of:
    ///
    /// - `redis://[[user]:password@]host[:port][/db]`
    /// - `redis+sentinel://[[user]:password@]host[:port],.../master[/db][?sentinel_password=...]`, which also
    ///   takes `sentinel_username`
    /// - either with `rediss` for TLS, which trusts `ca_file` if one is given and the system's roots if not
    pub fn redis(url: &str, ca_file: Option<&Path>) -> Result<Self, StoreError> {
        Self::start(|notices| Redis::open(url, ca_file, notices))
    }

    fn start<E: Engine + 'static>(open: impl FnOnce(broadcast::Sender<Notice>) -> Result<E>) -> Result<Self> {
        let notices = broadcast::Sender::new(NOTICE_BACKLOG);
        Ok(Self { engine: Arc::new(open(notices.clone())?), notices })
    }

    /// The last known state, without I/O.
    pub fn health(&self) -> Health {
        self.engine.health()
    }

    /// Whether other nodes may be using the same data.
    pub fn is_shared(&self) -> bool {
        self.engine.is_shared()
    }

    /// Checks that the engine answers, holds a format we read, and will not evict our data.
    pub async fn verify(&self) -> Result<(), StoreError> {
        self.engine.verify().await
    }

    /// Whether the engine reports persistence or a replica.
    pub async fn durable(&self) -> Result<bool, StoreError> {
        self.engine.durable().await
    }

    pub fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Applies all of the transaction or none of it. Committing it again after a success changes nothing.
    /// Dropping the future leaves the outcome unknown, like [`StoreError::Unavailable`].
    pub async fn commit(&self, transaction: &Transaction) -> Result<(), StoreError> {
        if transaction.is_empty() {
            return Ok(());
        }
        transaction.checked_bytes()?;
        self.engine.commit(transaction).await
    }

    pub async fn get(&self, org: &str, collection: &str, id: &str) -> Result<Option<Record>, StoreError> {
        let mut trip = self.engine.records(Place::new(org, collection), IdRange::only(id), 1).await?;
        Ok(trip.records.pop().map(|record| record.item))
    }

    pub async fn list(&self, org: &str, collection: &str, page: Page) -> Result<Vec<Record>, StoreError> {
        let mut range = IdRange::of(&page);
        let mut records = Vec::new();
        while records.len() < page.limit {
            let limit = (page.limit - records.len()).min(TRIP_ITEMS);
            let trip = self.engine.records(Place::new(org, collection), range.clone(), limit).await?;
            records.extend(trip.records.into_iter().map(|record| record.item));
            let Some(id) = trip.resume_after else { break };
            range.skip_through(&id);
        }
        Ok(records)
    }

    /// Up to `limit` consecutive entries with a seq above `after`.
    pub async fn read_log(&self, org: &str, log: &str, after: u64, limit: usize) -> Result<LogPage, StoreError> {
        let read = |after, limit: usize| self.engine.read_log(Place::new(org, log), after, limit.min(TRIP_ITEMS));
        let mut page = read(after, limit).await?.item;
        while let Some(&(seq, _)) = page.entries.last()
            && seq < page.last
            && page.entries.len() < limit
        {
            let next = read(seq, limit - page.entries.len()).await?.item;
            // The log was replaced or trimmed between two trips. What has been read is still a true stretch of it.
            if next.epoch != page.epoch || next.entries.first().is_none_or(|(next_seq, _)| *next_seq != seq + 1) {
                break;
            }
            page.last = next.last;
            page.entries.extend(next.entries);
        }
        Ok(page)
    }

    /// The head of each log, in the order given, in one round trip.
    pub async fn log_heads(&self, org: &str, logs: &[impl AsRef<str>]) -> Result<Vec<LogHead>, StoreError> {
        if logs.is_empty() {
            return Ok(Vec::new());
        }
        self.engine.log_heads(org.into(), logs.iter().map(|log| log.as_ref().into()).collect()).await
    }

    pub async fn counters(&self, org: &str, table: &str) -> Result<BTreeMap<String, i128>, StoreError> {
        Ok(self.engine.counters(Place::new(org, table)).await?.item)
    }

    /// Takes the items that have been ready longest: at most `limit`, and at most 1,000 or about 4 MiB in one call.
    pub async fn lease(
        &self,
        org: &str,
        queue: &str,
        duration: Duration,
        limit: usize,
    ) -> Result<Vec<Lease>, StoreError> {
        self.engine.lease(Place::new(org, queue), millis(duration), limit.min(TRIP_ITEMS)).await
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.health()).finish()
    }
}
