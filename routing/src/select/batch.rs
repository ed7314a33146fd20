//! What batches need beyond a request's selection: lanes ranked at batch prices, and the reasons behind them.

use std::sync::Arc;

use policy::{Discount, Rules};
use upstream::Lane;
use wire::GateFields;

use super::{Account, Gate, Mirror, Promise, Selection, requested};
use crate::{Caller, Eval, EvalGate, Route, Snapshot};

impl Selection {
    /// Every lane in the order to try them, once each has its discount. A fallback stays last however cheap it is.
    pub fn ranked(&self, fields: Option<&GateFields>, discount: impl Fn(&Lane) -> Option<Discount>) -> Vec<Arc<Lane>> {
        let mut lanes: Vec<_> = self.first_choices.iter().chain([&self.last_resort]).cloned().collect();
        if lanes.len() == 1 || lanes.iter().all(|lane| discount(lane).is_none()) {
            return lanes;
        }
        let fallback = lanes.pop_if(|lane| self.account.promise.gate(lane) == Gate::Fallback);
        let route = self.account.route.as_ref().map(|route| (route, route.verdict.load()));
        let shared = self.account.own_gate(fields).and_then(|(eval, rules)| requested::standings(eval, rules).ok());
        let standing = |lane: &Lane| match &route {
            Some((route, verdict)) => verdict.standings.get(route.position(lane)?),
            None => shared.as_ref()?.get(&lane.key),
        };
        // Only configured lanes compete, and each of those has a price.
        let price = |lane: &Arc<Lane>| lane.price.clone().unwrap_or_default().less(discount(lane));
        let prices: Vec<_> = lanes.iter().map(price).collect();
        let order = policy::rank(prices.iter().zip(lanes.iter().map(|lane| standing(lane))));
        order.into_iter().filter_map(|position| lanes.get(position).cloned()).chain(fallback).collect()
    }
}

impl Snapshot {
    /// The `eval_gate` behind a selection, if it was gated.
    pub fn explain(&self, account: &Account, fields: Option<&GateFields>) -> Option<EvalGate> {
        let blocks = account.caller.org.blocks.load();
        if let Some(route) = &account.route {
            return Some(EvalGate::of_route(route, &route.verdict.load(), &blocks));
        }
        let (eval, rules) = account.own_gate(fields)?;
        let standings = requested::standings(eval, rules).ok()?;
        let candidates = requested::candidates(&self.lanes, &account.caller, fields?).ok()?;
        let lanes = candidates.iter().map(|lane| (lane, standings.get(&lane.key)));
        Some(EvalGate::new(eval.config.id.clone(), rules, lanes, &blocks))
    }
}

impl Account {
    /// The account of a selection that was made earlier, perhaps on another node, and that gave this lane.
    pub fn recalled(caller: Arc<Caller>, route: Option<&str>, lane: &Arc<Lane>, gate: Gate) -> Self {
        let promise = match gate {
            Gate::Ungated => Promise::Ungated,
            Gate::Passed | Gate::Fallback => {
                Promise::Gated { fallback: (gate == Gate::Fallback).then(|| lane.clone()) }
            }
        };
        Self { route: route.and_then(|name| caller.org.route(name)).cloned(), caller, promise, captured: false }
    }

    fn own_gate(&self, fields: Option<&GateFields>) -> Option<(&Arc<Eval>, Rules)> {
        requested::gate(&self.caller, fields.filter(|fields| fields.min_score.is_some())?).ok()
    }
}

impl Mirror {
    /// Whether the route's own mirror of a request already gives the same score to the same scorecard.
    pub fn is_covered_by(&self, route: &Route) -> bool {
        let key = |lane: &Option<Arc<Lane>>| lane.as_ref().map(|lane| lane.key.clone());
        matches!(self, Self::Requested { eval, reference } if Arc::ptr_eq(&route.eval, eval) && key(&route.reference) == key(reference))
    }
}
