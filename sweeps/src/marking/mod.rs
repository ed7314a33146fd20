//! Grading a sweep as its batch saves results. What it records is committed with them, so exactly once.

mod desk;
mod docket;
mod key;
mod sheet;
mod tally;

use std::sync::Arc;
use std::time::Duration;

use batches::records::{digest, encode, load};
use batches::{Batch, Brakes, Error, Followed, Follower, ItemResult, ItemSet};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use jobs::{Changes, now};
use policy::{Entry, Evidence};
use serde::{Deserialize, Serialize};
use store::{Expect, StoreError, Transaction};

use crate::journal::{self, Fact, Note, Part};
use crate::lines::{JsonLines, push_line};
use crate::sweep::{Listing, SWEEPS, Sweep, number_of};
use crate::{Sweeps, reuse};
use desk::Desk;
pub(crate) use desk::Desks;
pub(crate) use key::Key;
use sheet::Sheet;
pub(crate) use tally::Tally;

const SUMMARIES: &str = "sweep_summaries";
/// A little less than its batch is.
const KEPT_FOR: Duration = Duration::from_hours(90 * 24 - 1);
const ATTEMPTS: usize = 60;

/// All that a scorecard needs of the journal.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Summary {
    revision: u64,
    pub(crate) lanes: Vec<Tally>,
}

impl Follower for Sweeps {
    fn creating(&self, batch: &Batch, transaction: &mut Transaction) -> Result<(), Error> {
        let listing = Listing { batch_id: batch.id.clone(), estimated_cost: batch.reserved_cost() };
        transaction.put(SWEEPS, &Sweep::of(batch)?.id, encode(&listing)?, Expect::Absent, None);
        Ok(())
    }

    fn saving<'a>(
        &'a self,
        batch: &'a Batch,
        results: &'a [ItemResult],
        brakes: &'a Brakes,
        transaction: &'a mut Transaction,
    ) -> BoxFuture<'a, Result<Followed, Error>> {
        Box::pin(self.record(batch, results, brakes, transaction))
    }

    fn settling<'a>(&'a self, batch: &'a Batch, transaction: &'a mut Transaction) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let sweep = Sweep::of(batch)?;
            if !sweep.is_diagnosis {
                self.keep_yardsticks(&batch.org, &sweep, transaction).await?;
            }
            let id = sweep.id;
            self.desks.take(&id);
            for collection in [SWEEPS, SUMMARIES] {
                if let Some(record) = self.jobs.store.get(&batch.org, collection, &id).await? {
                    transaction.put(collection, &id, record.value, Expect::Any, Some(KEPT_FOR));
                }
            }
            transaction.expire_log(&journal::log(&id), KEPT_FOR);
            Ok(())
        })
    }
}

impl Sweeps {
    pub(crate) async fn summary(&self, org: &str, sweep: &Sweep) -> Result<Summary, Error> {
        let mut summary =
            load::<Summary>(&self.jobs.store, org, SUMMARIES, &sweep.id).await?.map(|(it, _)| it).unwrap_or_default();
        summary.lanes.resize_with(sweep.lanes.len(), Tally::default);
        Ok(summary)
    }

    async fn record(
        &self,
        batch: &Batch,
        results: &[ItemResult],
        brakes: &Brakes,
        transaction: &mut Transaction,
    ) -> Result<Followed, Error> {
        let (org, sweep, saved_at) = (&*batch.org, Sweep::of(batch)?, now());
        let mut desk = patiently(|| self.desk(org, &sweep)).await?;
        let outcome = |it: &ItemResult| Some(Note(number_of(&it.custom_id)?, Fact::of(it, batch.created_at, saved_at)));
        let mut notes = Vec::from_iter(results.iter().filter_map(outcome));
        let followed = desk.mark(&mut notes, &self.jobs, &batch.org, brakes).await;
        if notes.is_empty() {
            self.desks.keep(desk);
            return Ok(followed);
        }

        desk.revision = fastrand::u64(1..);
        let mut blob = Vec::new();
        notes.iter().try_for_each(|note| push_line(&mut blob, note))?;
        let mut cells = Vec::from_iter(notes.iter().map(|note| note.0));
        cells.sort_unstable();
        cells.dedup();
        let part =
            Part { name: format!("{:016x}", desk.revision), bytes: blob.len() as u64, cells: ItemSet::new(cells) };
        let (folder, blob) = (self.batches.files.folder(org, &sweep.id)?, Bytes::from(blob));
        patiently(|| folder.put(&part.name, blob.clone())).await?;

        transaction.append(&journal::log(&sweep.id), vec![encode(&part)?], None);
        let summary = Summary { revision: desk.revision, lanes: desk.sheet.tallies.clone() };
        transaction.put(SUMMARIES, &sweep.id, encode(&summary)?, Expect::Any, None);
        for Note(number, _) in notes.iter().filter(|note| matches!(&note.1, Fact::Answered(it) if !it.reused)) {
            let cell = sweep.cell(*number);
            let digest = desk.sheet.keys.get(cell.row).and_then(|key| key.reusable_as.as_ref());
            if let Some((lane, digest)) = sweep.lanes.get(cell.lane).zip(digest) {
                reuse::remember(transaction, (&sweep.id, &part, *number), lane, digest)?;
            }
        }
        for (lane, model) in std::mem::take(&mut desk.sheet.reported) {
            self.jobs.lane_changes.note(org, &sweep.lanes[lane].key, Changes { model: Some(model), drifted_at: None });
        }
        if sweep.publish {
            self.publish(org, &mut desk).await?;
        }
        self.desks.keep(desk);
        Ok(followed)
    }

