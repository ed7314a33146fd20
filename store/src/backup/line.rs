use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Counts;

pub(super) const BACKUP_FORMAT: u32 = 1;

/// Read apart from the other lines, so that a newer backup is told by its number whatever else has changed.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) lanekeeper_backup: u32,
}

/// Times are what was left at the moment of export.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Line {
    Record {
        org: String,
        collection: String,
        id: String,
        ttl_ms: Option<u64>,
        value: Value,
    },
    /// Followed by its entries.
    Log {
        org: String,
        name: String,
        epoch: u64,
        first: u64,
        ttl_ms: Option<u64>,
    },
    Entry {
        seq: u64,
        value: Value,
    },
    /// The value is decimal text, since most JSON readers round large numbers.
    Counter {
        org: String,
        table: String,
        field: String,
        ttl_ms: Option<u64>,
        value: String,
    },
    Work {
        org: String,
        queue: String,
        id: String,
        delay_ms: u64,
        attempts: u32,
        payload: Value,
    },
    End(Counts),
}

impl Line {
    pub(super) fn count_in(&self, counts: &mut Counts) {
        match self {
            Self::Record { .. } => counts.records += 1,
            Self::Log { .. } => counts.logs += 1,
            Self::Entry { .. } => counts.log_entries += 1,
            Self::Counter { .. } => counts.counters += 1,
            Self::Work { .. } => counts.work_items += 1,
            Self::End(_) => {}
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Value {
    Text(String),
    Base64(String),
}

impl From<Bytes> for Value {
    fn from(bytes: Bytes) -> Self {
        match String::from_utf8(bytes.into()) {
            Ok(text) => Self::Text(text),
            Err(binary) => Self::Base64(BASE64_STANDARD.encode(binary.as_bytes())),
        }
    }
}

impl Value {
    pub(super) fn into_bytes(self) -> Result<Bytes, String> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Base64(text) => BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|_| "bad base64".into()),
        }
    }
}
