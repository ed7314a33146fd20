//! The `eval_gate` object, which explains a verdict wherever one is shown.

use std::collections::BTreeSet;
use std::sync::Arc;

use policy::{Basis, Metric, Rules, Standing, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;
use upstream::Lane;

use crate::{Blocks, Route, Verdict};

#[derive(Debug, Serialize, JsonSchema)]
pub struct EvalGate {
    pub eval_id: Arc<str>,
    /// The bar, whichever `metric` it is on.
    min_score: f64,
    metric: Metric,
    min_sample_size: u32,
    admitted_providers: BTreeSet<Arc<str>>,
    blocked_providers: BTreeSet<Arc<str>>,
    pub lanes: Vec<LaneStanding>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LaneStanding {
    provider: Arc<str>,
    pub lane_key: Arc<str>,
    pub status: &'static str,
    score: Option<f64>,
    score_lower_bound: Option<f64>,
    score_basis: Option<Basis>,
    agreement_offset: Option<f64>,
    sample_size: u64,
    p95_latency_seconds: Option<f64>,
    computed_at: Option<String>,
    pub reason: String,
    #[serde(skip)]
    pub may_serve: bool,
}

impl EvalGate {
    pub fn new<'a>(
        eval_id: Arc<str>,
        rules: Rules,
        lanes: impl IntoIterator<Item = (&'a Arc<Lane>, Option<&'a Standing>)>,
        blocks: &Blocks,
    ) -> Self {
        let unmeasured = Standing::default();
        let lanes =
            lanes.into_iter().map(|(lane, standing)| LaneStanding::new(lane, standing.unwrap_or(&unmeasured), blocks));
        Self::of(eval_id, rules, lanes.collect())
    }

    pub fn of_route(route: &Route, verdict: &Verdict, blocks: &Blocks) -> Self {
        let lanes = route.lanes.iter().enumerate().map(|(position, lane)| (lane, verdict.standings.get(position)));
        let Self { eval_id, mut lanes, .. } =
            Self::new(route.eval.config.id.clone(), route.config.rules, lanes, blocks);
        for position in &verdict.plan.too_slow {
            if let Some((lane, limit)) = lanes.get_mut(*position).zip(route.config.max_p95_latency) {
                let p95 = lane.p95_latency_seconds.unwrap_or_default();
                lane.reason =
                    format!("It clears the bar, but its p95 latency of {p95:.2}s is over max_p95_latency ({limit:?}).");
                lane.may_serve = false;
            }
        }
        Self::of(eval_id, route.config.rules, lanes)
    }

    fn of(eval_id: Arc<str>, rules: Rules, lanes: Vec<LaneStanding>) -> Self {
        let providers = |may_serve| -> BTreeSet<_> {
            lanes.iter().filter(|lane| lane.may_serve == may_serve).map(|lane| lane.provider.clone()).collect()
        };
        let admitted_providers = providers(true);
        Self {
            eval_id,
            min_score: rules.bar.threshold(),
            metric: rules.bar.metric(),
            min_sample_size: rules.min_sample_size,
            blocked_providers: &providers(false) - &admitted_providers,
            admitted_providers,
            lanes,
        }
    }

    /// Adds a reason that applies to every lane that has not passed.
    pub fn explain(&mut self, reason: &str) {
        for lane in self.lanes.iter_mut().filter(|lane| !lane.may_serve) {
            lane.reason = format!("{reason} {}", lane.reason);
        }
    }
}

impl LaneStanding {
    fn new(lane: &Lane, standing: &Standing, blocks: &Blocks) -> Self {
        let block = blocks.get(&*lane.key);
        Self {
            provider: lane.provider.config.name.clone(),
            lane_key: lane.key.clone(),
            status: if block.is_some() { "blocked" } else { standing.status.as_str() },
            score: standing.score,
            score_lower_bound: standing.score_lower_bound,
            score_basis: standing.basis,
            agreement_offset: standing.offset,
            sample_size: standing.sample_size,
            p95_latency_seconds: standing.p95_latency.map(|latency| latency.as_secs_f64()),
            computed_at: standing.computed_at.map(iso_time),
            reason: block
                .map_or_else(|| standing.reason.clone(), |block| format!("Blocked by an operator: {}", block.reason)),
            may_serve: standing.admitted() && block.is_none(),
        }
    }
}

/// Such as `2026-09-01T00:00:00.000Z`.
pub fn iso_time(time: Timestamp) -> String {
    let time = i64::try_from(time.millis()).ok().and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    format!("{:.3}", time.unwrap_or(jiff::Timestamp::MAX))
}
