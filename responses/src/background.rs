//! Charging for background responses, whose usage is known only once they end.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method};
use jobs::{Purpose, Queue};
use policy::Timestamp;
use routing::{Account, Caller, Gate};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use store::{Lease, Transaction};
use tokio::task::JoinSet;
use upstream::{Fault, Lane, Outcome, Receipt};
use wire::{Endpoint, Transcript};

use crate::outbox::Write;
use crate::{Responses, by_id};

const QUEUE: &str = "background_responses";
const LEASE: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 16;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Three times the longest window that a provider offers.
const GIVE_UP_AFTER: Duration = Duration::from_hours(24);
const NEW_ORGS_EVERY: Duration = Duration::from_secs(5);

#[derive(Deserialize, Serialize)]
struct Pending {
    lane: String,
    key: Option<String>,
    route: Option<String>,
    gate: Gate,
    began: Timestamp,
}

impl Responses {
    pub(crate) fn await_charge(&self, account: &Account, lane: &str, id: &str) {
        let pending = Pending {
            lane: lane.to_owned(),
            key: account.caller.name().map(Into::into),
            route: account.route.as_ref().map(|route| route.config.name.to_string()),
            gate: account.promise.gate(&self.jobs.snapshot.load().lanes.resolve(lane)),
            began: jobs::now(),
        };
        let (org, value) = (account.caller.org.name.clone(), serde_json::to_vec(&pending).unwrap_or_default().into());
        self.outbox.add(Write { org, place: QUEUE, id: format!("{id:.1000}"), value, ttl: None });
    }

    pub(crate) async fn charge_for_background_work(self: Arc<Self>) {
        let (mut followed, mut tasks) = (std::collections::BTreeSet::new(), JoinSet::new());
        loop {
            for org in self.jobs.snapshot.load().orgs.keys().filter(|org| followed.insert(Arc::clone(org))) {
                tasks.spawn(self.clone().follow_queue(org.clone()));
            }
            tokio::time::sleep(NEW_ORGS_EVERY).await;
        }
    }

    async fn follow_queue(self: Arc<Self>, org: Arc<str>) {
        let mut queue = Queue::new(self.jobs.store.clone(), org.clone(), QUEUE.to_owned());
        loop {
            let leases = queue.lease(LEASE, AT_ONCE).await;
            let waits = futures_util::future::join_all(leases.iter().map(|lease| self.look_at(&org, lease))).await;
            waits.into_iter().flatten().for_each(|wait| queue.expect_in(wait));
        }
    }

    /// Gives how long until it is to be looked at again. A commit that fails leaves the lease to run out.
    async fn look_at(&self, org: &Arc<str>, lease: &Lease) -> Option<Duration> {
        let (mut transaction, snapshot) = (Transaction::new(org), self.jobs.snapshot.load_full());
        let pending: Pending = serde_json::from_slice(&lease.payload).ok()?;
        let (lane, age) = (snapshot.lanes.resolve(&pending.lane), jobs::now().since(pending.began));
        let body = match tokio::time::timeout(LEASE / 2, fetch(&lane, &lease.id)).await.ok().flatten() {
            Some(body) => body,
            None if age > GIVE_UP_AFTER => Bytes::new(),
            None => {
                let wait = (age / 10).clamp(Duration::from_secs(1), LONGEST_WAIT);
                return self.jobs.store.commit(transaction.release(lease, wait)).await.ok().map(|()| wait);
            }
        };
        self.jobs.store.commit(transaction.finish(lease)).await.ok()?;
        let is_it = |it: &&Arc<Caller>| it.org.name == *org && it.name() == pending.key.as_deref();
        let keyless = || Some(Arc::new(Caller::keyless(snapshot.orgs.get(org)?.clone())));
        let caller = snapshot.callers().find(is_it).cloned().or_else(keyless)?;
        self.charge(&Account::recalled(caller, pending.route.as_deref(), &lane, pending.gate), lane, &body, age);
        None
    }

    /// For a response that did not come by an ordinary call. With no usage in it, it is counted as unpriced.
    pub(crate) fn charge(&self, account: &Account, lane: Arc<Lane>, response: &[u8], latency: Duration) {
        let mut transcript = Transcript::new(Endpoint::Responses);
        // A response that failed may still report usage.
        let _ = transcript.read_completion(response);
        let usage = transcript.usage();
        let cost = usage.zip(lane.price_at(transcript.tier())).map(|(usage, (price, _))| price.cost(&usage));
        let (usage, outcome) = (usage.unwrap_or_default(), Outcome::Answered);
        let receipt = Receipt { lane, outcome, usage, estimated: false, cost, latency, answer: None };
        self.jobs.ledger.record(account, Purpose::Production, &receipt);
    }
}

/// `None` while it is running, or cannot be read. One that has been deleted is empty.
async fn fetch(lane: &Lane, id: &str) -> Option<Bytes> {
    let Some(id) = by_id::segment(id) else { return Some(Bytes::new()) };
    let body =
        match lane.provider.call((Method::GET, &format!("responses/{id}")), &HeaderMap::new(), Bytes::new()).await {
            Ok(answer) => lane.provider.read(answer.into_body()).await.ok()?,
            Err(failure) => return (failure.fault == Fault::Denied).then(Bytes::new),
        };
    let status = serde_json::from_slice::<Value>(&body).ok()?.get_mut("status")?.take();
    (status != "queued" && status != "in_progress").then_some(body)
}
