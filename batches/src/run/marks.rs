//! Where each item stands, rebuilt from the store by whichever node has the batch.

use futures_util::TryStreamExt;

use super::driver::Run;
use super::units::Unit;
use crate::Progress;
use crate::error::Result;
use crate::results;

pub(super) struct Marks(Vec<Mark>);

#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    /// It has a result.
    pub(super) done: bool,
    /// It is in a provider's batch that has not been collected.
    pub(super) away: bool,
    /// How many providers' batches it has been in.
    pub(super) executions: u8,
}

impl Marks {
    pub(super) async fn load(run: &Run, progress: &Progress) -> Result<Self> {
        let mut marks = Self(vec![Mark::default(); run.batch.items as usize]);
        let mut parts = Box::pin(results::parts(&run.batches.jobs.store, &run.batch.org, &run.batch.id, 0));
        while let Some((_, part)) = parts.try_next().await? {
            part.items.iter().for_each(|index| marks.finish(index));
        }
        for number in 0..progress.units {
            // A unit that the provider never ran has no record.
            let Some(unit) = Unit::load(run, number).await? else { continue };
            let is_open = progress.open_units.iter().any(|open| open.number == number);
            for (index, _) in unit.items() {
                if let Some(mark) = marks.0.get_mut(index as usize) {
                    (mark.away, mark.executions) = (mark.away || is_open, mark.executions.saturating_add(1));
                }
            }
        }
        Ok(marks)
    }

    pub(super) fn get(&self, index: u32) -> Mark {
        self.0.get(index as usize).copied().unwrap_or(Mark { done: true, ..Mark::default() })
    }

    pub(super) fn finish(&mut self, index: u32) {
        if let Some(mark) = self.0.get_mut(index as usize) {
            mark.done = true;
        }
    }
}
