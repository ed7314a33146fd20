//! Exact spend. Workers tally their own calls; about once a second the tallies become counters in the store.

mod bill;
mod books;
mod budgets;
mod outbox;
mod postings;
mod rates;
mod reports;
mod tally;

use std::sync::Arc;

use parking_lot::Mutex;
use policy::Money;
use routing::{Account, Route, Snapshot};
use store::{Store, StoreError};
use thread_local::ThreadLocal;
use upstream::{Outcome, Receipt};

use crate::metrics::owned;
use crate::saved::Saved;
use crate::{Events, Metrics, now};
pub use bill::{Bill, Charge, Reservation};
use budgets::{Budgets, Limit};
use outbox::Outbox;
use postings::Postings;
use rates::Rates;
pub use reports::{RouteBooks, UsageRow};
pub use tally::Purpose;
use tally::Shard;

const FILE: &str = "ledger";

pub struct Ledger {
    store: Store,
    metrics: Arc<Metrics>,
    /// Only the flush ever takes another thread's lock.
    shards: ThreadLocal<Mutex<Shard>>,
    /// Since the last flush.
    unsent: Mutex<Postings>,
    outbox: Mutex<Outbox>,
    flushing: tokio::sync::Mutex<(Budgets, Rates)>,
    saved: Saved,
    /// The outbox as it is on disk.
    on_disk: Mutex<Option<Outbox>>,
}

impl Ledger {
    pub(crate) fn new(store: Store, metrics: Arc<Metrics>, saved: Saved) -> Self {
        let outbox = Mutex::new(saved.read(FILE).map(|outbox: Outbox| outbox.resume(now())).unwrap_or_default());
        let (shards, unsent, flushing, on_disk) = Default::default();
        Self { store, metrics, shards, unsent, outbox, flushing, saved, on_disk }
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
        if let Some(route) = account.route.as_ref().filter(|_| purpose != Purpose::Production) {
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
        let (budgets, rates) = &mut *self.flushing.lock().await;
        let now = now();
        let limits = Limit::mark_all(snapshot, now);
        self.drain();
        let mut postings = std::mem::take(&mut *self.unsent.lock());
        rates.report(snapshot, &mut postings);
        self.outbox.lock().put(postings, now);

        let exchange = async {
            self.send().await?;
            budgets::read_totals(&limits, &self.store, &self.outbox).await?;
            if self.store.is_shared() { rates.learn(snapshot, &self.store).await } else { Ok(()) }
        };
        let exchanged = exchange.await;
        if exchanged.is_err() {
            *rates = Rates::default();
        }
        budgets.settle(&limits, &mut self.outbox.lock(), now, events);
        exchanged
    }

    /// Keeps on disk what the store has yet to take, and the totals that budgets rest on. It blocks.
    pub(crate) fn save(&self) {
        let mut on_disk = self.on_disk.lock();
        let outbox = self.outbox.lock().clone();
        if on_disk.as_ref() != Some(&outbox) && self.saved.write(FILE, &outbox) {
            *on_disk = Some(outbox);
        }
    }

    async fn send(&self) -> Result<(), StoreError> {
        loop {
            let Some(transaction) = self.outbox.lock().first() else { return Ok(()) };
            self.store.commit(&transaction).await?;
            self.outbox.lock().acknowledge_first();
        }
    }
}
