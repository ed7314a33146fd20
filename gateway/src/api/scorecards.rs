//! `GET /v1/evals/{id}/scorecard`: the eval's shared scorecards at a bar, as a per-request gate would see them.

use axum::Json;
use axum::extract::State;
use policy::Rules;
use routing::{EvalGate, Refusal};
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::{Admin, Path, Query};
use super::history::LaneHistory;
use super::terms::Terms;
use super::{Answer, Api};
use crate::error::ApiError;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EvalScorecard")]
pub(super) struct Scorecard {
    object: &'static str,
    eval_id: String,
    eval_gate: EvalGate,
    history: Vec<LaneHistory>,
    warnings: Vec<String>,
}

pub(super) async fn get(
    State(api): State<Api>,
    Admin(caller): Admin,
    Path(id): Path,
    Query(terms): Query<Terms>,
) -> Answer<Scorecard> {
    let caller = api.with_latest_evals(&caller).await;
    let org = &caller.org;
    let eval = org.evals.get(&*id).ok_or_else(|| ApiError::not_found("eval", &id))?;
    let routes = || org.routes().iter().filter(|route| route.eval.config.id == eval.config.id);
    let rules = terms.rules(routes().next().map(|route| Rules::new(route.config.rules.bar)))?;
    api.jobs.fold(eval.clone(), rules).await;
    let standings = eval.standings.load().get(&rules).cloned().ok_or_else(|| Refusal::Unfolded(eval.clone(), rules))?;

    let snapshot = api.jobs.snapshot.load();
    let lanes = snapshot.lanes.configured();
    let standings = lanes.iter().map(|lane| (lane, standings.get(&lane.key)));
    let mut eval_gate = EvalGate::new(eval.config.id.clone(), rules, standings, &org.blocks.load());
    let findings =
        routes().map(|route| api.jobs.shadow.route_findings(route)).chain([api.jobs.shadow.eval_findings(eval)]);
    let (obstacles, warnings): (Vec<_>, Vec<_>) = findings.map(|found| (found.obstacle, found.warnings)).unzip();
    obstacles.iter().flatten().take(1).for_each(|obstacle| eval_gate.explain(obstacle));
    let history = lanes.iter().filter_map(|lane| Some(api.history(&org.name, &lane.key, &eval.log(lane)?, rules)));
    let history = history.filter(|lane| !lane.points.is_empty()).collect();
    Ok(Json(Scorecard { object: "scorecard", eval_id: id, eval_gate, history, warnings: warnings.concat() }))
}
