//! An operator's blocks on lanes. Each organization has one record of them, which every node follows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use policy::Timestamp;
use routing::{Block, Blocks, Org, Snapshot};
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Expect, StoreError, Transaction};

use crate::events::VERDICTS_TOPIC;
use crate::scorecards::fallback_event;
use crate::{Event, Jobs, now};

const COLLECTION: &str = "operator";
const RECORD: &str = "blocks";

/// The record. A node that holds a later revision than the store does puts its own back.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Orders {
    revised_at: Timestamp,
    blocks: Blocks,
}

/// By organization.
pub(crate) type HeldOrders = BTreeMap<Arc<str>, Orders>;

impl Jobs {
    /// Blocks a lane for `reason`, or with `None` unblocks it. Success means that the store has acknowledged it.
    pub async fn set_block(
        &self,
        org: &Org,
        lane: &str,
        reason: Option<&str>,
        by: Option<&str>,
    ) -> Result<(), StoreError> {
        let mut held = self.following_blocks.lock().await;
        loop {
            let (Orders { revised_at, mut blocks }, expect) = self.read_orders(org, &mut held).await?;
            if blocks.contains_key(lane) == reason.is_some() {
                return Ok(());
            }
            let at = now().max(revised_at + Duration::from_millis(1));
            let (kind, reason) = match reason {
                Some(reason) => (
                    "lane.blocked",
                    &*blocks.entry(lane.to_owned()).or_insert(Block { at, reason: reason.to_owned() }).reason,
                ),
                None => ("lane.unblocked", blocks.remove(lane).map_or("", |_| "An operator lifted the block.")),
            };
            let event = Event::new(&org.name, kind, at, lane, json!({ "lane_key": lane, "reason": reason, "key": by }));
            let orders = Orders { revised_at: at, blocks };
            let mut transaction = orders.transaction(org, expect);
            self.events.write(&event, &mut transaction);
            match self.store.commit(&transaction).await {
                Ok(()) => {
                    self.events.recorded(&event);
                    self.obey(org, &orders, &mut held);
                    return Ok(());
                }
                Err(StoreError::Conflict { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub(crate) async fn recall_blocks(&self, snapshot: &Snapshot) {
        let held = &mut *self.following_blocks.lock().await;
        *held = self.saved.read(RECORD).unwrap_or_default();
        for (org, orders) in snapshot.orgs.values().filter_map(|org| Some((org, held.get(&org.name)?))) {
            org.blocks.store(Arc::new(orders.blocks.clone()));
        }
    }

    pub(crate) async fn follow_blocks(&self, org: &Org) -> Result<(), StoreError> {
        self.read_orders(org, &mut *self.following_blocks.lock().await).await.map(drop)
    }

    /// Brings this node and the store to the later of their revisions, and gives it with its version in the store.
    async fn read_orders(&self, org: &Org, held: &mut HeldOrders) -> Result<(Orders, Expect), StoreError> {
        loop {
            let unreadable = |_| StoreError::Refused("the stored record of blocked lanes cannot be read".to_owned());
            let (stored, expect): (Orders, _) = match self.store.get(&org.name, COLLECTION, RECORD).await? {
                Some(it) => (serde_json::from_slice(&it.value).map_err(unreadable)?, Expect::Version(it.version)),
                None => (Orders::default(), Expect::Absent),
            };
            let Some(later) = held.get(&org.name).filter(|held| held.revised_at > stored.revised_at) else {
                self.obey(org, &stored, held);
                return Ok((stored, expect));
            };
            match self.store.commit(&later.transaction(org, expect)).await {
                Ok(()) | Err(StoreError::Conflict { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn obey(&self, org: &Org, orders: &Orders, held: &mut HeldOrders) {
        if orders.blocks != **org.blocks.load() {
            let was_passing: Vec<_> =
                org.routes().iter().filter_map(|it| Some((it, it.leader(&it.verdict.load())?.clone()))).collect();
            org.blocks.store(Arc::new(orders.blocks.clone()));
            self.scorecards.review(true);
            for (route, lane) in was_passing {
                let Some(Block { at, reason }) = orders.blocks.get(&*lane.key) else { continue };
                let (cause, why) =
                    (format!("block/{}", route.config.name), format!("Blocked by an operator: {reason}"));
                fallback_event(route, &lane.key, *at, &cause, &why).into_iter().for_each(|it| self.events.raise(it));
            }
        }
        if held.insert(org.name.clone(), orders.clone()).unwrap_or_default() != *orders {
            self.saved.write(RECORD, held);
        }
    }
}

impl Orders {
    fn transaction(&self, org: &Org, expect: Expect) -> Transaction {
        let mut transaction = Transaction::new(&org.name);
        transaction.put(COLLECTION, RECORD, json!(self).to_string(), expect, None).notify(VERDICTS_TOPIC);
        transaction
    }
}
