//! Postings that the store has not acknowledged, and the totals that it is known to have held. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use policy::Timestamp;
use serde::{Deserialize, Serialize};
use store::limits::RESEND_WINDOW;
use store::{Operation, Transaction};

use super::books::Counter;
use super::postings::{Postings, accrue};

/// Redis serves nobody else while it applies a transaction.
const MAX_WRITES: usize = 2000;

/// A copy from any moment is safe to resume from, since each batch has had its operation from the start.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outbox {
    /// Merged by counter, so an outage makes these no larger than the number of counters in use.
    batches: VecDeque<Batch>,
    /// By organization, for the counters that have a budget. None includes a batch that is still here.
    totals: BTreeMap<Arc<str>, Amounts>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Batch {
    org: Arc<str>,
    operation: Operation,
    begun_at: Timestamp,
    amounts: Amounts,
    /// It can grow until it may have been sent.
    #[serde(skip)]
    is_open: bool,
}

/// Saved as a list, since JSON has only strings for keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<(Counter, i128)>", into = "Vec<(Counter, i128)>")]
pub(super) struct Amounts(pub(super) BTreeMap<Counter, i128>);

impl Outbox {
    /// For a saved copy. It drops the batches that the store may have applied and since forgotten.
    pub(super) fn resume(mut self, now: Timestamp) -> Self {
        let before = self.batches.len();
        self.batches.retain(|batch| now.since(batch.begun_at) < RESEND_WINDOW);
        if self.batches.len() < before {
            tracing::warn!("dropping saved spend that is too old to send without the risk of counting it twice");
        }
        self
    }

    pub(super) fn put(&mut self, postings: Postings, now: Timestamp) {
        for (org, amounts) in postings.by_org {
            amounts.into_iter().for_each(|(counter, amount)| self.add(&org, counter, amount, now));
        }
    }

    /// The next transaction to commit, until it is acknowledged.
    pub(super) fn first(&mut self) -> Option<Transaction> {
        let batch = self.batches.front_mut()?;
        batch.is_open = false;
        let (mut transaction, totals) = (Transaction::of(&batch.org, &batch.operation), self.totals.get(&batch.org));
        batch.amounts.write(totals, &mut transaction);
        Some(transaction)
    }

    pub(super) fn acknowledge_first(&mut self) {
        let Some(batch) = self.batches.pop_front() else { return };
        for (counter, total) in self.totals.get_mut(&batch.org).into_iter().flat_map(|totals| &mut totals.0) {
            accrue(total, batch.amounts.get(counter));
        }
    }

    /// Takes in a total that was read after every batch was acknowledged. One that has shrunk is restored.
    pub(super) fn learn(&mut self, org: &Arc<str>, counter: &Counter, stored: i128, now: Timestamp) {
        let total = self.totals.entry(org.clone()).or_default().0.entry(counter.clone()).or_default();
        if stored < *total {
            self.add(org, counter.clone(), 0, now);
        } else {
            *total = 0;
            accrue(total, stored);
        }
    }

    /// The fleet's total as far as this node knows, with what it has yet to send.
    pub(super) fn total(&self, org: &str, counter: &Counter) -> i128 {
        let batches = self.batches.iter().filter(|batch| &*batch.org == org).map(|batch| &batch.amounts);
        batches.chain(self.totals.get(org)).map(|amounts| amounts.get(counter)).sum()
    }

    pub(super) fn keep_totals(&mut self, keep: impl Fn(&str, &Counter) -> bool) {
        for (org, totals) in &mut self.totals {
            totals.0.retain(|counter, _| keep(org, counter));
        }
    }

    fn add(&mut self, org: &Arc<str>, counter: Counter, amount: i128, now: Timestamp) {
        let takes_it = |batch: &&mut Batch| {
            let Amounts(amounts) = &batch.amounts;
            batch.is_open && batch.org == *org && (amounts.len() < MAX_WRITES || amounts.contains_key(&counter))
        };
        match self.batches.iter_mut().find(takes_it) {
            Some(batch) => accrue(batch.amounts.0.entry(counter).or_default(), amount),
            None => {
                let (org, amounts) = (org.clone(), Amounts([(counter, amount)].into()));
                self.batches.push_back(Batch {
                    org,
                    operation: Operation::begin(),
                    begun_at: now,
                    amounts,
                    is_open: true,
                });
            }
        }
    }
}

impl Amounts {
    pub(super) fn write(&self, totals: Option<&Self>, transaction: &mut Transaction) {
        let mut amounts = self.0.iter().peekable();
        while let Some((counter @ (book, field), amount)) = amounts.next() {
            let table = book.table();
            // If the store has lost the total, this puts it back, and never twice however many nodes do it.
            if let Some(total) = totals.and_then(|totals| totals.0.get(counter)) {
                transaction.raise(&table, field, *total);
            }
            transaction.add(&table, field, *amount);
            let ends_book = amounts.peek().is_none_or(|((next, _), _)| next != book);
            if let Some(retention) = book.retention().filter(|_| ends_book) {
                transaction.expire_counters(&table, retention);
            }
        }
    }

    fn get(&self, counter: &Counter) -> i128 {
        self.0.get(counter).copied().unwrap_or(0)
    }
}

impl From<Vec<(Counter, i128)>> for Amounts {
    fn from(list: Vec<(Counter, i128)>) -> Self {
        Self(list.into_iter().collect())
    }
}

impl From<Amounts> for Vec<(Counter, i128)> {
    fn from(amounts: Amounts) -> Self {
        amounts.0.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::books::Book;
    use super::*;

    const START: Timestamp = Timestamp::from_millis(0);

    #[test]
    fn a_long_outage_needs_two_batches_and_a_saved_one_lasts_while_the_store_would_know_it() {
        let (mut outbox, org, counter) = (Outbox::default(), Arc::from("org"), Book::budget(START));
        outbox.learn(&org, &counter, 10i128.pow(22), START);
        for _ in 0..100 {
            outbox.add(&org, counter.clone(), 1, START);
            outbox.first();
        }
        assert_eq!(outbox.batches.len(), 2);
        let saved = serde_json::to_vec(&outbox).unwrap();
        let resumed = |at| serde_json::from_slice::<Outbox>(&saved).unwrap().resume(at).total(&org, &counter);
        assert_eq!([resumed(START), resumed(START + RESEND_WINDOW)], [10i128.pow(22) + 100, 10i128.pow(22)]);
    }
}
