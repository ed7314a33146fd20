//! Each lane's last result on each dataset's known answers, which tells a fall from rows that were always hard.

use std::time::Duration;

use batches::Error;
use batches::records::{digest, encode, load};
use policy::{Grades, Timestamp};
use serde::{Deserialize, Serialize};
use store::{Expect, Transaction};

use crate::Sweeps;
use crate::sweep::{Sweep, SweptLane};

const YARDSTICKS: &str = "yardsticks";
const KEPT_FOR: Duration = Duration::from_hours(400 * 24);

#[derive(Deserialize, Serialize)]
pub(super) struct Yardstick {
    pub(super) grades: Grades,
    pub(super) at: Timestamp,
}

fn key(sweep: &Sweep, lane: &SweptLane) -> String {
    digest(&[sweep.dataset_id.as_bytes(), lane.log.as_bytes()])
}

impl Sweeps {
    pub(super) async fn yardstick(
        &self,
        org: &str,
        sweep: &Sweep,
        lane: &SweptLane,
    ) -> Result<Option<Yardstick>, Error> {
        Ok(load(&self.jobs.store, org, YARDSTICKS, &key(sweep, lane)).await?.map(|(it, _)| it))
    }

    /// For a sweep that has ended. A screen replaces only a result on fewer rows.
    pub(crate) async fn keep_yardsticks(
        &self,
        org: &str,
        sweep: &Sweep,
        transaction: &mut Transaction,
    ) -> Result<(), Error> {
        let tallies = self.summary(org, sweep).await?.lanes;
        for (lane, tally) in sweep.lanes.iter().zip(&tallies).filter(|_| sweep.stands_alone) {
            let (result, at) = (tally.evidence(sweep.screen), tally.newest());
            let is_whole = tally.is_finished(lane.items) && tally.cut_short.is_none() && !result.lost_too_many();
            if !is_whole || result.grades.count == 0 || lane.baseline.is_some() {
                continue;
            }
            let old = if sweep.screen { self.yardstick(org, sweep, lane).await? } else { None };
            if old.is_none_or(|old| old.grades.count <= result.grades.count) {
                let new = encode(&Yardstick { grades: result.grades, at })?;
                transaction.put(YARDSTICKS, &key(sweep, lane), new, Expect::Any, Some(KEPT_FOR));
            }
        }
        Ok(())
    }
}
