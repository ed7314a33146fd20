//! Executing batches. A node leases a batch, works on it until it ends or has to wait, and gives it back.

mod calls;
mod collect;
mod driver;
mod marks;
mod pace;
mod saver;
mod search;
mod send;
mod settle;
mod units;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use store::{Lease, Notice, Transaction};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Notify, Semaphore};
use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Batches;
use crate::files::retention;
use driver::Hold;
pub(crate) use driver::Stop;
use pace::Paces;
pub(crate) use units::OpenUnit;

pub(crate) const QUEUE: &str = "batches";
/// The blob that lists a batch's sampled items.
pub(crate) const SAMPLE: &str = "sample";
/// Tells the fleet that there is work which the node that knew of it cannot do.
const SPARE_WORK: &str = "batches";
/// Calls on this node, across all batches, whose results are not yet saved. A crash repeats no more than these.
const MAX_UNSAVED: usize = 500;
/// Batches that wait for a provider do not count.
const MAX_RUNNING: usize = 64;
/// Work that a dead node left is found by polling: so many organizations in each round, in turn.
const ORGS_PER_POLL: usize = 4;
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Runner {
    pub(crate) tasks: TaskTracker,
    pub(crate) stopping: CancellationToken,
    unsaved: Arc<Semaphore>,
    paces: Paces,
    /// When this node knows that an organization will have work ready.
    due: Mutex<BTreeSet<(Instant, Arc<str>)>>,
    due_changed: Notify,
}

impl Default for Runner {
    fn default() -> Self {
        let (tasks, stopping, paces, due, due_changed) = Default::default();
        Self { tasks, stopping, unsaved: Arc::new(Semaphore::new(MAX_UNSAVED)), paces, due, due_changed }
    }
}

impl Runner {
    pub(crate) fn look_in(&self, org: &Arc<str>, after: Duration) {
        self.due.lock().insert((Instant::now() + after, org.clone()));
        self.due_changed.notify_one();
    }

    fn take_due(&self) -> BTreeSet<Arc<str>> {
        let (mut due, now) = (self.due.lock(), Instant::now());
        due.extract_if(.., |(at, _)| *at <= now).map(|(_, org)| org).collect()
    }
}

struct Node {
    batches: Arc<Batches>,
    running: JoinSet<()>,
    holds: HashMap<Id, Arc<Hold>>,
    /// Organizations that may have work for which there was no room.
    backlog: BTreeSet<Arc<str>>,
}

pub(crate) async fn serve(batches: Arc<Batches>) {
    let (runner, store) = (&batches.runner, &batches.jobs.store);
    let poll_every = Duration::from_secs(if store.is_shared() { 5 } else { 1 });
    let mut node =
        Node { batches: batches.clone(), running: JoinSet::new(), holds: HashMap::default(), backlog: BTreeSet::new() };
    let (mut notices, mut next_poll, mut turn) = (store.notices(), Instant::now(), fastrand::usize(..1 << 20));
    loop {
        let wake_at = runner.due.lock().first().map_or(next_poll, |(at, _)| next_poll.min(*at));
        tokio::select! {
            () = runner.stopping.cancelled() => break,
            () = runner.due_changed.notified() => {}
            () = sleep_until(wake_at) => {}
            Some(ended) = node.running.join_next_with_id() => node.ended(ended.map_or_else(|error| error.id(), |(id, ())| id)),
            notice = notices.recv() => match notice {
                Ok(Notice::Changed { org, topic }) => node.noticed(&org, &topic),
                Ok(Notice::Reconnected) | Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => break,
            },
        }
        let mut orgs = runner.take_due();
        if Instant::now() >= next_poll {
            next_poll = Instant::now() + poll_every.mul_f64(0.5 + fastrand::f64());
            let all = &batches.jobs.snapshot.load().orgs;
            let count = if store.is_shared() { ORGS_PER_POLL } else { all.len() };
            orgs.extend(all.keys().cycle().skip(turn % all.len().max(1)).take(count).cloned());
            turn += count;
        }
        for org in orgs {
            node.take_work(org).await;
        }
    }
    while node.running.join_next().await.is_some() {}
}

impl Node {
    fn ended(&mut self, task: Id) {
        self.holds.remove(&task);
        std::mem::take(&mut self.backlog).iter().for_each(|org| self.batches.runner.look_in(org, Duration::ZERO));
    }

    fn noticed(&self, org: &str, topic: &str) {
        if topic == SPARE_WORK && self.running.len() < MAX_RUNNING {
            // Spread out, so that a fleet does not ask all at once.
            self.batches.runner.look_in(&org.into(), RETRY_AFTER.mul_f64(fastrand::f64()));
        }
        self.holds.values().filter(|hold| hold.lease.id == topic).for_each(|hold| hold.changed.notify_one());
    }

    async fn take_work(&mut self, org: Arc<str>) {
        let (runner, store) = (&self.batches.runner, &self.batches.jobs.store);
        let room = MAX_RUNNING.saturating_sub(self.running.len());
        if room == 0 {
            if self.backlog.insert(org.clone()) && store.is_shared() {
                // Polling finds the work if this hint is lost.
                let _ = store.commit(Transaction::new(&org).notify(SPARE_WORK)).await;
            }
            return;
        }
        // After a stall, this node must not take over a batch from itself.
        if self.holds.values().any(|hold| hold.org == org && hold.is_overdue()) {
            return runner.look_in(&org, RETRY_AFTER);
        }
        // The store logs its own outages, and the next poll asks again.
        let leases = store.lease(&org, QUEUE, Hold::duration(store), room).await.unwrap_or_default();
        if leases.len() == room {
            runner.look_in(&org, Duration::ZERO);
        }
        leases.into_iter().for_each(|lease| self.begin(&org, lease));
    }

    fn begin(&mut self, org: &Arc<str>, lease: Lease) {
        let (batches, hold) = (self.batches.clone(), Arc::new(Hold::new(&self.batches.jobs.store, org.clone(), lease)));
        let held = hold.clone();
        let task = self.running.spawn(async move {
            if !retention::is_check(&held.lease) {
                return driver::drive(batches, held).await;
            }
            let checked = tokio::select! {
                checked = async { retention::check(&batches.jobs.store, batches.files.blobs()?, &held.org, &held.lease).await } => checked,
                lost = held.keep() => Err(lost),
            };
            if let Err(error) = checked {
                tracing::warn!(%error, "files past their retention could not be removed yet");
                let mut later = Transaction::new(&held.org);
                let _ = batches.jobs.store.commit(later.release(&held.lease, crate::records::HOUR)).await;
            }
        });
        self.holds.insert(task.id(), hold);
    }
}
