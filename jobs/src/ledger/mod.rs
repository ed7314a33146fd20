//! Exact spend. Workers tally their own calls; about once a second the tallies become counters in the store.

mod books;
mod budgets;
mod postings;
mod reports;
mod tally;

use std::sync::Arc;

use parking_lot::Mutex;
use policy::Money;
use routing::{Account, Route, Snapshot};
use store::{Store, StoreError, Transaction};
use thread_local::ThreadLocal;
use upstream::{Outcome, Receipt};

use crate::metrics::owned;
use crate::{Events, Metrics, now};
use budgets::Budgets;
use postings::Postings;
pub use reports::{RouteBooks, UsageRow};
pub use tally::Purpose;
use tally::Shard;

pub struct Ledger {
    store: Store,
    metrics: Arc<Metrics>,
    /// Only the flush ever takes another thread's lock.
    shards: ThreadLocal<Mutex<Shard>>,
    /// Merged by counter, so an outage makes this no larger than the number of counters in use.
    unsent: Mutex<Postings>,
    flushing: tokio::sync::Mutex<Flushing>,
}

#[derive(Default)]
struct Flushing {
    /// Sent with an unknown outcome. The store applies a resend at most once.
    in_doubt: Vec<Transaction>,
    budgets: Budgets,
}

impl Ledger {
    pub(crate) fn new(store: Store, metrics: Arc<Metrics>) -> Self {
        Self {
            store,
            metrics,
            shards: ThreadLocal::new(),
            unsent: Mutex::default(),
            flushing: tokio::sync::Mutex::default(),
        }
    }

    pub fn record(&self, account: &Account, purpose: Purpose, receipt: &Receipt) {
        if matches!(receipt.outcome, Outcome::NotSent(_)) {
            return;
        }
        self.shards.get_or_default().lock().add(account, purpose, receipt);
        // After the tally, so that a flush can count a cost twice for a moment but never miss it.
        let (org, cost) = (&account.caller.org, receipt.cost.unwrap_or_default());
        if org.monthly_budget.is_some() {
            org.spend.charge(cost);
        }
        if let Some(route) = account.route.as_ref().filter(|_| purpose == Purpose::Shadow) {
            route.shadow_spend.charge(cost);
        }
    }

    /// Counts a step of shadow work: `sampled`, `scored`, or a reason for no score.
    pub(crate) fn count_shadow(&self, account: &Account, what: &'static str) {
        self.shards.get_or_default().lock().count_shadow(account, what);
    }

    /// Notes what one request cost on a lane and on the route's baseline, which is how savings are estimated.
    pub(crate) fn compare(&self, route: &Route, receipt: &Receipt, baseline_cost: Money) {
        self.unsent.lock().compare(route, receipt, baseline_cost);
    }

    /// Brings the metrics up to date. No I/O.
    pub(crate) fn drain(&self) {
        for shard in &self.shards {
            let Shard { calls, shadow } = std::mem::take(&mut *shard.lock());
            let (mut unsent, now) = (self.unsent.lock(), now());
            for (line, tally) in &calls {
                unsent.post(tally, line.purpose, now);
                tally.export(line, &self.metrics);
            }
            for ((_, _, what), (account, count)) in shadow {
                let route = account.route.as_ref().map_or("", |route| &route.config.name);
                let labels = owned([("org", &*account.caller.org.name), ("route", route), ("result", what)]);
                self.metrics.shadow.get_or_create(&labels).inc_by(count);
                account.route.iter().for_each(|route| unsent.count_shadow(route, what, count));
            }
        }
    }

    /// Stores everything recorded so far, and learns what the rest of the fleet has spent.
    pub(crate) async fn flush(&self, snapshot: &Snapshot, events: &Events) -> Result<(), StoreError> {
        let Flushing { in_doubt, budgets } = &mut *self.flushing.lock().await;
        let marks = budgets.mark(snapshot, &mut self.unsent.lock(), now());
        self.drain();
        self.send(in_doubt).await?;
        *in_doubt = std::mem::take(&mut *self.unsent.lock()).into_transactions();
        self.send(in_doubt).await?;
        budgets.settle(marks, &self.store, events).await
    }

    async fn send(&self, transactions: &mut Vec<Transaction>) -> Result<(), StoreError> {
        while let Some(transaction) = transactions.last() {
            self.store.commit(transaction).await?;
            transactions.pop();
        }
        Ok(())
    }
}
