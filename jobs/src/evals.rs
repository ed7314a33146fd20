//! Evals made through the API. Every node follows their index, and puts them in its snapshot beside the config's.

use std::collections::BTreeSet;
use std::sync::Arc;

use config::EvalDefinition;
use routing::Snapshot;
use store::{Expect, StoreError, Transaction};

use crate::Jobs;
use crate::events::VERDICTS_TOPIC;

const COLLECTION: &str = "evals";
const INDEX: &str = "index";
pub const MAX_STORED_EVALS: usize = 1000;

impl Jobs {
    /// Says whether there was room for it. An eval never changes once it is stored.
    pub async fn store_eval(&self, eval: &config::Eval) -> Result<bool, StoreError> {
        let definition = serde_json::to_vec(&eval.definition()).unwrap_or_default();
        self.change_evals(&eval.org, |ids, transaction| {
            transaction.put(COLLECTION, &eval.id, definition.clone(), Expect::Any, None);
            ids.len() < MAX_STORED_EVALS && ids.insert(eval.id.to_string())
        })
        .await
    }

    /// Says whether it was a stored one.
    pub async fn delete_eval(&self, org: &str, id: &str) -> Result<bool, StoreError> {
        self.change_evals(org, |ids, transaction| {
            transaction.delete(COLLECTION, id, Expect::Any);
            ids.remove(id)
        })
        .await
    }

    /// Catches up with evals that any node has stored or deleted.
    pub async fn follow_evals(&self) -> Result<(), StoreError> {
        // The first look is without the lock, so that a slow store does not hold up a reload.
        if self.with_stored_evals(&self.snapshot.load_full()).await?.is_some() {
            let _alone = self.adopting.lock().await;
            if let Some(snapshot) = self.with_stored_evals(&self.snapshot.load_full()).await? {
                self.replace_snapshot(Arc::new(snapshot)).await;
            }
        }
        Ok(())
    }

    /// `None` if the snapshot has just the stored ones already.
    async fn with_stored_evals(&self, snapshot: &Snapshot) -> Result<Option<Snapshot>, StoreError> {
        let mut stored = Vec::new();
        for org in snapshot.orgs.values() {
            for id in self.eval_ids(&org.name).await?.0 {
                if let Some(known) = org.evals.get(&*id) {
                    stored.push(known.config.clone());
                } else if let Some(record) = self.store.get(&org.name, COLLECTION, &id).await? {
                    let definition = serde_json::from_slice::<EvalDefinition>(&record.value).ok();
                    stored.extend(definition.and_then(|it| it.compile(&id, org.name.clone()).ok()).map(Arc::new));
                }
            }
        }
        Ok(snapshot.with_stored_evals(stored))
    }

    async fn change_evals(
        &self,
        org: &str,
        change: impl Fn(&mut BTreeSet<String>, &mut Transaction) -> bool,
    ) -> Result<bool, StoreError> {
        loop {
            let ((mut ids, expect), mut transaction) = (self.eval_ids(org).await?, Transaction::new(org));
            if !change(&mut ids, &mut transaction) {
                return Ok(false);
            }
            transaction.put(COLLECTION, INDEX, serde_json::json!(ids).to_string(), expect, None).notify(VERDICTS_TOPIC);
            match self.store.commit(&transaction).await {
                Err(StoreError::Conflict { .. }) => {}
                committed => return committed.and(self.follow_evals().await).map(|()| true),
            }
        }
    }

    async fn eval_ids(&self, org: &str) -> Result<(BTreeSet<String>, Expect), StoreError> {
        crate::stored::load(&self.store, org, COLLECTION, INDEX).await
    }
}
