//! Keeps this node's budgets and rate limits in step with the fleet's.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use policy::{Money, Timestamp};
use routing::{Caller, Org, Route, Snapshot};
use serde_json::json;
use store::{Store, StoreError};

use super::books::Book;
use super::postings::Postings;
use crate::{Event, Events, clock};

const WARN_AT_PERCENT: [i128; 2] = [80, 100];
const LONGEST_MONTH: Duration = Duration::from_hours(31 * 24);

#[derive(Default)]
pub(super) struct Budgets {
    /// The time of the previous flush.
    previous: Timestamp,
    /// This minute's requests by key name that are already in its rate limit: this node's, and others' seen so far.
    counted: HashMap<Arc<str>, i128>,
    warned: HashSet<String>,
}

/// This node's spend just before a flush. Once that flush is stored, the store's totals include it.
pub(super) struct Marks {
    at: Timestamp,
    orgs: Vec<OrgMarks>,
}

struct OrgMarks {
    org: Arc<Org>,
    spend: i64,
    routes: Vec<(Arc<Route>, i64)>,
    limited: Vec<Arc<Caller>>,
}

impl Budgets {
    pub(super) fn mark(&mut self, snapshot: &Snapshot, postings: &mut Postings, now: Timestamp) -> Marks {
        let previous = std::mem::replace(&mut self.previous, now);
        let is_new =
            |period: fn(Timestamp) -> Book| previous != Timestamp::default() && period(previous) != period(now);
        let (new_month, new_hour, requests) = (is_new(Book::budget), is_new(Book::shadow_spend), Book::requests(now));
        if is_new(Book::requests) {
            self.counted.clear();
        }
        let mut orgs = BTreeMap::new();
        for org in snapshot.orgs.values() {
            let budgeted = org.routes().iter().filter(|route| route.config.shadow_budget_per_hour.is_some());
            let routes: Vec<_> = budgeted.map(|route| (route.clone(), route.shadow_spend.mark())).collect();
            let spend = org.spend.mark();
            // A new period starts from nothing even if the store is down.
            if new_month {
                org.spend.settle(spend, Money::ZERO);
            }
            routes.iter().filter(|_| new_hour).for_each(|(route, mark)| route.shadow_spend.settle(*mark, Money::ZERO));
            orgs.insert(&org.name, OrgMarks { org: org.clone(), spend, routes, limited: Vec::new() });
        }
        for caller in snapshot.callers() {
            let Some(key) = caller.key.as_ref().filter(|key| key.requests_per_minute.is_some()) else { continue };
            let taken = caller.rate_limit.report().into();
            if taken > 0 {
                postings.add(&key.org, &requests, key.name.to_string(), taken);
                *self.counted.entry(key.name.clone()).or_default() += taken;
            }
            orgs.get_mut(&key.org).into_iter().for_each(|marks| marks.limited.push(caller.clone()));
        }
        Marks { at: now, orgs: orgs.into_values().collect() }
    }

    pub(super) async fn settle(&mut self, marks: Marks, store: &Store, events: &Events) -> Result<(), StoreError> {
        for OrgMarks { org, spend, routes, limited } in marks.orgs {
            let read = async |book: Book| store.counters(&org.name, &book.table()).await;
            if let Some(budget) = org.monthly_budget {
                let spent = read(Book::budget(marks.at)).await?.into_values().map(Money::from_femto).sum();
                org.spend.settle(spend, spent);
                self.warn(&org, spent, budget, marks.at, events);
            }
            if !routes.is_empty() {
                let spent = read(Book::shadow_spend(marks.at)).await?;
                for (route, mark) in routes {
                    route
                        .shadow_spend
                        .settle(mark, Money::from_femto(spent.get(&*route.config.name).copied().unwrap_or(0)));
                }
            }
            if !limited.is_empty() {
                let requests = read(Book::requests(marks.at)).await?;
                limited.iter().for_each(|caller| self.count_others(caller, &requests, marks.at));
            }
        }
        Ok(())
    }

    fn count_others(&mut self, caller: &Caller, requests: &BTreeMap<String, i128>, now: Timestamp) {
        let Some((key, per_minute)) = caller.key.as_ref().and_then(|key| Some((key, key.requests_per_minute?))) else {
            return;
        };
        let Some(total) = requests.get(&*key.name) else { return };
        let counted = self.counted.insert(key.name.clone(), *total).unwrap_or(0);
        caller.rate_limit.take_for_others(u64::try_from(total - counted).unwrap_or(0), per_minute, now);
    }

    fn warn(&mut self, org: &Org, spent: Money, budget: Money, now: Timestamp, events: &Events) {
        let month = clock::month(now);
        for percent in WARN_AT_PERCENT.into_iter().filter(|percent| spent.femto() >= budget.femto() / 100 * percent) {
            let cause = format!("{}/{month}/{budget}/{percent}", org.name);
            if self.warned.insert(cause.clone()) {
                let consequence =
                    if percent == 100 { " Requests are refused until next month or a higher budget." } else { "" };
                let reason = format!("${spent} of the ${budget} budget for {month} is spent.{consequence}");
                let data = json!({ "percent": percent, "spent": spent, "budget": budget, "reason": reason });
                events.raise(Event::once_in(LONGEST_MONTH, &org.name, "budget.warning", &cause, data));
            }
        }
    }
}
