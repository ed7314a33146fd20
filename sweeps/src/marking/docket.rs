//! The answers of a sweep that wait for judges. Judges are asked beside the batch, so that a slow one holds up no
//! saving, and their verdicts are recorded with the batch's next commit.

use std::collections::BTreeSet;
use std::sync::Arc;

use batches::Brakes;
use graders::{Case, Referral};
use jobs::{Jobs, Patience};
use policy::Money;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use upstream::Receipt;

use super::sheet::Sheet;
use crate::journal::Judged;
use crate::sweep::Cell;

const CALLS_AT_ONCE: usize = 32;
/// Answers that are begun before the next commit. A crash repeats the verdicts on no more than these.
const MAX_BEGUN: usize = 256;

pub(super) struct Docket {
    /// By row and then lane, so that every lane's score fills in together.
    waiting: BTreeSet<(usize, usize)>,
    begun: BTreeSet<Cell>,
    tasks: JoinSet<Hearing>,
    seats: Arc<Semaphore>,
}

/// It may lack verdicts, if the batch halted.
pub(super) struct Hearing {
    pub(super) cell: Cell,
    pub(super) verdicts: Vec<Judged>,
    pub(super) receipts: Vec<Receipt>,
}

impl Default for Docket {
    fn default() -> Self {
        let (waiting, begun, tasks) = Default::default();
        Self { waiting, begun, tasks, seats: Arc::new(Semaphore::new(CALLS_AT_ONCE)) }
    }
}

impl Docket {
    pub(super) fn add(&mut self, cell: Cell) {
        if !self.begun.contains(&cell) {
            self.waiting.insert((cell.row, cell.lane));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.tasks.is_empty()
    }

    pub(super) fn next_waiting(&mut self) -> Option<Cell> {
        self.waiting.pop_first().map(|(row, lane)| Cell { lane, row })
    }

    /// Those that have ended. Once the batch has halted that is all of them, since open calls are paid for.
    pub(super) async fn collect(&mut self, brakes: &Brakes) -> Vec<Hearing> {
        let mut ended = Vec::new();
        while let Some(joined) =
            if brakes.halted.is_cancelled() { self.tasks.join_next().await } else { self.tasks.try_join_next() }
        {
            ended.extend(joined.ok());
        }
        self.begun.retain(|cell| ended.iter().all(|hearing| hearing.cell != *cell));
        ended
    }

    pub(super) fn begin(&mut self, sheet: &Sheet, jobs: &Arc<Jobs>, org: &Arc<str>, brakes: &Brakes) {
        while self.tasks.len() < MAX_BEGUN
            && !brakes.halted.is_cancelled()
            && let Some(cell) = self.next_waiting()
        {
            let (referrals, case) = (sheet.referrals(cell), sheet.case(cell.row));
            let (jobs, org, brakes, seats) = (jobs.clone(), org.clone(), brakes.clone(), self.seats.clone());
            self.begun.insert(cell);
            self.tasks.spawn(async move {
                let mut hearing = Hearing { cell, verdicts: Vec::new(), receipts: Vec::new() };
                let seat = brakes.halted.run_until_cancelled(seats.acquire()).await;
                if seat.is_some() && !brakes.halted.is_cancelled() {
                    brakes.abandoned.run_until_cancelled(hearing.hold(&jobs, &org, &referrals, &case())).await;
                }
                hearing
            });
        }
    }
}

impl Hearing {
    async fn hold(&mut self, jobs: &Jobs, org: &str, referrals: &[Referral], case: &Case) {
        for referral in referrals {
            let mut cost = Money::ZERO;
            let mut meter = |receipt: Receipt| {
                cost += receipt.cost.unwrap_or_default();
                self.receipts.push(receipt);
            };
            let judgement = jobs.judge(org, (referral, case), Patience::Retry, &mut meter).await;
            self.verdicts.push(Judged { judgement, cost });
        }
    }
}
