//! Segments, and the one way to change them: write the next revision's blob, then swap the record by compare-and-set.

use std::collections::BTreeSet;
use std::time::Duration;

use batches::Error;
use batches::records::{encode, load};
use bytes::Bytes;
use jobs::LogId;
use serde::{Deserialize, Serialize};
use store::{Expect, Page, StoreError, Transaction};

use crate::{Entry, Logs, Result, aside};

const SEGMENTS: &str = "log_segments";
/// The counter of all of an organization's segments' bytes.
const SIZE: (&str, &str) = ("log_size", "bytes");
/// No segment crosses from one window into the next, so windows can be read one at a time.
const WINDOW: Duration = Duration::from_mins(10);
const WINDOW_DIGITS: usize = 8;

/// Its id is its window, its node and its start, so the segments of one window are listed together.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Segment {
    id: String,
    pub(crate) first: LogId,
    /// The last that was ever added, even if it has been deleted since.
    pub(crate) last: LogId,
    pub(crate) entries: u64,
    pub(crate) bytes: u64,
    /// The routes, keys and projects that it has, so that a search can pass it by.
    labels: BTreeSet<String>,
    /// The name of its blob, which starts with its revision.
    blob: String,
    revision: u64,
    #[serde(skip)]
    version: Option<u64>,
}

pub(crate) fn window(id: LogId) -> String {
    format!("{:0WINDOW_DIGITS$x}", id.time().seconds() / WINDOW.as_secs())
}

impl Segment {
    pub(crate) fn new(first: LogId) -> Self {
        let (entries, bytes, labels, blob, revision, version) = Default::default();
        let id = format!("{}{:014x}", Self::prefix(first), first.micros);
        Self { id, first, last: first, entries, bytes, labels, blob, revision, version }
    }

    /// What the ids of the segments that could hold this entry start with.
    fn prefix(id: LogId) -> String {
        format!("{}-{:08x}-", window(id), id.node)
    }

    pub(crate) fn has(&self, kind: &str, name: &str) -> bool {
        self.labels.contains(&format!("{kind}={name}"))
    }

    /// Adds an entry that is later than all others to the segment, and its line to the segment's content.
    pub(crate) fn push(&mut self, entry: &Entry, content: &mut Vec<u8>) -> Result<()> {
        wire::batch::write_compact(content, &serde_json::to_vec(entry)?);
        content.push(b'\n');
        if self.entries == 0 {
            self.first = entry.id;
        }
        (self.last, self.entries) = (self.last.max(entry.id), self.entries + 1);
        let disagreed = entry.route.as_ref().filter(|_| !entry.disagreements.is_empty());
        let [route, key, project] = [&entry.route, &entry.key, &entry.project].map(Option::as_ref);
        let labels = [("route", route), ("key", key), ("project", project), ("disagreed", disagreed)];
        self.labels.extend(labels.into_iter().filter_map(|(kind, name)| Some(format!("{kind}={}", name?))));
        Ok(())
    }

    fn emptied(self) -> Self {
        Self { entries: 0, labels: BTreeSet::new(), ..self }
    }

    fn of(record: &store::Record) -> Result<Self> {
        Ok(Self { version: Some(record.version), ..serde_json::from_slice(&record.value)? })
    }
}

/// Oldest first.
pub(crate) fn entries(content: &[u8]) -> Result<Vec<Entry>> {
    Ok(serde_json::Deserializer::from_slice(content).into_iter().collect::<std::result::Result<_, _>>()?)
}

impl Logs {
    pub(crate) async fn segments(&self, org: &str, page: Page) -> Result<Vec<Segment>> {
        self.jobs.store.list(org, SEGMENTS, page).await?.iter().map(Segment::of).collect()
    }

    /// The latest segment of this entry's node and window.
    pub(crate) async fn latest_segment(&self, org: &str, id: LogId) -> Result<Option<Segment>> {
        let page = Page { prefix: Some(Segment::prefix(id)), limit: 1, descending: true, after: None };
        Ok(self.segments(org, page).await?.pop())
    }

    pub(crate) async fn stored_bytes(&self, org: &str) -> Result<u64> {
        let counters = self.jobs.store.counters(org, SIZE.0).await?;
        Ok(counters.get(SIZE.1).and_then(|bytes| u64::try_from(*bytes).ok()).unwrap_or(0))
    }

