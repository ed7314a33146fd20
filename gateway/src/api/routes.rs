//! `GET /v1/routes`: who serves, why, and what it saves.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use futures_util::future::join_all;
use jobs::RouteBooks;
use policy::{Money, Rate};
use routing::{Blocks, EvalGate, Org, Route, Verdict};
use schemars::JsonSchema;
use serde::Serialize;
use upstream::{Lane, Trouble};

use super::extract::{Member, Path, Query};
use super::terms::Terms;
use super::{Answer, Api};
use crate::error::ApiError;

const READ_AT_ONCE: usize = 32;

#[derive(Serialize, JsonSchema)]
pub(super) struct RouteList {
    object: &'static str,
    data: Vec<Report>,
    /// If not, the counts and the spend are null.
    store_available: bool,
    /// Why the config file on disk is not the one that is running.
    config_error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Route")]
pub(super) struct Report {
    object: &'static str,
    name: Arc<str>,
    org: Arc<str>,
    serving_lane: Option<String>,
    /// `passed`, `fallback` or `refused`.
    gate: &'static str,
    reason: String,
    eval_gate: EvalGate,
    /// The same under the terms in the query, if it has any.
    #[serde(skip_serializing_if = "Option::is_none")]
    what_if: Option<EvalGate>,
    scorecard_ids: BTreeMap<Arc<str>, String>,
    reference: Option<Arc<str>>,
    fallback: Option<Arc<str>>,
    max_share: f64,
    capture_rate: f64,
    dataset: Option<String>,
    score_basis: &'static str,
    reference_self_agreement: Option<f64>,
    warnings: Vec<String>,
    shadow: Shadow,
    requests: Option<Requests>,
    spend: Option<Spend>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Shadow {
    rate: f64,
    sampled: Option<u64>,
    scored: Option<u64>,
    /// By the reason that a sampled request gave no score.
    skipped: Option<BTreeMap<String, u64>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Requests {
    total: u64,
    estimated: u64,
    unpriced: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
struct Spend {
    production: Money,
    shadow: Money,
    /// The part of `shadow` that graders spent.
    judge: Money,
    /// What the fallback or the reference would have cost.
    baseline: Money,
    saved: Money,
    projected_saving: Option<Money>,
}

pub(super) async fn list(State(api): State<Api>, Member(caller): Member) -> Answer<RouteList> {
    let store_available = api.catch_up().await;
    let mut data = Vec::new();
    for routes in caller.org.routes().chunks(READ_AT_ONCE) {
        data.extend(join_all(routes.iter().map(|route| report(&api, &caller.org, route, store_available))).await);
    }
    // The file's error can name any organization's routes and keys, so with several it is only in the log.
    let is_only_org = api.jobs.snapshot.load().orgs.len() == 1;
    let hidden = "The config file was refused, and an older one is running. The gateway's log says why.";
    let config_error =
        api.state.config_error.load().as_deref().map(|error| if is_only_org { error } else { hidden }.to_owned());
    Ok(Json(RouteList { object: "list", data, store_available, config_error }))
}

pub(super) async fn get(
    State(api): State<Api>,
    Member(caller): Member,
    Path(name): Path,
    Query(terms): Query<Terms>,
) -> Answer<Report> {
    let org = &caller.org;
    let route = org.route(&name).ok_or_else(|| ApiError::not_found("route", &name))?;
    let rules = terms.rules(Some(route.config.rules))?;
    let mut report = report(&api, org, route, api.catch_up().await).await;
    if terms != Terms::default() {
        let standings =
            Vec::from_iter(route.logs.iter().map(|log| api.jobs.scorecards.standing(&org.name, log, rules)));
        let lanes = route.lanes.iter().zip(standings.iter().map(Some));
        report.what_if = Some(EvalGate::new(route.eval.config.id.clone(), rules, lanes, &org.blocks.load()));
    }
    Ok(Json(report))
}

/// The verdict comes from memory, so it is there even when the store, and so the spend, is not.
async fn report(api: &Api, org: &Org, route: &Route, has_store: bool) -> Report {
    let config = &route.config;
    let books = if has_store { api.jobs.ledger.route_books(&org.name, &config.name).await.ok() } else { None };
    let checkups = if has_store { api.sweeps.checkup_warnings(route).await } else { Vec::new() };
    let (verdict, blocks, findings) = (route.verdict.load(), org.blocks.load(), api.jobs.shadow.route_findings(route));
    let mut eval_gate = EvalGate::of_route(route, &verdict, &blocks);
    findings.obstacle.iter().for_each(|obstacle| eval_gate.explain(obstacle));
    let (serving_lane, gate, reason) = who_serves(route, &verdict, &blocks);
    let projected = route.leader(&verdict).filter(|_| config.max_share < Rate::ONE);
    Report {
        object: "route",
        name: config.name.clone(),
        org: org.name.clone(),
        serving_lane: serving_lane.map(Into::into),
        gate,
        reason,
        eval_gate,
        what_if: None,
        scorecard_ids: route.lanes.iter().map(|lane| lane.key.clone()).zip(route.logs.iter().cloned()).collect(),
        reference: config.reference.as_ref().map(|lane| lane.key.clone()),
        fallback: config.fallback.as_ref().map(|lane| lane.key.clone()),
        max_share: config.max_share.get(),
        capture_rate: config.capture_rate.get(),
        dataset: config.dataset.as_deref().map(Into::into),
        score_basis: if route.eval.config.graders.needs_expectation() { "agreement_with_reference" } else { "graders" },
        reference_self_agreement: findings.reference_self_agreement,
        warnings: hazards(org, route, &verdict).into_iter().chain(findings.warnings).chain(checkups).collect(),
        shadow: shadow(verdict.plan.rate, books.as_ref()),
        requests: books.as_ref().map(|books| Requests {
            total: books.count("requests"),
            estimated: books.count("estimated"),
            unpriced: books.count("unpriced"),
        }),
        spend: books.as_ref().map(|books| Spend {
            production: books.production(),
            shadow: books.shadow(),
            judge: books.judge(),
            baseline: books.baseline(),
            saved: books.saved(),
            projected_saving: projected.and_then(|lane| books.projected_saving(&lane.key)),
        }),
    }
}

fn who_serves<'a>(route: &'a Route, verdict: &Verdict, blocks: &Blocks) -> (Option<&'a str>, &'static str, String) {
    let (bar, share) = (route.config.rules.bar, route.config.max_share);
    let fallback = route.fallback.as_ref().filter(|lane| !blocks.contains_key(&*lane.key));
    match (route.leader(verdict), fallback) {
        (Some(lane), Some(fallback)) if share == Rate::ZERO => (
            Some(&fallback.key),
            "fallback",
            format!("{} clears {bar}, but max_share is 0, so the fallback serves.", lane.key),
        ),
        (Some(lane), _) => {
            let part = (share < Rate::ONE).then(|| format!(" It gets {} of the traffic, by max_share.", share.get()));
            let reason =
                format!("{} is the cheapest lane proven to clear {bar}.{}", lane.key, part.unwrap_or_default());
            (Some(&lane.key), "passed", reason)
        }
        (None, Some(fallback)) => {
            (Some(&fallback.key), "fallback", format!("No lane passes {bar} now, so the fallback serves."))
        }
        (None, None) => {
            (None, "refused", format!("No lane passes {bar} now and no fallback can serve, so requests get a 409."))
        }
    }
}

/// What keeps the route from doing as its verdict says, or from noticing drift.
fn hazards(org: &Org, route: &Route, verdict: &Verdict) -> Vec<String> {
    let others = route.reference.iter().chain(&route.fallback);
    let lanes = BTreeMap::from_iter(route.lanes.iter().chain(others).map(|lane| (&lane.key, lane)));
    let failing = lanes.into_iter().filter_map(|(key, lane)| {
        let Trouble { calls, cause } = lane.trouble()?;
        Some(format!("The last {calls} calls to {key} from this node failed: it {cause}."))
    });
    let is_blocked =
        |lane: &Option<Arc<Lane>>| lane.as_ref().is_some_and(|lane| org.blocks.load().contains_key(&*lane.key));
    let rates = |lane: Option<&Arc<Lane>>| Some(lane?.price.as_ref()?.base);
    let is_dearer = rates(route.leader(verdict))
        .zip(rates(route.baseline()))
        .is_some_and(|(own, usual)| own.input > usual.input && own.output > usual.output);
    let others = [
        (is_blocked(&route.reference), "An operator has blocked the reference, so drift would go unseen."),
        (
            is_blocked(&route.fallback),
            "An operator has blocked the fallback, so requests that no lane can serve get a 409.",
        ),
        (route.is_over_shadow_budget(), "This hour's shadow budget is spent, so drift would go unseen until the next."),
        (is_dearer, "The serving lane's prices are above the fallback's."),
    ];
    failing.chain(others.into_iter().filter(|(applies, _)| *applies).map(|(_, hazard)| hazard.to_owned())).collect()
}

fn shadow(rate: Rate, books: Option<&RouteBooks>) -> Shadow {
    let mut skipped = books.map(RouteBooks::shadow_counts);
    let mut take = |what| skipped.as_mut().map(|counts| counts.remove(what).unwrap_or(0));
    let (sampled, scored) = (take("sampled"), take("scored"));
    let skipped = skipped.map(|counts| counts.into_iter().map(|(reason, count)| (reason.to_owned(), count)).collect());
    Shadow { rate: rate.get(), sampled, scored, skipped }
}
