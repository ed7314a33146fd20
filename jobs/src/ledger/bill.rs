//! A batch's spend. It is reserved when the batch is created, gathered beside the ledger while the batch runs, and
//! enters the ledger in the transaction that ends the batch.

use std::sync::Arc;

use policy::{Money, Timestamp};
use routing::{Account, Org};
use serde::{Deserialize, Serialize};
use store::{Expect, StoreError, Transaction};
use upstream::{Lane, Receipt};

use super::books::{Book, RESERVED};
use super::outbox::Amounts;
use super::postings::{Postings, accrue};
use super::tally::{Shard, Tally};
use super::{Ledger, Purpose};
use crate::{Jobs, now};

/// Every reservation rewrites this one record, so that two cannot both take the same room in a budget.
const GUARD: (&str, &str) = ("reservations", "latest");

/// One call, and whom it is for.
pub struct Charge {
    pub account: Account,
    pub purpose: Purpose,
    pub receipt: Receipt,
}

/// Amounts for one organization's counters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bill(Amounts);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reservation {
    amount: Money,
    at: Timestamp,
}

impl Reservation {
    pub fn new(amount: Money, at: Timestamp) -> Self {
        let mut bounded = 0;
        accrue(&mut bounded, amount.femto());
        Self { amount: Money::from_femto(bounded), at }
    }

    pub fn amount(&self) -> Money {
        self.amount
    }
}

impl Bill {
    /// A provider's fee for one execution on a lane.
    pub fn add_fee(&mut self, account: &Account, lane: &Arc<Lane>, fee: Money, now: Timestamp) {
        let mut postings = Postings::default();
        let mut tally = Tally::new(account, lane, false);
        tally.cost = fee;
        postings.post(&tally, Purpose::Production, now);
        self.add(postings);
    }

    /// Books the bill and releases the reservation.
    pub fn settle(self, reservation: &Reservation, transaction: &mut Transaction) {
        self.0.write(None, transaction);
        transaction.add(&Book::budget(reservation.at).0.table(), RESERVED, -reservation.amount.femto());
    }

    fn add(&mut self, postings: Postings) {
        for (counter, amount) in postings.by_org.into_values().flatten() {
            accrue(self.0.0.entry(counter).or_default(), amount);
        }
    }
}

impl Ledger {
    /// Adds calls to a bill. The metrics, and the hourly limits on shadow spend, see them at once.
    pub fn bill(&self, bill: &mut Bill, charges: &[Charge]) {
        let (mut shard, mut postings, now) = (Shard::default(), Postings::default(), now());
        charges.iter().for_each(|charge| shard.add(&charge.account, charge.purpose, &charge.receipt));
        for (line, mut tally) in shard.calls {
            // Without the gateway, the batch would have had the baseline's discount.
            if let Some(discount) = tally.account.route.as_ref().and_then(|route| route.baseline()?.batch_discount()) {
                tally.repriced = discount.apply(tally.repriced);
            }
            postings.post(&tally, line.purpose, now);
            tally.export(&line, &self.metrics);
        }
        for (org, amounts) in &mut postings.by_org {
            let hourly = amounts.extract_if(.., |(book, _), _| matches!(book, Book::ShadowSpend(_)));
            hourly.for_each(|(counter, amount)| self.unsent.lock().add(org, counter, amount));
        }
        bill.add(postings);
    }

    /// What is neither spent nor reserved this month, as far as the store knows. `None` with no budget.
    pub async fn budget_left(&self, org: &Org) -> Result<Option<Money>, StoreError> {
        let Some(budget) = org.monthly_budget else { return Ok(None) };
        let used = self.store.counters(&org.name, &Book::budget(now()).0.table()).await?;
        Ok(Some((budget - used.into_values().map(Money::from_femto).sum()).max(Money::ZERO)))
    }
}

impl Jobs {
    /// Adds the reservation to a transaction, which then conflicts if another is made first. The inner error is what
    /// is left of a budget that it does not fit.
    pub async fn reserve(
        &self,
        org: &Org,
        reservation: &Reservation,
        transaction: &mut Transaction,
    ) -> Result<Result<(), Money>, StoreError> {
        if org.monthly_budget.is_some() {
            self.ledger.flush(&self.snapshot.load_full(), &self.events).await?;
            let guard = self.store.get(&org.name, GUARD.0, GUARD.1).await?;
            if let Some(left) = self.ledger.budget_left(org).await?.filter(|left| *left < reservation.amount) {
                return Ok(Err(left));
            }
            transaction.put(GUARD.0, GUARD.1, "", guard.map_or(Expect::Absent, |it| Expect::Version(it.version)), None);
        }
        transaction.add(&Book::budget(reservation.at).0.table(), RESERVED, reservation.amount.femto());
        Ok(Ok(()))
    }
}
