//! Mirroring and grading. It runs on threads of its own, and is the first work to be shed.

mod item;
mod trial;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use policy::Timestamp;
use routing::{Account, Eval, Mirror, Route, Snapshot};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use upstream::{Buffers, Fault, Outcome, Receipt};
use wire::Request;

use crate::{Charge, Jobs, LogId};
pub use watch::Findings;
use watch::Watch;

/// What a sampled request holds besides its body: its answer, its task and two connections.
const OVERHEAD_KIB: usize = 32;
/// At shutdown, mirrored calls that are already paid for get this long to become scores.
const GRACE: Duration = Duration::from_secs(1);

/// An organization, and the name of what is watched together with whatever would invalidate its findings.
type WatchKey = (Arc<str>, String);

pub struct Shadow {
    runtimes: Vec<Handle>,
    next_runtime: AtomicUsize,
    tasks: TaskTracker,
    abandoned: CancellationToken,
    /// One permit for each KiB.
    room: Arc<Semaphore>,
    capacity_kib: usize,
    buffers: Arc<Buffers>,
    watches: Mutex<HashMap<WatchKey, Arc<Mutex<Watch>>>>,
}

pub(crate) struct Sampled {
    request: Request,
    conversation: Option<Box<[u8]>>,
    mirrors: Vec<Mirror>,
    /// The answer that the client got, after the rejection that led to it if there was one.
    pub(crate) served: Vec<Served>,
    /// Its place in the logs, if it was captured.
    pub(crate) logged: Option<LogId>,
    /// A batch bounds its own memory.
    _room: Option<OwnedSemaphorePermit>,
}

/// Who pays for a trial's calls.
enum Sponsor<'a> {
    Ledger,
    Batch { score_id: u64, charges: Mutex<&'a mut Vec<Charge>> },
}

#[derive(Clone)]
pub(crate) struct Served {
    pub(crate) receipt: Receipt,
    pub(crate) at: Timestamp,
}

impl Served {
    /// `None` unless the lane answered or rejected the request.
    pub(crate) fn of(receipt: Receipt, at: Timestamp) -> Option<Self> {
        let counts = matches!(receipt.outcome, Outcome::Answered | Outcome::Failed(Fault::Rejected, _));
        counts.then_some(Self { receipt, at })
    }
}

impl Sampled {
    pub(crate) fn new(
        request: Request,
        conversation: Option<Box<[u8]>>,
        mirrors: Vec<Mirror>,
        room: Option<OwnedSemaphorePermit>,
    ) -> Self {
        Self { request, conversation, mirrors, served: Vec::new(), logged: None, _room: room }
    }
}

impl Shadow {
    pub(crate) fn new(runtimes: Vec<Handle>, max_bytes: usize, buffers: Arc<Buffers>) -> Self {
        let capacity_kib = (max_bytes >> 10).min(Semaphore::MAX_PERMITS);
        Self {
            runtimes,
            next_runtime: AtomicUsize::new(0),
            tasks: TaskTracker::new(),
            abandoned: CancellationToken::new(),
            room: Arc::new(Semaphore::new(capacity_kib)),
            capacity_kib,
            buffers,
            watches: Mutex::default(),
        }
    }

    pub(crate) fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let kib = u32::try_from((bytes >> 10) + OVERHEAD_KIB).ok().filter(|_| !self.buffers.is_half_full())?;
        self.room.clone().try_acquire_many_owned(kib).ok()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        (self.capacity_kib - self.room.available_permits()) << 10
    }

    /// What this node has noticed about a route's traffic.
    pub fn route_findings(&self, route: &Route) -> Findings {
        self.watch(route_key(route), &route.eval).lock().findings(Some(route.config.rules.bar))
    }

    /// The same for the requests that bring `shadow_sampling`.
    pub fn eval_findings(&self, eval: &Eval) -> Findings {
        self.watch(eval_key(eval), eval).lock().findings(None)
    }

    pub(crate) fn forget_all_but(&self, snapshot: &Snapshot) {
        let routes = snapshot.orgs.values().flat_map(|org| org.routes()).map(|route| route_key(route));
        let evals = snapshot.orgs.values().flat_map(|org| org.evals.values()).map(|eval| eval_key(eval));
        let mut watches = self.watches.lock();
        *watches = routes.chain(evals).filter_map(|key| watches.remove_entry(&key)).collect();
    }

    pub(crate) async fn shut_down(&self) {
        self.tasks.close();
        let _ = tokio::time::timeout(GRACE, self.tasks.wait()).await;
        // Dropping the calls that remain puts their estimated cost in the ledger.
        self.abandoned.cancel();
        self.tasks.wait().await;
    }

    fn watch(&self, key: WatchKey, eval: &Eval) -> Arc<Mutex<Watch>> {
        self.watches.lock().entry(key).or_insert_with(|| Arc::new(Mutex::new(Watch::new(&eval.config.graders)))).clone()
    }
}

fn route_key(route: &Route) -> WatchKey {
    let reference = route.config.reference.as_ref().map_or("", |lane| &lane.fingerprint);
    (
        route.config.org.clone(),
        ["route/", &route.config.name, "/", route.eval.config.graders.fingerprint(), reference].concat(),
    )
}

fn eval_key(eval: &Eval) -> WatchKey {
    (eval.config.org.clone(), ["eval/", &eval.config.id, "/", eval.config.graders.fingerprint()].concat())
}

pub(crate) fn submit(jobs: &Arc<Jobs>, account: Account, sampled: Box<Sampled>) {
    let shadow = &jobs.shadow;
    let runtime = shadow.next_runtime.fetch_add(1, Relaxed).checked_rem(shadow.runtimes.len());
    let Some(runtime) = runtime.and_then(|position| shadow.runtimes.get(position)) else { return };
    let jobs = jobs.clone();
    let trials = async move { run_trials(&jobs, &account, &sampled, &Sponsor::Ledger).await };
    shadow.tasks.spawn_on(shadow.abandoned.clone().run_until_cancelled_owned(trials), runtime);
}

async fn run_trials(jobs: &Jobs, account: &Account, sampled: &Sampled, sponsor: &Sponsor<'_>) {
    for mirror in &sampled.mirrors {
        if let Err(reason) = trial::run(jobs, account, sampled, sponsor, mirror).await {
            jobs.ledger.count_shadow(account, reason);
        }
    }
}
