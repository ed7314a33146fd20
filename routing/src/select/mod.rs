//! Which lanes may serve one request, in which order, and whether it is mirrored.

mod batch;
mod requested;
mod routed;
mod suit;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use http::HeaderMap;
use policy::Rate;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use upstream::Lane;
use wire::{Endpoint, GateFields};

use crate::{Caller, Eval, Refusal, Route, Snapshot};

/// Providers' own names are far shorter. A name goes into headers, errors and the ledger.
const MAX_MODEL_BYTES: usize = 512;

/// What routing needs to know of a request, whatever its endpoint.
#[derive(Clone, Copy)]
pub struct Ask<'a> {
    pub endpoint: Endpoint,
    pub model: Option<&'a str>,
    pub fields: Option<&'a GateFields>,
    pub headers: &'a HeaderMap,
    /// The system prompt. It is decoded only if a route looks at it.
    pub instructions: &'a (dyn Fn() -> String + Sync),
}

pub struct Selection {
    pub first_choices: SmallVec<Arc<Lane>, 2>,
    pub last_resort: Arc<Lane>,
    pub account: Account,
    /// Empty unless the request was sampled.
    pub mirrors: Vec<Mirror>,
    pub restricted: bool,
    /// The request or its batch brought gate fields, so no lane may be added.
    is_narrowed: bool,
}

/// Who a request is charged to.
#[derive(Clone)]
pub struct Account {
    pub caller: Arc<Caller>,
    pub route: Option<Arc<Route>>,
    pub promise: Promise,
    /// It was sampled for the logs, which take it unless it is restricted.
    pub captured: bool,
}

/// What a request was promised about its lanes.
#[derive(Clone)]
pub enum Promise {
    Ungated,
    /// Every lane has passed, except the fallback.
    Gated {
        fallback: Option<Arc<Lane>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Passed,
    Fallback,
    Ungated,
}

#[derive(Clone)]
pub enum Mirror {
    Route(Arc<Route>),
    /// By the request's own `shadow_sampling`.
    Requested {
        eval: Arc<Eval>,
        reference: Option<Arc<Lane>>,
    },
}

/// Lanes in the order to try them.
type Order = SmallVec<Arc<Lane>, 2>;

impl Snapshot {
    pub fn select(&self, caller: &Arc<Caller>, ask: &Ask<'_>) -> Result<Selection, Refusal> {
        self.select_at(caller, ask, None)
    }

    /// A batch gives each item a `position`, which stands in for the count of live requests. Batches pick their own
    /// samples, so such a selection's only mirror is the one that `shadow_sampling` describes, whatever its rate.
    pub fn select_at(&self, caller: &Arc<Caller>, ask: &Ask<'_>, position: Option<u64>) -> Result<Selection, Refusal> {
        if ask.model.is_some_and(|model| model.len() > MAX_MODEL_BYTES) {
            return Err(Refusal::invalid("model", format!("is longer than {MAX_MODEL_BYTES} bytes")));
        }
        if let Some(fields) = ask.fields.filter(|_| !ask.endpoint.is_conversation()) {
            requested::suit_endpoint(ask.endpoint, fields, caller.has_route_for(ask))?;
        }
        let sampling = ask.fields.and_then(|fields| fields.shadow_sampling.as_ref());
        let mut selection = match (caller.org.match_route(caller, ask), ask.fields) {
            (Some(route), _) => routed::select(&self.lanes, caller, route, ask, position)?,
            (None, Some(fields)) if fields.routing_mode.is_some() => requested::select(&self.lanes, caller, fields)?,
            (None, _) => self.pinned(caller, ask)?,
        };
        if position.is_none() && selection.account.route.is_none() && caller.capture_rate() > Rate::ZERO {
            let k = caller.org.capturable.fetch_add(1, Relaxed);
            selection.account.captured = policy::sampled(k, caller.capture_rate());
        }
        selection.is_narrowed = ask.fields.is_some_and(|it| it.lanes.is_some() || requested::bar_field(it).is_some());
        selection.restricted |= caller.is_restricted() || ask.fields.is_some_and(|fields| fields.restricted);
        if let Some((sampling, fields)) = sampling.zip(ask.fields) {
            requested::sample(&self.lanes, &mut selection, sampling, fields, position.is_some())?;
        }
        Ok(selection)
    }

    /// The lane that `model` names, whatever routes there are.
    pub fn pinned(&self, caller: &Arc<Caller>, ask: &Ask<'_>) -> Result<Selection, Refusal> {
        if let Some(field) =
            ask.fields.and_then(|fields| requested::bar_field(fields).or(fields.lanes.as_ref().map(|_| "lanes")))
        {
            return Err(Refusal::invalid(
                field,
                "has no effect without `routing_mode`, so the request would be ungated",
            ));
        }
        let model =
            ask.model.filter(|model| !model.is_empty()).or(ask.endpoint.implied_model()).ok_or(Refusal::NoModel)?;
        let lane = self.lanes.resolve(model);
        if !caller.may_use(model) && !caller.may_use(&lane.key) {
            return Err(Refusal::NotAllowed(model.to_owned()));
        }
        if lane.price.is_none() && caller.org.monthly_budget.is_some() {
            return Err(Refusal::Unpriced(lane.key.clone()));
        }
        unblocked(caller, &lane)?;
        Ok(Selection::new(Order::new(), lane, Account::ungated(caller)))
    }
}

fn unblocked(caller: &Caller, lane: &Lane) -> Result<(), Refusal> {
    match caller.org.blocks.load().get(&*lane.key) {
        Some(block) => Err(Refusal::Blocked { lane: lane.key.clone(), reason: block.reason.clone() }),
        None => Ok(()),
    }
}

impl Selection {
    fn new(first_choices: Order, last_resort: Arc<Lane>, account: Account) -> Self {
        Self { first_choices, last_resort, account, mirrors: Vec::new(), restricted: false, is_narrowed: false }
    }
}

impl Account {
    fn ungated(caller: &Arc<Caller>) -> Self {
        Self { caller: caller.clone(), route: None, promise: Promise::Ungated, captured: false }
    }
}

impl Promise {
    /// What may truthfully be said of an answer from this lane.
    pub fn gate(&self, lane: &Arc<Lane>) -> Gate {
        match self {
            Self::Ungated => Gate::Ungated,
            Self::Gated { fallback: Some(fallback) } if Arc::ptr_eq(fallback, lane) => Gate::Fallback,
            Self::Gated { .. } => Gate::Passed,
        }
    }
}

impl Gate {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Fallback => "fallback",
            Self::Ungated => "ungated",
        }
    }
}
