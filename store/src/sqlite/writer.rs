//! The one thread that writes. Whatever queues up during one sync to disk shares the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, oneshot};

use super::folder::Lock;
use super::sql::{Sql, failure};
use super::write::{self, Outcome};
use crate::engine::Place;
use crate::error::{Result, StoreError};
use crate::model::{Lease, Notice};
use crate::thread::Joined;
use crate::transaction::{Action, Transaction};

/// Further callers wait their turn.
const QUEUED_JOBS: usize = 256;
const SWEEP_EVERY: Duration = Duration::from_secs(1);

pub(super) struct Writer {
    // Fields drop in order: closing the channel ends the thread, and only then is the folder unlocked.
    jobs: mpsc::Sender<Job>,
    _thread: Joined,
    _lock: Lock,
    room: Arc<Semaphore>,
    working: Arc<AtomicBool>,
    notices: broadcast::Sender<Notice>,
}

struct Job {
    /// Makes the changes, and returns what to do once they are on disk.
    change: Box<dyn FnOnce(Sql) -> rusqlite::Result<Acknowledge> + Send>,
    /// Told once the job's group is on disk, or has failed.
    synced: oneshot::Sender<Result<()>>,
    room: OwnedSemaphorePermit,
}

type Acknowledge = Box<dyn FnOnce()>;

impl Writer {
    pub(super) fn start(connection: Connection, lock: Lock, notices: broadcast::Sender<Notice>) -> Result<Self> {
        let (jobs, inbox) = mpsc::channel();
        let working = Arc::new(AtomicBool::new(true));
        let flag = working.clone();
        let thread = Joined::spawn("store-sqlite", move || run(connection, &inbox, &flag))?;
        Ok(Self { jobs, _thread: thread, _lock: lock, room: Arc::new(Semaphore::new(QUEUED_JOBS)), working, notices })
    }

    pub(super) fn is_working(&self) -> bool {
        self.working.load(Ordering::Relaxed)
    }

    pub(super) async fn commit(&self, transaction: Transaction) -> Result<()> {
        let (notices, sent) = (self.notices.clone(), transaction.clone());
        let announce = move |outcome| match outcome {
            Outcome::Conflict { write } => Err(StoreError::Conflict { write }),
            Outcome::AppliedBefore => Ok(()),
            Outcome::Applied => {
                for write in transaction.writes.iter().filter(|write| matches!(write.action, Action::Notify)) {
                    let _ =
                        notices.send(Notice::Changed { org: transaction.org.to_string(), topic: write.name.clone() });
                }
                Ok(())
            }
        };
        self.submit(move |sql| write::commit(sql, &sent), announce).await
    }

    pub(super) async fn lease(&self, queue: Place, duration: u64, limit: usize) -> Result<Vec<Lease>> {
        self.submit(move |sql| write::lease(sql, &queue, duration, limit), Ok).await
    }

    /// Both closures run on the writer's thread, even if the caller has stopped waiting.
    async fn submit<C: 'static, T: Send + 'static>(
        &self,
        change: impl FnOnce(Sql) -> rusqlite::Result<C> + Send + 'static,
        once_on_disk: impl FnOnce(C) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let stopped = || StoreError::Unavailable("the SQLite writer has stopped".into());
        let room = self.room.clone().acquire_owned().await.map_err(|_| stopped())?;
        let (synced, sync_result) = oneshot::channel();
        let (answer, answered) = oneshot::channel();
        let change = Box::new(move |sql: Sql| {
            let changed = change(sql)?;
            Ok(Box::new(move || drop(answer.send(once_on_disk(changed)))) as Acknowledge)
        });
        self.jobs.send(Job { change, synced, room }).map_err(|_| stopped())?;
        sync_result.await.map_err(|_| stopped())??;
        answered.await.map_err(|_| stopped())?
    }
}

fn run(mut connection: Connection, inbox: &mpsc::Receiver<Job>, working: &AtomicBool) {
    let mut next_sweep = Instant::now();
    loop {
        match inbox.recv_timeout(next_sweep.saturating_duration_since(Instant::now())) {
            Ok(job) => write_group(&mut connection, std::iter::once(job).chain(inbox.try_iter()).collect(), working),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        // A sweep that fails is tried again; the writes that fail for the same cause report it.
        if Instant::now() >= next_sweep && !atomically(&mut connection, write::sweep).unwrap_or(false) {
            next_sweep = Instant::now() + SWEEP_EVERY;
        }
    }
}

fn write_group(connection: &mut Connection, jobs: Vec<Job>, working: &AtomicBool) {
    let (changes, waiting): (Vec<_>, Vec<_>) = jobs.into_iter().map(|job| (job.change, (job.synced, job.room))).unzip();
    let rows_before = connection.total_changes();
    let result = atomically(connection, |sql| changes.into_iter().map(|change| change(sql)).collect())
        .map(|acknowledgements: Vec<Acknowledge>| acknowledgements.into_iter().for_each(|acknowledge| acknowledge()));
    match &result {
        Err(error) if working.swap(false, Ordering::Relaxed) => tracing::error!(%error, "the store cannot write"),
        // A group that changed nothing, such as a poll of an empty queue, says nothing about the disk.
        Ok(()) if connection.total_changes() > rows_before && !working.swap(true, Ordering::Relaxed) => {
            tracing::info!("the store can write again");
        }
        _ => {}
    }
    for (synced, _room) in waiting {
        let _ = synced.send(result.clone());
    }
}

fn atomically<T>(connection: &mut Connection, change: impl FnOnce(Sql) -> rusqlite::Result<T>) -> Result<T> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failure)?;
    let changed = change(Sql::now(&transaction)).map_err(failure)?;
    transaction.commit().map_err(failure)?;
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::super::folder;
    use super::*;
    use crate::Expect;

    #[tokio::test]
    async fn a_full_disk_is_named_and_the_same_transaction_succeeds_once_there_is_room() {
        let dir = tempfile::tempdir().unwrap();
        let lock = folder::lock(dir.path()).unwrap();
        let writer = Writer::start(folder::open_writer(dir.path()).unwrap(), lock, broadcast::Sender::new(1)).unwrap();
        let allow_pages = |pages: u32| {
            writer.submit(move |sql| sql.one(&format!("PRAGMA max_page_count = {pages}"), (), |_| Ok(())), Ok)
        };
        let mut transaction = Transaction::new("org");
        transaction.put("c", "id", vec![0; 1 << 20], Expect::Absent, None);

        allow_pages(50).await.unwrap();
        let error = writer.commit(transaction.clone()).await.unwrap_err();
        assert_eq!(error, StoreError::Unavailable("the disk that holds the store's folder is full".into()));
        allow_pages(5000).await.unwrap();
        assert!(!writer.is_working());
        writer.commit(transaction).await.unwrap();
        assert!(writer.is_working());
    }
}
