//! `[routes.NAME]`

use std::collections::HashSet;
use std::sync::Arc;

use policy::{Bar, Metric, Money, Rate, Rules};

use super::lanes::Lanes;
use super::{ByName, capture, matcher};
use crate::context::Context;
use crate::document::{Node, Table};
use crate::error::Result;
use crate::{DEFAULT_ORG, Eval, Key, Lane, Matcher, Route};

const DEFAULT_SHADOW_RATE: f64 = 0.05;
const MAX_SHADOW_RATE: f64 = 0.5;
/// A lane's log keeps about this many scores.
const MAX_SAMPLE_SIZE: u32 = 10_000;

const KEYS: &[&str] = &[
    "org",
    "match",
    "eval",
    "min_pass_rate",
    "min_score",
    "min_sample_size",
    "max_age",
    "lanes",
    "reference",
    "fallback",
    "shadow_rate",
    "alert_rate",
    "max_share",
    "max_p95_latency",
    "shadow_budget_per_hour",
    "privacy_tier",
    "capture_rate",
    "dataset",
];

pub(crate) fn read(
    root: &Table<'_>,
    lanes: &mut Lanes<'_>,
    evals: &[Arc<Eval>],
    keys: &[Arc<Key>],
    context: &mut Context<'_>,
) -> Result<Vec<Arc<Route>>> {
    let evals = evals.iter().map(|eval| (Arc::clone(&eval.id), Arc::clone(eval))).collect();
    // With no keys, every caller is in the default organization.
    let callers: HashSet<&str> =
        keys.iter().map(|key| &*key.org).chain(keys.is_empty().then_some(DEFAULT_ORG)).collect();
    let keys = keys.iter().map(|key| (Arc::clone(&key.name), Arc::clone(key))).collect();
    let mut earlier = matcher::Earlier::default();
    let mut routes = Vec::new();
    for (name, node) in root.named("routes")? {
        let route = Arc::new(route(node.named(name, "-_.:/@")?, &node.table(KEYS)?, root, lanes, &evals, &keys)?);
        let mut warn = |cause: &str| context.warnings.push(node.warning(cause));
        if let Some(first) = earlier.add(&route) {
            warn(&format!("never matches: the earlier route {:?} takes all of its traffic", first.name));
        }
        if !callers.contains(&*route.org) {
            warn(&format!("never matches: no key belongs to its organization {:?}", route.org));
        }
        if let Some(reason) = why_nothing_is_mirrored(&route) {
            warn(&format!("live traffic can never admit a lane, because {reason}"));
        }
        routes.push(route);
    }
    Ok(routes)
}

fn route(
    name: Arc<str>,
    table: &Table<'_>,
    root: &Table<'_>,
    lanes: &mut Lanes<'_>,
    evals: &ByName<Eval>,
    keys: &ByName<Key>,
) -> Result<Route> {
    let org = super::org(table)?;
    let eval = table.required("eval", |node| node.reference("eval", evals))?;
    table.at("eval").ensure(
        eval.org == org,
        format_args!("this eval belongs to the organization {:?}, and the route to {org:?}", eval.org),
    )?;
    let by_name = || Matcher { model: Some(Arc::clone(&name)), ..Matcher::default() };
    let (shadow_rate, alert_rate) = mirror_rates(table)?;
    let route = Route {
        matcher: table.optional("match", |node| matcher::read(node, &org, keys))?.unwrap_or_else(by_name),
        name,
        org,
        eval: Arc::clone(eval),
        rules: rules(table)?,
        lanes: table.required("lanes", |node| candidates(node, lanes))?,
        reference: table.optional("reference", |node| lanes.resolve(node))?,
        fallback: fallback(table, lanes)?,
        shadow_rate,
        alert_rate,
        max_share: table.optional("max_share", |node| node.rate(1.0))?.unwrap_or(Rate::ONE),
        max_p95_latency: table.optional("max_p95_latency", Node::timeout)?,
        shadow_budget_per_hour: table.optional("shadow_budget_per_hour", Node::money)?,
        capture_rate: capture::rate(table, root)?,
        dataset: table.optional("dataset", |node| capture::needs_files(node, root).and(node.string()))?,
        restricted: table.optional("privacy_tier", Node::restricted)?.unwrap_or_default(),
    };
    let compares = route.alert_rate > Rate::ZERO && !route.restricted && route.eval.graders.needs_expectation();
    table.node.ensure(
        route.reference.is_some() || !compares,
        format_args!("reference is required: the eval {:?} compares answers with the reference lane's", route.eval.id),
    )?;
    table.at("max_share").ensure(
        route.max_share == Rate::ONE || route.fallback.is_some(),
        "below 1 it needs a fallback lane, to serve the rest of the traffic",
    )?;
    Ok(route)
}

