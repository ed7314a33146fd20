//! `GET /v1/history`: each of a route's lanes over time, with its admissions and alarms.

use axum::Json;
use axum::extract::State;
use policy::{Point, Transition};
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{Member, Query};
use super::scorecards::{HISTORY_POINTS, point};
use super::{Answer, Api};
use crate::error::ApiError;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    route: String,
}

pub(super) async fn get(State(api): State<Api>, Member(caller): Member, Query(subject): Query<Subject>) -> Answer {
    let route = caller.org.route(&subject.route).ok_or_else(|| ApiError::not_found("route", &subject.route))?;
    let (org, rules, scorecards) = (&caller.org.name, route.config.rules, &api.jobs.scorecards);
    api.catch_up().await;
    let lanes = route.lanes.iter().zip(route.logs.iter()).map(|(lane, log)| {
        json!({
            "lane_key": lane.key,
            "points": Vec::from_iter(scorecards.history(org, log, rules, HISTORY_POINTS).iter().map(point)),
            "changes": Vec::from_iter(scorecards.transitions(org, log, rules).iter().map(change)),
        })
    });
    Ok(Json(json!({
        "object": "history",
        "route": route.config.name,
        "metric": rules.bar.metric(),
        "min_score": rules.bar.threshold(),
        "lanes": Vec::from_iter(lanes),
    })))
}

fn change((standing, transition): &(Point, Transition)) -> Value {
    let mut shown = point(standing);
    shown["reason"] = transition.reason().into();
    shown["type"] = json!(match transition {
        Transition::Admitted { .. } => "admitted",
        Transition::Drifted { .. } => "drifted",
        Transition::Unseated { .. } => "unseated",
    });
    shown
}
