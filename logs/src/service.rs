//! The way in: listing, reading and deleting.

use std::sync::Arc;

use batches::{Batches, Error, List};
use jobs::{Jobs, LogId};

use crate::writer::Unwritten;
use crate::{Entry, Filter, Result, Scan, ShownDisagreement, ShownEntry};

/// A search reads about this much before it returns what it has.
const MAX_SCANNED_BYTES: u64 = 256 << 20;
const MAX_PAGE_BYTES: usize = 32 << 20;

pub struct Logs {
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) batches: Arc<Batches>,
    pub(crate) unwritten: tokio::sync::Mutex<Unwritten>,
}

impl Logs {
    pub fn start(jobs: Arc<Jobs>, batches: Arc<Batches>) -> Arc<Self> {
        let logs = Arc::new(Self { jobs, batches, unwritten: Default::default() });
        if logs.batches.files.is_on() {
            logs.jobs.spawn(logs.clone().keep_writing());
            logs.jobs.spawn(logs.clone().keep_expiring());
        }
        logs
    }

    /// Newest first, with all that this node has captured, and nothing that is past its retention.
    pub async fn scan<'a>(self: &'a Arc<Self>, org: &'a str, mut filter: Filter) -> Result<Scan<'a>> {
        if self.jobs.snapshot.load().config.captures(org) {
            // Or the logs would look empty, with no word of why.
            self.batches.files.check_writable().await?;
        }
        self.flush().await?;
        filter.ids.start = filter.ids.start.max(self.oldest_kept());
        Ok(Scan::new(self, org, filter))
    }

    pub async fn list(
        self: &Arc<Self>,
        org: &str,
        mut filter: Filter,
        after: Option<&str>,
        limit: usize,
    ) -> Result<List<ShownEntry>> {
        if let Some(after) = after {
            filter = filter.before(cursor(after)?);
        }
        self.page(org, filter, limit, |entry| vec![(entry.id.to_string(), entry.shown())]).await
    }

    pub async fn disagreements(
        self: &Arc<Self>,
        org: &str,
        route: &str,
        after: Option<&str>,
        limit: usize,
    ) -> Result<List<ShownDisagreement>> {
        let mut filter = Filter::disagreements(route);
        if let Some(after) = after {
            // The last page may have ended amid one request's.
            filter = filter.before(after.split_once('-').map_or_else(|| cursor(after), |it| Ok(cursor(it.0)?.next()))?);
        }
        let show = |entry: Entry| {
            let unseen = entry.shown_disagreements().filter(|it| after.is_none_or(|after| *it.id < *after));
            unseen.map(|it| (it.id.clone(), it)).collect()
        };
        self.page(org, filter, limit, show).await
    }

    pub async fn get(self: &Arc<Self>, org: &str, id: &str) -> Result<ShownEntry> {
        let found = self.scan(org, only(id)?).await?.next().await?;
        found.map(Entry::shown).ok_or_else(|| Error::not_found("log", id))
    }

    pub async fn delete(self: &Arc<Self>, org: &str, id: &str) -> Result<()> {
        if self.delete_all(org, only(id)?).await? == 0 { Err(Error::not_found("log", id)) } else { Ok(()) }
    }

    /// Gives how many there were. It runs to its end even if the caller leaves.
    pub async fn delete_all(self: &Arc<Self>, org: &str, filter: Filter) -> Result<u64> {
        self.flush().await?;
        let (logs, org) = (self.clone(), org.to_owned());
        let removing = self.jobs.runtime.spawn(async move { logs.remove_all(&org, filter).await });
        removing.await.map_err(|_| Error::Stopping)?
    }

    async fn page<T>(
        self: &Arc<Self>,
        org: &str,
        filter: Filter,
        limit: usize,
        show: impl Fn(Entry) -> Vec<(String, T)>,
    ) -> Result<List<T>> {
        let (mut scan, mut found, mut bytes) = (self.scan(org, filter).await?, Vec::new(), 0);
        while found.len() <= limit {
            match scan.next_within(MAX_SCANNED_BYTES).await? {
                Ok(Some(entry)) if bytes > MAX_PAGE_BYTES => {
                    return Ok(List::new(found, limit).continued_after(entry.id.next().to_string()));
                }
                Ok(Some(entry)) => {
                    bytes += entry.size();
                    found.extend(show(entry));
                }
                Ok(None) => break,
                Err(resume) => return Ok(List::new(found, limit).continued_after(resume.to_string())),
            }
        }
        Ok(List::new(found, limit))
    }
}

fn cursor(after: &str) -> Result<LogId> {
    LogId::parse(after).ok_or_else(|| Error::invalid("after", "must be a page's `last_id`"))
}

fn only(id: &str) -> Result<Filter> {
    LogId::parse(id).map(|id| Filter::span(id, id)).ok_or_else(|| Error::not_found("log", id))
}
