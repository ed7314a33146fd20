//! Moves what this node has captured into segments. Every step can be repeated after a failure of unknown outcome.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use batches::Error;
use jobs::{Held, LogId, Noted};

use crate::entry::Disagreement;
use crate::scan::Windows;
use crate::segment::{Segment, window};
use crate::{Entry, Filter, Logs, Result, aside};

const WRITE_EVERY: Duration = Duration::from_secs(1);
/// A smaller segment is added to, so that light traffic does not make a blob of every request.
const SMALL_BYTES: u64 = 256 << 10;
const FULL_BYTES: usize = 2 << 20;

/// By organization, oldest first. It keeps its room in the queue, which bounds it while the store is away.
#[derive(Default)]
pub(crate) struct Unwritten {
    by_org: BTreeMap<Arc<str>, Vec<Arc<Held>>>,
    failing: bool,
}

impl Logs {
    pub(crate) async fn keep_writing(self: Arc<Self>) {
        loop {
            self.jobs.captures.arrived.notified().await;
            tokio::time::sleep(WRITE_EVERY).await;
            while self.flush().await.is_err() {
                tokio::time::sleep(WRITE_EVERY).await;
            }
        }
    }

    /// Stores all that this node has captured. It runs to its end even if the caller leaves.
    pub async fn flush(self: &Arc<Self>) -> Result<()> {
        let logs = self.clone();
        self.jobs.runtime.spawn(async move { logs.write_all().await }).await.map_err(|_| Error::Stopping)?
    }

    async fn write_all(&self) -> Result<()> {
        let Unwritten { by_org, failing } = &mut *self.unwritten.lock().await;
        for held in self.jobs.captures.take() {
            by_org.entry(held.org.clone()).or_default().push(held.into());
        }
        let mut outcome = Ok(());
        for (org, held) in std::mem::take(by_org) {
            if let Err(error) = self.write(&org, &held).await {
                by_org.insert(org, held);
                outcome = Err(error);
            }
        }
        if let (Err(error), false) = (&outcome, std::mem::replace(failing, outcome.is_err())) {
            tracing::warn!(%error, "captured requests are held on this node until they can be stored");
        }
        outcome
    }

    async fn write(&self, org: &str, held: &[Arc<Held>]) -> Result<()> {
        let (mut requests, mut disagreements) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for it in held {
            match &it.noted {
                Noted::Request(_) => requests.push(it.clone()),
                Noted::Disagreement(found) => disagreements.entry(it.id).or_default().push(Disagreement::of(found)),
            }
        }
        for in_window in Vec::from_iter(requests.chunk_by(|a, b| window(a.id) == window(b.id))) {
            self.append(org, in_window).await?;
        }
        self.attach(org, disagreements).await?;
        self.keep_within_size(org).await
    }

    async fn append(&self, org: &str, mut requests: &[Arc<Held>]) -> Result<()> {
        while let Some(next) = requests.first() {
            let latest = self.latest_segment(org, next.id).await?;
            let written = latest.as_ref().map_or(0, |latest| requests.partition_point(|it| it.id <= latest.last));
            if written > 0 {
                requests = &requests[written..];
                continue;
            }
            let open = match latest.filter(|latest| latest.bytes < SMALL_BYTES) {
                Some(latest) => self.read(org, latest).await?,
                None => None,
            };
            let (mut segment, content) = open.unwrap_or_else(|| (Segment::new(next.id), Default::default()));
            let waiting = requests.to_vec();
            let (segment, content, added) = aside(move || {
                let (mut content, mut added) = (content.to_vec(), 0);
                while let Some(held) = waiting.get(added).filter(|_| content.len() < FULL_BYTES) {
                    added += 1;
                    let Noted::Request(captured) = &held.noted else { continue };
                    // The request's own scan is more lenient in a few corners, and one such must not hold up the rest.
                    if let Ok(entry) = Entry::of(held.id, captured) {
                        segment.push(&entry, &mut content)?;
                    }
                }
                Ok((segment, content, added))
            })
            .await?;
            if content.is_empty() || self.save(org, segment, content).await? {
                requests = &requests[added..];
            }
        }
        Ok(())
    }

    /// They go into their requests' entries, so one whose request has been deleted meanwhile is never stored.
    async fn attach(&self, org: &str, disagreements: BTreeMap<LogId, Vec<Disagreement>>) -> Result<()> {
        let Some((first, last)) = disagreements.keys().next().zip(disagreements.keys().next_back()) else {
            return Ok(());
        };
        let mut windows = Windows::new(self, org, Filter::span(*first, *last).into());
        let disagreements = Arc::new(disagreements);
        while let Some(mut segments) = windows.next().await? {
            segments.retain(|segment| disagreements.range(segment.first..=segment.last).next().is_some());
            for segment in segments {
                let disagreements = disagreements.clone();
                let add = move |entry: &mut Entry| {
                    disagreements.get(&entry.id).into_iter().flatten().for_each(|it| entry.add(it));
                    true
                };
                self.rewrite(org, segment, add).await?;
            }
        }
        Ok(())
    }
}
