//! Saves results in parts. The blobs are written first, and count only once a transaction that checks the lease has
//! added them to the batch's log.

use std::sync::Arc;
use std::time::Duration;

use jobs::{Charge, Purpose};
use routing::{Account, Gate};
use store::{Expect, Transaction};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until};
use upstream::{Lane, Outcome};

use super::RETRY_AFTER;
use super::driver::{Run, Stop};
use crate::error::Result;
use crate::item_set::ItemSet;
use crate::progress::PROGRESS;
use crate::records::encode;
use crate::results::{self, Part, Side};
use crate::{Brakes, ItemResult, Progress};

/// Under half of what a node may have unsaved, so that calls go on while a part is being written.
const PART_CALLS: usize = 200;
const PART_ITEMS: usize = 5000;
const PART_BYTES: usize = 4 << 20;
/// Results wait a little longer with each part, so that a slow batch has at most about 20,000 in a day.
const FIRST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const WRITE_ATTEMPTS: usize = 60;

/// What comes of working on an item.
#[derive(Default)]
pub(super) struct Finished {
    pub(super) result: Option<ItemResult>,
    pub(super) charges: Vec<Charge>,
    /// Held until the result is saved.
    pub(super) unsaved: Option<OwnedSemaphorePermit>,
}

pub(super) struct Saver {
    run: Arc<Run>,
    /// Ahead of the store's only between a change and the commit that follows it.
    pub(super) progress: Progress,
    waiting: Waiting,
    /// Commits in this turn after which the follower was behind.
    follow_ups: u32,
}

#[derive(Default)]
struct Waiting {
    results: Vec<ItemResult>,
    charges: Vec<Charge>,
    unsaved: Vec<OwnedSemaphorePermit>,
    calls: usize,
    bytes: usize,
    due: Option<Instant>,
}

impl From<ItemResult> for Finished {
    fn from(result: ItemResult) -> Self {
        Self { result: Some(result), ..Self::default() }
    }
}

impl Saver {
    pub(super) fn new(run: Arc<Run>, progress: Progress) -> Self {
        if progress.over_budget {
            run.halt(Stop::OverBudget);
        }
        Self { run, progress, waiting: Waiting::default(), follow_ups: 0 }
    }

    /// When what is waiting should be saved, however little it is.
    pub(super) fn due(&self) -> Option<Instant> {
        self.waiting.due
    }

    /// The result of calls, the first of which on each lane begins an execution.
    pub(super) async fn add_called(&mut self, finished: Finished) -> Result<()> {
        for Charge { account, receipt, .. } in &finished.charges {
            if !std::mem::replace(&mut self.progress.lane(&receipt.lane.key).called, true) {
                self.charge_fee(account, &receipt.lane);
            }
        }
        self.add(finished).await
    }

    pub(super) async fn add(&mut self, Finished { result, charges, unsaved }: Finished) -> Result<()> {
        let (waiting, wait) = (&mut self.waiting, FIRST_WAIT + Duration::from_millis(self.progress.parts));
        waiting.due.get_or_insert_with(|| Instant::now() + wait.min(LONGEST_WAIT));
        waiting.calls += unsaved.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        waiting.bytes += result.as_ref().map_or(0, ItemResult::size);
        waiting.results.extend(result);
        waiting.charges.extend(charges);
        waiting.unsaved.extend(unsaved);
        let is_full = waiting.calls >= PART_CALLS || waiting.bytes >= PART_BYTES || waiting.results.len() >= PART_ITEMS;
        if is_full { self.save().await } else { Ok(()) }
    }

    pub(super) fn charge_fee(&mut self, account: &Account, lane: &Arc<Lane>) {
        let fee = lane.provider.config.execution_fee;
        self.progress.lane(&lane.key).control_plane_fee += fee;
        self.progress.bill.add_fee(account, lane, fee, jobs::now());
    }

    pub(super) async fn save(&mut self) -> Result<()> {
        self.commit(self.run.hold.transaction()).await
    }

