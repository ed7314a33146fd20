//! When a lane stopped being the one that gave its earlier answers: it drifted, or its provider changed the model.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use policy::Timestamp;
use routing::Snapshot;
use serde::{Deserialize, Serialize};
use store::{Store, StoreError, Transaction};
use wire::ModelVersion;

use crate::stored::load;

const COLLECTION: &str = "lane_changes";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub drifted_at: Option<Timestamp>,
    /// The one that the provider reported last.
    pub model: Option<ModelVersion>,
}

/// An organization and a lane.
type Key = (Arc<str>, Arc<str>);

pub struct LaneChanges {
    store: Store,
    unsent: Mutex<HashMap<Key, Changes>>,
    /// What this node's calls had reported when it last looked.
    seen: Mutex<HashMap<Arc<str>, ModelVersion>>,
    flushing: tokio::sync::Mutex<()>,
}

impl Changes {
    /// Whether an answer from then, and from that model, still says what the lane would.
    pub fn spare(&self, answered_at: Timestamp, model: Option<ModelVersion>) -> bool {
        self.drifted_at.is_none_or(|drift| answered_at > drift) && (self.model.is_none() || self.model == model)
    }

    fn then(self, later: Self) -> Self {
        Self { drifted_at: self.drifted_at.max(later.drifted_at), model: later.model.or(self.model) }
    }
}

impl LaneChanges {
    pub(crate) fn new(store: Store) -> Self {
        let (unsent, seen, flushing) = Default::default();
        Self { store, unsent, seen, flushing }
    }

    pub fn note(&self, org: &str, lane: &str, changes: Changes) {
        let mut unsent = self.unsent.lock();
        let known = unsent.entry((org.into(), lane.into())).or_default();
        *known = known.then(changes);
    }

    /// As the store has them, so flush first.
    pub async fn get(&self, org: &str, lane: &str) -> Result<Changes, StoreError> {
        Ok(load(&self.store, org, COLLECTION, lane).await?.0)
    }

    pub(crate) async fn flush(&self, snapshot: &Snapshot) -> Result<(), StoreError> {
        let _alone = self.flushing.lock().await;
        for lane in snapshot.lanes.in_use() {
            if let Some(model) = lane.reported_model()
                && self.seen.lock().insert(lane.key.clone(), model) != Some(model)
            {
                let changes = Changes { model: Some(model), ..Changes::default() };
                snapshot.orgs.keys().for_each(|org| self.note(org, &lane.key, changes));
            }
        }
        let unsent = self.unsent.lock().clone();
        for (key, changes) in unsent {
            let (old, expect) = load::<Changes>(&self.store, &key.0, COLLECTION, &key.1).await?;
            let mut transaction = Transaction::new(&key.0);
            if old.then(changes) != old {
                transaction.put(COLLECTION, &key.1, serde_json::json!(old.then(changes)).to_string(), expect, None);
            }
            match self.store.commit(&transaction).await {
                Ok(()) => self.unsent.lock().retain(|known, now| *known != key || *now != changes),
                // It stays unsent, for the next flush.
                Err(StoreError::Conflict { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
