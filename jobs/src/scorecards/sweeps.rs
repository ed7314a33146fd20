//! Published sweeps. Each is kept apart from the logs, so that it also reaches a route that is added later.

use std::collections::BTreeMap;

use policy::Entry;
use routing::Org;
use serde::{Deserialize, Serialize};
use store::{Page, StoreError, Transaction};

use super::Scorecards;
use super::sync::{RETENTION, json};
use crate::events::VERDICTS_TOPIC;
use crate::stored::load;

const COLLECTION: &str = "published_sweeps";
/// How many of a lane's sweeps a new route is given.
const MAX_KEPT: usize = 64;

/// The sweeps of one lane on one eval, under the name of their shared log.
#[derive(Default, Serialize, Deserialize)]
struct Published {
    /// The newest, oldest first.
    entries: Vec<Entry>,
    total: usize,
    /// How many of them each log has been given. It changes in the transaction that appends to the log.
    delivered: BTreeMap<String, usize>,
}

impl Scorecards {
    /// Appends a lane's result to `shared_log`, and to the log of each route on that eval. A repeat changes nothing.
    pub async fn publish_sweep(&self, org: &Org, shared_log: &str, entry: &Entry) -> Result<(), StoreError> {
        let routes = route_logs(org).remove(shared_log).unwrap_or_default();
        self.deliver(org, shared_log, &routes, Some(entry)).await?;
        self.sync(true).await
    }

    /// Adds an entry for just one log to a transaction, which is for [`Self::commit_with_entries`].
    pub fn append(transaction: &mut Transaction, log: &str, entry: &Entry) {
        transaction.append(log, vec![json(entry)], None).expire_log(log, RETENTION).notify(VERDICTS_TOPIC);
    }

    pub async fn commit_with_entries(&self, transaction: &Transaction) -> Result<(), StoreError> {
        let committed = self.store.commit(transaction).await;
        // Even if the outcome is unknown. A sync that fails makes the next one a full one.
        let _ = self.sync(true).await;
        committed
    }

    /// Gives every route the sweeps that were published without it.
    pub(crate) async fn deliver_sweeps(&self, org: &Org) -> Result<(), StoreError> {
        if self.store.list(&org.name, COLLECTION, Page { limit: 1, ..Page::default() }).await?.is_empty() {
            return Ok(());
        }
        let mut any = false;
        for (shared_log, routes) in route_logs(org) {
            any |= self.deliver(org, &shared_log, &routes, None).await?;
        }
        if any { self.sync(true).await } else { Ok(()) }
    }

    /// Says whether there was anything to deliver.
    async fn deliver(
        &self,
        org: &Org,
        shared_log: &str,
        routes: &[&str],
        new: Option<&Entry>,
    ) -> Result<bool, StoreError> {
        loop {
            let (mut published, expect) = load::<Published>(&self.store, &org.name, COLLECTION, shared_log).await?;
            if let Some(new) = new.filter(|new| published.entries.iter().all(|known| known.id != new.id)) {
                published.entries.push(new.clone());
                published.entries.drain(..published.entries.len().saturating_sub(MAX_KEPT));
                published.total += 1;
            }
            let mut transaction = Transaction::new(&org.name);
            for log in routes.iter().chain([&shared_log]) {
                let owed = published.total.saturating_sub(published.delivered.get(*log).copied().unwrap_or(0));
                if owed > 0 {
                    let entries = published.entries.iter().skip(published.entries.len().saturating_sub(owed));
                    transaction.append(log, entries.map(json).collect(), None).expire_log(log, RETENTION);
                    published.delivered.insert((*log).to_owned(), published.total);
                }
            }
            if transaction.is_empty() {
                return Ok(false);
            }
            transaction.put(COLLECTION, shared_log, json(&published), expect, Some(RETENTION)).notify(VERDICTS_TOPIC);
            match self.store.commit(&transaction).await {
                Err(StoreError::Conflict { .. }) => {}
                committed => return committed.map(|()| true),
            }
        }
    }
}

/// By the shared log of the same eval and lane.
fn route_logs(org: &Org) -> BTreeMap<String, Vec<&str>> {
    let mut logs = BTreeMap::<_, Vec<_>>::new();
    for route in org.routes() {
        for (lane, log) in route.lanes.iter().zip(&route.logs) {
            logs.entry(route.eval.log_once_configured(lane)).or_default().push(log.as_str());
        }
    }
    logs
}
