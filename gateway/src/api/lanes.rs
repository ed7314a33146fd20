//! `/v1/models` and `/v1/lanes`: what a caller can ask for, and an operator's blocks.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use policy::{Price, Rates};
use routing::{Caller, iso_time};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;
use upstream::Lane;

use super::extract::{self, Admin, Member, Path};
use super::{Answer, Api, list_of};
use crate::error::ApiError;

const MAX_REASON_BYTES: usize = 1000;
const MAX_BLOCKS: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Order {
    lane: String,
    reason: Option<String>,
}

pub(super) async fn models(State(api): State<Api>, Member(caller): Member) -> Answer {
    Ok(Json(list_of(models_of(&api, &caller))))
}

pub(super) async fn model(State(api): State<Api>, Member(caller): Member, Path(id): Path) -> Answer {
    let found = models_of(&api, &caller).into_iter().find(|model| model["id"] == *id);
    found.map(Json).ok_or_else(|| ApiError::not_found("model", &id))
}

pub(super) async fn list(State(api): State<Api>, Member(caller): Member) -> Answer {
    let snapshot = api.jobs.snapshot.load();
    let blocks = caller.org.blocks.load();
    let blocked = blocks.keys().filter(|key| snapshot.lanes.get(key).is_none()).map(|key| snapshot.lanes.resolve(key));
    let lanes = snapshot.lanes.configured().iter().cloned().chain(blocked).filter(|lane| caller.may_use(&lane.key));
    Ok(Json(list_of(Vec::from_iter(lanes.map(|lane| describe(&lane, &caller))))))
}

pub(super) async fn block(
    State(api): State<Api>,
    Admin(caller): Admin,
    extract::Json(order): extract::Json<Order>,
) -> Answer {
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
) -> Answer {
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

fn models_of(api: &Api, caller: &Caller) -> Vec<Value> {
    let snapshot = api.jobs.snapshot.load();
    let routes = caller.org.routes().iter().map(|route| &route.config);
    let routes = routes.filter(|route| {
        route.matcher.keys.is_empty() || route.matcher.keys.iter().any(|key| Some(&**key) == caller.name())
    });
    let routes = routes.map(|route| (route.matcher.model.as_ref().unwrap_or(&route.name), "lanekeeper"));
    let lanes = snapshot.lanes.configured().iter().map(|lane| (&lane.key, &*lane.provider.config.name));
    let mut seen = BTreeSet::new();
    let usable = routes.chain(lanes).filter(|(id, _)| caller.may_use(id) && seen.insert(*id));
    usable.map(|(id, owner)| json!({ "id": id, "object": "model", "created": 0, "owned_by": owner })).collect()
}

fn describe(lane: &Lane, caller: &Caller) -> Value {
    let health = match lane.cooling(Instant::now()) {
        None => json!({ "status": "healthy" }),
        Some(cooling) => {
            json!({ "status": "cooling", "cause": cooling.fault.as_str(), "seconds_left": cooling.remaining.as_secs_f64() })
        }
    };
    let blocks = caller.org.blocks.load();
    json!({
        "object": "lane",
        "lane_key": lane.key,
        "provider": lane.provider.config.name,
        "model": lane.config.as_ref().map(|lane| &lane.model),
        "price": lane.price.as_ref().map(price),
        "health": health,
        "block": blocks.get(&*lane.key).map(|block| json!({ "since": iso_time(block.at), "reason": block.reason })),
    })
}

/// For each million tokens, as in the config.
fn price(price: &Price) -> Value {
    let per_million = |rates: &Rates| {
        let Rates { input, output, cached_input, cache_write } = *rates;
        let rates =
            [("input", input), ("output", output), ("cached_input", cached_input), ("cache_write", cache_write)];
        Value::from_iter(rates.map(|(name, rate)| (name, json!(rate.times(1_000_000)))))
    };
    let tiers =
        price.tiers.iter().map(|tier| json!({ "above": tier.above_input_tokens, "price": per_million(&tier.rates) }));
    let mut described = per_million(&price.base);
    described["tiers"] = tiers.collect();
    described
}
