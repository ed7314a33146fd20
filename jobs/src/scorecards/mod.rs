//! Scorecards: every node appends its scores to the same logs, follows them, and publishes what they fold into.

mod board;
mod changes;
mod replica;
mod sweeps;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use policy::{Entry, Point, Rules, Standing, Transition};
use routing::{Eval, Snapshot};
use store::{Store, StoreError};
use tokio::sync::Notify;

use crate::metrics::owned;
use crate::saved::{Saved, log_file};
use crate::{Changes, Events, LaneChanges, Metrics, now};
use board::{Board, Followed, logs_of};
pub(crate) use changes::{fallback_event, unseated_by_reload};
use replica::Replica;

/// A changed log is saved to disk this often, and at once when a standing changes.
const SAVE_EVERY: Duration = Duration::from_secs(60);

pub struct Scorecards {
    store: Store,
    events: Arc<Events>,
    lane_changes: Arc<LaneChanges>,
    metrics: Arc<Metrics>,
    saved: Saved,
    /// Never held across an await, and never taken by a worker.
    boards: Mutex<BTreeMap<Arc<str>, Board>>,
    /// Lets one sync run at a time. True while the last one failed, so that the next is a full one.
    behind: tokio::sync::Mutex<bool>,
    /// Lets one save run at a time.
    saving: Mutex<()>,
    /// A snapshot was adopted since the last save, so some saved logs may be retired.
    adopted: AtomicBool,
    /// A standing has changed here, so the fleet should hear of it without waiting for the next sync.
    pub(crate) urgent: Notify,
}

impl Scorecards {
    pub(crate) fn new(
        store: Store,
        events: Arc<Events>,
        lane_changes: Arc<LaneChanges>,
        metrics: Arc<Metrics>,
        saved: Saved,
    ) -> Self {
        let (boards, behind, saving, adopted, urgent) = Default::default();
        Self { store, events, lane_changes, metrics, saved, boards, behind, saving, adopted, urgent }
    }

    /// A score for a log that the config no longer has is dropped.
    pub fn record(&self, org: &str, log: &str, entry: Entry) {
        let Some((transition, dropped)) = self.with_board(org, |board| board.record(log, entry, now())) else { return };
        if dropped {
            self.metrics.dropped.get_or_create(&owned([("what", "score")])).inc();
        }
        if let Some(transition) = transition {
            if !self.store.health().available {
                tracing::warn!(org, log, reason = transition.reason(), "a standing changed while the store is down");
            }
            self.urgent.notify_one();
        }
    }

    /// Publishes an eval's shared scorecards under these rules, and keeps them current.
    pub(crate) fn fold(&self, eval: &Eval, rules: Rules) {
        self.with_board(&eval.config.org, |board| board.fold(&eval.config.id, rules, now()));
    }

    /// What a log's standing would be under other rules.
    pub fn standing(&self, org: &str, log: &str, rules: Rules) -> Standing {
        let standing = |board: &mut Board| Some(board.logs.get(log)?.replica.log.fold(rules).standing(now()));
        self.with_board(org, standing).flatten().unwrap_or_default()
    }

    pub fn history(&self, org: &str, log: &str, rules: Rules, max_points: usize) -> Vec<Point> {
        let history = |board: &mut Board| Some(board.logs.get(log)?.replica.log.history(rules, max_points));
        self.with_board(org, history).flatten().unwrap_or_default()
    }

    pub fn transitions(&self, org: &str, log: &str, rules: Rules) -> Vec<(Point, Transition)> {
        let transitions = |board: &mut Board| Some(board.logs.get(log)?.replica.log.transitions(rules));
        self.with_board(org, transitions).flatten().unwrap_or_default()
    }

    /// Begins to follow the logs that a snapshot needs, from what this node has saved. The next full sync reads them.
    pub(crate) fn follow(&self, snapshot: &Snapshot) {
        let is_first = self.boards.lock().is_empty();
        let lanes = snapshot.lanes.configured();
        for org in snapshot.orgs.values() {
            for log in logs_of(org, lanes) {
                if self.with_board(&org.name, |board| board.logs.contains_key(log.as_str())) != Some(true) {
                    let held = self.saved.read(&log_file(&org.name, &log));
                    let followed = Followed::new(held.map(Replica::from_held).unwrap_or_default());
                    self.boards.lock().entry(org.name.clone()).or_default().logs.insert(log.into(), followed);
                }
            }
            // At start the routes are known to the first read, so that it can raise an event that a crash lost.
            self.with_board(&org.name, |board| is_first.then(|| board.adopt(org, lanes, now())));
        }
    }

    /// Publishes the verdicts into a snapshot from now on, and drops the logs that it does not need.
    pub(crate) fn adopt(&self, snapshot: &Snapshot) {
        self.boards.lock().retain(|name, _| snapshot.orgs.contains_key(name));
        for org in snapshot.orgs.values() {
            self.with_board(&org.name, |board| board.adopt(org, snapshot.lanes.configured(), now()));
        }
        self.adopted.store(true, Relaxed);
    }

    /// With `full`, idle logs are checked too.
    pub(crate) async fn sync(&self, full: bool) -> Result<(), StoreError> {
        let mut behind = self.behind.lock().await;
        let full = std::mem::replace(&mut *behind, true) || full;
        for org in self.orgs() {
            self.sync_org(&org, full).await?;
        }
        *behind = false;
        Ok(())
    }

    /// Publishes what is due, or with `all` everything. No I/O.
    pub(crate) fn review(&self, all: bool) {
        for org in self.orgs() {
            self.with_board(&org, |board| board.review(now(), all));
        }
    }

    pub(crate) fn unsent(&self) -> usize {
        self.boards.lock().values().flat_map(|board| board.logs.values()).map(|it| it.replica.unsent.len()).sum()
    }

    /// Saves the changed logs that are due, or with `all` every changed one, and removes retired ones. It blocks.
    pub(crate) fn save(&self, all: bool) {
        let (_alone, adopted, now) = (self.saving.lock(), self.adopted.swap(false, Relaxed), now());
        let is_due = |it: &Followed| it.changed_at > it.saved_at && (all || now.since(it.saved_at) >= SAVE_EVERY);
        let (mut followed, mut due) = (BTreeSet::new(), Vec::new());
        for (org, board) in self.boards.lock().iter() {
            followed.extend(board.logs.keys().filter(|_| adopted).map(|log| log_file(org, log)));
            due.extend(board.logs.iter().filter(|(_, it)| is_due(it)).map(|(log, _)| (org.clone(), log.clone())));
        }
        for (org, log) in due {
            if let Some(Some(held)) = self.with_board(&org, |board| board.logs.get_mut(&log).map(|it| it.hold(now))) {
                self.saved.write(&log_file(&org, &log), &held);
            }
        }
        if adopted {
            self.saved.keep_only_logs(&followed);
        }
    }

    fn orgs(&self) -> Vec<Arc<str>> {
        self.boards.lock().keys().cloned().collect()
    }

    fn with_board<T>(&self, org: &str, work: impl FnOnce(&mut Board) -> T) -> Option<T> {
        let mut boards = self.boards.lock();
        let board = boards.get_mut(org)?;
        let result = work(board);
        board.events.drain(..).for_each(|event| self.events.raise(event));
        for (lane, at) in board.drifts.drain(..) {
            self.lane_changes.note(org, &lane, Changes { drifted_at: Some(at), ..Changes::default() });
        }
        Some(result)
    }
}
