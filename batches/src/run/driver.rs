//! One node's turn at one batch.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use jobs::now;
use parking_lot::Mutex;
use routing::Caller;
use serde::{Deserialize, Serialize};
use store::{Lease, Store, StoreError, Transaction};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::saver::Saver;
use super::{RETRY_AFTER, SPARE_WORK, collect, send, settle};
use crate::error::{Error, Result};
use crate::files::Folder;
use crate::progress::PROGRESS;
use crate::records::{HOUR, load};
use crate::router::Router;
use crate::{Batch, Batches, Status};

/// In case the notice of a cancel is lost.
const REREAD_EVERY: Duration = Duration::from_secs(5);
const AFTER_AN_ERROR: Duration = Duration::from_secs(5);
/// How long calls that are already paid for get to finish.
const CANCEL_GRACE: Duration = Duration::from_secs(60);
const OTHER_GRACE: Duration = Duration::from_secs(5);

/// A lease, and the means to keep it.
pub(super) struct Hold {
    store: Store,
    pub(super) org: Arc<str>,
    pub(super) lease: Lease,
    renewed: Mutex<Instant>,
    /// The batch's record may have changed.
    pub(super) changed: Notify,
}

/// Why a batch sends nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Cancelled,
    Expired,
    OverBudget,
    OverShadowBudget,
}

pub(super) struct Run {
    pub(super) batches: Arc<Batches>,
    pub(super) hold: Arc<Hold>,
    /// As it was when this turn began.
    pub(super) batch: Batch,
    pub(super) router: Router,
    pub(super) folder: Folder,
    stop: Mutex<Option<Stop>>,
    /// No more is sent: the batch has stopped, or this node is.
    pub(super) halted: CancellationToken,
    /// Calls that are still open are dropped.
    pub(super) abandoned: CancellationToken,
}

enum Next {
    Settle,
    Wait(Duration),
}

impl Hold {
    pub(super) fn new(store: &Store, org: Arc<str>, lease: Lease) -> Self {
        Self { store: store.clone(), org, lease, renewed: Mutex::new(Instant::now()), changed: Notify::new() }
    }

    /// With no other node to contend with, it is only how long a restart waits.
    pub(super) fn duration(store: &Store) -> Duration {
        Duration::from_secs(if store.is_shared() { 10 } else { 2 })
    }

    pub(super) fn is_overdue(&self) -> bool {
        self.renewed.lock().elapsed() > Self::duration(&self.store) / 2
    }

    /// A transaction that is applied only while this node has the lease.
    pub(super) fn transaction(&self) -> Transaction {
        let mut transaction = Transaction::new(&self.org);
        transaction.renew(&self.lease, Self::duration(&self.store));
        transaction
    }

