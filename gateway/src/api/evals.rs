//! `/v1/evals`: those of the config, and those made here, which only the API can remove.

use std::sync::Arc;

use axum::extract::State;
use config::EvalDefinition;
use graders::{GraderKind, GraderSpec};
use http::StatusCode;
use jobs::MAX_STORED_EVALS;
use routing::{Caller, Eval};
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::{Admin, Json, Path};
use super::{Answer, Api, Deleted, Whole, list_of};
use crate::error::ApiError;

const MAX_NAME_BYTES: usize = 256;
const MAX_EVAL_BYTES: usize = 4 << 20;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Eval")]
pub(super) struct Shown {
    id: Arc<str>,
    object: &'static str,
    source: &'static str,
    #[serde(flatten)]
    definition: EvalDefinition,
}

pub(super) async fn create(
    State(api): State<Api>,
    Admin(caller): Admin,
    Json(mut new): Json<EvalDefinition>,
) -> Answer<Shown> {
    if new.name.as_ref().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
        return Err(ApiError::invalid("name", format!("`name` is limited to {MAX_NAME_BYTES} bytes.")));
    }
    if serde_json::to_vec(&new).is_ok_and(|json| json.len() > MAX_EVAL_BYTES) {
        return Err(ApiError::invalid("graders", format!("An eval is limited to {MAX_EVAL_BYTES} bytes.")));
    }
    let snapshot = api.jobs.snapshot.load_full();
    let has_lane =
        |it: &GraderSpec| it.kind == GraderKind::EmbeddingSimilarity || it.kind.is_judge() && it.lane.is_some();
    for (index, grader) in new.graders.iter_mut().enumerate().filter(|(_, it)| has_lane(it)) {
        let field = format!("graders[{index}].lane");
        let lane = snapshot.grader_lane(grader.lane.as_deref());
        grader.lane =
            Some(lane.map_err(|cause| ApiError::invalid(&field, format!("{field}: {cause}")))?.key.to_string());
    }
    let eval = new
        .compile(&batches::records::new_id("ev_"), caller.org.name.clone())
        .map_err(|error| ApiError::invalid(&error.field, &error))?;
    if !api.jobs.store_eval(&eval).await? {
        let message = format!("An organization is limited to {MAX_STORED_EVALS} evals; delete some.");
        return Err(ApiError::new(StatusCode::CONFLICT, "too_many_evals", message));
    }
    Ok(axum::Json(api.show(&eval)))
}

pub(super) async fn list(State(api): State<Api>, Admin(caller): Admin) -> Answer<Whole<Shown>> {
    let caller = api.with_latest_evals(&caller).await;
    Ok(axum::Json(list_of(caller.org.evals.values().map(|eval| api.show(&eval.config)).collect())))
}

pub(super) async fn get(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<Shown> {
    Ok(axum::Json(api.show(&api.eval(&caller, &id).await?.config)))
}

pub(super) async fn delete(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<Deleted> {
    api.eval(&caller, &id).await?;
    if !api.jobs.delete_eval(&caller.org.name, &id).await? {
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            "eval_in_config",
            "This eval is in the config file; remove it there.",
        ));
    }
    Ok(axum::Json(Deleted::new("eval", id)))
}

impl Api {
    /// The caller, with an organization that has the evals which other nodes have just made.
    pub(super) async fn with_latest_evals(&self, caller: &Caller) -> Arc<Caller> {
        // Without the store, the evals that this node holds are the best that it knows.
        let _ = self.jobs.follow_evals().await;
        let org = self.jobs.snapshot.load().orgs.get(&caller.org.name).unwrap_or(&caller.org).clone();
        Arc::new(Caller { org, ..caller.clone() })
    }

    async fn eval(&self, caller: &Caller, id: &str) -> Result<Arc<Eval>, ApiError> {
        self.with_latest_evals(caller).await.org.evals.get(id).cloned().ok_or_else(|| ApiError::not_found("eval", id))
    }

    fn show(&self, eval: &config::Eval) -> Shown {
        let in_config = self.jobs.snapshot.load().config.evals.iter().any(|it| it.id == eval.id && it.org == eval.org);
        let source = if in_config { "config" } else { "api" };
        Shown { id: eval.id.clone(), object: "eval", source, definition: eval.definition() }
    }
}
