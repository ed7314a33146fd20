//! The background work of one node: what it is made of, and when each part runs.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use policy::Rules;
use routing::{Ask, Caller, Eval, Org, Refusal, Selection, Snapshot};
use store::{Notice, Store, StoreError};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use upstream::Buffers;

use crate::blocks::HeldOrders;
use crate::events::VERDICTS_TOPIC;
use crate::saved::Saved;
use crate::{Captures, Events, LaneChanges, Ledger, Metrics, Scorecards, Shadow, Tracer, now};

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Notices are only a hint, so everything is checked this often regardless.
const FULL_SYNC_EVERY: Duration = Duration::from_secs(10);
const REVIEW_EVERY: Duration = Duration::from_millis(250);
/// A reload waits no longer than this for a shared store.
const RELOAD_PATIENCE: Duration = Duration::from_secs(1);
/// A reload or an eviction can come between folding a bar and using it.
const MAX_FOLDS: usize = 3;

pub struct Jobs {
    pub store: Store,
    pub snapshot: ArcSwap<Snapshot>,
    pub buffers: Arc<Buffers>,
    pub ledger: Ledger,
    pub events: Arc<Events>,
    pub scorecards: Scorecards,
    pub lane_changes: Arc<LaneChanges>,
    pub shadow: Shadow,
    pub captures: Captures,
    pub metrics: Arc<Metrics>,
    pub tracer: Option<Tracer>,
    /// Runs everything that talks to the store.
    pub runtime: Handle,
    pub(crate) saved: Saved,
    pub(crate) following_blocks: tokio::sync::Mutex<HeldOrders>,
    /// Held while a snapshot is made ready, so that a reload and a new eval do not undo each other.
    pub(crate) adopting: tokio::sync::Mutex<()>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

pub struct Setup {
    pub snapshot: Snapshot,
    pub store: Store,
    /// For mirrored calls and grading.
    pub shadow_runtimes: Vec<Handle>,
}

impl Jobs {
    /// Loads the verdicts and starts the background work on the current runtime.
    pub async fn start(Setup { snapshot, store, shadow_runtimes }: Setup) -> Arc<Self> {
        let (config, metrics) = (&snapshot.config, Arc::new(Metrics::new()));
        let buffers = Buffers::new(config.limits.max_buffered_bytes);
        let events = Arc::new(Events::new(store.clone(), metrics.clone()));
        let saved = if store.is_shared() { Saved::open(&config.store.dir, now()) } else { Saved::default() };
        let (tracer, exporter) = Tracer::new(config.telemetry.as_ref(), &metrics).unzip();
        let lane_changes = Arc::new(LaneChanges::new(store.clone()));
        let jobs = Arc::new(Self {
            ledger: Ledger::new(store.clone(), metrics.clone(), saved.clone()),
            scorecards: Scorecards::new(
                store.clone(),
                events.clone(),
                lane_changes.clone(),
                metrics.clone(),
                saved.clone(),
            ),
            lane_changes,
            adopting: tokio::sync::Mutex::default(),
            shadow: Shadow::new(shadow_runtimes, config.limits.shadow_queue_bytes, buffers.clone()),
            captures: Captures::new(config.capture.queue_bytes),
            snapshot: ArcSwap::from_pointee(snapshot),
            runtime: Handle::current(),
            following_blocks: tokio::sync::Mutex::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
            store,
            buffers,
            events,
            metrics,
            tracer,
            saved,
        });
        let notices = jobs.store.notices();
        let snapshot = jobs.snapshot.load_full();
        jobs.recall_blocks(&snapshot).await;
        jobs.adopt(snapshot).await;
        if jobs.store.health().available {
            // What fails here is made up for by a later sync.
            let _ = jobs.follow_evals().await;
        }
        jobs.spawn(jobs.clone().keep_verdicts(notices));
        jobs.spawn(jobs.clone().keep_books());
        jobs.spawn(jobs.clone().keep_events());
        jobs.spawn(jobs.clone().keep_time());
        jobs.spawn(jobs.events.webhooks.deliver(jobs.store.clone(), jobs.metrics.clone()));
        if let Some(exporter) = exporter {
            // Not cut off at shutdown, when it has its last spans to send.
            jobs.tasks.spawn(exporter.run(jobs.stopping.clone()));
        }
        jobs
    }

    /// Runs a task until shutdown.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn_on(self.stopping.clone().run_until_cancelled_owned(task), &self.runtime);
    }

    /// Gives a snapshot its verdicts, blocks and spend, and then makes it the one that requests see.
    pub async fn adopt(&self, snapshot: Arc<Snapshot>) {
        let _alone = self.adopting.lock().await;
        // An eval may have come or gone while the config was being read.
        let updated = snapshot.with_stored_evals(self.snapshot.load().stored_evals.clone());
        self.replace_snapshot(updated.map_or(snapshot, Arc::new)).await;
    }

    pub(crate) async fn replace_snapshot(&self, snapshot: Arc<Snapshot>) {
        self.events.webhooks.adopt(&snapshot.config.webhooks);
        self.scorecards.follow(&snapshot);
        let is_reload = !Arc::ptr_eq(&snapshot, &self.snapshot.load());
        let patience = if is_reload && self.store.is_shared() { RELOAD_PATIENCE } else { Duration::MAX };
        // If the store is down, these have nothing to add to what the node holds, and are made up for later.
        let reads = async {
            let _ = self.follow_orgs(&snapshot).await;
            let _ = tokio::join!(self.ledger.flush(&snapshot, &self.events), self.scorecards.sync(true));
        };
        let _ = timeout(patience, reads).await;
        self.scorecards.adopt(&snapshot);
        self.shadow.forget_all_but(&snapshot);
        let replaced = self.snapshot.swap(snapshot.clone());
        crate::scorecards::unseated_by_reload(&replaced, &snapshot).for_each(|event| self.events.raise(event));
    }

