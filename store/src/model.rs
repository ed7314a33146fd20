use bytes::Bytes;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub id: String,
    /// Grows with every write and never repeats, even after a delete. Not dense; below 2^53.
    pub version: u64,
    pub value: Bytes,
}

/// Which records to list, in the byte order of their ids. Fewer than `limit` come back only at the end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    /// Start past this id, in the direction of the listing. It need not exist.
    pub after: Option<String>,
    pub prefix: Option<String>,
    /// 100 by default.
    pub limit: usize,
    pub descending: bool,
}

impl Default for Page {
    fn default() -> Self {
        Self { after: None, prefix: None, limit: 100, descending: false }
    }
}

/// A stretch of a log. All zero if the log does not exist.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LogPage {
    /// Random, and set when the log is created.
    pub epoch: u64,
    /// The oldest kept entry, or `last + 1` if none is kept.
    pub first: u64,
    pub last: u64,
    pub entries: Vec<(u64, Bytes)>,
}

/// Where a log ends. All zero if the log does not exist.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LogHead {
    pub epoch: u64,
    pub last: u64,
}

/// A piece of work. It stays with its holder until it is released, finished, or expired and leased again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lease {
    pub queue: String,
    pub id: String,
    pub payload: Bytes,
    /// Greater for each later holder.
    pub token: u64,
    /// How often the item has been leased, this time included.
    pub attempts: u32,
}

/// A hint to read again. Notices can be lost, so a periodic resync is the truth.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    Changed {
        org: String,
        topic: String,
    },
    /// Notices may have been missed, or Redis was emptied.
    Reconnected,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Health {
    /// `"sqlite"` or `"redis"`.
    pub engine: &'static str,
    pub available: bool,
}
