//! Writes that requests leave for the store, so that no answer waits for it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use store::{Expect, Store, StoreError, Transaction};
use tokio::sync::Notify;

/// Past this, no more responses are promised to be kept.
const MAX_BYTES: usize = 64 << 20;
/// What a write holds besides its value.
const OVERHEAD_BYTES: usize = 256;
const WRITES_AT_ONCE: usize = 256;
const BYTES_AT_ONCE: usize = 16 << 20;
const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Outbox {
    /// With their size.
    waiting: Mutex<(VecDeque<Write>, usize)>,
    arrived: Notify,
    sending: tokio::sync::Mutex<()>,
}

pub(crate) struct Write {
    pub(crate) org: Arc<str>,
    /// A collection, or a queue.
    pub(crate) place: &'static str,
    pub(crate) id: String,
    pub(crate) value: Bytes,
    /// How long a record is kept. `None` for a piece of work.
    pub(crate) ttl: Option<Duration>,
}

impl Outbox {
    pub(crate) fn add(&self, write: Write) {
        let (writes, bytes) = &mut *self.waiting.lock();
        *bytes += write.size();
        writes.push_back(write);
        self.arrived.notify_one();
    }

    pub(crate) fn has_room(&self) -> bool {
        self.waiting.lock().1 < MAX_BYTES
    }

    pub(crate) fn find(&self, org: &str, id: &str) -> Option<Bytes> {
        self.waiting.lock().0.iter().rfind(|write| write.id == id && *write.org == *org).map(|it| it.value.clone())
    }

    pub(crate) async fn keep_sending(&self, store: &Store) {
        loop {
            self.arrived.notified().await;
            // The store logs its own outages.
            while self.send(store).await.is_err() {
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }

    pub(crate) async fn send(&self, store: &Store) -> Result<(), StoreError> {
        let _alone = self.sending.lock().await;
        while let Some((transaction, count)) = self.next_transaction() {
            store.commit(&transaction).await?;
            let (writes, bytes) = &mut *self.waiting.lock();
            *bytes -= writes.drain(..count).map(|write| write.size()).sum::<usize>();
        }
        Ok(())
    }

    /// The oldest writes of one organization, and how many they are.
    fn next_transaction(&self) -> Option<(Transaction, usize)> {
        let (writes, _) = &*self.waiting.lock();
        let org = &writes.front()?.org;
        let (mut transaction, mut count, mut bytes) = (Transaction::new(org), 0, 0);
        while let Some(write) = writes.get(count).filter(|it| it.org == *org)
            && count < WRITES_AT_ONCE
            && bytes < BYTES_AT_ONCE
        {
            match write.ttl {
                Some(ttl) => transaction.put(write.place, &write.id, write.value.clone(), Expect::Any, Some(ttl)),
                None => {
                    transaction.enqueue(write.place, &write.id, write.value.clone(), Duration::ZERO).notify(write.place)
                }
            };
            (count, bytes) = (count + 1, bytes + write.size());
        }
        Some((transaction, count))
    }
}

impl Write {
    fn size(&self) -> usize {
        self.value.len() + OVERHEAD_BYTES
    }
}
