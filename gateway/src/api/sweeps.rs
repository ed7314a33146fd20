//! `/v1/datasets` and `/v1/sweeps`.

use axum::extract::State;
use batches::List;
use http::HeaderMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use sweeps::{
    Created, CreatedDataset, NewDataset, NewSweep, RowFilter, RowPage, RowQuery, Scorecard, ShownDataset, ShownSweep,
};

use super::extract::{Admin, Json, Path, Query};
use super::terms::Terms;
use super::{Answer, Api, Deleted, Paging, page_limit};
use crate::error::ApiError;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RowParameters {
    after: Option<String>,
    /// How many rows to skip, of those that the filter keeps.
    offset: Option<usize>,
    limit: Option<usize>,
    filter: Option<RowFilter>,
    /// The lane whose answers the filter looks at.
    lane: Option<String>,
}

pub(super) async fn create_dataset(
    State(api): State<Api>,
    Admin(caller): Admin,
    Json(new): Json<NewDataset>,
) -> Answer<CreatedDataset> {
    Ok(axum::Json(api.sweeps.create_dataset(&caller.org.name, new).await?))
}

pub(super) async fn list_datasets(
    State(api): State<Api>,
    Admin(caller): Admin,
    Query(page): Query<Paging>,
) -> Answer<List<ShownDataset>> {
    Ok(axum::Json(api.sweeps.list_datasets(&caller.org.name, page.after.clone(), page.limit()?).await?))
}

pub(super) async fn get_dataset(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<ShownDataset> {
    Ok(axum::Json(api.sweeps.get_dataset(&caller.org.name, &id).await?))
}

pub(super) async fn delete_dataset(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<Deleted> {
    api.sweeps.delete_dataset(&caller.org.name, &id).await?;
    Ok(axum::Json(Deleted::new("dataset", id)))
}

pub(super) async fn dataset_items(
    State(api): State<Api>,
    Admin(caller): Admin,
    Path(id): Path,
    Query(page): Query<Paging>,
) -> Answer<List<datasets::Item>> {
    Ok(axum::Json(api.sweeps.dataset_items(&caller.org.name, &id, page.after.as_deref(), page.limit()?).await?))
}

pub(super) async fn create(
    State(api): State<Api>,
    Admin(caller): Admin,
    headers: HeaderMap,
    Json(new): Json<NewSweep>,
) -> Answer<Created> {
    let caller = api.payer(caller, new.key.as_deref())?;
    let caller = api.with_latest_evals(&caller).await;
    Ok(axum::Json(api.sweeps.create(&caller, new, super::batches::repeat(&headers)).await?))
}

pub(super) async fn list(
    State(api): State<Api>,
    Admin(caller): Admin,
    Query(page): Query<Paging>,
) -> Answer<List<ShownSweep>> {
    Ok(axum::Json(api.sweeps.list(&caller.org.name, page.after.clone(), page.limit()?).await?))
}

pub(super) async fn get(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<ShownSweep> {
    Ok(axum::Json(api.sweeps.get(&caller.org.name, &id).await?))
}

pub(super) async fn cancel(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<ShownSweep> {
    Ok(axum::Json(api.sweeps.cancel(&caller.org.name, &id).await?))
}

pub(super) async fn scorecard(
    State(api): State<Api>,
    Admin(caller): Admin,
    Path(id): Path,
    Query(terms): Query<Terms>,
) -> Answer<Scorecard> {
    let rules = |eval_id: &str| {
        let route = caller.org.routes().iter().find(|route| &*route.eval.config.id == eval_id);
        terms.rules(route.map(|route| route.config.rules))
    };
    Ok(axum::Json(api.sweeps.scorecard(&caller.org.name, &id, rules).await?))
}

pub(super) async fn items(
    State(api): State<Api>,
    Admin(caller): Admin,
    Path(id): Path,
    Query(RowParameters { after, offset, limit, filter, lane }): Query<RowParameters>,
) -> Answer<RowPage> {
    let query = RowQuery { after, offset: offset.unwrap_or(0), limit: page_limit(limit, 100, 1000)?, filter, lane };
    Ok(axum::Json(api.sweeps.items(&caller.org.name, &id, query).await?))
}

impl From<sweeps::Error> for ApiError {
    fn from(error: sweeps::Error) -> Self {
        let message = error.to_string();
        match error {
            sweeps::Error::Batch(error) => error.into(),
            sweeps::Error::Import { field, error } => {
                let code = if error.row.is_some() { "invalid_row" } else { "invalid_dataset" };
                let param = error
                    .row
                    .filter(|_| !field.ends_with("_id"))
                    .map_or(field.to_owned(), |row| format!("{field}[{row}]"));
                Self::new(http::StatusCode::BAD_REQUEST, code, message).about(&param).with("index", json!(error.row))
            }
            sweeps::Error::NoLanesToPromote { lanes, .. } => {
                Self::new(http::StatusCode::CONFLICT, "no_lanes_to_promote", message).with("lanes", lanes.into())
            }
            _ => Self::new(http::StatusCode::CONFLICT, "sweep_cannot_run", message),
        }
    }
}
