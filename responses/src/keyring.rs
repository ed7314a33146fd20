//! The keys that seal ids. A fleet usually has one; a node that starts without the store makes another.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use config::DEFAULT_ORG;
use foldhash::HashMap;
use parking_lot::Mutex;
use store::{Expect, Notice, Page, Store, Transaction};
use wire::responses::SealKey;

use crate::Result;

const KEYS: &str = "seal_keys";
const RETRY_AFTER: Duration = Duration::from_secs(1);

pub(crate) struct Keyring {
    store: Store,
    pub(crate) current: Arc<SealKey>,
    /// By id, each with its secret.
    known: Mutex<HashMap<u32, (Arc<SealKey>, Bytes)>>,
    is_stored: bool,
}

impl Keyring {
    pub(crate) async fn open(store: Store) -> Result<Self> {
        let first = async {
            store.health().available.then_some(())?;
            let record = store.list(DEFAULT_ORG, KEYS, Page { limit: 1, ..Page::default() }).await.ok()?.pop()?;
            Some((record.id.parse().ok()?, record.value))
        };
        let stored = first.await;
        let is_stored = stored.is_some();
        let (id, secret) = match stored {
            Some(stored) => stored,
            None => (fastrand::u32(..), Bytes::from(crate::secret::<32>()?.to_vec())),
        };
        let current = Arc::new(SealKey::new(id, &secret));
        let known = Mutex::new(HashMap::from_iter([(id, (current.clone(), secret))]));
        let mut keyring = Self { store, current, known, is_stored };
        // Before any id is sealed with it, where that is possible.
        if !is_stored && keyring.store.health().available {
            keyring.is_stored = keyring.publish().await.is_ok();
        }
        Ok(keyring)
    }

    pub(crate) async fn get(&self, id: u32) -> Result<Option<Arc<SealKey>>> {
        if let Some((key, _)) = self.known.lock().get(&id) {
            return Ok(Some(key.clone()));
        }
        let Some(record) = self.store.get(DEFAULT_ORG, KEYS, &id.to_string()).await? else { return Ok(None) };
        let key = Arc::new(SealKey::new(id, &record.value));
        self.known.lock().insert(id, (key.clone(), record.value));
        Ok(Some(key))
    }

    /// Again after each reconnection, since Redis may have come back empty.
    pub(crate) async fn keep_published(&self) {
        let (mut notices, mut is_stored) = (self.store.notices(), self.is_stored);
        loop {
            while !is_stored && self.publish().await.is_err() {
                tokio::time::sleep(RETRY_AFTER).await;
            }
            is_stored = matches!(notices.recv().await, Ok(Notice::Changed { .. }));
        }
    }

    async fn publish(&self) -> Result<()> {
        let mut transaction = Transaction::new(DEFAULT_ORG);
        for (id, (_, secret)) in &*self.known.lock() {
            transaction.put(KEYS, &id.to_string(), secret.clone(), Expect::Any, None);
        }
        Ok(self.store.commit(&transaction).await?)
    }
}