    async fn reload(&self, org: &str, segment: &Segment) -> Result<Option<Segment>> {
        Ok(match load::<Segment>(&self.jobs.store, org, SEGMENTS, &segment.id).await? {
            Some((segment, Expect::Version(version))) => Some(Segment { version: Some(version), ..segment }),
            _ => None,
        })
    }

    /// The segment as it is now, and its content. `None` if it has been removed.
    pub(crate) async fn read(&self, org: &str, mut segment: Segment) -> Result<Option<(Segment, Bytes)>> {
        loop {
            match self.batches.files.folder(org, &segment.id)?.get(&segment.blob, 0..segment.bytes).await {
                Err(error) if error.is_missing_blob() => {}
                read => return Ok(Some((segment, read?))),
            }
            match self.reload(org, &segment).await? {
                Some(newer) if newer.version != segment.version => segment = newer,
                // A record can outlive its blob, as when the store is restored from a backup.
                found => return Ok(found.map(|segment| (segment.emptied(), Bytes::new()))),
            }
        }
    }

    /// Makes this the segment's content, or removes a segment that has none. False if someone changed it first.
    pub(crate) async fn save(&self, org: &str, mut segment: Segment, content: Vec<u8>) -> Result<bool> {
        let (files, expect) = (&self.batches.files, segment.version.map_or(Expect::Absent, Expect::Version));
        let folder = match segment.version {
            Some(_) => files.folder(org, &segment.id)?,
            None => files.new_folder(org, SEGMENTS, &segment.id).await?,
        };
        let (is_empty, growth) = (content.is_empty(), content.len() as i128 - i128::from(segment.bytes));
        let mut transaction = Transaction::new(org);
        segment.revision += 1;
        let revision = format!("{:012x}", segment.revision);
        (segment.blob, segment.bytes) = (format!("{revision}-{:016x}", fastrand::u64(..)), content.len() as u64);
        if is_empty {
            transaction.delete(SEGMENTS, &segment.id, expect);
        } else {
            folder.put(&segment.blob, content.into()).await?;
            transaction.put(SEGMENTS, &segment.id, encode(&segment)?, expect, None);
        }
        match self.jobs.store.commit(transaction.add(SIZE.0, SIZE.1, growth)).await {
            Err(StoreError::Conflict { .. }) => {
                return folder.remove_blobs(|name| name == segment.blob).await.map(|()| false);
            }
            committed => committed?,
        }
        if is_empty {
            folder.remove().await?;
        } else if segment.version.is_some() {
            // Also what a crash left behind. A later revision is another writer's, and may be about to count.
            let is_spent = |name: &str| name != segment.blob && name.get(..revision.len()) <= Some(&revision);
            folder.remove_blobs(is_spent).await?;
        }
        Ok(true)
    }

    /// Removes a segment without reading it. False if someone changed it first.
    pub(crate) async fn remove(&self, org: &str, segment: &Segment) -> Result<bool> {
        self.save(org, segment.clone(), Vec::new()).await
    }

    /// Lets `change` add to entries, and drops those for which it says false. Gives how many were dropped.
    pub(crate) async fn rewrite(
        &self,
        org: &str,
        segment: Segment,
        change: impl Fn(&mut Entry) -> bool + Clone + Send + 'static,
    ) -> Result<u64> {
        let mut current = Some(segment);
        while let Some(segment) = current {
            let Some((old, content)) = self.read(org, segment).await? else { break };
            let (change, mut new) = (change.clone(), old.clone().emptied());
            let (new, changed) = aside(move || {
                let mut kept = Vec::with_capacity(content.len());
                for mut entry in entries(&content)? {
                    if change(&mut entry) {
                        new.push(&entry, &mut kept)?;
                    }
                }
                Ok::<_, Error>((new, Some(kept).filter(|kept| kept.is_empty() || *kept != content)))
            })
            .await?;
            let dropped = old.entries.saturating_sub(new.entries);
            let Some(changed) = changed else { break };
            if self.save(org, new, changed).await? {
                return Ok(dropped);
            }
            current = self.reload(org, &old).await?;
        }
        Ok(0)
    }
}
