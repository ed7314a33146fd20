//! Reading entries newest first, with about one segment of each node in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use jobs::LogId;
use store::Page;

use crate::segment::{self, Segment, window};
use crate::{Entry, Filter, Logs, Result, aside};

/// The windows that a filter touches, from the newest back.
pub(crate) struct Windows<'a> {
    logs: &'a Logs,
    org: &'a str,
    filter: Arc<Filter>,
    /// Sorts after the ids of all segments that are still to come.
    cursor: String,
}

pub struct Scan<'a> {
    windows: Windows<'a>,
    /// Of the current window, with the one that ends last at the end.
    unread: Vec<Segment>,
    found: BTreeMap<LogId, Entry>,
    bytes_read: u64,
}

impl<'a> Windows<'a> {
    pub(crate) fn new(logs: &'a Logs, org: &'a str, filter: Arc<Filter>) -> Self {
        Self { logs, org, cursor: window(filter.ids.end) + "~", filter }
    }

    /// The next one's segments, less those that the filter rules out.
    pub(crate) async fn next(&mut self) -> Result<Option<Vec<Segment>>> {
        let page = Page { after: Some(self.cursor.clone()), limit: 1, descending: true, prefix: None };
        let next = self.logs.segments(self.org, page).await?.pop().map(|segment| window(segment.first));
        let Some(next) = next.filter(|next| *next >= window(self.filter.ids.start)) else { return Ok(None) };
        let page = Page { prefix: Some(next.clone()), limit: usize::MAX, ..Page::default() };
        let mut segments = self.logs.segments(self.org, page).await?;
        segments.retain(|segment| self.filter.touches(segment));
        self.cursor = next;
        Ok(Some(segments))
    }
}

impl<'a> Scan<'a> {
    pub(crate) fn new(logs: &'a Logs, org: &'a str, filter: Filter) -> Self {
        Self {
            windows: Windows::new(logs, org, filter.into()),
            unread: Vec::new(),
            found: BTreeMap::new(),
            bytes_read: 0,
        }
    }

    pub async fn next(&mut self) -> Result<Option<Entry>> {
        Ok(self.next_within(u64::MAX).await?.ok().flatten())
    }

    /// The inner error is the id to go on after, once the scan has read `max_bytes` in all.
    pub(crate) async fn next_within(&mut self, max_bytes: u64) -> Result<std::result::Result<Option<Entry>, LogId>> {
        loop {
            let newest_unread = self.unread.last().map(|segment| segment.last);
            if let Some(newest) = self.found.last_entry().filter(|newest| Some(*newest.key()) > newest_unread) {
                return Ok(Ok(Some(newest.remove())));
            }
            // A segment that straddles the scan's start is read regardless, or the next scan would be this one again.
            let resume = newest_unread.map(LogId::next).filter(|resume| *resume < self.windows.filter.ids.end);
            if let Some(resume) = resume.filter(|_| self.bytes_read >= max_bytes) {
                return Ok(Err(resume));
            }
            if let Some(segment) = self.unread.pop() {
                self.read(segment).await?;
            } else if let Some(segments) = self.windows.next().await? {
                self.unread = segments;
                self.unread.sort_unstable_by_key(|segment| segment.last);
            } else {
                return Ok(Ok(None));
            }
        }
    }

    async fn read(&mut self, segment: Segment) -> Result<()> {
        // What was added since the window was listed would come out of order.
        let (filter, last) = (self.windows.filter.clone(), segment.last);
        let Some((_, content)) = self.windows.logs.read(self.windows.org, segment).await? else { return Ok(()) };
        self.bytes_read += content.len() as u64;
        let passing = aside(move || {
            let mut entries = segment::entries(&content)?;
            entries.retain(|entry| entry.id <= last && filter.passes(entry));
            Ok(entries)
        });
        self.found.extend(passing.await?.into_iter().map(|entry| (entry.id, entry)));
        Ok(())
    }
}
