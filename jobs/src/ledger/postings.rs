//! Amounts to add to the store's counters.

use std::collections::BTreeMap;
use std::sync::Arc;

use policy::{Money, Timestamp, Usage};
use routing::Route;
use upstream::Receipt;

use super::books::{Book, Counter, field};
use super::tally::{Purpose, Tally};
use crate::clock;

#[derive(Default)]
pub(super) struct Postings {
    pub(super) by_org: BTreeMap<Arc<str>, BTreeMap<Counter, i128>>,
}

impl Postings {
    pub(super) fn add(&mut self, org: &Arc<str>, counter: Counter, amount: i128) {
        if amount != 0 {
            accrue(self.by_org.entry(org.clone()).or_default().entry(counter).or_default(), amount);
        }
    }

    pub(super) fn post(&mut self, tally: &Tally, purpose: Purpose, now: Timestamp) {
        let (caller, route, cost) = (&tally.account.caller, tally.account.route.as_deref(), tally.cost.femto());
        let org = &caller.org.name;
        let (requests, errors) = if tally.failed { (0, tally.calls) } else { (tally.calls, 0) };
        let unpriced = tally.unpriced.min(requests);
        let counts =
            [("requests", requests.into()), ("estimated", tally.estimated.into()), ("unpriced", unpriced.into())];

        // A model name that no provider has accepted is only a client's text, and there is no end to those.
        let unknown = format!("{}:*", tally.lane.provider.config.name);
        let lane = tally.lane.header.to_str().ok().filter(|_| tally.lane.config.is_some() || !tally.failed);
        let project = caller.key.as_ref().and_then(|key| key.project.as_deref());
        let row = [caller.name(), project, route.map(|route| &*route.config.name), lane.or(Some(&unknown))];
        let row = field(&row.map(Option::unwrap_or_default));
        let Usage { input, cached, cache_write, output, reasoning, .. } = tally.usage;
        let measures = [
            ("errors", errors.into()),
            ("input_tokens", input.into()),
            ("cached_tokens", cached.into()),
            ("cache_write_tokens", cache_write.into()),
            ("output_tokens", output.into()),
            ("reasoning_tokens", reasoning.into()),
            ("cost", cost),
        ];
        let usage = Book::Usage(clock::day(now));
        for (measure, amount) in counts.into_iter().chain(measures) {
            self.add(org, (usage.clone(), field(&[&row, purpose.as_str(), measure])), amount);
        }
        self.add(org, Book::budget(now), cost);

        let Some(route) = route else { return };
        self.add_to_route(route, &[purpose.as_str()], cost);
        if purpose != Purpose::Production {
            return self.add(org, Book::shadow_spend(&route.config.name, now), cost);
        }
        counts.into_iter().for_each(|(measure, count)| self.add_to_route(route, &[measure], count));
        if route.baseline().is_some_and(|baseline| baseline.key == tally.lane.key) {
            self.add_to_route(route, &["baseline"], cost);
        } else if !tally.failed {
            self.add_to_route(route, &["repriced", &tally.lane.key], tally.repriced.femto());
        }
    }

    pub(super) fn compare(&mut self, route: &Route, receipt: &Receipt, baseline_cost: Money) {
        let own = receipt.cost.unwrap_or_default();
        let sides = [
            ("paired_own", own),
            ("paired_repriced", reprice(route, &receipt.usage)),
            ("paired_baseline", baseline_cost),
        ];
        sides
            .into_iter()
            .for_each(|(measure, cost)| self.add_to_route(route, &[measure, &receipt.lane.key], cost.femto()));
    }

    pub(super) fn count_shadow(&mut self, route: &Route, what: &str, count: u64) {
        self.add_to_route(route, &["shadow_count", what], count.into());
    }

    fn add_to_route(&mut self, route: &Route, name: &[&str], amount: i128) {
        self.add(&route.config.org, (Book::Route(route.config.name.to_string()), field(name)), amount);
    }
}

/// Only a provider's absurd usage comes near the store's limit, and it must not jam the ledger.
pub(super) fn accrue(total: &mut i128, amount: i128) {
    let limit = (store::limits::DELTA / 1_000_000) as i128;
    *total = total.saturating_add(amount).clamp(-limit, limit);
}

pub(super) fn reprice(route: &Route, usage: &Usage) -> Money {
    route.baseline().and_then(|baseline| baseline.price.as_ref()).map_or(Money::ZERO, |price| price.cost(usage))
}
