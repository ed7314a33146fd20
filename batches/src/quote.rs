//! What a batch is expected to cost, lane by lane. A quote is a survey that is not run.

use std::collections::BTreeMap;
use std::sync::Arc;

use jobs::now;
use policy::{Money, Usage};
use routing::Caller;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use store::{Expect, Transaction};
use upstream::Lane;

use crate::error::{Error, Result};
use crate::records::{HOUR, encode, load, new_id};
use crate::{Batches, Order};

const QUOTES: &str = "quotes";
/// Every quote puts the same items within a route's `max_share`, so that quotes can be compared.
const QUOTE_SEED: u64 = 0;

#[derive(Serialize, JsonSchema)]
pub struct Quote {
    quote_id: String,
    object: &'static str,
    expires_at: u64,
    item_count: u32,
    pricing_estimate: PricingEstimate,
    quote_lanes: Vec<LaneEstimate>,
    #[schemars(with = "Option<routing::EvalGate>")]
    eval_gate: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
struct PricingEstimate {
    estimated_cost: Money,
    /// The part of `estimated_cost` that judges spend.
    judge_cost: Money,
    control_plane_fee: Money,
    billed_cost: Money,
    /// Whether the amounts leave out a lane with no known price.
    unpriced: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LaneEstimate {
    pub lane_key: Arc<str>,
    provider: Arc<str>,
    /// `native` or `calls`.
    execution: &'static str,
    pub item_count: u64,
    pub shadow_item_count: u64,
    input_tokens: u64,
    output_tokens: u64,
    /// Unknown is never free: the amounts leave such a lane's tokens out.
    unpriced: bool,
    pub estimated_cost: Money,
    /// The part of `estimated_cost` that judges spend on the sample.
    judge_cost: Money,
    pub control_plane_fee: Money,
    pub billed_cost: Money,
}

#[derive(Default)]
pub(crate) struct Estimate {
    pub(crate) lanes: BTreeMap<Arc<str>, (Arc<Lane>, Expected)>,
    /// How much more the native items would cost if every answer reached its request's limit.
    pub(crate) headroom: Money,
}

#[derive(Default)]
pub(crate) struct Expected {
    items: u64,
    native: bool,
    /// Some of a native lane's items go first, as calls.
    sampled: bool,
    mirrors: u64,
    usage: Usage,
    cost: Money,
    judge_cost: Money,
}

impl Estimate {
    fn of(&mut self, lane: &Arc<Lane>) -> &mut Expected {
        &mut self.lanes.entry(lane.key.clone()).or_insert_with(|| (lane.clone(), Expected::default())).1
    }

    pub(crate) fn add_item(&mut self, lane: &Arc<Lane>, usage: Usage, native: bool) {
        let expected = self.of(lane);
        (expected.items, expected.native) = (expected.items + 1, native);
        expected.usage += usage;
        expected.cost += cost(lane, &usage, native).unwrap_or_default();
    }

    pub(crate) fn add_headroom(&mut self, lane: &Lane, expected: Usage, longest_output: u64) {
        let longest = Usage { output: longest_output, ..expected };
        let [most, usual] = [longest, expected].map(|usage| cost(lane, &usage, true).unwrap_or_default());
        self.headroom += most - usual;
    }

    pub(crate) fn add_mirror(&mut self, lane: &Arc<Lane>, usage: Usage) {
        let expected = self.of(lane);
        expected.mirrors += 1;
        expected.cost += cost(lane, &usage, false).unwrap_or_default();
    }

    pub(crate) fn add_verdict(&mut self, lane: &Arc<Lane>, usage: Usage) {
        self.add_mirror(lane, usage);
        self.of(lane).judge_cost += cost(lane, &usage, false).unwrap_or_default();
    }

    pub(crate) fn add_lost_discount(&mut self, lane: &Arc<Lane>, usage: Usage) {
        let [full, reduced] = [false, true].map(|native| cost(lane, &usage, native).unwrap_or_default());
        self.of(lane).cost += full - reduced;
    }

    /// Adds `count` in every `rows` of what sampling all of some rows would cost.
    pub(crate) fn add_share(&mut self, if_all: Self, count: u32, rows: u32) {
        for (lane, all) in if_all.lanes.into_values().filter(|_| count > 0) {
            let expected = self.of(&lane);
            expected.sampled = true;
            expected.mirrors += (all.mirrors * u64::from(count)).div_ceil(rows.into());
            let share = |cost: Money| cost.scaled(Money::from_femto(count.into()), Money::from_femto(rows.into()));
            expected.cost += share(all.cost);
            expected.judge_cost += share(all.judge_cost);
        }
    }

