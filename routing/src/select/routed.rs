//! A request that matches a route. Its own gate fields can narrow the route's choice and never widen it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use policy::{Rules, Standing};
use wire::{GateFields, RoutingMode};

use super::{Account, Ask, Mirror, Order, Promise, Selection, requested, unblocked};
use crate::{Caller, EvalGate, Lanes, Refusal, Route};

pub(super) fn select(
    lanes: &Lanes,
    caller: &Arc<Caller>,
    route: &Arc<Route>,
    ask: &Ask<'_>,
    position: Option<u64>,
) -> Result<Selection, Refusal> {
    let config = &route.config;
    let asked_for = ask.model.unwrap_or(&config.name);
    if !caller.may_use(asked_for) && !caller.may_use(&config.name) {
        return Err(Refusal::NotAllowed(asked_for.to_owned()));
    }
    let verdict = route.verdict.load();
    let mut passed: Order = verdict.plan.serving.iter().filter_map(|lane| route.lanes.get(*lane)).cloned().collect();
    let stricter = match ask.fields {
        Some(fields) => narrow(lanes, caller, route, fields, &mut passed)?,
        None => None,
    };

    let k = position.unwrap_or_else(|| route.requests.fetch_add(1, Relaxed));
    let fallback = route.fallback.as_ref().filter(|lane| unblocked(caller, lane).is_ok());
    let fallback_passed = fallback.is_some_and(|fallback| passed.iter().any(|lane| Arc::ptr_eq(lane, fallback)));
    if fallback.is_some() && !policy::within_share(k, config.max_share) {
        passed.clear();
    }
    let spare = fallback.filter(|_| !fallback_passed || passed.is_empty());
    let last_resort = spare.cloned().or_else(|| passed.pop()).ok_or_else(|| {
        let gate = stricter.unwrap_or_else(|| EvalGate::of_route(route, &verdict, &caller.org.blocks.load()));
        Refusal::NoLanePasses(gate.into())
    })?;

    let fallback = fallback.filter(|_| !fallback_passed).cloned();
    // By the same count as mirroring, so that as many requests as possible are both mirrored and captured.
    let captured = position.is_none()
        && [config.capture_rate, caller.capture_rate()].into_iter().any(|rate| policy::sampled(k, rate));
    let account =
        Account { caller: caller.clone(), route: Some(route.clone()), promise: Promise::Gated { fallback }, captured };
    let mut selection = Selection { restricted: config.restricted, ..Selection::new(passed, last_resort, account) };
    if position.is_none() && policy::sampled(k, verdict.plan.rate) {
        selection.mirrors.push(Mirror::Route(route.clone()));
    }
    Ok(selection)
}

/// Gives the explanation when it is the request's stricter bar that leaves no lane.
fn narrow(
    lanes: &Lanes,
    caller: &Caller,
    route: &Route,
    fields: &GateFields,
    passed: &mut Order,
) -> Result<Option<EvalGate>, Refusal> {
    let (own, eval_id) = (route.config.rules, &route.eval.config.id);
    let conflict = |field, problem| Err(Refusal::Conflict { field, route: route.config.name.clone(), problem });
    if fields.routing_mode == Some(RoutingMode::Cheapest) {
        return conflict("routing_mode", "\"cheapest\" would skip its gate".to_owned());
    }
    if fields.eval_id.as_ref().is_some_and(|id| **id != **eval_id) {
        return conflict("eval_id", format!("its eval is {eval_id}"));
    }
    if fields.min_score.is_some_and(|bar| bar.threshold() < own.bar.threshold()) {
        return conflict("min_score", format!("its own bar is {}", own.bar));
    }
    if fields.min_sample_size.is_some_and(|size| size < own.min_sample_size) {
        return conflict("min_sample_size", format!("it needs {} samples", own.min_sample_size));
    }
    if let Some(names) = &fields.lanes {
        let named = requested::configured(lanes, "lanes", names)?;
        let is_foreign = |lane: &&Arc<_>| {
            route.position(lane).is_none() && route.fallback.as_ref().is_none_or(|it| !Arc::ptr_eq(it, lane))
        };
        if let Some(foreign) = named.iter().find(is_foreign) {
            return conflict("lanes", format!("{} is not one of its lanes", foreign.key));
        }
        passed.retain(|lane| named.iter().any(|named| Arc::ptr_eq(named, lane)));
    }
    let rules = Rules {
        bar: fields.min_score.unwrap_or(own.bar),
        min_sample_size: fields.min_sample_size.unwrap_or(own.min_sample_size),
        ..own
    };
    if rules == own || passed.is_empty() {
        return Ok(None);
    }
    let standings = requested::standings(&route.eval, rules)?;
    let before = passed.clone();
    // The shared scorecard also has other routes' traffic, so this route's own scores must clear the bar as well.
    let verdict = route.verdict.load();
    let clears_here = |own: &Standing| own.score_lower_bound.is_some_and(|bound| bound >= rules.bar.threshold());
    passed.retain(|lane| {
        standings.get(&lane.key).is_some_and(Standing::admitted)
            && route.position(lane).and_then(|position| verdict.standings.get(position)).is_some_and(clears_here)
    });
    let lanes = before.iter().map(|lane| (lane, standings.get(&lane.key)));
    Ok(passed.is_empty().then(|| EvalGate::new(eval_id.clone(), rules, lanes, &caller.org.blocks.load())))
}
