//! Which of a sweep's rows a filter keeps. One byte a cell is remembered, so that turning a page rereads no journal.

use std::collections::VecDeque;
use std::sync::Arc;

use batches::Folder;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::journal::{Fact, Note, Part};
use crate::lines::JsonLines;
use crate::sweep::{Cell, Sweep};

/// For so many sweeps, the latest to be filtered.
const REMEMBERED: usize = 16;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RowFilter {
    /// An answer did not pass, or its call failed.
    Failures,
    /// The lane passed, and another failed.
    Regressions,
    /// An answer could not be graded, or its call failed.
    Unscored,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Open,
    Passed,
    Wrong,
    Ungradeable,
    CallFailed,
}

#[derive(Default)]
struct Table {
    /// A journal only grows, so a running sweep's table is brought up to date from here.
    parts_read: usize,
    cells: Vec<Outcome>,
}

type SharedTable = Arc<tokio::sync::Mutex<Table>>;

#[derive(Default)]
pub(crate) struct Outcomes(Mutex<VecDeque<(String, SharedTable)>>);

impl Outcomes {
    /// The positions of the rows that the filter keeps, in order. With no `lane`, any lane's answer counts.
    pub(crate) async fn rows(
        &self,
        (sweep, folder, parts): (&Sweep, &Folder, &[Part]),
        filter: RowFilter,
        lane: Option<&str>,
    ) -> Result<Vec<usize>> {
        let position = |key| sweep.lanes.iter().position(|lane| &*lane.key == key);
        let lane = lane.map(|key| position(key).ok_or_else(|| Error::invalid("lane", "is not one of this sweep's")));
        let (lane, every_lane) = (lane.transpose()?, 0..sweep.lanes.len());
        if filter == RowFilter::Regressions && lane.is_none() {
            return Err(Error::invalid("lane", "is required, as the lane to compare the others with"));
        }
        let table = self.table(&sweep.id);
        let mut table = table.lock().await;
        table.catch_up(sweep, folder, parts).await?;

        let chosen = lane.map_or(every_lane.clone(), |lane| lane..lane + 1);
        let has = |row, lanes: &std::ops::Range<usize>, wanted: &[Outcome]| {
            let outcome = |lane| table.cells.get(sweep.number(Cell { lane, row }) as usize);
            lanes.clone().filter_map(outcome).any(|outcome| wanted.contains(outcome))
        };
        let failed = [Outcome::Wrong, Outcome::CallFailed];
        let keeps = |row: &usize| match filter {
            RowFilter::Failures => has(*row, &chosen, &failed),
            RowFilter::Regressions => has(*row, &chosen, &[Outcome::Passed]) && has(*row, &every_lane, &failed),
            RowFilter::Unscored => has(*row, &chosen, &[Outcome::Ungradeable, Outcome::CallFailed]),
        };
        Ok((0..sweep.rows as usize).filter(keeps).collect())
    }

    fn table(&self, sweep: &str) -> SharedTable {
        let mut tables = self.0.lock();
        let known = tables.iter().position(|(id, _)| id == sweep).and_then(|position| tables.remove(position));
        let (id, table) = known.unwrap_or_else(|| (sweep.to_owned(), SharedTable::default()));
        tables.push_front((id, table.clone()));
        tables.truncate(REMEMBERED);
        table
    }
}

impl Table {
    async fn catch_up(&mut self, sweep: &Sweep, folder: &Folder, parts: &[Part]) -> Result<()> {
        self.cells.resize(sweep.lanes.len() * sweep.rows as usize, Outcome::Open);
        for part in parts.iter().skip(self.parts_read) {
            let mut notes = JsonLines::new(folder, &part.name, 0..part.bytes);
            while let Some(Note(number, fact)) = notes.next().await? {
                let outcome = match fact {
                    Fact::Scored(scored) if scored.grade.passed => Outcome::Passed,
                    Fact::Scored(_) => Outcome::Wrong,
                    Fact::Ungradeable(_) => Outcome::Ungradeable,
                    Fact::Failed(_) => Outcome::CallFailed,
                    _ => continue,
                };
                if let Some(cell) = self.cells.get_mut(number as usize) {
                    *cell = outcome;
                }
            }
            self.parts_read += 1;
        }
        Ok(())
    }
}
