//! Keeps the replicas and the stored logs alike: reads what others appended, then appends this node's scores.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use policy::{Entry, Log, Scorecard, Timestamp};
use serde::Serialize;
use store::{Expect, LogPage, StoreError, Transaction};

use super::Scorecards;
use super::board::Board;
use super::replica::{Cursor, Stretch};
use crate::now;

const CHECKPOINTS: &str = "checkpoints";
const REPAIRS: &str = "repairs";
/// Far longer than it takes any node to get from reading a log to appending to it.
const REPAIR_CLAIM: Duration = Duration::from_secs(60);
/// Each conflict means that another node got there first. What is left after this many waits for the next sync.
const MAX_CONFLICTS: usize = 3;
/// Logs are trimmed to a multiple of this, so that nodes that trim at once write the same checkpoint.
const TRIM_STEP: u64 = 1000;
/// The log of a lane that was retired goes away after this long.
pub(super) const RETENTION: Duration = Duration::from_hours(400 * 24);
/// A log that changed this recently is polled at every sync, and the rest only at a full one.
const ACTIVE_FOR: Duration = Duration::from_secs(60);
/// Keeps a transaction well under the store's limits, with room for one log being restored whole.
const MAX_ENTRIES_PER_COMMIT: usize = 5000;

impl Scorecards {
    pub(super) async fn sync_org(&self, org: &str, full: bool) -> Result<(), StoreError> {
        if full || self.store.is_shared() {
            self.pull_changed(org, full).await?;
        }
        let mut conflicts = 0;
        while let Some((transaction, logs)) = self.with_board(org, |board| outgoing(org, board)).flatten() {
            // An unknown outcome needs no resend of this transaction: the next pull shows which entries arrived.
            let committed = self.store.commit(&transaction).await;
            if !matches!(committed, Ok(()) | Err(StoreError::Conflict { .. })) {
                return committed;
            }
            let mut more = false;
            for (log, complete) in logs {
                self.pull(org, &log).await?;
                more |= !complete;
            }
            conflicts += usize::from(committed.is_err());
            if committed.is_ok() && !more || conflicts == MAX_CONFLICTS {
                break;
            }
        }
        Ok(())
    }

    async fn pull_changed(&self, org: &str, full: bool) -> Result<(), StoreError> {
        let polled = |changed_at: Timestamp| full || now().since(changed_at) < ACTIVE_FOR;
        let logs = self.with_board(org, |board| {
            let logs = board.logs.iter().filter(|(_, followed)| polled(followed.changed_at));
            logs.map(|(log, followed)| (log.clone(), followed.replica.cursor)).unzip()
        });
        let (logs, cursors): (Vec<Arc<str>>, Vec<Cursor>) = logs.unwrap_or_default();
        let heads = self.store.log_heads(org, &logs).await?;
        for ((log, cursor), head) in logs.iter().zip(cursors).zip(heads) {
            if (head.epoch, head.last) != (cursor.epoch, cursor.last) {
                self.pull(org, log).await?;
            }
        }
        Ok(())
    }

    async fn pull(&self, org: &str, log: &str) -> Result<(), StoreError> {
        let cursor = self.with_board(org, |board| Some(board.logs.get(log)?.replica.cursor)).flatten();
        let Some(cursor) = cursor else { return Ok(()) };
        if cursor.epoch != 0 {
            let stretch = parse(self.store.read_log(org, log, cursor.last.saturating_sub(1), usize::MAX).await?);
            let continued = self.with_board(org, |board| {
                let continues = board.logs.get(log).is_some_and(|followed| followed.replica.is_continued_by(&stretch));
                continues.then(|| board.confirm(log, stretch, None, now()))
            });
            if continued.flatten().is_some() {
                return Ok(());
            }
        }
        let (whole, checkpoint) = self.read_whole(org, log).await?;
        if whole.epoch == 0 {
            // The store has no such log. What this node holds stays, and its next append restores it.
            self.with_board(org, |board| board.logs.get_mut(log).map(|it| it.replica.cursor = Cursor::default()));
            return Ok(());
        }
        self.with_board(org, |board| board.confirm(log, whole, Some(checkpoint), now()));
        Ok(())
    }

