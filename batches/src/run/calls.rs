//! Executing one item as ordinary calls: to each of its lanes in turn, until one answers.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use jobs::{Charge, Purpose};
use routing::{Mirror, Refusal};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep};
use upstream::{Call, Failure, Fault, Lane, Receipt, Whole};
use wire::batch::InputLine;

use super::MAX_UNSAVED;
use super::driver::{Run, Stop};
use super::pace::Slot;
use super::saver::Finished;
use crate::ItemResult;
use crate::router::{Choice, refusal_code};
use crate::survey::Pick;

/// The waits before an item's second and third attempt on one lane.
const BACKOFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// A larger item counts as several unsaved calls, which bounds the memory that they hold.
const BYTES_PER_CALL: usize = 128 << 10;
/// The item itself, a challenger, and the reference of each of two mirrors.
const CALLS_PER_SAMPLE: usize = 4;
const YIELD_FOR: Duration = Duration::from_millis(100);

pub(super) struct Item {
    pub(super) index: u32,
    pub(super) line: InputLine,
    pub(super) pick: Option<Pick>,
    /// Lanes that have had their chance. At least one of its lanes has not.
    pub(super) spent: Vec<Arc<str>>,
    pub(super) attempts: u32,
}

struct Attempts<'a> {
    run: &'a Run,
    item: &'a Item,
    count: u32,
    spent: Vec<Arc<str>>,
    finished: Finished,
}

/// Leave to make one call.
struct Turn<'a> {
    choice: Choice<'a>,
    lane: Arc<Lane>,
    slot: Slot,
    unsaved: OwnedSemaphorePermit,
}

/// There is no result if the run halts first, but what was spent is still in what comes back.
pub(super) async fn execute(run: &Run, item: Item) -> Finished {
    let (count, spent) = (item.attempts, item.spent.clone());
    let mut attempts = Attempts { run, item: &item, count, spent, finished: Finished::default() };
    run.abandoned.run_until_cancelled(attempts.until_done()).await;
    attempts.finished
}

impl<'a> Attempts<'a> {
    async fn until_done(&mut self) -> Option<()> {
        let (run, mut strikes, mut last_failure) = (self.run, 0, None);
        loop {
            let Turn { choice, lane, slot, unsaved } = match run.halted.run_until_cancelled(self.next_turn()).await? {
                Ok(Some(turn)) => turn,
                Ok(None) => {
                    self.finished.result = last_failure;
                    return Some(());
                }
                Err(refusal) => {
                    let Item { index, line, .. } = self.item;
                    let result =
                        ItemResult::failed(*index, line.custom_id.clone(), refusal_code(&refusal), refusal.to_string());
                    self.finished.result = Some(ItemResult { attempts: self.count, ..result });
                    return Some(());
                }
            };
            if run.router.sponsor().is_some_and(|route| route.is_over_shadow_budget()) {
                run.halt(Stop::OverShadowBudget);
                return None;
            }
            let failure = match self.call(&choice, &lane).await {
                Ok(answer) => {
                    slot.answered(Instant::now());
                    self.finished.result = Some(self.result(&choice, &lane, 200, answer.body));
                    self.finished.unsaved = Some(unsaved);
                    self.mirror(&choice).await;
                    return Some(());
                }
                Err(failure) => failure,
            };
            drop(unsaved);
            if !slot.failed(&failure, Instant::now()) {
                continue;
            }
            last_failure = Some(self.result(&choice, &lane, failure.status.as_u16(), failure.body.clone()));
            let may_pass = matches!(failure.fault, Fault::Unavailable | Fault::Timeout | Fault::Overloaded);
            if let Some(wait) = BACKOFF.get(strikes).filter(|_| may_pass) {
                strikes += 1;
                run.halted.run_until_cancelled(sleep(*wait)).await?;
                continue;
            }
            strikes = 0;
            self.spent.push(lane.key.clone());
            // As with chat: a request that one lane rejects is either wrong, or needs the app's own model.
            if failure.fault == Fault::Rejected {
                self.spent.extend(choice.lanes.iter().rev().skip(1).map(|lane| lane.key.clone()));
            }
            if choice.lanes.iter().all(|lane| self.spent.contains(&lane.key)) {
                self.finished.result = last_failure;
                self.mirror(&choice).await;
                return Some(());
            }
        }
    }

