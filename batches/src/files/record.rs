//! What is known about a file, apart from its bytes.

use std::time::Duration;

use policy::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use store::{Expect, Transaction};

use super::{FILES, PROVIDER_FILES};
use crate::error::{Error, Result};
use crate::records::{DAY, HOUR, encode};
use crate::results::Side;

/// How long batch inputs and results are kept unless the client says, and the most that it may ask for.
pub(crate) const RETENTION: Duration = DAY.saturating_mul(30);
const PURPOSES: [&str; 6] = ["batch", "evals", "assistants", "fine-tune", "vision", "user_data"];
const MAX_FILENAME_BYTES: usize = 1024;
pub(crate) const MAX_BATCH_BYTES: u64 = 2 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    /// The gateway's own id, which names the record and the folder.
    pub(crate) key: String,
    pub bytes: u64,
    pub(crate) created_at: Timestamp,
    #[serde(flatten)]
    pub label: Label,
    pub(crate) home: Home,
    /// It is a sweep's, so it can hold captured traffic.
    pub admin_only: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "File")]
pub struct ShownFile {
    id: String,
    object: &'static str,
    bytes: u64,
    created_at: u64,
    expires_at: Option<u64>,
    filename: String,
    purpose: String,
    status: &'static str,
}

/// What the client says about a file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub filename: String,
    pub purpose: String,
    pub(crate) lifetime: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Home {
    Blob,
    /// One side of a batch's saved parts, end to end.
    Results {
        batch: String,
        side: Side,
    },
    Provider {
        name: String,
        id: String,
    },
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ExpiresAfter {
    pub anchor: String,
    pub seconds: u64,
}

impl ExpiresAfter {
    pub(crate) fn lifetime(&self, field: &str) -> Result<Duration> {
        let lifetime = Duration::from_secs(self.seconds);
        if self.anchor == "created_at" && (HOUR..=RETENTION).contains(&lifetime) {
            return Ok(lifetime);
        }
        Err(Error::invalid(field, "must have the anchor \"created_at\" and 3600 to 2592000 seconds"))
    }
}

impl Label {
    pub fn new(filename: String, purpose: String, expires_after: Option<&ExpiresAfter>) -> Result<Self> {
        if !PURPOSES.contains(&purpose.as_str()) {
            return Err(Error::invalid("purpose", format_args!("must be one of {}", PURPOSES.join(", "))));
        }
        if filename.len() > MAX_FILENAME_BYTES {
            return Err(Error::invalid("filename", format_args!("is longer than {MAX_FILENAME_BYTES} bytes")));
        }
        let lifetime = expires_after.map(|after| after.lifetime("expires_after")).transpose()?;
        Ok(Self { lifetime: lifetime.or((purpose == "batch").then_some(RETENTION)), filename, purpose })
    }

    /// Whether the gateway itself reads such files. Others are of use only to a provider.
    pub(crate) fn stays_here(&self) -> bool {
        matches!(self.purpose.as_str(), "batch" | "evals")
    }

    pub(crate) fn check_size(&self, bytes: u64) -> Result<()> {
        if self.purpose == "batch" && bytes > MAX_BATCH_BYTES {
            return Err(Error::TooLarge(format!("A batch file may have at most {MAX_BATCH_BYTES} bytes.")));
        }
        Ok(())
    }
}

impl File {
    /// A provider's file goes by the provider's id, so that requests can name it unchanged.
    pub fn id(&self) -> &str {
        match &self.home {
            Home::Provider { id, .. } => id,
            _ => &self.key,
        }
    }

    pub fn shown(&self) -> ShownFile {
        ShownFile {
            id: self.id().to_owned(),
            object: "file",
            bytes: self.bytes,
            created_at: self.created_at.seconds(),
            expires_at: self.label.lifetime.map(|lifetime| (self.created_at + lifetime).seconds()),
            filename: self.label.filename.clone(),
            purpose: self.label.purpose.clone(),
            status: "processed",
        }
    }

    pub(crate) fn write(&self, transaction: &mut Transaction) -> Result<()> {
        transaction.put(FILES, &self.key, encode(self)?, Expect::Any, self.label.lifetime);
        if let Home::Provider { id, .. } = &self.home {
            transaction.put(PROVIDER_FILES, id, encode(&self.key)?, Expect::Any, self.label.lifetime);
        }
        Ok(())
    }
}
