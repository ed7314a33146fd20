//! `GET /v1/keys`: the names of an organization's keys, and the choice of one to pay for a sweep.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use routing::Caller;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::Admin;
use super::{Answer, Api, Whole, list_of};
use crate::error::ApiError;

#[derive(Serialize, JsonSchema)]
pub(super) struct Keys {
    #[serde(flatten)]
    list: Whole<ShownKey>,
    org: Arc<str>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Key")]
struct ShownKey {
    object: &'static str,
    name: Arc<str>,
    admin: bool,
    project: Option<Arc<str>>,
    /// Whether it is the key that is asking.
    current: bool,
    /// Whether the caller may name it as a sweep's `key`.
    can_pay: bool,
}

pub(super) async fn list(State(api): State<Api>, Admin(caller): Admin) -> Answer<Keys> {
    let snapshot = api.jobs.snapshot.load();
    let keys = snapshot.config.keys.iter().filter(|key| key.org == caller.org.name).map(|key| ShownKey {
        object: "key",
        name: key.name.clone(),
        admin: key.admin,
        project: key.project.clone(),
        current: caller.name() == Some(&key.name),
        can_pay: may_charge(&caller, &key.name),
    });
    Ok(Json(Keys { list: list_of(keys.collect()), org: caller.org.name.clone() }))
}

/// A key that is held to some models, or to privacy, must not shed that by acting as another.
fn may_charge(caller: &Caller, name: &str) -> bool {
    caller.key.as_ref().is_none_or(|key| *key.name == *name || (key.models.is_none() && !key.restricted))
}

impl Api {
    /// The caller that a sweep runs as, and is booked to.
    pub(super) fn payer(&self, caller: Arc<Caller>, name: Option<&str>) -> Result<Arc<Caller>, ApiError> {
        let Some(name) = name else { return Ok(caller) };
        if !may_charge(&caller, name) {
            return Err(ApiError::invalid("key", "A key with `models` or a `privacy_tier` can name only itself."));
        }
        let snapshot = self.jobs.snapshot.load();
        let payer = snapshot.callers().find(|it| it.org.name == caller.org.name && it.name() == Some(name));
        payer.cloned().ok_or_else(|| ApiError::not_found("key", &format!("{name:.200}")).about("key"))
    }
}
