//! `/v1/models` and `/v1/lanes`: what a caller can ask for, and an operator's blocks.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use routing::{Caller, iso_time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use upstream::Lane;

use super::catalogue::{self, Catalogue, Filter};
use super::extract::{self, Admin, Member, Path, Query};
use super::price::{PriceSource, ShownPrice};
use super::{Answer, Api, Whole, list_of};
use crate::error::ApiError;

const MAX_REASON_BYTES: usize = 1000;
const MAX_BLOCKS: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    lane: String,
    reason: Option<String>,
}

/// A route or a lane, in OpenAI's shape.
#[derive(Serialize, JsonSchema)]
pub(super) struct Model {
    id: Arc<str>,
    object: &'static str,
    created: u64,
    owned_by: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub(super) enum Listing {
    Configured(Whole<ShownLane>),
    Catalogue(Catalogue),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Lane")]
pub(super) struct ShownLane {
    object: &'static str,
    lane_key: Arc<str>,
    provider: Arc<str>,
    model: Option<String>,
    price: Option<ShownPrice>,
    price_source: Option<PriceSource>,
    health: Health,
    block: Option<Block>,
}

/// As the node that answers sees it.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
enum Health {
    Healthy,
    Cooling { cause: &'static str, seconds_left: f64 },
}

#[derive(Serialize, JsonSchema)]
struct Block {
    since: String,
    reason: String,
}

pub(super) async fn models(State(api): State<Api>, Member(caller): Member) -> Answer<Whole<Model>> {
    Ok(Json(list_of(models_of(&api, &caller))))
}

pub(super) async fn model(State(api): State<Api>, Member(caller): Member, Path(id): Path) -> Answer<Model> {
    let found = models_of(&api, &caller).into_iter().find(|model| *model.id == *id);
    found.map(Json).ok_or_else(|| ApiError::not_found("model", &id))
}

pub(super) async fn list(
    State(api): State<Api>,
    Member(caller): Member,
    Query(filter): Query<Filter>,
) -> Answer<Listing> {
    if filter.catalogue {
        return Ok(Json(Listing::Catalogue(catalogue::search(&api, &caller, filter).await?)));
    } else if filter != Filter::default() {
        return Err(ApiError::invalid("catalogue", "A search is of the catalogue, so it needs `catalogue=true`."));
    }
    let snapshot = api.jobs.snapshot.load();
    let blocks = caller.org.blocks.load();
    let blocked = blocks.keys().filter(|key| snapshot.lanes.get(key).is_none()).map(|key| snapshot.lanes.resolve(key));
    let lanes = snapshot.lanes.configured().iter().cloned().chain(blocked).filter(|lane| caller.may_use(&lane.key));
    Ok(Json(Listing::Configured(list_of(lanes.map(|lane| describe(&lane, &caller)).collect()))))
}

pub(super) async fn block(
    State(api): State<Api>,
    Admin(caller): Admin,
    extract::Json(order): extract::Json<Order>,
) -> Answer<ShownLane> {
    let reason = order.reason.as_deref().unwrap_or("No reason was given.");
    if reason.len() > MAX_REASON_BYTES {
        return Err(ApiError::invalid("reason", format!("`reason` is over {MAX_REASON_BYTES} bytes.")));
    }
    if caller.org.blocks.load().len() >= MAX_BLOCKS {
        return Err(ApiError::invalid("lane", format!("{MAX_BLOCKS} lanes are blocked already.")));
    }
    let lane = find(&api, &caller, &order.lane)?;
    api.jobs.set_block(&caller.org, &lane.key, Some(reason), caller.name()).await?;
    Ok(Json(describe(&lane, &caller)))
}

pub(super) async fn unblock(
    State(api): State<Api>,
    Admin(caller): Admin,
    extract::Json(order): extract::Json<Order>,
) -> Answer<ShownLane> {
    let lane = find(&api, &caller, &order.lane)?;
    api.jobs.set_block(&caller.org, &order.lane, None, caller.name()).await?;
    Ok(Json(describe(&lane, &caller)))
}

/// A misspelt lane must not seem to be blocked, so only known ones are accepted.
fn find(api: &Api, caller: &Caller, key: &str) -> Result<Arc<Lane>, ApiError> {
    let lanes = &api.jobs.snapshot.load().lanes;
    let is_known = lanes.get(key).is_some() || caller.org.blocks.load().contains_key(key);
    is_known.then(|| lanes.resolve(key)).ok_or_else(|| ApiError::not_found("lane", &format!("{key:.200}")))
}

fn models_of(api: &Api, caller: &Caller) -> Vec<Model> {
    let snapshot = api.jobs.snapshot.load();
    let routes = caller.org.routes().iter().map(|route| &route.config);
    let routes = routes.filter(|route| {
        route.matcher.keys.is_empty() || route.matcher.keys.iter().any(|key| Some(&**key) == caller.name())
    });
    let routes = routes.map(|route| (route.matcher.model.as_ref().unwrap_or(&route.name), "lanekeeper"));
    let lanes = snapshot.lanes.configured().iter().map(|lane| (&lane.key, &*lane.provider.config.name));
    let mut seen = BTreeSet::new();
    let usable = routes.chain(lanes).filter(|(id, _)| caller.may_use(id) && seen.insert(*id));
    usable
        .map(|(id, owner)| Model { id: id.clone(), object: "model", created: 0, owned_by: owner.to_owned() })
        .collect()
}

fn describe(lane: &Lane, caller: &Caller) -> ShownLane {
    let health = lane.cooling(Instant::now()).map_or(Health::Healthy, |cooling| Health::Cooling {
        cause: cooling.fault.as_str(),
        seconds_left: cooling.remaining.as_secs_f64(),
    });
    let has_own_price = lane.config.as_ref().is_some_and(|lane| !lane.tariff.is_listed);
    let source = if has_own_price { PriceSource::CONFIG } else { PriceSource::CATALOGUE };
    let blocks = caller.org.blocks.load();
    ShownLane {
        object: "lane",
        lane_key: lane.key.clone(),
        provider: lane.provider.config.name.clone(),
        model: lane.config.as_ref().map(|lane| lane.model.clone()),
        price: lane.price.as_ref().map(Into::into),
        price_source: lane.price.is_some().then_some(source),
        health,
        block: blocks.get(&*lane.key).map(|block| Block { since: iso_time(block.at), reason: block.reason.clone() }),
    }
}
