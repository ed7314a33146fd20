//! `/v1/batches` and `/v1/quotes/model`.

use std::sync::Arc;

use axum::extract::State;
use batches::shapes::{BatchResult, NewBatch};
use batches::{List, Order, Quote, Repeat, ShownBatch, Source};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use routing::Caller;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::extract::{Member, Path, Query, RawBody, require_admin};
use super::openapi::{Description, JSON_TYPE};
use super::{Answer, Api, page_limit};
use crate::error::ApiError;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Paging {
    after: Option<String>,
    limit: Option<usize>,
}

pub(super) async fn create(
    State(api): State<Api>,
    Member(caller): Member,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> Answer<ShownBatch> {
    let order = order(&api, &caller, &headers, body).await?;
    Ok(api.batches.create(&caller, &order, repeat(&headers)).await?.shown().into())
}

pub(super) fn repeat(headers: &HeaderMap) -> Repeat<'_> {
    Repeat {
        idempotency_key: headers.get("idempotency-key").map(HeaderValue::as_bytes).filter(|key| !key.is_empty()),
        is_retry: headers.get("x-stainless-retry-count").is_some_and(|count| count != "0"),
    }
}

pub(super) async fn quote(
    State(api): State<Api>,
    Member(caller): Member,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> Answer<Quote> {
    let order = order(&api, &caller, &headers, body).await?;
    Ok(api.batches.quote(&caller, &order).await?.into())
}

/// Inline items can be many megabytes, and other requests share this thread.
async fn order(api: &Api, caller: &Arc<Caller>, headers: &HeaderMap, body: Bytes) -> Result<Order, ApiError> {
    let (sender, headers) = (caller.clone(), headers.clone());
    let parsed = tokio::task::spawn_blocking(move || Order::parse(&sender, &headers, &body));
    let order = parsed.await.map_err(|_| batches::Error::Stopping)??;
    if let (Source::File(id), false) = (&order.source, caller.is_admin()) {
        match api.batches.files.get(&caller.org.name, id).await {
            Ok(file) if file.admin_only => require_admin(caller)?,
            // A repeat of an earlier create is answered even though its file is gone.
            Ok(_) | Err(batches::Error::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(order)
}

pub(super) async fn list(
    State(api): State<Api>,
    Member(caller): Member,
    Query(page): Query<Paging>,
) -> Answer<List<ShownBatch>> {
    Ok(api.batches.list(&caller.org.name, page.after, page_limit(page.limit, 20, 100)?).await?.into())
}

pub(super) async fn get(State(api): State<Api>, Member(caller): Member, Path(id): Path) -> Answer<ShownBatch> {
    Ok(api.batches.get(&caller.org.name, &id).await?.shown().into())
}

pub(super) async fn cancel(State(api): State<Api>, Member(caller): Member, Path(id): Path) -> Answer<ShownBatch> {
    Ok(api.batches.cancel(&caller.org.name, &id).await?.shown().into())
}

pub(super) async fn results(
    State(api): State<Api>,
    Member(caller): Member,
    Path(id): Path,
    Query(page): Query<Paging>,
) -> Answer<List<Box<RawValue>>> {
    let limit = page_limit(page.limit, 100, 1000)?;
    if api.batches.get(&caller.org.name, &id).await?.owner.is_some() {
        require_admin(&caller)?;
    }
    Ok(api.batches.results(&caller.org.name, &id, page.after.as_deref(), limit).await?.into())
}

pub(super) fn takes_order(description: &mut Description<'_>) {
    description.body::<NewBatch>(JSON_TYPE);
}

pub(super) fn repeatable(description: &mut Description<'_>) {
    description.header("idempotency-key", "A repeat with the same key gets what the first request made");
}

pub(super) fn gives_results(description: &mut Description<'_>) {
    description.answer::<List<BatchResult>>();
}
