//! `/v1/logs`, and a route's disagreements: captured traffic.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use batches::List;
use logs::{Filter, ShownDisagreement, ShownEntry};
use serde_json::json;

use super::extract::{Admin, Path, Query};
use super::{Answer, Api, page_limit};
use crate::error::ApiError;

/// In the order given, so that a repeated name can be refused.
type Pairs = Vec<(String, String)>;

struct Fields(BTreeMap<String, String>);

impl Fields {
    fn new(pairs: Pairs) -> Result<Self, ApiError> {
        let mut fields = BTreeMap::new();
        for (name, value) in pairs {
            if fields.insert(name.clone(), value).is_some() {
                return Err(batches::Error::invalid(&format!("{name:.100}"), "is given twice").into());
            }
        }
        Ok(Self(fields))
    }

    /// Takes out `after` and `limit`.
    fn paging(&mut self) -> Result<(Option<String>, usize), ApiError> {
        let limit = self.0.remove("limit").map(|limit| limit.parse().unwrap_or(0));
        Ok((self.0.remove("after"), page_limit(limit, 100, 1000)?))
    }

    fn filter(self) -> Result<Filter, ApiError> {
        Ok(Filter::parse(self.0.into_iter().map(|(name, value)| (name, value.into())), "")?)
    }
}

pub(super) async fn list(
    State(api): State<Api>,
    Admin(caller): Admin,
    Query(pairs): Query<Pairs>,
) -> Answer<List<ShownEntry>> {
    let mut fields = Fields::new(pairs)?;
    let (after, limit) = fields.paging()?;
    Ok(Json(api.logs.list(&caller.org.name, fields.filter()?, after.as_deref(), limit).await?))
}

pub(super) async fn get(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer<ShownEntry> {
    Ok(Json(api.logs.get(&caller.org.name, &id).await?))
}

pub(super) async fn delete(State(api): State<Api>, Admin(caller): Admin, Path(id): Path) -> Answer {
    api.logs.delete(&caller.org.name, &id).await?;
    Ok(Json(json!({ "id": id, "object": "log", "deleted": true })))
}

pub(super) async fn delete_all(State(api): State<Api>, Admin(caller): Admin, Query(pairs): Query<Pairs>) -> Answer {
    let count = api.logs.delete_all(&caller.org.name, Fields::new(pairs)?.filter()?).await?;
    Ok(Json(json!({ "object": "log.deletion", "deleted": true, "deleted_count": count })))
}

pub(super) async fn disagreements(
    State(api): State<Api>,
    Admin(caller): Admin,
    Path(name): Path,
    Query(pairs): Query<Pairs>,
) -> Answer<List<ShownDisagreement>> {
    caller.org.route(&name).ok_or_else(|| ApiError::not_found("route", &name))?;
    let mut fields = Fields::new(pairs)?;
    let (after, limit) = fields.paging()?;
    if let Some(other) = fields.0.keys().next() {
        return Err(batches::Error::invalid(&format!("{other:.100}"), "is neither `limit` nor `after`").into());
    }
    Ok(Json(api.logs.disagreements(&caller.org.name, &name, after.as_deref(), limit).await?))
}