    /// Waits out an outage, since what is being written has been paid for.
    pub(super) async fn commit(&self, transaction: &Transaction) -> Result<()> {
        loop {
            match self.store.commit(transaction).await {
                Err(StoreError::Unavailable(_)) => sleep(RETRY_AFTER).await,
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Renews the lease until it is lost.
    pub(super) async fn keep(&self) -> Error {
        loop {
            sleep(Self::duration(&self.store) / 4).await;
            let asked = Instant::now();
            match self.store.commit(&self.transaction()).await {
                Ok(()) => *self.renewed.lock() = asked,
                Err(StoreError::Unavailable(_)) => {}
                Err(error) => return error.into(),
            }
        }
    }
}

pub(super) async fn drive(batches: Arc<Batches>, hold: Arc<Hold>) {
    let (org, id) = (&*hold.org, hold.lease.id.as_str());
    let give_up = async {
        batches.runner.stopping.cancelled().await;
        sleep(2 * OTHER_GRACE).await;
    };
    let turn = async {
        let delay = match take_turn(&batches, &hold).await {
            Ok(None) => return Ok(()),
            Ok(Some(delay)) => delay,
            Err(error) if error.is_lost_race() => return Err(error),
            Err(error) => {
                tracing::warn!(org, batch = id, %error, "a batch is held up, and will be tried again");
                AFTER_AN_ERROR
            }
        };
        let mut transaction = Transaction::new(org);
        transaction.release(&hold.lease, delay);
        if batches.runner.stopping.is_cancelled() {
            transaction.notify(SPARE_WORK);
        }
        hold.commit(&transaction).await?;
        // A little later, since the delay runs on the store's clock.
        batches.runner.look_in(&hold.org, delay + Duration::from_millis(5));
        Ok(())
    };
    tokio::select! {
        outcome = turn => if let Err(error) = outcome {
            tracing::warn!(org, batch = id, %error, "a batch is left to whoever has its lease");
        },
        () = give_up => {}
    }
}

/// Gives how long the batch should wait, unless it has ended.
async fn take_turn(batches: &Arc<Batches>, hold: &Arc<Hold>) -> Result<Option<Duration>> {
    let store = &batches.jobs.store;
    let batch = begin(hold).await?;
    let progress = load(store, &hold.org, PROGRESS, &batch.id).await?;
    let (progress, _) = progress.ok_or_else(|| Error::not_found("batch", &batch.id))?;
    let run = Arc::new(Run {
        router: Router::new(batches.jobs.clone(), hold.org.clone(), batch.terms.clone(), batch.seed)?,
        folder: batches.files.folder(&hold.org, &batch.id)?,
        stop: Mutex::default(),
        halted: batches.runner.stopping.child_token(),
        abandoned: CancellationToken::new(),
        batches: batches.clone(),
        hold: hold.clone(),
        batch,
    });
    run.review(run.batch.status);
    let mut saver = Saver::new(run.clone(), progress);
    let next = tokio::select! {
        next = work(&run, &mut saver) => next,
        lost = hold.keep() => return Err(lost),
        never = run.watch() => match never {},
    };
    match next {
        Ok(Next::Wait(delay)) => Ok(Some(delay)),
        Ok(Next::Settle) => settle::settle(&run, None).await.map(|()| None),
        Err(error) if is_hopeless(&error, &run.batch) => {
            tracing::error!(org = &*hold.org, batch = run.batch.id, %error, "a batch cannot go on");
            settle::settle(&run, Some("The gateway could not read or write this batch's files.")).await.map(|()| None)
        }
        Err(error) => Err(error),
    }
}

/// Marks a valid batch as in progress.
async fn begin(hold: &Hold) -> Result<Batch> {
    loop {
        let (mut batch, version) = Batch::load(&hold.store, &hold.org, &hold.lease.id).await?;
        if batch.status != Status::Validating || !batch.problems.is_empty() {
            return Ok(batch);
        }
        batch.enter(Status::InProgress, now());
        let mut transaction = hold.transaction();
        batch.write(&mut transaction, version)?;
        match hold.commit(&transaction).await {
            Err(Error::Store(StoreError::Conflict { write: 1.. })) => {}
            outcome => return outcome.map(|()| batch),
        }
    }
}

async fn work(run: &Arc<Run>, saver: &mut Saver) -> Result<Next> {
    if saver.progress.finished() < run.batch.items && !saver.progress.all_sent && !run.halted.is_cancelled() {
        send::send(run, saver).await?;
    }
    if !run.batches.runner.stopping.is_cancelled() {
        collect::collect(run, saver).await?;
    }
    saver.wait_for_follower().await?;
    if run.batches.runner.stopping.is_cancelled() {
        return Ok(Next::Wait(Duration::ZERO));
    }
    let poll = (now().since(run.batch.created_at) / 10).clamp(Duration::from_millis(100), Duration::from_secs(30));
    if !saver.progress.open_units.is_empty() {
        return Ok(Next::Wait(poll));
    }
    if saver.progress.finished() < run.batch.items {
        let Some(stop) = run.stop() else {
            // Providers handed some items back, to be sent again.
            saver.progress.all_sent = false;
            return saver.commit(run.hold.transaction()).await.map(|()| Next::Wait(poll));
        };
        settle::fail_the_rest(run, saver, stop).await?;
    }
    Ok(Next::Settle)
}

fn is_hopeless(error: &Error, batch: &Batch) -> bool {
    error.is_missing_blob() || (!error.is_lost_race() && now() > batch.deadline() + 2 * HOUR)
}

impl Run {
    pub(super) fn stop(&self) -> Option<Stop> {
        *self.stop.lock()
    }

    /// What has been spent is charged to the organization even if its key has since been removed.
    pub(super) fn payer(&self) -> Result<Arc<Caller>> {
        let keyless = || {
            let org = self.batches.jobs.snapshot.load().orgs.get(&self.batch.org)?.clone();
            Some(Arc::new(Caller::keyless(org)))
        };
        self.router.caller().or_else(keyless).ok_or_else(|| Error::not_found("organization", &self.batch.org))
    }

    pub(super) fn halt(&self, stop: Stop) {
        self.stop.lock().get_or_insert(stop);
        self.halted.cancel();
    }

    fn review(&self, status: Status) {
        if status == Status::Cancelling {
            self.halt(Stop::Cancelled);
        } else if now() >= self.batch.deadline() {
            self.halt(Stop::Expired);
        }
    }

    /// Halts the run when it is cancelled or out of time, and a little later drops its calls.
    async fn watch(&self) -> Infallible {
        let Hold { store, org, changed, .. } = &*self.hold;
        let watching = async {
            loop {
                let _ = timeout(REREAD_EVERY.min(self.batch.deadline().since(now())), changed.notified()).await;
                let status = Batch::load(store, org, &self.batch.id).await.map(|(batch, _)| batch.status);
                self.review(status.unwrap_or(Status::InProgress));
            }
        };
        self.halted.run_until_cancelled(watching).await;
        let grace = sleep(if self.stop() == Some(Stop::Cancelled) { CANCEL_GRACE } else { OTHER_GRACE });
        let stopping = async {
            self.batches.runner.stopping.cancelled().await;
            sleep(OTHER_GRACE).await;
        };
        tokio::select! {
            () = grace => {}
            () = stopping => {}
        }
        self.abandoned.cancel();
        std::future::pending().await
    }
}