    pub(crate) fn by_lane(&self) -> Vec<LaneEstimate> {
        let line = |(lane, expected): &(Arc<Lane>, Expected)| {
            let fee = lane.provider.config.execution_fee.times(expected.executions(lane));
            LaneEstimate {
                lane_key: lane.key.clone(),
                provider: lane.provider.config.name.clone(),
                execution: if expected.native { "native" } else { "calls" },
                item_count: expected.items,
                shadow_item_count: expected.mirrors,
                input_tokens: expected.usage.input,
                output_tokens: expected.usage.output,
                unpriced: lane.price.is_none(),
                estimated_cost: expected.cost,
                judge_cost: expected.judge_cost,
                control_plane_fee: fee,
                billed_cost: expected.cost + fee,
            }
        };
        self.lanes.values().map(line).collect()
    }

    pub(crate) fn total(&self) -> Money {
        self.by_lane().iter().map(|lane| lane.billed_cost).sum()
    }
}

impl Expected {
    /// Each batch at the provider is one, and so are all of a lane's calls together.
    fn executions(&self, lane: &Lane) -> u64 {
        let api = lane.batch_api().filter(|_| self.native);
        api.map_or(1, |api| self.items.div_ceil(api.max_lines.into()) + u64::from(self.sampled))
    }
}

pub(crate) fn cost(lane: &Lane, usage: &Usage, native: bool) -> Option<Money> {
    let full = lane.price.as_ref()?.cost(usage);
    Some(lane.batch_discount().filter(|_| native).map_or(full, |discount| discount.apply(full)))
}

impl PricingEstimate {
    fn of(lanes: &[LaneEstimate]) -> Self {
        let sum = |amount: fn(&LaneEstimate) -> Money| lanes.iter().map(amount).sum::<Money>();
        Self {
            estimated_cost: sum(|lane| lane.estimated_cost),
            judge_cost: sum(|lane| lane.judge_cost),
            control_plane_fee: sum(|lane| lane.control_plane_fee),
            billed_cost: sum(|lane| lane.billed_cost),
            unpriced: lanes.iter().any(|lane| lane.unpriced),
        }
    }
}

impl Batches {
    pub async fn quote(self: &Arc<Self>, caller: &Caller, order: &Order) -> Result<Quote> {
        let org = &caller.org.name;
        let (survey, _) = self.survey(org, order, QUOTE_SEED).await?;
        if let Some(problem) = survey.problems.first() {
            let place = |line: Option<u64>| line.map(|line| format!("Line {line}: ")).unwrap_or_default();
            let all = Vec::from_iter(survey.problems.iter().map(|it| place(it.line) + &it.message));
            let (code, param) = (problem.code.clone().into(), Some("input_file_id".to_owned()));
            return Err(Error::Invalid { code, param, message: all.join("\n") });
        }
        let id = new_id("qt_");
        let mut transaction = Transaction::new(org);
        transaction.put(
            QUOTES,
            &id,
            encode(&(&order.fingerprint, survey.estimate.total()))?,
            Expect::Absent,
            Some(HOUR),
        );
        self.jobs.store.commit(&transaction).await?;
        let lanes = survey.estimate.by_lane();
        Ok(Quote {
            quote_id: id,
            object: "quote",
            expires_at: (now() + HOUR).seconds(),
            item_count: survey.items,
            pricing_estimate: PricingEstimate::of(&lanes),
            quote_lanes: lanes,
            eval_gate: survey.eval_gate,
        })
    }

    /// A quote's figures for an owner's order, with nothing stored.
    pub async fn estimate(self: &Arc<Self>, caller: &Caller, order: &Order) -> Result<Vec<LaneEstimate>> {
        Ok(self.survey(&caller.org.name, order, QUOTE_SEED).await?.0.estimate.by_lane())
    }

    /// Refuses an order whose estimate has risen by more than a tenth since its quote.
    pub(crate) async fn check_price(
        self: &Arc<Self>,
        org: &Arc<str>,
        order: &Order,
        quoted: Money,
        estimate: Money,
    ) -> Result<()> {
        let is_near = |estimate: Money| estimate.times(10) <= quoted.times(11);
        if is_near(estimate) {
            return Ok(());
        }
        // In a small batch, the rise may come only from which items fall within a route's `max_share`.
        let fresh = self.survey(org, order, QUOTE_SEED).await?.0.estimate.total();
        let message = format!("This batch was quoted at ${quoted}, but is now estimated at ${fresh}. Get a new quote.");
        if is_near(fresh) { Ok(()) } else { Err(Error::Conflict { code: "quote_outdated", message }) }
    }

    /// Gives the quoted total, if the order names a quote.
    pub(crate) async fn check_quote(&self, org: &str, order: &Order) -> Result<Option<Money>> {
        let Some(id) = &order.quote_id else { return Ok(None) };
        match load::<(String, Money)>(&self.jobs.store, org, QUOTES, id).await? {
            Some(((quoted, total), _)) if quoted == order.fingerprint => Ok(Some(total)),
            Some(_) => Err(Error::Conflict {
                code: "quote_mismatch",
                message: "This batch's input, gate fields or deadline differ from those that were quoted.".to_owned(),
            }),
            None => Err(Error::not_found("quote", id)),
        }
    }
}