fn rules(table: &Table<'_>) -> Result<Rules> {
    table.at_most_one(Metric::PassRate.setting(), Metric::Score.setting())?;
    let bar = |metric: Metric| {
        table.optional(metric.setting(), |node| Bar::new(metric, node.number()?).map_err(|error| node.error(error)))
    };
    let bar = bar(Metric::PassRate)?.or(bar(Metric::Score)?);
    Ok(Rules {
        bar: bar
            .ok_or_else(|| table.node.error("min_pass_rate or min_score is required, such as min_pass_rate = 0.95"))?,
        min_sample_size: (table.optional("min_sample_size", |node| node.integer(1..=MAX_SAMPLE_SIZE))?)
            .unwrap_or(Rules::DEFAULT_MIN_SAMPLE_SIZE),
        max_age: table.optional("max_age", Node::timeout)?.unwrap_or(Rules::DEFAULT_MAX_AGE),
    })
}

fn mirror_rates(table: &Table<'_>) -> Result<(Rate, Rate)> {
    let capped = |share: f64| Rate::new(share.min(MAX_SHADOW_RATE)).unwrap_or_default();
    let shadow =
        table.optional("shadow_rate", |node| node.rate(MAX_SHADOW_RATE))?.unwrap_or(capped(DEFAULT_SHADOW_RATE));
    let alert = table.optional("alert_rate", |node| node.rate(1.0))?.unwrap_or(capped(shadow.get() * 10.0));
    table.at("alert_rate").ensure(alert >= shadow, format_args!("must be at least shadow_rate ({})", shadow.get()))?;
    Ok((shadow, alert))
}

fn candidates(node: &Node<'_>, lanes: &mut Lanes<'_>) -> Result<Vec<Arc<Lane>>> {
    let mut seen = HashSet::new();
    node.list(|node| {
        let lane = lanes.resolve(node)?;
        node.ensure(seen.insert(Arc::clone(&lane.key)), "this lane is listed twice").map(|()| lane)
    })
}

fn fallback(table: &Table<'_>, lanes: &mut Lanes<'_>) -> Result<Option<Arc<Lane>>> {
    let lane = |node: &Node<'_>| (!node.text()?.eq_ignore_ascii_case("none")).then(|| lanes.resolve(node)).transpose();
    table.optional("fallback", lane)?.ok_or_else(|| {
        table.node.error(r#"fallback is required: the lane that serves while none has passed, or "none" to answer 409"#)
    })
}

fn why_nothing_is_mirrored(route: &Route) -> Option<&'static str> {
    if route.fallback.is_none() {
        Some(r#"with fallback = "none" requests are refused until one is admitted, and those are not mirrored"#)
    } else if route.restricted {
        Some("restricted requests are never mirrored")
    } else if route.shadow_rate == Rate::ZERO {
        Some("shadow_rate is 0")
    } else if route.shadow_budget_per_hour == Some(Money::ZERO) {
        Some("shadow_budget_per_hour is 0")
    } else {
        None
    }
}
