//! Checkups: the sweeps that a route with a `dataset` starts by itself, after an alarm and before a lane goes stale.
//!
//! An alarm's order is queued with its event, and a renewal's with a claim, so a fleet has each once. Whoever leases
//! it starts the sweep or finds it started, waits, and stores the `outcome` in the transaction that ends the lease.

mod outcome;
mod renewals;
mod yardsticks;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use batches::Batch;
use jobs::{Checkup, Queue};
use routing::{Caller, Route};
use store::{Lease, StoreError, Transaction};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use upstream::Lane;

use crate::Sweeps;
use crate::error::{Error, Result};
use crate::plan::Automatic;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(5);
const LEASE: Duration = Duration::from_secs(12);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// After this many leases, an outage is reported as the reason why it could not run.
const MAX_ATTEMPTS: u32 = 60;
/// Of one organization, on one node.
const MAX_OPEN: usize = 16;

/// A checkup, and what it is about in the config that this node has now.
struct Subject {
    /// Nobody's key: the organization itself.
    caller: Caller,
    route: Arc<Route>,
    lane: Arc<Lane>,
}

impl Sweeps {
    /// It touches the store only for organizations that have a route with a dataset.
    pub async fn keep_checking(self: Arc<Self>) {
        let (mut tasks, mut workers) = (JoinSet::new(), BTreeMap::<Arc<str>, AbortHandle>::new());
        let mut renewals = renewals::Tried::default();
        loop {
            let snapshot = self.jobs.snapshot.load_full();
            let routes = snapshot.orgs.values().flat_map(|org| org.routes()).filter(|it| it.config.dataset.is_some());
            let routes = Vec::from_iter(routes.cloned());
            drop(snapshot);
            let orgs = BTreeSet::from_iter(routes.iter().map(|route| route.config.org.clone()));
            workers.extract_if(.., |org, _| !orgs.contains(org)).for_each(|(_, worker)| worker.abort());
            while tasks.try_join_next().is_some() {}
            for org in orgs {
                workers.entry(org.clone()).or_insert_with(|| tasks.spawn(self.clone().take_checkups(org)));
            }
            self.order_renewals(&routes, &mut renewals).await;
            sleep(LOOK_EVERY).await;
        }
    }

    async fn take_checkups(self: Arc<Self>, org: Arc<str>) {
        let mut queue = Queue::new(self.jobs.store.clone(), org.clone(), Checkup::QUEUE.to_owned());
        let mut open = JoinSet::new();
        loop {
            while open.try_join_next().is_some() {}
            if open.len() >= MAX_OPEN {
                open.join_next().await;
            }
            for lease in queue.lease(LEASE, MAX_OPEN - open.len()).await {
                open.spawn(self.clone().hold(org.clone(), lease));
            }
        }
    }

    async fn hold(self: Arc<Self>, org: Arc<str>, lease: Lease) {
        let store = &self.jobs.store;
        let lost = async {
            let renew = || async { store.commit(Transaction::new(&org).renew(&lease, LEASE)).await };
            while !matches!(renew().await, Err(StoreError::Conflict { .. })) {
                sleep(LEASE / 3).await;
            }
        };
        let outcome = tokio::select! {
            outcome = self.check_up(&org, &lease) => outcome,
            () = lost => return,
        };
        if let Err(error) = outcome {
            tracing::warn!(org = &*org, %error, "a route's automatic sweep is held up, and will be tried again");
            // Failing that, the lease runs out.
            let _ = store.commit(Transaction::new(&org).release(&lease, RETRY_AFTER)).await;
        }
    }

    async fn check_up(self: &Arc<Self>, org: &Arc<str>, lease: &Lease) -> Result<()> {
        let checkup: Checkup = serde_json::from_slice(&lease.payload)?;
        let swept = match self.sweep_for(org, &lease.id, &checkup).await {
            Err(error) if error.is_outage() && lease.attempts < MAX_ATTEMPTS => return Err(error),
            // Its own text can hold addresses.
            Err(error) if error.is_outage() => Err("The store or the file store kept failing.".to_owned()),
            swept => swept.map_err(|error| error.to_string()),
        };
        self.conclude(org, lease, &checkup, swept).await
    }

    /// Gives the sweep's batch once it has ended.
    async fn sweep_for(self: &Arc<Self>, org: &str, id: &str, checkup: &Checkup) -> Result<Batch> {
        let Subject { caller, route, lane } = self.subject(org, checkup)?;
        let automatic = Automatic::new(id, &checkup.route, checkup.alarm.is_some());
        let mut pause = LOOK_EVERY / 4;
        loop {
            match self.automatic_batch(&caller, &automatic).await? {
                Some(batch) if batch.status.has_ended() => return Ok(batch),
                Some(_) => {
                    sleep(pause).await;
                    pause = pause.mul_f64(1.25).min(SLOWEST_POLL);
                }
                None => {
                    let dataset = self.dataset_of(&route).await?;
                    // Planning is long computing, and this thread keeps the verdicts.
                    let sweeps = self.clone();
                    let (caller, automatic, route, lane) =
                        (caller.clone(), automatic.clone(), route.clone(), lane.clone());
                    let starting =
                        async move { Ok(sweeps.start_automatic(&caller, automatic, (&route, &lane), &dataset).await) };
                    self.batches.aside(starting).await??;
                }
            }
        }
    }

    fn subject(&self, org: &str, checkup: &Checkup) -> Result<Subject> {
        let find = || {
            let org = self.jobs.snapshot.load().orgs.get(org)?.clone();
            let route = org.route(&checkup.route)?.clone();
            let lane = route.lanes.get(route.logs.iter().position(|log| **log == *checkup.log)?)?.clone();
            Some(Subject { caller: Caller::keyless(org), route, lane })
        };
        find().ok_or(Error::Reconfigured)
    }

    /// The id of the dataset that a route names by its id, or else the newest one with that name.
    async fn dataset_of(&self, route: &Route) -> Result<String> {
        let name = route.config.dataset.as_deref().ok_or(Error::Reconfigured)?;
        self.find_dataset(&route.config.org, name).await?.ok_or_else(|| Error::NoDataset(format!("{name:.256}")))
    }

    /// What keeps a route's checkups from running, as far as the store can tell.
    pub async fn checkup_warnings(&self, route: &Route) -> Vec<String> {
        if route.config.dataset.is_none() {
            return Vec::new();
        }
        match self.dataset_of(route).await {
            Err(error @ Error::NoDataset(_)) => {
                vec![format!("{error} No alarm can be diagnosed, and no lane renewed.")]
            }
            _ => self.failed_renewals(route).await.unwrap_or_default(),
        }
    }
}
