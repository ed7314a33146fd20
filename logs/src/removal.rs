//! Deleting entries: on request, past their retention, and past the size limit.

use std::sync::Arc;
use std::time::Duration;

use jobs::LogId;
use policy::Timestamp;
use store::Page;
use tokio::time::{Instant, sleep};

use crate::scan::Windows;
use crate::{Entry, Filter, Logs, Result};

const EXPIRE_EVERY: Duration = Duration::from_mins(1);
/// For organizations that capture nothing now, but may have before.
const EXPIRE_ALL_EVERY: Duration = Duration::from_hours(1);

impl Logs {
    /// Gives how many entries it deleted.
    pub(crate) async fn remove_all(&self, org: &str, filter: Filter) -> Result<u64> {
        let filter = Arc::new(filter);
        let (mut windows, mut removed) = (Windows::new(self, org, filter.clone()), 0);
        while let Some(segments) = windows.next().await? {
            for segment in segments {
                let filter = filter.clone();
                removed += match filter.covers(&segment) && self.remove(org, &segment).await? {
                    true => segment.entries,
                    false => self.rewrite(org, segment, move |entry: &mut Entry| !filter.passes(entry)).await?,
                };
            }
        }
        Ok(removed)
    }

    pub(crate) async fn keep_within_size(&self, org: &str) -> Result<()> {
        let max_bytes = self.jobs.snapshot.load().config.capture.max_bytes as u64;
        while self.stored_bytes(org).await? > max_bytes {
            let page = |prefix, limit| Page { prefix, limit, ..Page::default() };
            let Some(oldest) = self.segments(org, page(None, 1)).await?.pop() else { break };
            // Within a window, segments are listed node by node.
            let window = self.segments(org, page(Some(crate::segment::window(oldest.first)), usize::MAX)).await?;
            self.remove(org, window.iter().min_by_key(|segment| segment.last).unwrap_or(&oldest)).await?;
        }
        Ok(())
    }

    /// No earlier entry is within its retention.
    pub(crate) fn oldest_kept(&self) -> LogId {
        let retention = self.jobs.snapshot.load().config.capture.retention;
        let millis = jobs::now().millis().saturating_sub(retention.as_millis() as u64);
        LogId::first_at(Timestamp::from_millis(millis))
    }

    pub(crate) async fn keep_expiring(self: Arc<Self>) {
        let (mut last, mut last_of_all) = (None::<Instant>, None::<Instant>);
        loop {
            let snapshot = self.jobs.snapshot.load_full();
            let (config, retention) = (&snapshot.config, snapshot.config.capture.retention);
            let is_due =
                |last: Option<Instant>, every: Duration| last.is_none_or(|it| it.elapsed() >= every.min(retention));
            if is_due(last, EXPIRE_EVERY) {
                let all = is_due(last_of_all, EXPIRE_ALL_EVERY);
                (last, last_of_all) = (Some(Instant::now()), all.then(Instant::now).or(last_of_all));
                for org in snapshot.orgs.keys().filter(|org| all || config.captures(org)) {
                    if let Err(error) = self.expire(org).await {
                        tracing::warn!(org = &**org, %error, "logs past their retention could not be removed yet");
                        break;
                    }
                }
            }
            drop(snapshot);
            // Briefly, so that a reload which shortens the retention is acted on.
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn expire(&self, org: &str) -> Result<()> {
        self.remove_all(org, Filter::default().before(self.oldest_kept())).await?;
        self.keep_within_size(org).await
    }
}
