//! A batch as clients see it: OpenAI's object, with the gate and the cost added.

use std::collections::BTreeMap;
use std::sync::Arc;

use policy::{Money, Usage};
use routing::EvalGate;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::results::Side;
use crate::survey::Problem;
use crate::{Batch, LaneTally, Status};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Batch")]
pub struct ShownBatch {
    id: String,
    object: &'static str,
    endpoint: &'static str,
    model: Option<String>,
    input_file_id: String,
    completion_window: &'static str,
    status: Status,
    errors: Option<Errors>,
    output_file_id: Option<String>,
    error_file_id: Option<String>,
    pub created_at: u64,
    pub expires_at: u64,
    in_progress_at: Option<u64>,
    finalizing_at: Option<u64>,
    completed_at: Option<u64>,
    failed_at: Option<u64>,
    expired_at: Option<u64>,
    cancelling_at: Option<u64>,
    cancelled_at: Option<u64>,
    pub request_counts: RequestCounts,
    usage: Tokens,
    metadata: Option<BTreeMap<String, String>>,
    pub quote_id: Option<String>,
    #[schemars(with = "Option<EvalGate>")]
    eval_gate: Option<Value>,
    lanes: Vec<BatchLane>,
    /// Held against the budget until the batch ends.
    reserved_cost: Money,
    actual_cost: Money,
    control_plane_fee: Money,
    billed_cost: Money,
    /// Calls whose cost is unknown, and so is in no amount.
    unpriced_count: u32,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Errors {
    object: &'static str,
    data: Vec<Problem>,
}

#[derive(Serialize, JsonSchema)]
pub struct RequestCounts {
    total: u32,
    completed: u32,
    failed: u32,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "BatchUsage")]
struct Tokens {
    input_tokens: u64,
    input_tokens_details: InputDetails,
    output_tokens: u64,
    output_tokens_details: OutputDetails,
    total_tokens: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct InputDetails {
    cached_tokens: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct OutputDetails {
    reasoning_tokens: u64,
}

#[derive(Serialize, JsonSchema)]
struct BatchLane {
    lane_key: Arc<str>,
    provider: String,
    /// `native` or `calls`.
    execution: &'static str,
    execution_count: u32,
    item_count: u32,
    completed_count: u32,
    error_count: u32,
    retry_count: u32,
    shadow_item_count: u32,
    unpriced_count: u32,
    shadow_cost: Money,
    /// The part of `shadow_cost` that graders spent.
    judge_cost: Money,
    /// `shadow_cost` included.
    actual_cost: Money,
    control_plane_fee: Money,
    billed_cost: Money,
}

impl Batch {
    pub fn shown(&self) -> ShownBatch {
        let (progress, ended) = (&self.progress, self.status.has_ended());
        let at = |status| self.entered.get(&status).map(|time| time.seconds());
        let file = |side| (ended && progress.bytes(side) > 0).then(|| self.file_id(side).to_owned());
        let errors = || Errors { object: "list", data: self.problems.clone() };
        ShownBatch {
            id: self.id.clone(),
            object: "batch",
            endpoint: self.terms.endpoint.url(),
            model: self.model.clone(),
            input_file_id: self.input_file_id.clone(),
            completion_window: "24h",
            status: self.status,
            errors: (ended && !self.problems.is_empty()).then(errors),
            output_file_id: file(Side::Output),
            error_file_id: file(Side::Errors),
            created_at: self.created_at.seconds(),
            expires_at: self.deadline().seconds(),
            in_progress_at: at(Status::InProgress),
            finalizing_at: at(Status::Finalizing),
            completed_at: at(Status::Completed),
            failed_at: at(Status::Failed),
            expired_at: at(Status::Expired),
            cancelling_at: at(Status::Cancelling),
            cancelled_at: at(Status::Cancelled),
            request_counts: self.request_counts(),
            usage: progress.usage.into(),
            metadata: self.metadata.clone(),
            quote_id: self.quote_id.clone(),
            eval_gate: progress.eval_gate.clone(),
            lanes: progress.lanes.iter().map(|(key, tally)| BatchLane::new(key, tally)).collect(),
            reserved_cost: if ended { Money::ZERO } else { self.reservation.amount() },
            actual_cost: progress.actual_cost(),
            control_plane_fee: progress.control_plane_fee(),
            billed_cost: progress.billed_cost(),
            unpriced_count: progress.unpriced(),
        }
    }

    pub fn request_counts(&self) -> RequestCounts {
        let progress = &self.progress;
        let has_begun = self.entered.contains_key(&Status::InProgress) || progress.finished() > 0;
        let total = if has_begun { self.items } else { 0 };
        let reported =
            if self.status.has_ended() { 0 } else { progress.reported.min(total.saturating_sub(progress.failed)) };
        RequestCounts { total, completed: progress.completed.max(reported), failed: progress.failed }
    }
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input,
            input_tokens_details: InputDetails { cached_tokens: usage.cached },
            output_tokens: usage.output,
            output_tokens_details: OutputDetails { reasoning_tokens: usage.reasoning },
            total_tokens: usage.input.saturating_add(usage.output),
        }
    }
}

impl BatchLane {
    fn new(key: &Arc<str>, tally: &LaneTally) -> Self {
        Self {
            lane_key: key.clone(),
            provider: tally.provider.clone(),
            execution: if tally.native_executions > 0 { "native" } else { "calls" },
            execution_count: tally.native_executions + u32::from(tally.called),
            item_count: tally.completed + tally.failed,
            completed_count: tally.completed,
            error_count: tally.failed,
            retry_count: tally.retries,
            shadow_item_count: tally.shadow_calls,
            unpriced_count: tally.unpriced,
            shadow_cost: tally.shadow_cost,
            judge_cost: tally.judge_cost,
            actual_cost: tally.actual_cost,
            control_plane_fee: tally.control_plane_fee,
            billed_cost: tally.actual_cost + tally.control_plane_fee,
        }
    }
}
