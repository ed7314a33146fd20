//! Everything that is not inference. A handler reaches data only through its caller's organization.

mod batches;
mod catalogue;
mod evals;
mod events;
mod extract;
mod files;
mod history;
mod keys;
mod lanes;
mod logs;
mod openapi;
mod passthrough;
mod price;
mod responses;
mod routes;
mod scorecards;
mod sweeps;
mod terms;
mod usage;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use jobs::Jobs;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::ApiError;
use crate::server;
pub(crate) use catalogue::{Catalogue, CatalogueEntry};
use extract::Member;
use openapi::{Routes, delete, get, gives_object, post};

const BYTES: &str = "application/octet-stream";
const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Answer<T> = Result<axum::Json<T>, ApiError>;

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) batches: Arc<::batches::Batches>,
    pub(crate) logs: Arc<::logs::Logs>,
    pub(crate) responses: Arc<::responses::Responses>,
    pub(crate) sweeps: Arc<::sweeps::Sweeps>,
    pub(crate) state: Arc<server::State>,
    pub(crate) runtimes: Arc<[tokio::runtime::Handle]>,
}

pub(crate) fn router(api: Api) -> Router {
    routes().into_router(api)
}

/// A line here also puts its endpoint in `/openapi.json`. The types that a handler takes and gives derive `JsonSchema`.
#[rustfmt::skip]
fn routes() -> Routes {
    Routes::default()
        .route("/v1/models", get(lanes::models, "List routes and lanes as models"))
        .route("/v1/models/{*id}", get(lanes::model, "Get a route or a lane as a model"))
        .route("/v1/lanes", get(lanes::list, "List the lanes, or search the catalogue"))
        .route("/v1/lanes/block", post(lanes::block, "Take a lane out of service"))
        .route("/v1/lanes/unblock", post(lanes::unblock, "Lift an operator's block"))
        .route("/v1/routes", get(routes::list, "List the routes"))
        .route("/v1/routes/{*name}", get(routes::get, "Get who serves a route, why, and what it saves"))
        .route("/v1/evals", get(evals::list, "List the evals"))
        .route("/v1/evals", post(evals::create, "Create an eval"))
        .route("/v1/evals/{id}", get(evals::get, "Get an eval"))
        .route("/v1/evals/{id}", delete(evals::delete, "Delete an eval"))
        .route("/v1/evals/{id}/scorecard", get(scorecards::get, "Get each lane's standing on an eval"))
        .route("/v1/events", get(events::list, "List events"))
        .route("/v1/history", get(history::get, "Get the scores of a route's lanes over time"))
        .route("/v1/keys", get(keys::list, "List the organization's keys"))
        .route("/v1/logs", get(logs::list, "List captured requests"))
        .route("/v1/logs", delete(logs::delete_all, "Delete captured requests"))
        .route("/v1/logs/{id}", get(logs::get, "Get a captured request"))
        .route("/v1/logs/{id}", delete(logs::delete, "Delete a captured request"))
        .route("/v1/routes/{name}/disagreements", get(logs::disagreements, "List captured answers that failed"))
        .route("/v1/usage", get(usage::list, "Get usage and spend"))
        .route("/v1/responses/{id}", get(responses::call, "Get a response").and(gives_object))
        .route("/v1/responses/{id}", delete(responses::call, "Delete a response").and(gives_object))
        .route("/v1/responses/{id}/cancel", post(responses::call, "Cancel a background response").and(gives_object))
        .route("/v1/responses/{id}/input_items", get(responses::call, "List a response's input").and(gives_object))
        .route("/v1/responses/input_tokens", post(responses::call, "Count an input's tokens").and(gives_object).and(responses::takes_object))
        .route("/v1/responses/compact", post(responses::call, "Compact an input").and(gives_object).and(responses::takes_object))
        .route("/v1/conversations", post(responses::call, "Create a conversation").and(gives_object).and(responses::takes_object))
        .route("/v1/conversations/{id}", get(responses::call, "Get a conversation").and(gives_object))
        .route("/v1/conversations/{id}", post(responses::call, "Update a conversation").and(gives_object).and(responses::takes_object))
        .route("/v1/conversations/{id}", delete(responses::call, "Delete a conversation").and(gives_object))
        .route("/v1/conversations/{id}/items", get(responses::call, "List its items").and(gives_object))
        .route("/v1/conversations/{id}/items", post(responses::call, "Add items").and(gives_object).and(responses::takes_object))
        .route("/v1/conversations/{id}/items/{item}", get(responses::call, "Get an item").and(gives_object))
        .route("/v1/conversations/{id}/items/{item}", delete(responses::call, "Delete an item").and(gives_object))
        .route("/v1/files", get(files::list, "List files"))
        .route("/v1/files", post(files::create, "Upload a file").and(files::takes_file))
        .route("/v1/files/{id}", get(files::get, "Get a file"))
        .route("/v1/files/{id}", delete(files::delete, "Delete a file"))
        .route("/v1/files/{id}/content", get(files::content, "Download a file").and(|it| it.answer_of_type(BYTES)))
        .route("/v1/uploads", post(files::create_upload, "Begin an upload in parts"))
        .route("/v1/uploads/{id}/parts", post(files::add_part, "Add a part").and(files::takes_part))
        .route("/v1/uploads/{id}/complete", post(files::complete_upload, "Join parts into a file"))
        .route("/v1/uploads/{id}/cancel", post(files::cancel_upload, "Cancel an upload"))
        .route("/v1/batches", get(batches::list, "List batches"))
        .route("/v1/batches", post(batches::create, "Create a batch").and(batches::takes_order).and(batches::repeatable))
        .route("/v1/batches/{id}", get(batches::get, "Get a batch"))
        .route("/v1/batches/{id}/cancel", post(batches::cancel, "Cancel a batch"))
        .route("/v1/batches/{id}/results", get(batches::results, "List a batch's results").and(batches::gives_results))
        .route("/v1/quotes/model", post(batches::quote, "Quote a batch, spending nothing").and(batches::takes_order))
        .route("/v1/datasets", get(sweeps::list_datasets, "List datasets"))
        .route("/v1/datasets", post(sweeps::create_dataset, "Create a dataset"))
        .route("/v1/datasets/{id}", get(sweeps::get_dataset, "Get a dataset"))
        .route("/v1/datasets/{id}", delete(sweeps::delete_dataset, "Delete a dataset"))
        .route("/v1/datasets/{id}/items", get(sweeps::dataset_items, "List a dataset's rows"))
        .route("/v1/sweeps", get(sweeps::list, "List sweeps"))
        .route("/v1/sweeps", post(sweeps::create, "Run a dataset on several lanes").and(batches::repeatable))
        .route("/v1/sweeps/{id}", get(sweeps::get, "Get a sweep"))
        .route("/v1/sweeps/{id}/cancel", post(sweeps::cancel, "Cancel a sweep"))
        .route("/v1/sweeps/{id}/scorecard", get(sweeps::scorecard, "Get each lane's score, cost and latency"))
        .route("/v1/sweeps/{id}/items", get(sweeps::items, "List each row with every lane's answer"))
        .route("/metrics", get(metrics, "Get metrics for Prometheus").and(|it| it.answer_of_type(OPENMETRICS)))
        .route("/openapi.json", get(openapi::document, "Get this description").and(gives_object))
}

