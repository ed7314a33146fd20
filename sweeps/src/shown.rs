//! A sweep as clients see it.

use std::sync::Arc;

use batches::{Batch, LaneEstimate, RequestCounts, Status};
use policy::Money;
use schemars::JsonSchema;
use serde::Serialize;

use crate::sweep::{Listing, Sweep};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "CreatedSweep")]
pub enum Created {
    Sweep(ShownSweep),
    DryRun(DryRun),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Sweep")]
pub struct ShownSweep {
    id: String,
    #[serde(flatten)]
    terms: Terms,
    batch_id: String,
    quote_id: Option<String>,
    status: Status,
    r#final: bool,
    /// Set when a route started it.
    started_by: Option<StartedBy>,
    created_at: u64,
    expires_at: u64,
    request_counts: RequestCounts,
    estimated_cost: Money,
    actual_cost: Money,
    control_plane_fee: Money,
    billed_cost: Money,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepEstimate")]
pub struct DryRun {
    #[serde(flatten)]
    pub(crate) terms: Terms,
    pub(crate) dry_run: bool,
    pub(crate) call_count: u64,
    pub(crate) reused_item_count: usize,
    pub(crate) judge_calls: u64,
    pub(crate) judge_cost: Money,
    /// `judge_cost` included.
    pub(crate) estimated_cost: Money,
    pub(crate) quote_lanes: Vec<LaneEstimate>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Terms {
    object: &'static str,
    dataset_id: String,
    eval_id: String,
    endpoint: &'static str,
    lanes: Vec<Arc<str>>,
    reference: Option<String>,
    baseline: Option<String>,
    pub(crate) row_count: u32,
    repeated_row_count: u32,
    item_count: u32,
    sample_size: Option<u32>,
    promoted_from: Option<String>,
    publish: bool,
    warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct StartedBy {
    route: String,
    /// `alarm` or `renewal`.
    cause: &'static str,
}

impl Sweep {
    pub(crate) fn terms(&self) -> Terms {
        Terms {
            object: "sweep",
            dataset_id: self.dataset_id.clone(),
            eval_id: self.eval_id.clone(),
            endpoint: self.endpoint.url(),
            lanes: self.lanes.iter().filter(|lane| !lane.reference_only).map(|lane| lane.key.clone()).collect(),
            reference: self.reference_key().map(Into::into),
            baseline: self.baseline_key().map(Into::into),
            row_count: self.rows,
            repeated_row_count: self.repeated_rows,
            item_count: self.lanes.iter().map(|lane| lane.items).sum(),
            sample_size: self.screen.then_some(self.rows),
            promoted_from: self.promoted_from.clone(),
            publish: self.publish,
            warnings: self.warnings.clone(),
        }
    }

    pub(crate) fn shown(&self, batch: &Batch, listing: &Listing) -> ShownSweep {
        let (of_batch, cause) = (batch.shown(), if self.is_diagnosis { "alarm" } else { "renewal" });
        ShownSweep {
            id: self.id.clone(),
            terms: self.terms(),
            batch_id: batch.id.clone(),
            quote_id: of_batch.quote_id,
            status: batch.status,
            r#final: batch.status.has_ended(),
            started_by: batch.terms.sponsor.as_ref().map(|it| StartedBy { route: it.route.to_string(), cause }),
            created_at: of_batch.created_at,
            expires_at: of_batch.expires_at,
            request_counts: of_batch.request_counts,
            estimated_cost: listing.estimated_cost,
            actual_cost: batch.progress.actual_cost(),
            control_plane_fee: batch.progress.control_plane_fee(),
            billed_cost: batch.progress.billed_cost(),
        }
    }
}
