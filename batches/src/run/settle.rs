//! Ending a batch. One transaction gives up its lease, publishes its files, books its cost and raises its event.

use jobs::{Event, now};
use policy::Timestamp;
use serde_json::json;
use store::{Expect, StoreError, Transaction};

use super::driver::{Run, Stop};
use super::marks::Marks;
use super::saver::Saver;
use super::send::checked;
use crate::error::{Error, Result};
use crate::files::{FILES, File, Home, Label, retention};
use crate::input::{Input, Stretch};
use crate::progress::PROGRESS;
use crate::records::{DAY, load};
use crate::results::{self, Side};
use crate::survey::Problem;
use crate::{Batch, ItemResult, Progress, Status};

impl Stop {
    pub(super) fn error(self) -> (&'static str, &'static str) {
        match self {
            Self::Cancelled => ("batch_cancelled", "The batch was cancelled before this request was answered."),
            Self::Expired => ("batch_expired", "The batch expired before this request was answered."),
            Self::OverBudget => {
                ("budget_exceeded", "The batch cost more than estimated and used up the monthly budget.")
            }
            Self::OverShadowBudget => ("budget_exceeded", "The route's shadow budget for this hour was used up."),
        }
    }
}

/// Puts every item that has no result in the error file.
pub(super) async fn fail_the_rest(run: &Run, saver: &mut Saver, stop: Stop) -> Result<()> {
    let (marks, (code, message)) = (Marks::load(run, &saver.progress).await?, stop.error());
    let mut input = Input::new(&run.folder, &Stretch::whole(run.batch.input_bytes));
    saver.progress.cut_short = Some(stop);
    while let Some(row) = input.next().await? {
        if !marks.get(row.index()).done {
            saver.add(ItemResult::failed(row.index(), checked(&row)?.custom_id, code, message).into()).await?;
        }
    }
    saver.save().await
}

/// `breakdown` is why the batch could not go on, if that is why it ends.
pub(super) async fn settle(run: &Run, breakdown: Option<&str>) -> Result<()> {
    let (jobs, org, id) = (&run.batches.jobs, &run.batch.org, &run.batch.id);
    loop {
        let (mut batch, version) = Batch::load(&jobs.store, org, id).await?;
        let progress = load::<Progress>(&jobs.store, org, PROGRESS, id).await?;
        batch.progress = progress.ok_or_else(|| Error::not_found("batch", id))?.0;
        let (bill, now) = (std::mem::take(&mut batch.progress.bill), now());
        let reason = end(&mut batch, breakdown, now);

        let mut transaction = Transaction::new(org);
        transaction.finish(&run.hold.lease);
        batch.write(&mut transaction, version)?;
        transaction.delete(PROGRESS, id, Expect::Any);
        bill.settle(&batch.reservation, &mut transaction);
        publish_files(&batch, now, &mut transaction)?;
        let data = json!({"id": id, "reason": reason});
        let event = Event::new(org, batch.status.event().unwrap_or_default(), now, id, data);
        jobs.events.write(&event, &mut transaction);
        if let Some(follower) = run.batches.follower_of(&batch) {
            follower.settling(&batch, &mut transaction).await?;
        }
        match run.hold.commit(&transaction).await {
            // It has been cancelled since it was read.
            Err(Error::Store(StoreError::Conflict { write: 1 })) => continue,
            outcome => outcome?,
        }
        jobs.events.recorded(&event);
        run.folder.discard().await;
        return Ok(());
    }
}

/// Gives the batch its last status, and says why.
fn end(batch: &mut Batch, breakdown: Option<&str>, now: Timestamp) -> String {
    let cut_short = batch.progress.cut_short;
    let over_budget =
        cut_short.filter(|stop| matches!(stop, Stop::OverBudget | Stop::OverShadowBudget)).map(Stop::error);
    if let Some((code, message)) = breakdown.map(|message| ("internal_error", message)).or(over_budget) {
        batch.problems.push(Problem { code: code.to_owned(), message: message.to_owned(), param: None, line: None });
    }
    let status = match batch.status {
        Status::Cancelling => Status::Cancelled,
        _ if !batch.problems.is_empty() => Status::Failed,
        _ if cut_short == Some(Stop::Expired) => Status::Expired,
        _ => {
            batch.enter(Status::Finalizing, now);
            Status::Completed
        }
    };
    batch.enter(status, now);
    let Progress { completed, failed, .. } = batch.progress;
    let rest = if batch.progress.unpriced() > 0 { " plus calls whose price is unknown" } else { "" };
    match batch.problems.first() {
        Some(Problem { line: Some(line), message, .. }) => format!("Line {line}: {message}"),
        Some(problem) => problem.message.clone(),
        None => {
            format!("{completed} items completed and {failed} failed, for ${}{rest}.", batch.progress.billed_cost())
        }
    }
}

fn publish_files(batch: &Batch, now: Timestamp, transaction: &mut Transaction) -> Result<()> {
    transaction.expire_log(&results::log(&batch.id), batch.results_lifetime + DAY);
    for (side, name) in [(Side::Output, "output"), (Side::Errors, "error")] {
        let (key, bytes) = (batch.file_id(side).to_owned(), batch.progress.bytes(side));
        // Even a side with no file can have parts that a crash kept from counting.
        retention::watch(transaction, FILES, &key);
        if bytes > 0 {
            let filename = format!("{}_{name}.jsonl", batch.id);
            let label = Label { filename, purpose: "batch_output".to_owned(), lifetime: Some(batch.results_lifetime) };
            let home = Home::Results { batch: batch.id.clone(), side };
            File { key, bytes, created_at: now, label, home, admin_only: batch.owner.is_some() }.write(transaction)?;
        }
    }
    Ok(())
}
