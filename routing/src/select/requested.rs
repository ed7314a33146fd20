//! A request that brings its own gate or its own sampling.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use policy::{Rules, Standing};
use upstream::Lane;
use wire::{Endpoint, GateFields, RoutingMode, ShadowSampling};

use super::{Account, Mirror, Order, Promise, Selection, unblocked};
use crate::{Caller, Eval, EvalGate, Lanes, Refusal, Standings};

pub(super) fn select(lanes: &Lanes, caller: &Arc<Caller>, fields: &GateFields) -> Result<Selection, Refusal> {
    let candidates = candidates(lanes, caller, fields)?;
    let Some(first) = candidates.first() else {
        return Err(Refusal::invalid("routing_mode", "has no lanes to choose from: none is configured for this key"));
    };
    if fields.routing_mode == Some(RoutingMode::Cheapest) {
        if let Some(field) = bar_field(fields) {
            return Err(Refusal::invalid(field, "needs `routing_mode` to be \"cheapest_passing\""));
        }
        let mut order = cheapest_first(&candidates, &Standings::default());
        order.retain(|lane| unblocked(caller, lane).is_ok());
        let last_resort = order.pop().map_or_else(|| unblocked(caller, first).map(|()| first.clone()), Ok)?;
        return Ok(Selection::new(order, last_resort, Account::ungated(caller)));
    }

    let (eval, rules) = gate(caller, fields)?;
    let standings = standings(eval, rules)?;
    let mut order = cheapest_first(&candidates, &standings);
    order.retain(|lane| standings.get(&lane.key).is_some_and(Standing::admitted) && unblocked(caller, lane).is_ok());
    let last_resort = order.pop().ok_or_else(|| {
        let lanes = candidates.iter().map(|lane| (lane, standings.get(&lane.key)));
        Refusal::NoLanePasses(EvalGate::new(eval.config.id.clone(), rules, lanes, &caller.org.blocks.load()).into())
    })?;
    Ok(Selection::new(
        order,
        last_resort,
        Account { promise: Promise::Gated { fallback: None }, ..Account::ungated(caller) },
    ))
}

/// For an endpoint other than chat's.
pub(super) fn suit_endpoint(endpoint: Endpoint, fields: &GateFields, is_routed: bool) -> Result<(), Refusal> {
    let moves =
        [("routing_mode", fields.routing_mode.is_some()), ("shadow_sampling", fields.shadow_sampling.is_some())];
    if let Some((field, _)) = moves.into_iter().find(|(_, is_given)| *is_given && !endpoint.may_change_model()) {
        return Err(Refusal::invalid(
            field,
            format!("cannot be used on {}, which never changes model", endpoint.url()),
        ));
    }
    if fields.routing_mode.is_some() && fields.lanes.is_none() && !is_routed {
        return Err(Refusal::invalid("lanes", format!("is required with `routing_mode` on {}", endpoint.url())));
    }
    Ok(())
}

pub(super) fn candidates(lanes: &Lanes, caller: &Caller, fields: &GateFields) -> Result<Order, Refusal> {
    let candidates = match &fields.lanes {
        Some(names) => configured(lanes, "lanes", names)?,
        None => lanes.configured().iter().filter(|lane| lane.chats && caller.may_use(&lane.key)).cloned().collect(),
    };
    candidates.iter().try_for_each(|lane| allowed(caller, lane))?;
    Ok(candidates)
}

pub(super) fn gate<'a>(caller: &'a Caller, fields: &GateFields) -> Result<(&'a Arc<Eval>, Rules), Refusal> {
    let required = |field| Refusal::invalid(field, "is required when `routing_mode` is \"cheapest_passing\"");
    let eval = find_eval(caller, "eval_id", fields.eval_id.as_deref().ok_or_else(|| required("eval_id"))?)?;
    let defaults = Rules::new(fields.min_score.ok_or_else(|| required("min_score"))?);
    let rules = Rules { min_sample_size: fields.min_sample_size.unwrap_or(defaults.min_sample_size), ..defaults };
    Ok((eval, rules))
}