    async fn choose(&self) -> Result<Option<(Choice<'a>, Arc<Lane>)>, Refusal> {
        let choice = self.run.router.choose(self.item.index, &self.item.line.request).await?;
        let lane = choice.lanes.iter().find(|lane| !self.spent.contains(&lane.key)).cloned();
        Ok(lane.map(|lane| (choice, lane)))
    }

    /// The gate is asked again after the wait, so that a lane which has drifted meanwhile gets nothing.
    async fn next_turn(&mut self) -> Result<Option<Turn<'a>>, Refusal> {
        let (runner, buffers) = (&self.run.batches.runner, &self.run.batches.jobs.buffers);
        let calls = if self.item.pick.is_some() { CALLS_PER_SAMPLE } else { 1 };
        let weight = calls.max(self.item.line.request.size() / BYTES_PER_CALL).min(MAX_UNSAVED) as u32;
        let mut chosen = self.choose().await?;
        while let Some((choice, awaited)) = chosen {
            let (pace, deadline) = (runner.paces.of(&awaited), self.run.batch.deadline());
            let has_next = choice.lanes.iter().any(|lane| lane.key != awaited.key && !self.spent.contains(&lane.key));
            let slot = tokio::select! {
                // A lane that is between pauses is tried, which is how it comes back.
                biased;
                slot = pace.clone().enter(&awaited) => slot,
                () = pace.stalled(|| deadline.since(jobs::now())), if has_next => {
                    self.spent.push(awaited.key.clone());
                    chosen = self.choose().await?;
                    continue;
                }
            };
            while buffers.is_half_full() {
                sleep(YIELD_FOR).await;
            }
            let Ok(unsaved) = runner.unsaved.clone().acquire_many_owned(weight).await else { break };
            chosen = self.choose().await?;
            if let Some((choice, lane)) = chosen.take_if(|(_, lane)| lane.key == awaited.key) {
                return Ok(Some(Turn { choice, lane, slot, unsaved }));
            }
        }
        Ok(None)
    }

    async fn call(&mut self, choice: &Choice<'_>, lane: &Arc<Lane>) -> Result<Whole, Box<Failure>> {
        let (request, buffers) = (&self.item.line.request, &self.run.batches.jobs.buffers);
        let call = Call { request, headers: &HeaderMap::new(), keep_answer: self.item.pick.is_some(), buffers };
        let (route, sponsor) = (self.run.router.sponsor(), self.run.batch.terms.sponsor.as_ref());
        let _held = route.as_ref().zip(sponsor).map(|(route, sponsor)| route.hold_shadow_budget(sponsor.cost_per_call));
        let meter = |receipt: Receipt| {
            route.iter().for_each(|route| route.shadow_spend.charge(receipt.cost.unwrap_or_default()));
            self.finished.charges.push(Charge {
                account: choice.account.clone(),
                purpose: Purpose::Production,
                receipt,
            });
        };
        self.count += 1;
        upstream::call_for_batch(lane, call, meter).await
    }

    fn result(&self, choice: &Choice<'_>, lane: &Arc<Lane>, status: u16, body: Bytes) -> ItemResult {
        let (Item { index, line, .. }, charges) = (self.item, &self.finished.charges);
        ItemResult {
            index: *index,
            custom_id: line.custom_id.clone(),
            lane: Some((lane.key.clone(), choice.account.promise.gate(lane))),
            response: Ok((status, body)),
            attempts: self.count,
            latency: charges.last().map(|charge| charge.receipt.latency),
            cost: charges.iter().map(|charge| charge.receipt.cost).sum(),
            reused: None,
        }
    }

    async fn mirror(&mut self, choice: &Choice<'_>) {
        let Some(pick) = self.item.pick.as_ref().filter(|_| choice.may_mirror && self.run.stop().is_none()) else {
            return;
        };
        let by_route = choice.account.route.clone().filter(|_| pick.by_route);
        let as_asked = choice.asked.as_ref().map(|(mirror, _)| mirror.clone());
        let as_asked =
            as_asked.filter(|mirror| pick.as_asked && by_route.as_ref().is_none_or(|it| !mirror.is_covered_by(it)));
        let mirrors = by_route.map(Mirror::Route).into_iter().chain(as_asked).collect();
        // The same after a crash, so that an item which is run again is scored once.
        let score_id = policy::scramble(self.run.batch.seed.wrapping_add(self.item.index.into()));
        let (jobs, request) = (&self.run.batches.jobs, &self.item.line.request);
        jobs.grade_item(&choice.account, request, mirrors, score_id, &mut self.finished.charges).await;
    }
}
