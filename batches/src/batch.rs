//! A batch's record, and its statuses.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jobs::Reservation;
use policy::{Money, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::{Expect, Store, Transaction};

use crate::error::{Error, Result};
use crate::input::Stretch;
use crate::records::{DAY, encode, load};
use crate::results::Side;
use crate::survey::Problem;
use crate::{Progress, Terms};

pub(crate) const BATCHES: &str = "batches";
/// How long a batch that has ended can still be looked up.
const KEPT_FOR: Duration = DAY.saturating_mul(90);

/// Changes only with the status. What changes as items finish is stored apart, so that a cancel never races it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    pub id: String,
    pub org: Arc<str>,
    pub status: Status,
    pub created_at: Timestamp,
    /// When it entered each later status.
    pub(crate) entered: BTreeMap<Status, Timestamp>,
    pub input_file_id: String,
    pub(crate) input_bytes: u64,
    /// The input in stretches that are sent side by side.
    pub(crate) tracks: Vec<Stretch>,
    pub items: u32,
    pub(crate) model: Option<String>,
    pub terms: Terms,
    /// Its place in the sequence that `max_share` follows, and the source of its scores' ids.
    pub(crate) seed: u64,
    /// The size of the blob that lists the sampled items.
    pub(crate) sample_bytes: u64,
    pub(crate) metadata: Option<BTreeMap<String, String>>,
    pub quote_id: Option<String>,
    pub owner: Option<Value>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) reservation: Reservation,
    pub(crate) output_file_id: String,
    pub(crate) error_file_id: String,
    pub(crate) results_lifetime: Duration,
    /// Final once the batch has ended.
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BatchStatus")]
pub enum Status {
    Validating,
    InProgress,
    Finalizing,
    Cancelling,
    Completed,
    Failed,
    Expired,
    Cancelled,
}

impl Status {
    pub fn has_ended(self) -> bool {
        self.event().is_some()
    }

    pub(crate) fn event(self) -> Option<&'static str> {
        match self {
            Self::Completed => Some("batch.completed"),
            Self::Failed => Some("batch.failed"),
            Self::Expired => Some("batch.expired"),
            Self::Cancelled => Some("batch.cancelled"),
            Self::Validating | Self::InProgress | Self::Finalizing | Self::Cancelling => None,
        }
    }
}

impl Batch {
    pub(crate) async fn load(store: &Store, org: &str, id: &str) -> Result<(Self, Expect)> {
        load(store, org, BATCHES, id).await?.ok_or_else(|| Error::not_found("batch", id))
    }

    pub(crate) fn write(&self, transaction: &mut Transaction, expect: Expect) -> Result<()> {
        transaction.put(BATCHES, &self.id, encode(self)?, expect, self.status.has_ended().then_some(KEPT_FOR));
        Ok(())
    }

    pub(crate) fn enter(&mut self, status: Status, now: Timestamp) {
        self.status = status;
        self.entered.insert(status, now);
    }

    /// Why it failed.
    pub fn problem(&self) -> Option<&str> {
        self.problems.first().map(|problem| problem.message.as_str())
    }

    pub fn reserved_cost(&self) -> Money {
        self.reservation.amount()
    }

    pub fn deadline(&self) -> Timestamp {
        self.created_at + self.terms.window
    }

    pub(crate) fn file_id(&self, side: Side) -> &str {
        match side {
            Side::Output => &self.output_file_id,
            Side::Errors => &self.error_file_id,
        }
    }
}
