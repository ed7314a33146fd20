//! Gives each item of a batch its lanes, by the same rules as a chat request and at the price of the way it will go.

use std::borrow::Cow;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use jobs::Jobs;
use parking_lot::Mutex;
use policy::Rate;
use routing::{Account, Ask, Caller, Mirror, Refusal, Route, Snapshot};
use serde_json::Value;
use upstream::Lane;
use wire::{Endpoint, GateFields, Request, RoutingMode};

use crate::Terms;
use crate::error::Result;

pub(crate) struct Router {
    pub(crate) jobs: Arc<Jobs>,
    org: Arc<str>,
    pub(crate) terms: Terms,
    gate: Option<GateFields>,
    headers: HeaderMap,
    /// Where the batch's items start in the sequence that `max_share` follows.
    offset: u64,
    caller: Mutex<Option<(Arc<Snapshot>, Arc<Caller>)>>,
}

pub(crate) struct Choice<'a> {
    /// In the order to try them. Never empty.
    pub(crate) lanes: Vec<Arc<Lane>>,
    pub(crate) account: Account,
    /// What `shadow_sampling` asks for, and at which rate.
    pub(crate) asked: Option<(Mirror, Rate)>,
    pub(crate) may_mirror: bool,
    fields: Option<Cow<'a, GateFields>>,
}

impl Router {
    pub(crate) fn new(jobs: Arc<Jobs>, org: Arc<str>, terms: Terms, offset: u64) -> Result<Self> {
        let header = |(name, value): &(String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers = terms.headers.iter().filter_map(header).collect();
        Ok(Self { gate: terms.gate_fields()?, jobs, org, terms, headers, offset, caller: Mutex::default() })
    }

    pub(crate) fn is_native(&self, lane: &Lane) -> bool {
        let is_translated = self.terms.endpoint == Endpoint::Responses && !lane.speaks_responses();
        !self.terms.calls_only && !is_translated && lane.batch_api().is_some_and(|api| api.takes(self.terms.endpoint))
    }

    /// The batch's key as the config has it now.
    pub(crate) fn caller(&self) -> Option<Arc<Caller>> {
        let (snapshot, mut known) = (self.jobs.snapshot.load(), self.caller.lock());
        if known.as_ref().is_none_or(|(seen, _)| !Arc::ptr_eq(seen, &snapshot)) {
            let is_it = |it: &&Arc<Caller>| it.org.name == self.org && it.name() == self.terms.key.as_deref();
            let caller = snapshot.callers().chain(snapshot.anonymous()).find(is_it);
            let org = snapshot.orgs.get(&self.org).filter(|_| self.terms.sponsor.is_some());
            let caller = org.map(|org| Arc::new(Caller::keyless(org.clone()))).or(caller.cloned());
            *known = caller.map(|caller| (Arc::clone(&snapshot), caller));
        }
        known.as_ref().map(|(_, caller)| caller.clone())
    }

    pub(crate) fn sponsor(&self) -> Option<Arc<Route>> {
        let name = &self.terms.sponsor.as_ref()?.route;
        self.caller()?.org.route(name).cloned()
    }

    /// The field with which an item would weaken the batch's gate.
    pub(crate) fn loosened_by(&self, request: &Request) -> Option<&'static str> {
        request.gate()?.looser_than(self.gate.as_ref()?)
    }

    /// The field of a Responses line that a batch cannot honour: its ids are neither unsealed nor checked for an owner.
    pub(crate) fn unbatchable(&self, request: &Request) -> Option<&'static str> {
        let is_shared = || !self.jobs.snapshot.load().serves_only(&self.org);
        let state = request.provider_state().filter(|_| is_shared() || request.has_gateway_ids());
        state.or(request.has_gateway_ids().then_some("input")).or(request.is_background().then_some("background"))
    }

    /// The same item gets the same choice for as long as the verdicts stand.
    pub(crate) async fn choose<'a>(&'a self, index: u32, request: &'a Request) -> Result<Choice<'a>, Refusal> {
        let caller = self.caller().ok_or(Refusal::KeyRemoved)?;
        let mut fields = match (request.gate(), &self.gate) {
            (Some(own), Some(batch)) => Some(Cow::Owned(own.or(batch))),
            (own, batch) => own.or(batch.as_ref()).map(Cow::Borrowed),
        };
        let (model, instructions) = (request.model(), || request.instructions());
        let ask = Ask {
            endpoint: request.endpoint(),
            model: model.as_deref(),
            fields: None,
            headers: &self.headers,
            instructions: &instructions,
        };
        let position = Some(self.offset.wrapping_add(index.into()));
        let mut selected = match self.terms.pinned {
            true => self.jobs.snapshot.load().pinned(&caller, &ask),
            false => self.jobs.select_at(&caller, &Ask { fields: fields.as_deref(), ..ask }, position).await,
        };
        let is_undirected = model.is_none() && fields.as_ref().is_none_or(|fields| fields.routing_mode.is_none());
        if selected.is_err() && is_undirected && self.terms.cheapest_by_default && !caller.has_route_for(&ask) {
            fields.get_or_insert_default().to_mut().routing_mode = Some(RoutingMode::Cheapest);
            selected = self.jobs.select_at(&caller, &Ask { fields: fields.as_deref(), ..ask }, position).await;
        }
        let mut selection = selected?;
        let mut skipped = selection.suit(request);
        if !request.file_ids().is_empty() || request.provider_state().is_some() {
            selection.stay_at(&self.jobs.snapshot.load().config.default_provider.name, request, &mut skipped);
        }
        let rate = fields.as_ref().and_then(|fields| Some(fields.shadow_sampling.as_ref()?.rate));
        let mut lanes =
            selection.ranked(fields.as_deref(), |lane| lane.batch_discount().filter(|_| self.is_native(lane)));
        let mut unfit = None;
        lanes.retain(|lane| lane.outgoing(request).map_err(|why| unfit = Some((lane.key.clone(), why))).is_ok());
        if let Some((lane, why)) = unfit.filter(|_| lanes.is_empty()) {
            return Err(Refusal::Unfit { lane, why });
        }
        Ok(Choice {
            lanes,
            asked: selection.mirrors.pop().zip(rate),
            may_mirror: !selection.restricted && !request.uses_provider_tools(),
            account: selection.account,
            fields,
        })
    }

    /// The `eval_gate` behind a choice, if it was gated.
    pub(crate) fn explain(&self, choice: &Choice<'_>) -> Option<Value> {
        let gate = self.jobs.snapshot.load().explain(&choice.account, choice.fields.as_deref())?;
        serde_json::to_value(gate).ok()
    }
}

pub(crate) fn refusal_code(refusal: &Refusal) -> &'static str {
    match refusal {
        Refusal::NoLanePasses(_) => "no_lane_passes_eval_gate",
        Refusal::NotAllowed(_) | Refusal::ShadowNotAllowed(_) => "model_not_allowed",
        Refusal::Blocked { .. } => "lane_blocked",
        Refusal::Unpriced(_) => "unpriced_model",
        Refusal::Unfit { .. } => "lane_cannot_serve",
        Refusal::KeyRemoved => "invalid_api_key",
        _ => "invalid_request",
    }
}