    async fn read_whole(&self, org: &str, log: &str) -> Result<(Stretch, Option<Scorecard>), StoreError> {
        loop {
            let whole = parse(self.store.read_log(org, log, 0, usize::MAX).await?);
            let record = self.store.get(org, CHECKPOINTS, &checkpoint_id(log, whole.first.saturating_sub(1))).await?;
            // A missing checkpoint may have been replaced by another node's trim since the log was read.
            if record.is_some() || self.store.read_log(org, log, 0, 1).await?.first == whole.first {
                return Ok((whole, record.and_then(|record| serde_json::from_slice(&record.value).ok())));
            }
        }
    }
}

/// A transaction, and for each log in it whether all that it had to send is included.
type Outgoing = (Transaction, Vec<(Arc<str>, bool)>);

fn outgoing(org: &str, board: &Board) -> Option<Outgoing> {
    let (mut transaction, mut logs, mut room) = (Transaction::new(org), Vec::new(), MAX_ENTRIES_PER_COMMIT);
    // A log that a reload is still adding has no rules yet to be trimmed by.
    for (log, followed) in board.logs.iter().filter(|(_, followed)| followed.reader.is_some()) {
        let replica = &followed.replica;
        let Cursor { epoch, first, last, .. } = replica.cursor;
        let restored = replica.log.iter().filter(|_| epoch == 0);
        let mut entries: Vec<Bytes> = restored.map(json).collect();
        if entries.is_empty() && replica.unsent.is_empty() {
            continue;
        }
        if room == 0 {
            logs.push((log.clone(), false));
            break;
        }
        logs.push((log.clone(), replica.unsent.len() <= room));
        entries.extend(replica.unsent.iter().take(room).map(json));
        room = room.saturating_sub(entries.len());
        // With epoch 0, this creates or restores the log, and only one node's attempt succeeds.
        transaction.append(log, entries, Some(epoch)).expire_log(log, RETENTION);
        if let Some(lost) = replica.next_lost() {
            // Of the nodes that hold it, one succeeds. Copies would crowd the log, and outlive the original's id.
            transaction.put(REPAIRS, &format!("{log}/{epoch}/{}", lost.id), "", Expect::Absent, Some(REPAIR_CLAIM));
        }
        // Idle logs are seldom polled, so other nodes are also told when one has begun.
        if epoch == 0 || replica.is_unsent(followed.news) {
            transaction.notify(crate::events::VERDICTS_TOPIC);
        }

        let through = last.saturating_sub(Log::CAPACITY as u64) / TRIM_STEP * TRIM_STEP;
        if epoch == 0 {
            match replica.log.checkpoint() {
                Some(checkpoint) => {
                    transaction.put(CHECKPOINTS, &checkpoint_id(log, 0), json(checkpoint), Expect::Any, None)
                }
                None => transaction.delete(CHECKPOINTS, &checkpoint_id(log, 0), Expect::Any),
            };
        } else if through >= first {
            transaction.delete(CHECKPOINTS, &checkpoint_id(log, first.saturating_sub(1)), Expect::Any);
            if let Some(rules) = board.lead(log) {
                let checkpoint = json(&replica.checkpoint_through(through, rules));
                transaction.put(CHECKPOINTS, &checkpoint_id(log, through), checkpoint, Expect::Any, None);
            }
            transaction.trim(log, through);
        }
    }
    (!logs.is_empty()).then_some((transaction, logs))
}

fn checkpoint_id(log: &str, through: u64) -> String {
    format!("{log}/{through}")
}

pub(super) fn json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).unwrap_or_default().into()
}

fn parse(page: LogPage) -> Stretch {
    let entries = page.entries.into_iter().map(|(seq, json)| (seq, serde_json::from_slice::<Entry>(&json).ok()));
    Stretch { epoch: page.epoch, first: page.first, entries: entries.collect() }
}
