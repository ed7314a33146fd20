//! `/v1/logs`, and a route's disagreements: captured traffic.

use axum::Json;
use axum::extract::State;
use batches::List;
use logs::{Filter, ShownDisagreement, ShownEntry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::extract::{Admin, Path, Query};
use super::{Answer, Api, Deleted, Paging, page_limit};
use crate::error::ApiError;

/// A log matches when it meets every filter that is given.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    /// Unix seconds, a UTC date or a time, as is `to`.
    from: Option<String>,
    to: Option<String>,
    model: Option<String>,
    project: Option<String>,
    key: Option<String>,
    route: Option<String>,
    input_contains: Option<String>,
    output_contains: Option<String>,
    /// Only for a listing, as is `limit`.
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LogDeletion")]
pub(super) struct Deletion {
    object: &'static str,
    deleted: bool,
    deleted_count: u64,
}

impl Search {
    fn filter(&self) -> Result<Filter, ApiError> {
        let fields: Map<String, Value> = serde_json::from_value(json!(self)).unwrap_or_default();
        Ok(Filter::parse(fields, "")?)
    }
}

pub(super) async fn list(
    State(api): State<Api>,
    Admin(caller): Admin,
    Query(mut search): Query<Search>,
) -> Answer<List<ShownEntry>> {
    let (after, limit) = (search.after.take(), page_limit(search.limit.take(), 100, 1000)?);
    Ok(Json(api.logs.list(&caller.org.name, search.filter()?, after.as_deref(), limit).await?))
}

pub(super) async fn get(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<ShownEntry> {
    Ok(Json(api.logs.get(&caller.org.name, &id).await?))
}

pub(super) async fn delete(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<Deleted> {
    api.logs.delete(&caller.org.name, &id).await?;
    Ok(Json(Deleted::new("log", id)))
}

pub(super) async fn delete_all(
    State(api): State<Api>,
    Admin(caller): Admin,
    Query(search): Query<Search>,
) -> Answer<Deletion> {
    let deleted_count = api.logs.delete_all(&caller.org.name, search.filter()?).await? as u64;
    Ok(Json(Deletion { object: "log.deletion", deleted: true, deleted_count }))
}

pub(super) async fn disagreements(
    State(api): State<Api>,
    Admin(caller): Admin,
    Path(name): Path,
    Query(page): Query<Paging>,
) -> Answer<List<ShownDisagreement>> {
    caller.org.route(&name).ok_or_else(|| ApiError::not_found("route", &name))?;
    Ok(Json(api.logs.disagreements(&caller.org.name, &name, page.after.as_deref(), page.limit()?).await?))
}
