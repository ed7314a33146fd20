//! How far a batch has come and what it has cost. Only the holder of its lease writes this.

use std::collections::BTreeMap;
use std::sync::Arc;

use jobs::Bill;
use policy::{Money, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::results::Side;
use crate::run::{OpenUnit, Stop};

/// Its record also owns the batch's copy of its input.
pub(crate) const PROGRESS: &str = "batch_progress";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub completed: u32,
    pub failed: u32,
    /// Completed items, including those that providers have finished but not yet handed over.
    pub(crate) reported: u32,
    /// Of the items themselves, not of their mirrors.
    pub usage: Usage,
    pub lanes: BTreeMap<Arc<str>, LaneTally>,
    pub(crate) eval_gate: Option<Value>,
    /// What goes into the ledger at the end.
    pub(crate) bill: Bill,
    pub(crate) parts: u64,
    pub(crate) output_bytes: u64,
    pub(crate) error_bytes: u64,
    /// Every item has a result or is at a provider.
    pub(crate) all_sent: bool,
    pub(crate) over_budget: bool,
    pub(crate) follower_is_behind: bool,
    /// Why some items were failed without being run.
    pub(crate) cut_short: Option<Stop>,
    /// How many units have been planned for providers' own batch APIs.
    pub(crate) units: u32,
    pub(crate) open_units: Vec<OpenUnit>,
    /// Rounds in which a provider's queue had no room. Each halves the size of later units.
    pub(crate) full_queues: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaneTally {
    pub provider: String,
    pub completed: u32,
    pub failed: u32,
    pub reused: u32,
    /// Attempts at items beyond the first.
    pub retries: u32,
    pub shadow_calls: u32,
    pub native_executions: u32,
    /// All of a lane's calls are one execution.
    pub called: bool,
    /// Calls whose cost is not in `actual_cost`.
    pub unpriced: u32,
    /// Shadow calls included.
    pub actual_cost: Money,
    pub shadow_cost: Money,
    /// The part of `shadow_cost` that graders spent.
    pub judge_cost: Money,
    pub control_plane_fee: Money,
}

impl Progress {
    pub fn finished(&self) -> u32 {
        self.completed + self.failed
    }

    pub fn actual_cost(&self) -> Money {
        self.lanes.values().map(|lane| lane.actual_cost).sum()
    }

    pub fn control_plane_fee(&self) -> Money {
        self.lanes.values().map(|lane| lane.control_plane_fee).sum()
    }

    pub fn billed_cost(&self) -> Money {
        self.actual_cost() + self.control_plane_fee()
    }

    /// Calls whose cost is unknown, and so is in no amount.
    pub fn unpriced(&self) -> u32 {
        self.lanes.values().map(|lane| lane.unpriced).sum()
    }

    pub(crate) fn bytes(&self, side: Side) -> u64 {
        match side {
            Side::Output => self.output_bytes,
            Side::Errors => self.error_bytes,
        }
    }

    pub(crate) fn lane(&mut self, key: &Arc<str>) -> &mut LaneTally {
        let provider = || key.split(':').next().unwrap_or_default().to_owned();
        self.lanes.entry(key.clone()).or_insert_with(|| LaneTally { provider: provider(), ..LaneTally::default() })
    }
}
