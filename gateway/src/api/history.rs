//! `GET /v1/history`: each of a route's lanes over time, with its admissions and alarms.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use policy::{Metric, Point, Status, Transition};
use routing::iso_time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Member, Query};
use super::{Answer, Api};
use crate::error::ApiError;

const POINTS: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Subject {
    route: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct History {
    object: &'static str,
    route: Arc<str>,
    metric: Metric,
    min_score: f64,
    lanes: Vec<LaneHistory>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LaneHistory {
    lane_key: Arc<str>,
    pub(super) points: Vec<ShownPoint>,
    changes: Vec<Change>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Point")]
pub(super) struct ShownPoint {
    at: String,
    score: Option<f64>,
    score_lower_bound: Option<f64>,
    sample_size: u64,
    status: Status,
}

#[derive(Serialize, JsonSchema)]
struct Change {
    #[serde(flatten)]
    standing: ShownPoint,
    /// `admitted`, `drifted`, or `unseated` by a sweep.
    r#type: &'static str,
    reason: String,
}

pub(super) async fn get(
    State(api): State<Api>,
    Member(caller): Member,
    Query(subject): Query<Subject>,
) -> Answer<History> {
    let route = caller.org.route(&subject.route).ok_or_else(|| ApiError::not_found("route", &subject.route))?;
    let rules = route.config.rules;
    api.catch_up().await;
    let lanes =
        route.lanes.iter().zip(&route.logs).map(|(lane, log)| api.history(&caller.org.name, &lane.key, log, rules));
    let (route, metric, min_score) = (route.config.name.clone(), rules.bar.metric(), rules.bar.threshold());
    Ok(Json(History { object: "history", route, metric, min_score, lanes: lanes.collect() }))
}

impl Api {
    pub(super) fn history(&self, org: &str, lane: &Arc<str>, log: &str, rules: policy::Rules) -> LaneHistory {
        let points = self.jobs.scorecards.history(org, log, rules, POINTS).into_iter().map(point).collect();
        let changes = self.jobs.scorecards.transitions(org, log, rules).into_iter().map(change).collect();
        LaneHistory { lane_key: lane.clone(), points, changes }
    }
}

fn point(Point { at, score, score_lower_bound, sample_size, status }: Point) -> ShownPoint {
    ShownPoint { at: iso_time(at), score, score_lower_bound, sample_size, status }
}

fn change((standing, transition): (Point, Transition)) -> Change {
    let r#type = match transition {
        Transition::Admitted { .. } => "admitted",
        Transition::Drifted { .. } => "drifted",
        Transition::Unseated { .. } => "unseated",
    };
    Change { standing: point(standing), r#type, reason: transition.reason().to_owned() }
}
