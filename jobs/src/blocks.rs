//! An operator's blocks on lanes. Each organization has one record of them, which every node follows.

use std::sync::Arc;

use routing::{Block, Blocks, Org};
use serde_json::json;
use store::{Expect, StoreError, Transaction};

use crate::events::VERDICTS_TOPIC;
use crate::scorecards::fallback_event;
use crate::{Event, Jobs, now};

const COLLECTION: &str = "operator";
const RECORD: &str = "blocks";

impl Jobs {
    /// Blocks a lane for `reason`, or with `None` unblocks it. Nothing changes unless the store acknowledges it.
    pub async fn set_block(
        &self,
        org: &Org,
        lane: &str,
        reason: Option<&str>,
        by: Option<&str>,
    ) -> Result<(), StoreError> {
        loop {
            let (mut blocks, expect) = self.stored_blocks(org).await?;
            if blocks.contains_key(lane) == reason.is_some() {
                break;
            }
            let at = now();
            let (kind, reason) = match reason {
                Some(reason) => (
                    "lane.blocked",
                    &*blocks.entry(lane.to_owned()).or_insert(Block { at, reason: reason.to_owned() }).reason,
                ),
                None => ("lane.unblocked", blocks.remove(lane).map_or("", |_| "An operator lifted the block.")),
            };
            let event = Event::new(&org.name, kind, at, lane, json!({ "lane_key": lane, "reason": reason, "key": by }));
            let mut transaction = blocks_transaction(org, &blocks, expect);
            self.events.write(&event, &mut transaction);
            match self.store.commit(&transaction).await {
                Ok(()) => self.events.recorded(&event),
                Err(StoreError::Conflict { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.follow_blocks(org).await
    }

    pub(crate) fn recall_blocks(&self, org: &Org) {
        self.saved.read(&org.name, RECORD).into_iter().for_each(|blocks| org.blocks.store(Arc::new(blocks)));
    }

    pub(crate) async fn follow_blocks(&self, org: &Org) -> Result<(), StoreError> {
        // Or a slow read could put an older record over a newer one.
        let _alone = self.following_blocks.lock().await;
        let ((blocks, expect), held) = (self.stored_blocks(org).await?, org.blocks.load_full());
        if matches!(expect, Expect::Absent) && !blocks.is_empty() {
            return match self.store.commit(&blocks_transaction(org, &blocks, expect)).await {
                Err(StoreError::Conflict { .. }) => Ok(()),
                other => other,
            };
        }
        if blocks == *held {
            return Ok(());
        }
        let was_passing: Vec<_> =
            org.routes().iter().filter_map(|it| Some((it, it.leader(&it.verdict.load())?.clone()))).collect();
        org.blocks.store(Arc::new(blocks.clone()));
        self.scorecards.review(true);
        self.saved.write(&org.name, RECORD, &blocks);
        for (route, lane) in was_passing {
            let Some(Block { at, reason }) = blocks.get(&*lane.key) else { continue };
            let (cause, why) = (format!("block/{}", route.config.name), format!("Blocked by an operator: {reason}"));
            fallback_event(route, &lane.key, *at, &cause, &why).into_iter().for_each(|event| self.events.raise(event));
        }
        Ok(())
    }

    /// The record is never deleted, so if it is missing the store has lost it, and this node's blocks stand.
    async fn stored_blocks(&self, org: &Org) -> Result<(Blocks, Expect), StoreError> {
        let Some(record) = self.store.get(&org.name, COLLECTION, RECORD).await? else {
            return Ok((Blocks::clone(&org.blocks.load()), Expect::Absent));
        };
        let unreadable = |_| StoreError::Refused("the stored record of blocked lanes cannot be read".to_owned());
        Ok((serde_json::from_slice(&record.value).map_err(unreadable)?, Expect::Version(record.version)))
    }
}

fn blocks_transaction(org: &Org, blocks: &Blocks, expect: Expect) -> Transaction {
    let mut transaction = Transaction::new(&org.name);
    transaction.put(COLLECTION, RECORD, json!(blocks).to_string(), expect, None).notify(VERDICTS_TOPIC);
    transaction
}
