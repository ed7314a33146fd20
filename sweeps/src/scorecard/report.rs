//! A sweep's scorecard as clients see it.

use std::collections::BTreeMap;
use std::sync::Arc;

use batches::Status;
use graders::GraderKind;
use policy::{Metric, Money};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepScorecard")]
pub struct Scorecard {
    pub(super) object: &'static str,
    pub(super) sweep_id: String,
    pub(super) batch_id: String,
    pub(super) org: String,
    pub(super) eval_id: String,
    /// `config` or `api`.
    pub(super) eval_source: &'static str,
    pub(super) status: Status,
    pub(super) r#final: bool,
    pub(super) publish: bool,
    pub(super) reference: Option<String>,
    pub(super) row_count: u32,
    pub(super) repeated_row_count: u32,
    pub(super) metric: Metric,
    pub(super) min_score: f64,
    /// On `billed_cost` and score, cheapest first.
    pub(super) pareto_frontier: Vec<Arc<str>>,
    pub(super) pareto_frontier_without_reuse: Vec<Arc<str>>,
    pub(super) lanes: Vec<LaneReport>,
    /// Of a reference that is not among the lanes.
    pub(super) reference_cost: Money,
    pub(super) judge_cost: Money,
    pub(super) judges: Vec<JudgeReport>,
    pub(super) actual_cost: Money,
    pub(super) control_plane_fee: Money,
    pub(super) billed_cost: Money,
    pub(super) warnings: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepLane")]
pub(super) struct LaneReport {
    pub(super) lane_key: Arc<str>,
    pub(super) status: String,
    pub(super) score: Option<f64>,
    pub(super) score_lower_bound: Option<f64>,
    pub(super) pass_rate: Option<f64>,
    pub(super) pass_rate_lower_bound: Option<f64>,
    pub(super) sample_size: u64,
    pub(super) proven: bool,
    pub(super) rows_needed: Option<u64>,
    pub(super) reason: String,
    pub(super) agreement: Option<f64>,
    pub(super) agreement_offset: Option<f64>,
    pub(super) item_count: u32,
    pub(super) finished_item_count: u32,
    pub(super) reused_item_count: u32,
    pub(super) error_count: u32,
    pub(super) last_error: Option<String>,
    pub(super) retry_count: u32,
    /// Answers with no score, by reason.
    pub(super) ungradeable: BTreeMap<String, u32>,
    /// Null for a baseline whose cost is unknown.
    pub(super) actual_cost: Option<Money>,
    pub(super) control_plane_fee: Money,
    pub(super) billed_cost: Money,
    pub(super) cost_without_reuse: Option<Money>,
    pub(super) judge_cost: Money,
    pub(super) judge_error_count: u32,
    pub(super) mean_latency_seconds: Option<f64>,
    pub(super) p50_latency_seconds: Option<f64>,
    pub(super) p95_latency_seconds: Option<f64>,
    pub(super) on_pareto_frontier: bool,
    pub(super) grader_scores: BTreeMap<String, Option<f64>>,
    /// Its answers came with the rows.
    pub(super) baseline: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepJudge")]
pub(super) struct JudgeReport {
    /// Its position in the eval's `graders`.
    pub(super) grader: usize,
    pub(super) kind: GraderKind,
    pub(super) lane: Option<String>,
    pub(super) settings: Value,
    pub(super) call_count: u32,
    pub(super) error_count: u32,
    pub(super) last_error: Option<String>,
    pub(super) cost: Money,
}
