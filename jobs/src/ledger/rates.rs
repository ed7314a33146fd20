//! Keeps this node's rate limits in step with the fleet's.

use std::sync::Arc;

use foldhash::HashMap;
use routing::{Caller, Snapshot};
use store::{Store, StoreError};

use super::books::Book;
use super::postings::Postings;
use crate::now;

/// It starts afresh after an outage: requests that were spread over one must not be charged as a burst.
#[derive(Default)]
pub(super) struct Rates {
    /// By key name, how much of its stored count is already in its rate limit.
    counted: HashMap<Arc<str>, i128>,
}

impl Rates {
    pub(super) fn report(&mut self, snapshot: &Snapshot, postings: &mut Postings) {
        for (caller, key) in limited(snapshot) {
            let taken = caller.rate_limit.report().into();
            if let Some(counted) = self.counted.get_mut(&key.name) {
                *counted += taken;
                postings.add(&key.org, (Book::Requests, key.name.to_string()), taken);
            }
        }
    }

    /// Charges each limit for the requests that other nodes have let through since the last time.
    pub(super) async fn learn(&mut self, snapshot: &Snapshot, store: &Store) -> Result<(), StoreError> {
        let mut tables = HashMap::default();
        for (_, key) in limited(snapshot) {
            if !tables.contains_key(&key.org) {
                tables.insert(&key.org, store.counters(&key.org, &Book::Requests.table()).await?);
            }
        }
        let before = std::mem::take(&mut self.counted);
        for (caller, key) in limited(snapshot) {
            let total = tables.get(&key.org).and_then(|table| table.get(&*key.name)).copied().unwrap_or(0);
            let others = before.get(&key.name).and_then(|counted| u64::try_from(total - counted).ok());
            if let Some((others, per_minute)) = others.zip(key.requests_per_minute) {
                caller.rate_limit.take_for_others(others, per_minute, now());
            }
            self.counted.insert(key.name.clone(), total);
        }
        Ok(())
    }
}

fn limited(snapshot: &Snapshot) -> impl Iterator<Item = (&Caller, &config::Key)> {
    let keyed = snapshot.callers().filter_map(|caller| Some((&**caller, caller.key.as_deref()?)));
    keyed.filter(|(_, key)| key.requests_per_minute.is_some())
}
