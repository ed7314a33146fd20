//! The way in, and what clients can do with a sweep that exists.

use std::sync::Arc;

use batches::records::load;
use batches::{Batch, Batches, List};
use jobs::Jobs;
use logs::Logs;
use store::Page;
use tokio::sync::Semaphore;

use crate::ShownSweep;
use crate::error::Result;
use crate::marking::Desks;
use crate::outcomes::Outcomes;
use crate::sweep::{Listing, SWEEPS, Sweep};

/// Importing and planning each hold a dataset in memory.
const MAX_TURNS: usize = 2;

pub struct Sweeps {
    pub(crate) jobs: Arc<Jobs>,
    pub(crate) batches: Arc<Batches>,
    pub(crate) logs: Arc<Logs>,
    pub(crate) turns: Semaphore,
    pub(crate) desks: Desks,
    pub(crate) outcomes: Outcomes,
}

impl Sweeps {
    /// It has to be made the follower of `batches`.
    pub fn new(jobs: Arc<Jobs>, batches: Arc<Batches>, logs: Arc<Logs>) -> Arc<Self> {
        let desks = Desks::default();
        jobs.spawn(desks.clone().clear_idle());
        Arc::new(Self { jobs, batches, logs, turns: Semaphore::new(MAX_TURNS), outcomes: Outcomes::default(), desks })
    }

    pub async fn get(&self, org: &str, id: &str) -> Result<ShownSweep> {
        let (sweep, batch, listing) = self.load(org, id).await?;
        Ok(sweep.shown(&batch, &listing))
    }

    /// Newest first.
    pub async fn list(&self, org: &str, after: Option<String>, limit: usize) -> Result<List<ShownSweep>> {
        let mut found = Vec::new();
        for record in
            self.jobs.store.list(org, SWEEPS, Page { after, limit: limit + 1, descending: true, prefix: None }).await?
        {
            found.push((record.id.clone(), self.get(org, &record.id).await?));
        }
        Ok(List::new(found, limit))
    }

    pub async fn cancel(&self, org: &str, id: &str) -> Result<ShownSweep> {
        let (sweep, batch, listing) = self.load(org, id).await?;
        Ok(sweep.shown(&self.batches.cancel(org, &batch.id).await?, &listing))
    }

    pub(crate) async fn load(&self, org: &str, id: &str) -> Result<(Sweep, Batch, Listing)> {
        let found = load::<Listing>(&self.jobs.store, org, SWEEPS, id).await?;
        let (listing, _) = found.ok_or_else(|| batches::Error::not_found("sweep", id))?;
        let batch = self.batches.get(org, &listing.batch_id).await?;
        Ok((Sweep::of(&batch)?, batch, listing))
    }
}
