//! A backup is JSON lines: a header, one line for each item, and a trailer with the counts.
//! It does not depend on the engine, so it is also the way from one to the other.

mod export;
mod import;
mod line;

use serde::{Deserialize, Serialize};

use crate::error::StoreError;

/// What a backup holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub records: u64,
    pub logs: u64,
    pub log_entries: u64,
    pub counters: u64,
    pub work_items: u64,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { records, logs, log_entries, counters, work_items } = self;
        write!(
            f,
            "{records} records, {logs} logs with {log_entries} entries, {counters} counters, {work_items} work items"
        )
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error("line {line} of the backup: {cause}. Nothing was imported")]
    Invalid { line: u64, cause: String },
    #[error("the store is not empty: import only into a new folder or an empty Redis database")]
    NotEmpty,
    #[error("the import stopped partway, so empty the store before trying again: {0}")]
    Interrupted(Box<BackupError>),
    #[error("the log {0:?} was trimmed or replaced while it was being read: export again")]
    LogChanged(String),
    #[error("cannot read or write the backup: {0}")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}
