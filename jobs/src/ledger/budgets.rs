//! Keeps this node's budgets in step with the fleet's.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use parking_lot::Mutex;
use policy::{Money, Timestamp};
use routing::{Allowance, Snapshot};
use serde_json::json;
use store::{Store, StoreError};

use super::books::{Book, Counter, RESERVED};
use super::outbox::Outbox;
use crate::{Event, Events, clock, now};

const WARN_AT_PERCENT: [i128; 2] = [80, 100];
const LONGEST_MONTH: Duration = Duration::from_hours(31 * 24);

#[derive(Default)]
pub(super) struct Budgets {
    warned: HashSet<String>,
}

/// An organization's month or a route's hour, just before a flush.
pub(super) struct Limit {
    org: Arc<str>,
    counter: Counter,
    allowance: Arc<Allowance>,
    /// This node's spend that the flush takes in.
    mark: i64,
    monthly_budget: Option<Money>,
}

impl Limit {
    pub(super) fn mark_all(snapshot: &Snapshot, now: Timestamp) -> Vec<Self> {
        let mut limits = Vec::new();
        for org in snapshot.orgs.values() {
            let limit = |counter, allowance: &Arc<Allowance>, monthly_budget| {
                let (org, allowance) = (org.name.clone(), allowance.clone());
                Self { org, counter, mark: allowance.mark(), allowance, monthly_budget }
            };
            limits.extend(org.monthly_budget.map(|budget| limit(Book::budget(now), &org.spend, Some(budget))));
            let budgeted = org.routes().iter().filter(|route| route.config.shadow_budget_per_hour.is_some());
            limits.extend(budgeted.map(|it| limit(Book::shadow_spend(&it.config.name, now), &it.shadow_spend, None)));
        }
        limits
    }
}

pub(super) async fn read_totals(limits: &[Limit], store: &Store, outbox: &Mutex<Outbox>) -> Result<(), StoreError> {
    for limits in limits.chunk_by(|a, b| (&a.org, &a.counter.0) == (&b.org, &b.counter.0)) {
        let Some(Limit { org, counter: (book, _), .. }) = limits.first() else { continue };
        let stored = store.counters(org, &book.table()).await?;
        for Limit { counter, allowance, monthly_budget, .. } in limits {
            if monthly_budget.is_some() {
                allowance.set_reserved(Money::from_femto(stored.get(RESERVED).copied().unwrap_or(0)));
            }
            outbox.lock().learn(org, counter, stored.get(&counter.1).copied().unwrap_or(0), now());
        }
    }
    Ok(())
}

impl Budgets {
    /// This needs no store, so budgets hold, and new periods begin, while it is down.
    pub(super) fn settle(&mut self, limits: &[Limit], outbox: &mut Outbox, now: Timestamp, events: &Events) {
        let current: BTreeSet<_> = limits.iter().map(|limit| (&*limit.org, &limit.counter)).collect();
        outbox.keep_totals(|org, counter| current.contains(&(org, counter)));
        for Limit { org, counter, allowance, mark, monthly_budget } in limits {
            let spent = Money::from_femto(outbox.total(org, counter));
            allowance.settle(*mark, spent);
            monthly_budget.iter().for_each(|budget| self.warn(org, spent, *budget, now, events));
        }
    }

    fn warn(&mut self, org: &Arc<str>, spent: Money, budget: Money, now: Timestamp, events: &Events) {
        let month = clock::month(now);
        for percent in WARN_AT_PERCENT.into_iter().filter(|percent| spent.femto() >= budget.femto() / 100 * percent) {
            let cause = format!("{org}/{month}/{budget}/{percent}");
            if self.warned.insert(cause.clone()) {
                let consequence =
                    if percent == 100 { " Requests are refused until next month or a higher budget." } else { "" };
                let reason = format!("${spent} of the ${budget} budget for {month} is spent.{consequence}");
                let data = json!({ "percent": percent, "spent": spent, "budget": budget, "reason": reason });
                events.raise(Event::once_in(LONGEST_MONTH, org, "budget.warning", &cause, data));
            }
        }
    }
}
