//! Reading the books.

use std::collections::BTreeMap;

use policy::Money;
use schemars::JsonSchema;
use serde::Serialize;
use store::StoreError;

use super::Ledger;
use super::books::{Book, SEPARATOR, field};

/// A route's totals over its lifetime, for the whole fleet.
pub struct RouteBooks(BTreeMap<String, i128>);

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct UsageRow {
    pub day: Option<String>,
    pub key: Option<String>,
    pub project: Option<String>,
    pub route: Option<String>,
    pub lane_key: Option<String>,
    pub purpose: Option<String>,
    #[serde(flatten)]
    pub counts: BTreeMap<&'static str, u64>,
    pub cost: Money,
}

const COUNTS: [&str; 9] = [
    "requests",
    "errors",
    "estimated",
    "unpriced",
    "input_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "output_tokens",
    "reasoning_tokens",
];

impl Ledger {
    pub async fn route_books(&self, org: &str, route: &str) -> Result<RouteBooks, StoreError> {
        Ok(RouteBooks(self.store.counters(org, &Book::Route(route.to_owned()).table()).await?))
    }

    /// One row for each key, route, lane and purpose that was used on that day.
    pub async fn usage(&self, org: &str, day: &str) -> Result<Vec<UsageRow>, StoreError> {
        let mut rows = BTreeMap::new();
        let counters = self.store.counters(org, &Book::Usage(day.to_owned()).table()).await?;
        for (field, amount) in &counters {
            let Some((name, measure)) = field.rsplit_once(SEPARATOR) else { continue };
            let row = rows.entry(name).or_insert_with(|| UsageRow::new(day, name));
            match row.counts.get_mut(measure) {
                Some(total) => *total = count(*amount),
                None if measure == "cost" => row.cost = Money::from_femto(*amount),
                None => {}
            }
        }
        Ok(rows.into_values().collect())
    }
}

impl UsageRow {
    fn new(day: &str, name: &str) -> Self {
        let mut parts = name.split(SEPARATOR);
        let mut next = || parts.next().filter(|part| !part.is_empty()).map(str::to_owned);
        Self {
            day: Some(day.to_owned()),
            key: next(),
            project: next(),
            route: next(),
            lane_key: next(),
            purpose: next(),
            counts: COUNTS.map(|measure| (measure, 0)).into(),
            cost: Money::ZERO,
        }
    }
}

impl RouteBooks {
    pub fn count(&self, measure: &str) -> u64 {
        count(self.0.get(measure).copied().unwrap_or(0))
    }

    /// `sampled`, `scored`, and each reason for no score.
    pub fn shadow_counts(&self) -> BTreeMap<&str, u64> {
        self.each("shadow_count").map(|(what, amount)| (what, count(amount))).collect()
    }

    pub fn production(&self) -> Money {
        self.money(&["production"])
    }

    /// Judges included.
    pub fn shadow(&self) -> Money {
        self.money(&["shadow"]) + self.judge()
    }

    pub fn judge(&self) -> Money {
        self.money(&["judge"])
    }

    /// What the baseline would have cost for all of the route's requests. Each lane's usage is taken at the
    /// baseline's prices, then corrected by how far that was from the truth on the requests that both answered.
    pub fn baseline(&self) -> Money {
        let estimate = |(lane, repriced)| {
            let (repriced, guessed) = (Money::from_femto(repriced), self.money(&["paired_repriced", lane]));
            if guessed > Money::ZERO {
                repriced.scaled(self.money(&["paired_baseline", lane]), guessed)
            } else {
                repriced
            }
        };
        self.money(&["baseline"]) + self.each("repriced").map(estimate).sum()
    }

    /// Net of shadow spend, so it is negative until a cheaper lane has served for a while.
    pub fn saved(&self) -> Money {
        self.baseline() - self.production() - self.shadow()
    }

    /// How much more would have been saved had this lane served the requests that the baseline did.
    pub fn projected_saving(&self, lane: &str) -> Option<Money> {
        let (served, paired) = (self.money(&["baseline"]), self.money(&["paired_baseline", lane]));
        (paired > Money::ZERO).then(|| served - served.scaled(self.money(&["paired_own", lane]), paired))
    }

    fn money(&self, name: &[&str]) -> Money {
        Money::from_femto(self.0.get(&field(name)).copied().unwrap_or(0))
    }

    fn each(&self, measure: &'static str) -> impl Iterator<Item = (&str, i128)> {
        self.0
            .iter()
            .filter_map(move |(field, amount)| Some((field.strip_prefix(measure)?.strip_prefix(SEPARATOR)?, *amount)))
    }
}

fn count(amount: i128) -> u64 {
    u64::try_from(amount.max(0)).unwrap_or(u64::MAX)
}
