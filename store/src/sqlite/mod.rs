//! The engine for one node: a SQLite file with one writer thread and a few readers.

mod folder;
mod read;
mod sql;
mod write;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{Semaphore, broadcast};

use self::sql::{Sql, failure};
use self::writer::Writer;
use crate::engine::{Engine, Expiring, IdRange, Kind, Place, Queued, RecordTrip, Reply};
use crate::error::{Result, StoreError};
use crate::model::{Health, Lease, LogHead, LogPage, Notice};
use crate::transaction::Transaction;

const READERS: usize = 4;

pub(crate) struct Sqlite {
    dir: PathBuf,
    // Dropped before the writer, which as the last connection folds the WAL into the file.
    idle_readers: Arc<Mutex<Vec<Connection>>>,
    reader_turns: Arc<Semaphore>,
    writer: Option<Writer>,
}

impl Sqlite {
    pub(crate) fn open(dir: &Path, notices: broadcast::Sender<Notice>) -> Result<Self> {
        let lock = folder::lock(dir)?;
        let writer = Writer::start(folder::open_writer(dir)?, lock, notices)?;
        Self::with_readers(dir, READERS, Some(writer))
    }

    pub(crate) fn open_read_only(dir: &Path) -> Result<Self> {
        Self::with_readers(dir, READERS, None)
    }

    fn with_readers(dir: &Path, count: usize, writer: Option<Writer>) -> Result<Self> {
        let readers = (0..count).map(|_| folder::open_reader(dir)).collect::<Result<_>>()?;
        let (idle_readers, reader_turns) = (Arc::new(Mutex::new(readers)), Arc::new(Semaphore::new(count)));
        Ok(Self { dir: dir.into(), idle_readers, reader_turns, writer })
    }

    fn writer(&self) -> Result<&Writer> {
        self.writer.as_ref().ok_or_else(|| StoreError::Refused("the store was opened read-only".into()))
    }

    fn read<T: Send + 'static>(&self, query: impl FnOnce(Sql) -> rusqlite::Result<T> + Send + 'static) -> Reply<'_, T> {
        let stopped = || StoreError::Unavailable("a SQLite reader has stopped".into());
        async move {
            let turn = self.reader_turns.clone().acquire_owned().await.map_err(|_| stopped())?;
            let idle = self.idle_readers.clone();
            let task = tokio::task::spawn_blocking(move || {
                let mut connection = idle.lock().pop().ok_or_else(stopped)?;
                // A savepoint gives the query one consistent view, and also nests inside a snapshot.
                let found = connection.savepoint().and_then(|view| {
                    let found = query(Sql::now(&view))?;
                    view.commit().map(|()| found)
                });
                idle.lock().push(connection);
                drop(turn);
                found.map_err(failure)
            });
            task.await.map_err(|_| stopped())?
        }
        .boxed()
    }
}

impl Engine for Sqlite {
    fn health(&self) -> Health {
        Health { engine: "sqlite", available: self.writer.as_ref().is_none_or(Writer::is_working) }
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn verify(&self) -> Reply<'_, ()> {
        // The format was checked on opening, and the lock keeps it from changing.
        self.read(|sql| sql.last_serial().map(drop))
    }

    fn durable(&self) -> Reply<'_, bool> {
        async { Ok(true) }.boxed()
    }

    fn commit<'a>(&'a self, transaction: &'a Transaction) -> Reply<'a, ()> {
        async { self.writer()?.commit(transaction.clone()).await }.boxed()
    }

    fn lease(&self, queue: Place, duration: u64, limit: usize) -> Reply<'_, Vec<Lease>> {
        async move { self.writer()?.lease(queue, duration, limit).await }.boxed()
    }

    fn records(&self, collection: Place, range: IdRange, limit: usize) -> Reply<'_, RecordTrip> {
        self.read(move |sql| read::records(sql, &collection, &range, limit))
    }

    fn read_log(&self, log: Place, after: u64, limit: usize) -> Reply<'_, Expiring<LogPage>> {
        self.read(move |sql| read::log_page(sql, &log, after, limit))
    }

    fn log_heads(&self, org: String, logs: Vec<String>) -> Reply<'_, Vec<LogHead>> {
        self.read(move |sql| logs.iter().map(|log| read::log_head(sql, &org, log)).collect())
    }

    fn counters(&self, table: Place) -> Reply<'_, Expiring<BTreeMap<String, i128>>> {
        self.read(move |sql| read::counters(sql, &table))
    }

    fn snapshot(&self) -> Result<Option<Arc<dyn Engine>>> {
        let view = Self::with_readers(&self.dir, 1, None)?;
        for reader in view.idle_readers.lock().iter() {
            // The first read of a transaction fixes what it sees.
            reader.execute_batch("BEGIN").and_then(|()| Sql::now(reader).last_serial()).map_err(failure)?;
        }
        Ok(Some(Arc::new(view)))
    }

    fn catalog(&self) -> Reply<'_, Vec<(Kind, Place)>> {
        self.read(read::catalog)
    }

    fn queued_ids(&self, queue: Place) -> Reply<'_, Vec<String>> {
        self.read(move |sql| read::queued_ids(sql, &queue))
    }

    fn queued(&self, queue: Place, id: String) -> Reply<'_, Option<Queued>> {
        self.read(move |sql| read::queued(sql, &queue, &id))
    }
}
