//! Everything that is not inference. A handler reaches data only through its caller's organization.

mod batches;
mod catalogue;
mod evals;
mod events;
mod extract;
mod files;
mod lanes;
mod logs;
mod passthrough;
mod price;
mod routes;
mod scorecards;
mod sweeps;
mod terms;
mod usage;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use http::header::CONTENT_TYPE;
use jobs::Jobs;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::error::ApiError;
use crate::server;
pub(crate) use catalogue::{Catalogue, CatalogueEntry};
use extract::Member;

type Answer<T = Value> = Result<axum::Json<T>, ApiError>;

#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) batches: Arc<::batches::Batches>,
    pub(crate) logs: Arc<::logs::Logs>,
    pub(crate) sweeps: Arc<::sweeps::Sweeps>,
    pub(crate) state: Arc<server::State>,
}

pub(crate) fn router(api: Api) -> Router {
    let endpoints = Router::new()
        .route("/v1/models", get(lanes::models))
        .route("/v1/models/{*id}", get(lanes::model))
        .route("/v1/lanes", get(lanes::list))
        .route("/v1/lanes/block", post(lanes::block))
        .route("/v1/lanes/unblock", post(lanes::unblock))
        .route("/v1/routes", get(routes::list))
        .route("/v1/routes/{*name}", get(routes::get))
        .route("/v1/evals", get(evals::list).post(evals::create))
        .route("/v1/evals/{id}", get(evals::get).delete(evals::delete))
        .route("/v1/evals/{id}/scorecard", get(scorecards::get))
        .route("/v1/events", get(events::list))
        .route("/v1/logs", get(logs::list).delete(logs::delete_all))
        .route("/v1/logs/{id}", get(logs::get).delete(logs::delete))
        .route("/v1/usage", get(usage::list))
        .route("/v1/files", get(files::list).post(files::create))
        .route("/v1/files/{id}", get(files::get).delete(files::delete))
        .route("/v1/files/{id}/content", get(files::content))
        .route("/v1/uploads", post(files::create_upload))
        .route("/v1/uploads/{id}/parts", post(files::add_part))
        .route("/v1/uploads/{id}/complete", post(files::complete_upload))
        .route("/v1/uploads/{id}/cancel", post(files::cancel_upload))
        .route("/v1/batches", get(batches::list).post(batches::create))
        .route("/v1/batches/{id}", get(batches::get))
        .route("/v1/batches/{id}/cancel", post(batches::cancel))
        .route("/v1/batches/{id}/results", get(batches::results))
        .route("/v1/quotes/model", post(batches::quote))
        .route("/v1/datasets", get(sweeps::list_datasets).post(sweeps::create_dataset))
        .route("/v1/datasets/{id}", get(sweeps::get_dataset).delete(sweeps::delete_dataset))
        .route("/v1/datasets/{id}/items", get(sweeps::dataset_items))
        .route("/v1/sweeps", get(sweeps::list).post(sweeps::create))
        .route("/v1/sweeps/{id}", get(sweeps::get))
        .route("/v1/sweeps/{id}/cancel", post(sweeps::cancel))
        .route("/v1/sweeps/{id}/scorecard", get(sweeps::scorecard))
        .route("/v1/sweeps/{id}/items", get(sweeps::items))
        .route("/metrics", get(metrics))
        .fallback(passthrough::unknown_path)
        .method_not_allowed_fallback(passthrough::wrong_method)
        .with_state(api.clone());
    // A route's name may have slashes, and a router cannot hold a pattern that goes on after such a name.
    Router::new()
        .route("/v1/routes/{name}/disagreements", get(logs::disagreements))
        .method_not_allowed_fallback(passthrough::wrong_method)
        .with_state(api)
        .fallback_service(endpoints)
}

async fn metrics(State(api): State<Api>, Member(caller): Member) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        api.jobs.render_metrics(&caller.org),
    )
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

impl Api {
    /// Makes a report include all that this node has done. Says whether the store is there to be read.
    async fn catch_up(&self) -> bool {
        self.jobs.flush().await.is_ok() || self.jobs.store.health().available
    }
}