    /// The one that this node has if it is current, or else one restored from the journal.
    async fn desk(&self, org: &str, sweep: &Sweep) -> Result<Desk, Error> {
        let summary = self.summary(org, sweep).await?;
        if let Some(desk) = self.desks.take(&sweep.id).filter(|desk| desk.revision == summary.revision) {
            return Ok(desk);
        }
        let folder = self.batches.files.folder(org, &sweep.id)?;
        let eval = sweep.setup(&folder).await?.eval.compile(&sweep.eval_id, org.into());
        let eval = eval.map_err(|error| Error::Corrupt(serde::de::Error::custom(error)))?;
        let (mut rows, mut keys) = (sweep.rows_from(&folder, 0), Vec::new());
        let has_judges = eval.graders.judges().next().is_some();
        while let Some(row) = rows.next().await? {
            let mut key = Key::of(&row);
            key.item = has_judges.then(|| Arc::new(row.item));
            keys.push(key);
        }
        let mut sheet = Sheet::new(sweep.clone(), Arc::new(eval), keys);
        for part in journal::parts(&self.jobs.store, org, &sweep.id).await? {
            let mut notes = JsonLines::new(&folder, &part.name, 0..part.bytes);
            while let Some(note) = notes.next().await? {
                sheet.apply(&note);
            }
        }
        sheet.reported.clear();
        sheet.tallies.iter_mut().zip(summary.lanes).for_each(|(tally, stored)| tally.judge_cost = stored.judge_cost);
        Ok(Desk::new(sheet, summary.revision))
    }

    /// A lane is published when its own items are in, and again if the reference's later give it an offset. That is
    /// before the commit, so a lane that the scorecard shows as complete is already gateable.
    async fn publish(&self, org: &str, desk: &mut Desk) -> Result<(), Error> {
        let (sweep, Some(org)) = (&desk.sheet.sweep, self.jobs.snapshot.load().orgs.get(org).cloned()) else {
            return Ok(());
        };
        for ((lane, tally), published) in sweep.lanes.iter().zip(&desk.sheet.tallies).zip(&mut desk.published) {
            // The rows that a stopped lane got to are the first ones, which are no fair sample.
            let counts = tally.is_finished(lane.items) && tally.cut_short.is_none() && lane.baseline.is_none();
            let evidence = tally.evidence(sweep.screen);
            let is_calibrated = evidence.calibration.is_some();
            if counts
                && (evidence.grades.count > 0 || evidence.unknown_field.is_some())
                && !std::mem::replace(&mut published[usize::from(is_calibrated)], true)
            {
                let id = entry_id(sweep, is_calibrated);
                let entry = Entry { id, at: tally.newest(), evidence: Evidence::Sweep(evidence.into()) };
                patiently(|| async { Ok(self.jobs.scorecards.publish_sweep(&org, &lane.log, &entry).await?) }).await?;
            }
        }
        Ok(())
    }
}

/// The same on every node, so that a result counts once in a lane's log.
pub(crate) fn entry_id(sweep: &Sweep, is_calibrated: bool) -> u64 {
    let id = digest(&[sweep.id.as_bytes(), &[is_calibrated.into()]]);
    u64::from_str_radix(&format!("{id:.16}"), 16).unwrap_or_default()
}

/// The answers in hand are paid for, so a short outage is waited out.
async fn patiently<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> Result<T, Error> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error @ (Error::Store(StoreError::Unavailable(_)) | Error::Blobs(_))) if !error.is_missing_blob() => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    attempt().await
}
