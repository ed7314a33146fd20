//! The way in: starting and stopping, and what clients can do with a batch that exists.

use std::sync::{Arc, OnceLock};

use jobs::{Jobs, now};
use store::{Page, Transaction};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use crate::batch::BATCHES;
use crate::error::{Error, Result};
use crate::progress::PROGRESS;
use crate::records::{List, load};
use crate::run::{self, Runner};
use crate::{Batch, Files, Follower, OpenError, Status};

/// Each holds a hash of every id in its file.
const MAX_SURVEYS: usize = 4;

pub struct Batches {
    pub files: Files,
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) runner: Runner,
    pub(crate) surveys: Semaphore,
    follower: OnceLock<Arc<dyn Follower>>,
    runtime: Handle,
}

impl Batches {
    /// `runtime` should have one thread and no other work, which gives batches a connection pool of their own.
    pub fn open(jobs: Arc<Jobs>, runtime: Handle) -> Result<Arc<Self>, OpenError> {
        let (files, surveys) = (Files::open(jobs.clone())?, Semaphore::new(MAX_SURVEYS));
        Ok(Arc::new(Self { files, jobs, runner: Runner::default(), surveys, follower: OnceLock::new(), runtime }))
    }

    /// Starts to take work from the store.
    pub fn start(self: &Arc<Self>, follower: Option<Arc<dyn Follower>>) {
        if let Some(follower) = follower {
            self.follower.get_or_init(|| follower);
        }
        if self.files.blobs().is_ok() {
            self.runner.tasks.spawn_on(run::serve(self.clone()), &self.runtime);
        }
    }

    /// Saves what running batches have been answered, and leaves them to the next node.
    pub async fn shut_down(&self) {
        self.runner.stopping.cancel();
        self.runner.tasks.close();
        self.runner.tasks.wait().await;
    }

    /// Runs long computing away from the threads that serve chat. Dropping the future stops it.
    pub async fn aside<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        AbortOnDropHandle::new(self.runtime.spawn(work)).await.map_err(|_| Error::Stopping)?
    }

    pub(crate) fn follower_of(&self, batch: &Batch) -> Option<&dyn Follower> {
        self.follower.get().filter(|_| batch.owner.is_some()).map(|follower| &**follower)
    }

    pub async fn get(&self, org: &str, id: &str) -> Result<Batch> {
        self.files.blobs()?;
        self.with_progress(Batch::load(&self.jobs.store, org, id).await?.0).await
    }

    /// Newest first.
    pub async fn list(&self, org: &str, after: Option<String>, limit: usize) -> Result<List<crate::ShownBatch>> {
        self.files.blobs()?;
        if let Some(id) = &after
            && self.jobs.store.get(org, BATCHES, id).await?.is_none()
        {
            return Err(Error::invalid("after", "is not the id of a batch"));
        }
        let page = Page { after, limit: limit + 1, descending: true, prefix: None };
        let mut found = Vec::new();
        for record in self.jobs.store.list(org, BATCHES, page).await? {
            found.push((record.id, self.with_progress(serde_json::from_slice(&record.value)?).await?.shown()));
        }
        Ok(List::new(found, limit))
    }

    /// Cancelling again is not an error, since the SDKs repeat a request whose answer they did not get.
    pub async fn cancel(&self, org: &str, id: &str) -> Result<Batch> {
        self.files.blobs()?;
        loop {
            let (mut batch, version) = Batch::load(&self.jobs.store, org, id).await?;
            if matches!(batch.status, Status::Cancelling | Status::Cancelled) {
                return self.with_progress(batch).await;
            }
            if batch.status.has_ended() {
                let status = serde_json::to_string(&batch.status)?.replace('"', "'");
                let message = format!("Cannot cancel a batch with status {status}.");
                return Err(Error::Conflict { code: "batch_not_cancellable", message });
            }
            batch.enter(Status::Cancelling, now());
            let mut transaction = Transaction::new(org);
            batch.write(&mut transaction, version)?;
            // Its id is the topic, so that only the node that runs it has anything to do.
            transaction.notify(id);
            match self.jobs.store.commit(&transaction).await.map_err(Error::from) {
                Ok(()) => {
                    if let Some((progress, _)) = load(&self.jobs.store, org, PROGRESS, id).await? {
                        batch.progress = progress;
                    }
                    return Ok(batch);
                }
                Err(error) if error.is_lost_race() => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn with_progress(&self, batch: Batch) -> Result<Batch> {
        if batch.status.has_ended() {
            return Ok(batch);
        }
        match load(&self.jobs.store, &batch.org, PROGRESS, &batch.id).await? {
            Some((progress, _)) => Ok(Batch { progress, ..batch }),
            // It has ended since it was read.
            None => Ok(Batch::load(&self.jobs.store, &batch.org, &batch.id).await?.0),
        }
    }
}
