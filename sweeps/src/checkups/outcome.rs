//! What comes of a checkup's sweep. It goes only to the route that ordered it: on another, the lane may be out for
//! reasons that the dataset cannot show.

use std::sync::Arc;

use batches::Batch;
use jobs::{Checkup, Event, Scorecards, now};
use policy::{Diagnosis, Entry, Evidence, Finding, Showing, Status, Swept, Timestamp};
use routing::Route;
use serde_json::json;
use store::{Lease, Transaction};

use super::renewals::note_failure;
use crate::Sweeps;
use crate::error::Result;
use crate::marking::{Tally, entry_id};
use crate::sweep::Sweep;

/// A value, or a sentence on why there is none.
type Told<T> = Result<T, String>;

/// A sweep that ran to its end. The lane in question is its first.
struct Finished {
    route: Arc<Route>,
    sweep: Sweep,
    tallies: Vec<Tally>,
}

impl Sweeps {
    pub(super) async fn conclude(
        &self,
        org: &Arc<str>,
        lease: &Lease,
        checkup: &Checkup,
        batch: Told<Batch>,
    ) -> Result<()> {
        let sweep_id = batch.as_ref().ok().map(Sweep::of).transpose()?.map(|sweep| sweep.id);
        let finished = match batch {
            Ok(batch) => self.finished(org, checkup, &batch).await?,
            Err(why) => Err(why),
        };
        let (mut transaction, mut event) = (Transaction::new(org), None);
        transaction.finish(lease);
        if let Some(alarm) = checkup.alarm {
            let diagnosis = match finished {
                Ok(finished) => self.diagnose(org, checkup, &finished, alarm, &mut transaction).await?,
                Err(why) => Err(why),
            };
            let (status, culprit, reason) = match diagnosis {
                Ok(Diagnosis { culprit, reason, .. }) => ("completed", Some(culprit), reason),
                Err(why) => ("failed", None, format!("The diagnosis could not run, so what changed is unknown. {why}")),
            };
            let found = json!({ "diagnosis": culprit, "diagnosis_status": status, "sweep_id": sweep_id });
            let (mut added, mut data) = (found.clone(), found);
            added["diagnosis_reason"] = json!(reason);
            let drift = self.jobs.events.amend(org, &lease.id, added, &mut transaction).await?;
            (data["route"], data["lane_key"]) = (json!(checkup.route), json!(checkup.lane));
            (data["eval_id"], data["drift_event_id"]) = (drift["eval_id"].clone(), json!(lease.id));
            data["reason"] = reason.into();
            let diagnosed = Event::new(org, "lane.diagnosed", now(), &lease.id, data);
            self.jobs.events.write(event.insert(diagnosed), &mut transaction);
        } else if let Err(why) = finished.and_then(|finished| renew(checkup, &finished, &mut transaction))
            && let Ok(subject) = self.subject(org, checkup)
        {
            note_failure(&mut transaction, &subject.route, checkup, &why);
        }
        self.jobs.scorecards.commit_with_entries(&transaction).await?;
        event.iter().for_each(|event| self.jobs.events.recorded(event));
        Ok(())
    }

    async fn finished(&self, org: &str, checkup: &Checkup, batch: &Batch) -> Result<Told<Finished>> {
        let route = match self.subject(org, checkup) {
            Ok(subject) => subject.route,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let sweep = Sweep::of(batch)?;
        let tallies = self.summary(org, &sweep).await?.lanes;
        let mut lanes = sweep.lanes.iter().zip(&tallies);
        if tallies.is_empty() || lanes.any(|(lane, tally)| !tally.is_finished(lane.items) || tally.cut_short.is_some())
        {
            let status = json!(batch.status).to_string().replace('"', "");
            let problem = batch.problem().map(|problem| format!(" {problem}")).unwrap_or_default();
            return Ok(Err(format!(
                "Its sweep, {}, ended as {status} before every row was answered.{problem}",
                sweep.id
            )));
        }
        Ok(Ok(Finished { route, sweep, tallies }))
    }

    async fn diagnose(
        &self,
        org: &str,
        checkup: &Checkup,
        Finished { route, sweep, tallies }: &Finished,
        alarm: Timestamp,
        transaction: &mut Transaction,
    ) -> Result<Told<Diagnosis>> {
        let (results, mut showings) = (Vec::from_iter(tallies.iter().map(|it| it.evidence(sweep.screen))), Vec::new());
        for (lane, now) in sweep.lanes.iter().zip(&results) {
            let before = self.yardstick(org, sweep, lane).await?.filter(|it| it.at < alarm).map(|it| it.grades);
            showings.push(Showing { now, before });
        }
        let diagnosis = match policy::diagnose(showings[0], showings.get(1).copied(), route.config.rules) {
            Ok(diagnosis) => diagnosis,
            Err(why) => return Ok(Err(format!("In its sweep, {}, {why}.", sweep.id))),
        };
        if diagnosis.is_new_normal {
            self.keep_yardsticks(org, sweep, transaction).await?;
        }
        if let Some(evidence) = diagnosis.evidence.clone() {
            // Dated now, so that the scores which the faulty reference gave meanwhile no longer count.
            append(transaction, checkup, sweep, evidence, now());
        }
        Ok(Ok(diagnosis))
    }
}

fn renew(checkup: &Checkup, Finished { route, sweep, tallies }: &Finished, transaction: &mut Transaction) -> Told<()> {
    let (verdict, evidence) = (route.verdict.load(), tallies[0].evidence(sweep.screen));
    let mut standings = route.logs.iter().zip(&verdict.standings);
    // An alarm since the order is for a diagnosis to answer.
    if standings.any(|(log, it)| **log == *checkup.log && matches!(it.status, Status::Admitted | Status::Stale)) {
        if evidence.finding(route.config.rules) == Finding::Inconclusive {
            return Err(evidence.reason(route.config.rules));
        }
        append(transaction, checkup, sweep, evidence, tallies[0].newest());
    }
    Ok(())
}

fn append(transaction: &mut Transaction, checkup: &Checkup, sweep: &Sweep, evidence: Swept, at: Timestamp) {
    let entry = Entry { id: entry_id(sweep, false), at, evidence: Evidence::Sweep(evidence.into()) };
    Scorecards::append(transaction, &checkup.log, &entry);
}