    /// [`Snapshot::select`], waiting for a fold in memory the first time that a request brings a bar.
    pub async fn select(self: &Arc<Self>, caller: &Arc<Caller>, ask: &Ask<'_>) -> Result<Selection, Refusal> {
        self.select_at(caller, ask, None).await
    }

    /// The same for [`Snapshot::select_at`].
    pub async fn select_at(
        self: &Arc<Self>,
        caller: &Arc<Caller>,
        ask: &Ask<'_>,
        position: Option<u64>,
    ) -> Result<Selection, Refusal> {
        let mut selected = self.snapshot.load().select_at(caller, ask, position);
        for _ in 0..MAX_FOLDS {
            let Err(Refusal::Unfolded(eval, rules)) = selected else { break };
            Box::pin(self.fold(eval, rules)).await;
            let snapshot = self.snapshot.load();
            let org = snapshot.orgs.get(&caller.org.name).unwrap_or(&caller.org).clone();
            selected = snapshot.select_at(&Arc::new(Caller { org, ..Caller::clone(caller) }), ask, position);
        }
        selected
    }

    pub async fn fold(self: &Arc<Self>, eval: Arc<Eval>, rules: Rules) {
        let jobs = self.clone();
        // If the task is lost to a shutdown, the bar is simply still unfolded.
        let _ = self.runtime.spawn(async move { jobs.scorecards.fold(&eval, rules) }).await;
    }

    /// Stores all that this node has recorded, so that a report that follows includes it.
    pub async fn flush(&self) -> Result<(), StoreError> {
        let synced = self.scorecards.sync(false).await;
        self.scorecards.review(false);
        self.ledger.flush(&self.snapshot.load_full(), &self.events).await?;
        self.lane_changes.flush(&self.snapshot.load_full()).await?;
        synced?;
        self.events.flush().await
    }

    pub fn render_metrics(&self, org: &Org) -> String {
        let gauge = |count: usize| i64::try_from(count).unwrap_or(i64::MAX);
        self.ledger.drain();
        self.metrics.buffered_bytes.set(gauge(self.buffers.used()));
        self.metrics.shadow_bytes.set(gauge(self.shadow.held_bytes()));
        self.metrics.unsent_scores.set(gauge(self.scorecards.unsent()));
        self.metrics.store_available.set(self.store.health().available.into());
        self.metrics.render(&self.snapshot.load(), org)
    }

    /// Call once no request is open.
    pub async fn shut_down(&self) {
        self.shadow.shut_down().await;
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(error) = self.flush().await {
            tracing::warn!(%error, "stopping with scores and spend that the store does not have");
        }
        self.save(true);
    }

    async fn keep_verdicts(self: Arc<Self>, mut notices: tokio::sync::broadcast::Receiver<Notice>) {
        let mut full_due = Instant::now() + FULL_SYNC_EVERY;
        let is_about_verdicts = |notice| !matches!(notice, Notice::Changed { topic, .. } if topic != VERDICTS_TOPIC);
        loop {
            // A notice that was missed may have been one.
            let noticed = async { while !notices.recv().await.map_or(true, is_about_verdicts) {} };
            let noticed = tokio::select! {
                () = noticed, if self.store.is_shared() => true,
                () = self.scorecards.urgent.notified() => false,
                () = sleep(self.sync_interval()) => false,
            };
            let full = self.store.is_shared() && (noticed || Instant::now() >= full_due);
            if full {
                // One full sync answers all the notices that have come so far.
                notices = notices.resubscribe();
            }
            let follow = async {
                self.follow_orgs(&self.snapshot.load_full()).await?;
                self.follow_evals().await
            };
            let followed = if full { follow.await } else { Ok(()) };
            // The store logs its own outages, once each.
            let synced = followed.and(self.scorecards.sync(full).await);
            if full {
                full_due = Instant::now() + synced.map_or(Duration::ZERO, |()| FULL_SYNC_EVERY);
            }
        }
    }

    async fn keep_books(self: Arc<Self>) {
        let mut failing = false;
        loop {
            sleep(self.sync_interval()).await;
            let flushed = self.ledger.flush(&self.snapshot.load_full(), &self.events).await;
            // What fails here stays unsent, and the store logs its own outages.
            let _ = self.lane_changes.flush(&self.snapshot.load_full()).await;
            if let (Err(error), false) = (&flushed, std::mem::replace(&mut failing, flushed.is_err())) {
                tracing::warn!(%error, "spend is being held on this node until the store takes it");
            }
        }
    }

    async fn keep_events(self: Arc<Self>) {
        loop {
            self.events.raised.notified().await;
            while self.events.flush().await.is_err() {
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// The work that must go on while the store is away.
    async fn keep_time(self: Arc<Self>) {
        loop {
            sleep(REVIEW_EVERY).await;
            self.scorecards.review(false);
            if self.saved.is_on() {
                let jobs = self.clone();
                let _ = tokio::task::spawn_blocking(move || jobs.save(false)).await;
            }
        }
    }

    fn sync_interval(&self) -> Duration {
        self.snapshot.load().config.store.sync_interval
    }

    /// Brings the saved snapshot up to date. It blocks.
    fn save(&self, all: bool) {
        if self.saved.is_on() {
            self.ledger.save();
            self.scorecards.save(all);
            self.saved.note_alive(now());
        }
    }

    async fn follow_orgs(&self, snapshot: &Snapshot) -> Result<(), StoreError> {
        for org in snapshot.orgs.values() {
            self.follow_blocks(org).await?;
            self.scorecards.deliver_sweeps(org).await?;
        }
        Ok(())
    }
}
