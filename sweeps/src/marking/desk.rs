//! A sweep that this node is grading: its sheet, the embeddings that it has fetched, and its docket.

use std::sync::Arc;
use std::time::Duration;

use batches::{Brakes, Followed};
use foldhash::HashMap;
use jobs::{Jobs, Vectors};
use parking_lot::Mutex;
use routing::Snapshot;
use tokio::time::{Instant, sleep};
use upstream::{Fault, Receipt};

use super::docket::{Docket, Hearing};
use super::sheet::{Sheet, Step};
use crate::journal::{Fact, Note};

/// A desk that is dropped is restored from the journal, so this only trades memory for reading.
const IDLE_AFTER: Duration = Duration::from_mins(30);
const MAX_VECTOR_BYTES: usize = 1 << 30;
const BACKOFF: [Duration; 4] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(5), Duration::from_secs(20)];

pub(super) struct Desk {
    pub(super) sheet: Sheet,
    /// Of the summary that goes with the sheet. If the store has another, that commit failed or was someone else's.
    pub(super) revision: u64,
    /// By lane, whether its result has been published without, and with, its calibration.
    pub(super) published: Vec<[bool; 2]>,
    docket: Docket,
    /// Rows that the journal left with answers unmarked.
    unfinished: Vec<usize>,
    vectors: Vectors,
    /// Retries were of no use last time, so they are not waited for again until a call succeeds.
    embedding_is_down: bool,
}

/// By sweep.
#[derive(Clone, Default)]
pub(crate) struct Desks(Arc<Mutex<HashMap<String, (Desk, Instant)>>>);

impl Desks {
    pub(super) fn take(&self, sweep: &str) -> Option<Desk> {
        self.0.lock().remove(sweep).map(|(desk, _)| desk)
    }

    pub(super) fn keep(&self, desk: Desk) {
        self.0.lock().insert(desk.sheet.sweep.id.clone(), (desk, Instant::now()));
    }

    /// A sweep may wait all day for a provider, or be finished by another node.
    pub(crate) async fn clear_idle(self) {
        loop {
            sleep(IDLE_AFTER / 10).await;
            self.0.lock().retain(|_, (_, used)| used.elapsed() < IDLE_AFTER);
        }
    }
}

impl Desk {
    pub(super) fn new(sheet: Sheet, revision: u64) -> Self {
        let published = vec![[false; 2]; sheet.sweep.lanes.len()];
        let (docket, unfinished) = (Docket::default(), sheet.open_rows());
        Self { sheet, revision, published, docket, unfinished, vectors: Vectors::default(), embedding_is_down: false }
    }

    /// Applies new outcomes and verdicts, and adds to `notes` every mark that they make possible.
    pub(super) async fn mark(
        &mut self,
        notes: &mut Vec<Note>,
        jobs: &Arc<Jobs>,
        org: &Arc<str>,
        brakes: &Brakes,
    ) -> Followed {
        let (snapshot, mut rows, mut receipts) =
            (&jobs.snapshot.load_full(), std::mem::take(&mut self.unfinished), Vec::new());
        for Hearing { cell, verdicts, receipts: calls } in self.docket.collect(brakes).await {
            rows.push(cell.row);
            notes.extend(verdicts.into_iter().map(|it| Note(self.sheet.sweep.number(cell), Fact::Judged(it))));
            receipts.extend(calls);
        }
        rows.extend(notes.iter().map(|note| self.sheet.sweep.cell(note.0).row));
        rows.sort_unstable();
        rows.dedup();
        notes.iter().for_each(|note| self.sheet.apply(note));
        for step in [Step::Mark, Step::Compare] {
            for lane in 0..self.sheet.tallies.len() {
                let mut cells = self.sheet.ready(step, lane, &rows);
                let unjudged = cells.extract_if(.., |cell| !self.sheet.referrals(*cell).is_empty());
                unjudged.for_each(|cell| self.docket.add(cell));
                // The first pass finds which vectors are missing.
                for is_last in [false, true] {
                    let mut postponed = Vec::new();
                    for cell in cells {
                        tokio::task::consume_budget().await;
                        match self.sheet.take(step, cell, &self.vectors) {
                            (_, true) if !is_last => postponed.push(cell),
                            (note, _) => {
                                self.sheet.apply(&note);
                                notes.push(note);
                            }
                        }
                    }
                    cells = postponed;
                    if !cells.is_empty() {
                        self.fetch(lane, snapshot, &mut receipts).await;
                    }
                }
            }
        }
        if self.vectors.bytes() > MAX_VECTOR_BYTES {
            self.vectors = Vectors::default();
        }
        while let Some(reason) = brakes.stopped
            && let Some(cell) = self.docket.next_waiting()
        {
            notes.extend(self.sheet.give_up(cell, reason).inspect(|note| self.sheet.apply(note)));
        }
        self.docket.begin(&self.sheet, jobs, org, brakes);
        self.sheet.refresh();
        Followed { receipts, is_behind: !self.docket.is_empty() }
    }

    /// The cost falls to the lane that first needed each text.
    async fn fetch(&mut self, lane: usize, snapshot: &Snapshot, receipts: &mut Vec<Receipt>) {
        let mut meter = |receipt: Receipt| {
            self.sheet.tallies[lane].judge_cost += receipt.cost.unwrap_or_default();
            receipts.push(receipt);
        };
        let mut waits = BACKOFF.iter().filter(|_| !self.embedding_is_down).collect::<Vec<_>>().into_iter();
        self.embedding_is_down = loop {
            match (self.vectors.fetch(snapshot, &mut meter).await, waits.next()) {
                (Err(Fault::RateLimited | Fault::Unavailable | Fault::Timeout), Some(wait)) => sleep(*wait).await,
                (fetched, _) => break fetched.is_err(),
            }
        };
        self.vectors.forget_missing();
    }
}
