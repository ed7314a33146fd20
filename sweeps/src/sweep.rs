//! What a sweep is. None of it changes once the sweep has begun, whatever becomes of its dataset, eval or lanes.

use std::sync::Arc;

use batches::{Batch, Error, Folder};
use config::EvalDefinition;
use datasets::Item;
use policy::Money;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::lines::JsonLines;

pub(crate) const SWEEPS: &str = "sweeps";
/// Its blobs: a [`Setup`], and a [`Row`] a line.
pub(crate) const SETUP: &str = "setup";
pub(crate) const ROWS: &str = "rows";
pub(crate) const ROWS_PER_OFFSET: usize = 100;

/// It travels as its batch's `owner`.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Sweep {
    pub(crate) id: String,
    pub(crate) dataset_id: String,
    pub(crate) eval_id: String,
    pub(crate) lanes: Vec<SweptLane>,
    /// Its position among the lanes.
    pub(crate) reference: Option<usize>,
    /// Distinct ones.
    pub(crate) rows: u32,
    pub(crate) repeated_rows: u32,
    pub(crate) endpoint: wire::Endpoint,
    pub(crate) screen: bool,
    pub(crate) has_judges: bool,
    pub(crate) publish: bool,
    pub(crate) restricted: bool,
    /// No row is graded against another lane's answer.
    pub(crate) stands_alone: bool,
    pub(crate) is_diagnosis: bool,
    pub(crate) promoted_from: Option<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) setup_bytes: u64,
    pub(crate) rows_bytes: u64,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct SweptLane {
    pub(crate) key: Arc<str>,
    pub(crate) fingerprint: String,
    /// The shared log that its result is published to.
    pub(crate) log: String,
    pub(crate) items: u32,
    /// A reference that was not asked for as a lane: it answers just the rows that need it, and is not scored.
    pub(crate) reference_only: bool,
    /// Its answers came with the rows. It is graded, but never called or published.
    pub(crate) baseline: Option<Logged>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Logged {
    /// Of all its answers when they were given, if each is known.
    pub(crate) cost: Option<Money>,
}

/// The record under a sweep's id.
#[derive(Deserialize, Serialize)]
pub(crate) struct Listing {
    pub(crate) batch_id: String,
    pub(crate) estimated_cost: Money,
}

/// What is too large for a record.
#[derive(Deserialize, Serialize)]
pub(crate) struct Setup {
    pub(crate) eval: EvalDefinition,
    /// Where every hundredth row starts.
    pub(crate) offsets: Vec<u64>,
}

/// One distinct question.
#[derive(Deserialize, Serialize)]
pub(crate) struct Row {
    pub(crate) item: Item,
    /// Of its request.
    pub(crate) digest: String,
    pub(crate) restricted: bool,
    /// The ids of later rows that ask the same.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) repeats: Vec<String>,
    /// Its expected output is a model's own answer, and is read as one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) expects_logged: bool,
}

/// One lane's answer to one row. They are numbered lane by lane.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cell {
    pub(crate) lane: usize,
    pub(crate) row: usize,
}

impl Sweep {
    pub(crate) fn of(batch: &Batch) -> Result<Self, Error> {
        Ok(Self::deserialize(batch.owner.as_ref().unwrap_or(&Value::Null))?)
    }

    pub(crate) fn number(&self, cell: Cell) -> u32 {
        cell.lane as u32 * self.rows + cell.row as u32
    }

    pub(crate) fn cell(&self, number: u32) -> Cell {
        let rows = self.rows.max(1);
        Cell { lane: (number / rows) as usize, row: (number % rows) as usize }
    }

    pub(crate) fn reference_key(&self) -> Option<&str> {
        Some(&self.lanes.get(self.reference?)?.key)
    }

    pub(crate) fn baseline_key(&self) -> Option<&str> {
        self.lanes.iter().find(|lane| lane.baseline.is_some()).map(|lane| &*lane.key)
    }

    pub(crate) async fn setup(&self, folder: &Folder) -> Result<Setup, Error> {
        Ok(serde_json::from_slice(&folder.get(SETUP, 0..self.setup_bytes).await?)?)
    }

    pub(crate) fn rows_from(&self, folder: &Folder, offset: u64) -> JsonLines {
        JsonLines::new(folder, ROWS, offset..self.rows_bytes)
    }
}

/// The `custom_id` of a cell's item.
pub(crate) fn custom_id(number: u32, row: &Row) -> String {
    format!("{number}:{:.60}", row.item.customer_item_id)
}

pub(crate) fn number_of(custom_id: &str) -> Option<u32> {
    custom_id.split_once(':')?.0.parse().ok()
}