async fn metrics(State(api): State<Api>, Member(caller): Member) -> Response {
    let tasks: usize = api.runtimes.iter().map(|runtime| runtime.metrics().num_alive_tasks()).sum();
    api.jobs.metrics.tasks.set(tasks.try_into().unwrap_or(i64::MAX));
    ([(CONTENT_TYPE, OPENMETRICS)], api.jobs.render_metrics(&caller.org)).into_response()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Paging {
    after: Option<String>,
    limit: Option<usize>,
}

impl Paging {
    fn limit(&self) -> Result<usize, ApiError> {
        page_limit(self.limit, 100, 1000)
    }
}

fn page_limit(given: Option<usize>, default: usize, most: usize) -> Result<usize, ApiError> {
    let limit = Some(given.unwrap_or(default)).filter(|limit| (1..=most).contains(limit));
    limit.ok_or_else(|| ApiError::invalid("limit", format!("`limit` must be from 1 to {most}.")))
}

/// A list that is never paged.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}List")]
struct Whole<T> {
    object: &'static str,
    data: Vec<T>,
}

fn list_of<T>(data: Vec<T>) -> Whole<T> {
    Whole { object: "list", data }
}

#[derive(Serialize, JsonSchema)]
struct Deleted {
    id: String,
    object: &'static str,
    deleted: bool,
}

impl Deleted {
    fn new(object: &'static str, id: String) -> Self {
        Self { id, object, deleted: true }
    }
}

impl Api {
    /// Makes a report include all that this node has done. Says whether the store is there to be read.
    async fn catch_up(&self) -> bool {
        self.jobs.flush().await.is_ok() || self.jobs.store.health().available
    }
}
