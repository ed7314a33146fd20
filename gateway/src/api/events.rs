//! `GET /v1/events`.

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::extract::{Member, Query};
use super::{Answer, Api, page_limit};
use crate::error::ApiError;

const MAX_LIMIT: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Filter {
    /// A type, or a prefix that ends in `*`.
    #[serde(rename = "type")]
    kind: Option<String>,
    route: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct EventPage {
    object: &'static str,
    /// Newest first.
    #[schemars(with = "Vec<jobs::ShownEvent<'static>>")]
    data: Vec<Value>,
    /// What `after` takes, for the next page.
    last_id: Option<String>,
    has_more: bool,
}

pub(super) async fn list(
    State(api): State<Api>,
    Member(caller): Member,
    Query(filter): Query<Filter>,
) -> Answer<EventPage> {
    let limit = page_limit(filter.limit, 100, MAX_LIMIT)?;
    let is_known = |pattern: &str| config::EVENT_TYPES.iter().any(|kind| config::matches_pattern(pattern, kind));
    if filter.kind.as_ref().is_some_and(|pattern| !is_known(pattern)) {
        return Err(ApiError::invalid(
            "type",
            format!("`type` must match one of: {}.", config::EVENT_TYPES.join(", ")),
        ));
    }
    let wanted = |event: &Value| {
        filter
            .kind
            .as_ref()
            .is_none_or(|pattern| config::matches_pattern(pattern, event["type"].as_str().unwrap_or_default()))
            && filter.route.as_ref().is_none_or(|route| event["data"]["route"] == **route)
    };
    api.catch_up().await;
    let page = api.jobs.events.list(&caller.org.name, filter.after.clone(), limit, wanted).await?;
    let last_id = page.next.as_deref().or(page.events.last().and_then(|event| event["id"].as_str())).map(Into::into);
    Ok(Json(EventPage { object: "list", data: page.events, last_id, has_more: page.next.is_some() }))
}
