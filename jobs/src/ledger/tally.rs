//! One thread's calls since the last flush. Adding to it is all that a request pays for accounting and metrics.

use std::sync::Arc;

use foldhash::HashMap;
use policy::{Money, Usage};
use routing::{Account, Gate};
use upstream::{Lane, Outcome, Receipt};

use crate::Metrics;
use crate::metrics::call_labels;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Production,
    Shadow,
    /// A call that a grader makes, for a verdict or for embeddings.
    Judge,
}

#[derive(Default)]
pub(super) struct Shard {
    pub(super) calls: HashMap<Line, Tally>,
    pub(super) shadow: HashMap<(usize, usize, &'static str), (Account, u64)>,
}

/// Callers, routes and lanes by address, which is cheaper than by name. The tally keeps them alive.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Line {
    addresses: (usize, usize, usize),
    gate: Gate,
    pub(super) purpose: Purpose,
    outcome: &'static str,
}

pub(super) struct Tally {
    pub(super) account: Account,
    pub(super) lane: Arc<Lane>,
    pub(super) failed: bool,
    pub(super) calls: u64,
    pub(super) estimated: u64,
    pub(super) unpriced: u64,
    pub(super) usage: Usage,
    pub(super) cost: Money,
    /// The same usage at the price of the route's baseline.
    pub(super) repriced: Money,
    latencies: Vec<f32>,
}

const ANSWERED: &str = "answered";

impl Purpose {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Production => "production",
            Self::Shadow => "shadow",
            Self::Judge => "judge",
        }
    }
}

impl Shard {
    pub(super) fn add(&mut self, account: &Account, purpose: Purpose, receipt: &Receipt) {
        let (caller, route) = addresses(account);
        let outcome = match receipt.outcome {
            Outcome::Answered => ANSWERED,
            Outcome::Failed(fault, _) => fault.as_str(),
            Outcome::Abandoned | Outcome::NotSent(_) => "abandoned",
        };
        let addresses = (caller, route, Arc::as_ptr(&receipt.lane).addr());
        let line = Line { addresses, gate: account.promise.gate(&receipt.lane), purpose, outcome };
        let failed = matches!(receipt.outcome, Outcome::Failed(..));
        self.calls.entry(line).or_insert_with(|| Tally::new(account, &receipt.lane, failed)).add(receipt);
    }

    pub(super) fn count_shadow(&mut self, account: &Account, what: &'static str) {
        let (caller, route) = addresses(account);
        self.shadow.entry((caller, route, what)).or_insert_with(|| (account.clone(), 0)).1 += 1;
    }
}

fn addresses(account: &Account) -> (usize, usize) {
    (Arc::as_ptr(&account.caller).addr(), account.route.as_ref().map_or(0, |route| Arc::as_ptr(route).addr()))
}

impl Tally {
    pub(super) fn new(account: &Account, lane: &Arc<Lane>, failed: bool) -> Self {
        Self {
            account: account.clone(),
            lane: lane.clone(),
            failed,
            calls: 0,
            estimated: 0,
            unpriced: 0,
            usage: Usage::default(),
            cost: Money::ZERO,
            repriced: Money::ZERO,
            latencies: Vec::new(),
        }
    }

    fn add(&mut self, receipt: &Receipt) {
        self.calls += 1;
        self.estimated += u64::from(receipt.estimated);
        self.unpriced += u64::from(receipt.cost.is_none());
        self.usage += receipt.usage;
        self.cost += receipt.cost.unwrap_or_default();
        if let Some(route) = &self.account.route {
            self.repriced += super::postings::reprice(route, &receipt.usage);
        }
        if receipt.outcome == Outcome::Answered {
            self.latencies.push(receipt.latency.as_secs_f32());
        }
    }

    pub(super) fn export(&self, line: &Line, metrics: &Metrics) {
        let (account, lane, purpose) = (&self.account, &self.lane, ("purpose", line.purpose.as_str()));
        metrics
            .calls
            .get_or_create(&call_labels(account, lane, [purpose, ("outcome", line.outcome)]))
            .inc_by(self.calls);
        for (kind, count) in [("input", self.usage.input), ("cached", self.usage.cached), ("output", self.usage.output)]
        {
            metrics.tokens.get_or_create(&call_labels(account, lane, [purpose, ("kind", kind)])).inc_by(count);
        }
        let labels = call_labels(account, lane, [purpose]);
        metrics.spend.get_or_create(&labels).inc_by(self.cost.dollars());
        let histogram = metrics.latency.get_or_create(&labels);
        self.latencies.iter().for_each(|seconds| histogram.observe(f64::from(*seconds)));
        if line.purpose == Purpose::Production && line.outcome == ANSWERED {
            metrics.served(account, lane, 200, self.calls);
        }
    }
}