/// Checks `shadow_sampling` on every request, and adds a mirror to the share of them that it asks for.
pub(super) fn sample(
    lanes: &Lanes,
    selection: &mut Selection,
    sampling: &ShadowSampling,
    fields: &GateFields,
    always: bool,
) -> Result<(), Refusal> {
    let Account { caller, route, .. } = &selection.account;
    let eval_id =
        sampling.eval_id.as_deref().or(fields.eval_id.as_deref()).or(route.as_ref().map(|it| &*it.eval.config.id));
    let eval_id = eval_id.ok_or_else(|| Refusal::invalid("shadow_sampling.eval_id", "is required"))?;
    let eval = find_eval(caller, "shadow_sampling.eval_id", eval_id)?;
    let named = configured(lanes, "shadow_sampling.lane", sampling.lane.as_slice())?.pop();
    if let Some(lane) = named.as_ref().filter(|lane| !caller.may_use(&lane.key)) {
        return Err(Refusal::ShadowNotAllowed(lane.key.clone()));
    }
    named.iter().try_for_each(|lane| trusted(caller, eval, lane))?;
    let reference = named.or_else(|| route.as_ref()?.reference.clone());
    if reference.is_none() && eval.config.graders.needs_expectation() {
        return Err(Refusal::invalid(
            "shadow_sampling.lane",
            "is required: this eval compares answers with a reference's",
        ));
    }
    if selection.last_resort.config.is_none() {
        let problem = format!("can score only configured lanes; add {} to the config", selection.last_resort.key);
        return Err(Refusal::invalid("shadow_sampling", problem));
    }
    let mirror = Mirror::Requested { eval: eval.clone(), reference };
    let covered = route.as_ref().is_some_and(|route| !selection.mirrors.is_empty() && mirror.is_covered_by(route));
    if always || (policy::sampled(eval.requests.fetch_add(1, Relaxed), sampling.rate) && !covered) {
        selection.mirrors.push(mirror);
    }
    Ok(())
}

/// The first field present that only a gate could honour.
pub(super) fn bar_field(fields: &GateFields) -> Option<&'static str> {
    let present = [
        ("min_score", fields.min_score.is_some()),
        ("min_sample_size", fields.min_sample_size.is_some()),
        ("eval_id", fields.eval_id.is_some() && fields.shadow_sampling.is_none()),
    ];
    present.into_iter().find_map(|(field, present)| present.then_some(field))
}

pub(super) fn configured(lanes: &Lanes, field: &'static str, names: &[String]) -> Result<Order, Refusal> {
    let mut found = Order::new();
    for name in names {
        let unknown =
            || Refusal::invalid(field, format!("names {:?}, which is not a configured lane", format!("{name:.200}")));
        let lane = lanes.get(name).ok_or_else(unknown)?;
        if !found.iter().any(|known| Arc::ptr_eq(known, lane)) {
            found.push(lane.clone());
        }
    }
    Ok(found)
}

pub(super) fn standings(eval: &Arc<Eval>, rules: Rules) -> Result<Arc<Standings>, Refusal> {
    eval.standings.load().get(&rules).cloned().ok_or_else(|| Refusal::Unfolded(eval.clone(), rules))
}

fn find_eval<'a>(caller: &'a Caller, field: &'static str, id: &str) -> Result<&'a Arc<Eval>, Refusal> {
    caller.org.evals.get(id).ok_or_else(|| Refusal::UnknownEval { field, id: format!("{id:.200}") })
}

fn allowed(caller: &Caller, lane: &Lane) -> Result<(), Refusal> {
    if caller.may_use(&lane.key) { Ok(()) } else { Err(Refusal::NotAllowed(lane.key.to_string())) }
}

/// Scores against any reference join one scorecard, which every key's gates read. So where routes have chosen the
/// eval's references, only an admin may bring another.
fn trusted(caller: &Caller, eval: &Arc<Eval>, reference: &Lane) -> Result<(), Refusal> {
    let routes = caller.org.routes().iter().filter(|route| Arc::ptr_eq(&route.eval, eval));
    let mut references = routes.filter_map(|route| route.reference.as_ref()).peekable();
    if caller.is_admin() || references.peek().is_none() || references.any(|known| known.key == reference.key) {
        return Ok(());
    }
    let problem = "must be the reference of one of this eval's routes, unless the key is an admin";
    Err(Refusal::invalid("shadow_sampling.lane", problem))
}

fn cheapest_first(lanes: &[Arc<Lane>], standings: &Standings) -> Order {
    let priced: Vec<_> = lanes.iter().filter_map(|lane| Some((lane, lane.price.as_ref()?))).collect();
    let terms = priced.iter().map(|(lane, price)| (*price, standings.get(&lane.key)));
    policy::rank(terms).into_iter().filter_map(|position| Some(priced.get(position)?.0.clone())).collect()
}
