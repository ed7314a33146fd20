//! A batch's record, its statuses, and the object that clients see.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jobs::Reservation;
use policy::{Money, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

    pub fn json(&self) -> Value {
        let (progress, ended) = (&self.progress, self.status.has_ended());
        let at = |status| self.entered.get(&status).map(|time| time.seconds());
        let file = |side| (ended && progress.bytes(side) > 0).then(|| self.file_id(side));
        let total =
            if self.entered.contains_key(&Status::InProgress) || progress.finished() > 0 { self.items } else { 0 };
        let reported = if ended { 0 } else { progress.reported.min(total.saturating_sub(progress.failed)) };
        let errors = (ended && !self.problems.is_empty()).then(|| json!({"object": "list", "data": self.problems}));
        let (usage, lanes) = (progress.usage, progress.lanes.iter().map(|(key, lane)| lane.json(key)));
        json!({
            "id": self.id,
            "object": "batch",
            "endpoint": self.terms.endpoint.url(),
            "model": self.model,
            "input_file_id": self.input_file_id,
            "completion_window": "24h",
            "status": self.status,
            "errors": errors,
            "output_file_id": file(Side::Output),
            "error_file_id": file(Side::Errors),
            "created_at": self.created_at.seconds(),
            "expires_at": self.deadline().seconds(),
            "in_progress_at": at(Status::InProgress),
            "finalizing_at": at(Status::Finalizing),
            "completed_at": at(Status::Completed),
            "failed_at": at(Status::Failed),
            "expired_at": at(Status::Expired),
            "cancelling_at": at(Status::Cancelling),
            "cancelled_at": at(Status::Cancelled),
            "request_counts": {"total": total, "completed": progress.completed.max(reported), "failed": progress.failed},
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cached},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning},
                "total_tokens": usage.input.saturating_add(usage.output),
            },
            "metadata": self.metadata,
            "quote_id": self.quote_id,
            "eval_gate": progress.eval_gate,
            "lanes": lanes.collect::<Value>(),
            "reserved_cost": if ended { Money::ZERO } else { self.reservation.amount() },
            "actual_cost": progress.actual_cost(),
            "control_plane_fee": progress.control_plane_fee(),
            "billed_cost": progress.billed_cost(),
            "unpriced_count": progress.unpriced(),
        })
    }
}
