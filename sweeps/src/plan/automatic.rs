//! The sweeps that a route starts by itself: fresh, at once, unpublished, and within its shadow budget.

use batches::records::digest;
use batches::{Batch, Order, Repeat, Sponsor};
use policy::{Money, Profile, Usage};
use routing::{Caller, Route};
use serde::Deserialize;
use serde_json::json;
use upstream::Lane;

use super::NewSweep;
use crate::error::{Error, Result};
use crate::{Created, Sweeps};

const DEADLINE_SECONDS: u64 = 3600;
/// As many as the greatest `min_sample_size`.
const MAX_ROWS: u32 = 10_000;
/// Of what is left of the hour's shadow budget. Mirroring goes on meanwhile, and estimates can be low.
const BUDGET_PERCENT: u64 = 80;

/// What makes a sweep a route's own.
#[derive(Clone)]
pub(crate) struct Automatic {
    /// One sweep is ever made for it.
    id: String,
    sponsor: Sponsor,
    /// Rows that need a reference's answer are left out, since it is the reference that is in question.
    pub(super) is_diagnosis: bool,
}

impl Automatic {
    pub(crate) fn new(id: &str, route: &str, is_diagnosis: bool) -> Self {
        // No client's Idempotency-Key can hold a line break.
        let sponsor = Sponsor { route: route.to_owned(), cost_per_call: Money::ZERO };
        Self { id: format!("checkup\n{id}"), sponsor, is_diagnosis }
    }

    pub(super) fn adopt(&self, order: &mut Order) {
        (order.fingerprint, order.terms.sponsor) = (digest(&[self.id.as_bytes()]), Some(self.sponsor.clone()));
    }

    fn repeat(&self) -> Repeat<'_> {
        Repeat { idempotency_key: Some(self.id.as_bytes()), is_retry: false }
    }

    fn request(&self, fields: serde_json::Value) -> Result<NewSweep> {
        let (never, deadline_seconds) = (Some(false), Some(DEADLINE_SECONDS));
        let (given, automatic) = (NewSweep::deserialize(fields)?, Some(self.clone()));
        Ok(NewSweep { automatic, deadline_seconds, reuse_results: never, baseline: never, publish: never, ..given })
    }
}

impl Sweeps {
    pub(crate) async fn automatic_batch(&self, caller: &Caller, automatic: &Automatic) -> Result<Option<Batch>> {
        let order = automatic.request(json!({}))?.order(caller)?;
        Ok(self.batches.created_before(caller, &order, automatic.repeat()).await?)
    }

    /// Sweeps as many rows as the budget allows.
    pub(crate) async fn start_automatic(
        &self,
        caller: &Caller,
        mut automatic: Automatic,
        (route, lane): (&Route, &Lane),
        dataset_id: &str,
    ) -> Result<()> {
        let reference = route.reference.as_deref().filter(|_| route.eval.config.graders.needs_expectation());
        let compared = reference.filter(|reference| automatic.is_diagnosis && reference.key != lane.key);
        let mut fields = json!({
            "dataset_id": dataset_id,
            "eval_id": route.eval.config.id,
            "lanes": Vec::from_iter([lane].into_iter().chain(compared).map(|lane| &lane.key)),
            "reference": reference.map(|reference| &reference.key),
            "sample_size": MAX_ROWS,
            "privacy_tier": route.config.restricted.then_some("restricted"),
        });
        let dry_run = NewSweep { dry_run: Some(true), ..automatic.request(fields.clone())? };
        if route.config.shadow_budget_per_hour.is_some()
            && let Created::DryRun(quote) = self.create(caller, dry_run, Repeat::default()).await?
        {
            let [rows, calls] = [quote.terms.row_count.into(), quote.call_count].map(|count: u64| count.max(1));
            let by_traffic = observed_cost(route, lane, reference.filter(|_| calls > rows)).times(rows);
            let cost = quote.estimated_cost.max(by_traffic).femto().max(1);
            let left = route.shadow_budget_left().unwrap_or_default();
            let affordable = (left.times(BUDGET_PERCENT).times(rows).femto() / 100 / cost).min(rows.into()) as u64;
            let needed = rows.min(route.config.rules.min_sample_size.into());
            if affordable < needed {
                let price = Money::from_femto(cost / i128::from(rows)).times(needed);
                return Err(Error::Unaffordable { rows: needed, price, left });
            }
            fields["sample_size"] = affordable.into();
            automatic.sponsor.cost_per_call = Money::from_femto(cost / i128::from(calls));
        }
        self.create(caller, automatic.request(fields)?, automatic.repeat()).await.map(drop)
    }
}

/// What a request of the route's has lately cost on the lane and the reference together.
fn observed_cost(route: &Route, lane: &Lane, reference: Option<&Lane>) -> Money {
    let verdict = route.verdict.load();
    let Some(standing) = route.position(lane).and_then(|position| verdict.standings.get(position)) else {
        return Money::ZERO;
    };
    let cost = |lane: Option<&Lane>, profile: Option<Profile>| {
        let Profile { input_tokens, output_tokens, .. } = profile.or(standing.profile)?;
        let usage =
            Usage { input: input_tokens.ceil() as u64, output: output_tokens.ceil() as u64, ..Usage::default() };
        Some(lane?.price.as_ref()?.cost(&usage))
    };
    cost(Some(lane), standing.profile).into_iter().chain(cost(reference, standing.reference_profile)).sum()
}