    /// Saves until the follower has no work in hand, or this node stops.
    pub(super) async fn wait_for_follower(&mut self) -> Result<()> {
        while self.progress.follower_is_behind {
            self.run.halted.run_until_cancelled(sleep_until(self.due().unwrap_or_else(Instant::now))).await;
            let is_last = self.run.halted.is_cancelled();
            self.progress.cut_short = self.progress.cut_short.or(self.run.stop());
            self.save().await?;
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// Saves the progress and whatever is waiting, together with the transaction's own writes.
    pub(super) async fn commit(&mut self, mut transaction: Transaction) -> Result<()> {
        let (run, Waiting { results, mut charges, unsaved, .. }) =
            (self.run.clone(), std::mem::take(&mut self.waiting));
        if !results.is_empty() {
            let part = self.write_part(&results).await?;
            transaction.append(&results::log(&run.batch.id), vec![encode(&part)?], None);
        }
        if let Some(follower) = run.batches.follower_of(&run.batch)
            && (!results.is_empty() || self.progress.follower_is_behind)
        {
            let (halted, abandoned) = (run.halted.clone(), run.abandoned.clone());
            let brakes = Brakes { halted, abandoned, stopped: run.stop().map(|stop| stop.error().0) };
            let followed = follower.saving(&run.batch, &results, &brakes, &mut transaction).await?;
            for receipt in followed.receipts {
                let account = Account::recalled(run.payer()?, None, &receipt.lane, Gate::Ungated);
                charges.push(Charge { account, purpose: Purpose::Judge, receipt });
            }
            self.progress.follower_is_behind = followed.is_behind;
            self.follow_ups += u32::from(followed.is_behind);
            let wait = (FIRST_WAIT + Duration::from_millis(self.follow_ups.into())).min(LONGEST_WAIT);
            self.waiting.due = followed.is_behind.then(|| Instant::now() + wait);
        }
        if let Some(route) = run.router.sponsor() {
            charges.iter_mut().for_each(|it| (it.account.route, it.purpose) = (Some(route.clone()), Purpose::Shadow));
        }
        self.tally(&results, &charges);
        drop(results);
        self.check_budget().await;
        transaction.put(PROGRESS, &run.batch.id, encode(&self.progress)?, Expect::Any, None);
        run.hold.commit(&transaction).await?;
        drop(unsaved);
        Ok(())
    }

    async fn write_part(&mut self, results: &[ItemResult]) -> Result<Part> {
        let (Run { batch, hold, batches, .. }, number) = (&*self.run, self.progress.parts + 1);
        // With the lease's token, so that a node which has lost the batch cannot overwrite its successor's part.
        let name = format!("{number:08}-{}", hold.lease.token);
        let mut sizes = [0; 2];
        for (side, size) in [Side::Output, Side::Errors].into_iter().zip(&mut sizes) {
            let mut lines = Vec::new();
            for result in results.iter().filter(|result| result.side() == side) {
                result.write_line(&mut lines, &batch.id, number)?;
            }
            *size = lines.len() as u64;
            let (folder, lines) = (batches.files.folder(&batch.org, batch.file_id(side))?, bytes::Bytes::from(lines));
            // These answers are paid for, so a short outage is waited out.
            for attempt in (1..=WRITE_ATTEMPTS).filter(|_| !lines.is_empty()) {
                match folder.put(&name, lines.clone()).await {
                    Err(_) if attempt < WRITE_ATTEMPTS => sleep(RETRY_AFTER).await,
                    outcome => {
                        outcome?;
                        break;
                    }
                }
            }
        }
        let [output_bytes, error_bytes] = sizes;
        self.progress.parts = number;
        self.progress.output_bytes += output_bytes;
        self.progress.error_bytes += error_bytes;
        Ok(Part { name, items: ItemSet::new(results.iter().map(|it| it.index).collect()), output_bytes, error_bytes })
    }

    fn tally(&mut self, results: &[ItemResult], charges: &[Charge]) {
        let progress = &mut self.progress;
        for result in results {
            let completed = u32::from(result.side() == Side::Output);
            progress.completed += completed;
            progress.failed += 1 - completed;
            if let Some((key, _)) = &result.lane {
                let lane = progress.lane(key);
                lane.completed += completed;
                lane.failed += 1 - completed;
                lane.reused += u32::from(result.reused.is_some());
                lane.retries = lane.retries.saturating_add(result.attempts.saturating_sub(1));
            }
        }
        for Charge { purpose, receipt, .. } in charges {
            let (lane, cost) = (progress.lane(&receipt.lane.key), receipt.cost.unwrap_or_default());
            lane.actual_cost += cost;
            lane.unpriced += u32::from(receipt.cost.is_none() && receipt.outcome == Outcome::Answered);
            if *purpose == Purpose::Judge {
                lane.judge_cost += cost;
            }
            if *purpose != Purpose::Production {
                lane.shadow_calls += 1;
                lane.shadow_cost += cost;
            } else {
                progress.usage += receipt.usage;
            }
        }
        self.run.batches.jobs.ledger.bill(&mut progress.bill, charges);
    }

    /// A batch may cost more than it reserved only while the budget has room for the difference.
    async fn check_budget(&mut self) {
        let Run { batch, batches, .. } = &*self.run;
        let excess = self.progress.billed_cost() - batch.reservation.amount();
        let org = batches.jobs.snapshot.load().orgs.get(&batch.org).cloned();
        if let Some(org) = org.filter(|_| excess.femto() > 0)
            && let Ok(Some(left)) = batches.jobs.ledger.budget_left(&org).await
            && excess >= left
        {
            self.progress.over_budget = true;
            self.run.halt(Stop::OverBudget);
        }
    }
}
