//! `GET /v1/sweeps/{id}/scorecard`.

mod report;

use batches::{Batch, LaneTally};
use policy::{Finding, Metric, Money, Rules, pareto_frontier};
use serde_json::json;

use crate::Sweeps;
use crate::error::Result;
use crate::marking::Tally;
use crate::sweep::{Sweep, SweptLane};
pub use report::Scorecard;
use report::{JudgeReport, LaneReport};

const NOT_EVIDENCE: &str = "Those are logged answers, which admit no lane.";

struct Line<'a> {
    lane: &'a SweptLane,
    tally: &'a Tally,
    spend: LaneTally,
    /// What its reused answers would cost today, or what a baseline's did cost.
    spared: Money,
}

impl Sweeps {
    /// `rules` gives the bar to judge by, from the id of the sweep's eval.
    pub async fn scorecard<E: From<crate::Error>>(
        &self,
        org: &str,
        id: &str,
        rules: impl FnOnce(&str) -> Result<Rules, E>,
    ) -> Result<Scorecard, E> {
        // The batch is read first, so that the tallies of one that has ended are the last ones.
        let (sweep, batch, _) = self.load(org, id).await?;
        let tallies = self.summary(org, &sweep).await.map_err(crate::Error::from)?.lanes;
        let judges = self.judges(org, &sweep, &tallies).await?;
        let (rules, snapshot) = (rules(&sweep.eval_id)?, self.jobs.snapshot.load());
        let lines = sweep.lanes.iter().zip(&tallies).map(|(lane, tally)| {
            if let Some(logged) = lane.baseline {
                return Line { lane, tally, spend: LaneTally::default(), spared: logged.cost.unwrap_or_default() };
            }
            // Priced one average call at a time, since a price's tiers go by the size of a call.
            let calls = u64::from(tally.reused);
            let mean = tally.reused_usage.mean(calls);
            let spared = snapshot.lanes.resolve(&lane.key).price.as_ref().map(|price| price.cost(&mean).times(calls));
            let mut spend = batch.progress.lanes.get(&lane.key).cloned().unwrap_or_default();
            // It may be a judge's lane too.
            spend.actual_cost = spend.actual_cost - spend.judge_cost;
            Line { lane, tally, spend, spared: spared.unwrap_or_default() }
        });
        let (unscored, lines): (Vec<_>, Vec<_>) = lines.partition(|line| line.lane.reference_only);
        let frontier = |cost: fn(&Line<'_>) -> Money| {
            let score = |line: &Line<'_>| line.tally.grades.mean(Metric::Score).filter(|_| line.is_comparable(&sweep));
            let positions = pareto_frontier(lines.iter().map(|line| (cost(line), score(line))));
            Vec::from_iter(positions.into_iter().filter_map(|position| Some(lines.get(position)?.lane.key.clone())))
        };
        let billed = frontier(|line| if line.lane.baseline.is_some() { line.spared } else { line.billed() });
        let lanes =
            lines.iter().map(|line| line.report(&sweep, &batch, rules, billed.contains(&line.lane.key))).collect();
        let in_config = snapshot.config.evals.iter().any(|eval| *eval.id == sweep.eval_id && *eval.org == *org);
        let warnings = sweep.warnings.iter().cloned().chain(lines.iter().flat_map(Line::warnings));
        Ok(Scorecard {
            object: "sweep.scorecard",
            sweep_id: sweep.id.clone(),
            batch_id: batch.id.clone(),
            org: org.to_owned(),
            eval_id: sweep.eval_id.clone(),
            eval_source: if in_config { "config" } else { "api" },
            status: batch.status,
            r#final: batch.status.has_ended(),
            publish: sweep.publish,
            reference: sweep.reference_key().map(Into::into),
            row_count: sweep.rows,
            repeated_row_count: sweep.repeated_rows,
            metric: rules.bar.metric(),
            min_score: rules.bar.threshold(),
            pareto_frontier: billed,
            pareto_frontier_without_reuse: frontier(|line| line.billed() + line.spared),
            lanes,
            reference_cost: unscored.iter().map(Line::billed).sum::<Money>(),
            judge_cost: batch.progress.lanes.values().map(|lane| lane.judge_cost).sum::<Money>(),
            judges,
            actual_cost: batch.progress.actual_cost(),
            control_plane_fee: batch.progress.control_plane_fee(),
            billed_cost: batch.progress.billed_cost(),
            warnings: warnings.collect(),
        })
    }

    /// Each judge's settings, and its work over all lanes.
    async fn judges(&self, org: &str, sweep: &Sweep, tallies: &[Tally]) -> Result<Vec<JudgeReport>> {
        if !sweep.has_judges {
            return Ok(Vec::new());
        }
        let graders = sweep.setup(&self.batches.files.folder(org, &sweep.id)?).await?.eval.graders;
        let judges = graders.iter().enumerate().filter(|(_, spec)| spec.kind.is_judge()).map(|(grader, spec)| {
            let work = || tallies.iter().filter_map(|tally| tally.judges.get(&grader));
            let mut settings = json!(spec.with_defaults());
            settings.as_object_mut().into_iter().for_each(|all| all.retain(|name, _| name != "kind" && name != "lane"));
            JudgeReport {
                grader,
                kind: spec.kind,
                lane: spec.lane.clone(),
                settings,
                call_count: work().map(|it| it.calls).sum::<u32>(),
                error_count: work().map(|it| it.errors).sum::<u32>(),
                last_error: work().find_map(|it| it.last_error.clone()),
                cost: work().map(|it| it.cost).sum::<Money>(),
            }
        });
        Ok(judges.collect())
    }
}

impl Line<'_> {
    fn billed(&self) -> Money {
        self.spend.actual_cost + self.spend.control_plane_fee
    }

    /// A baseline is not if its cost is unknown, or is that of only some rows.
    fn is_comparable(&self, sweep: &Sweep) -> bool {
        self.lane.baseline.is_none_or(|logged| logged.cost.is_some() && self.lane.items == sweep.rows)
    }

    fn status(&self, batch: &Batch) -> &str {
        match &self.tally.cut_short {
            Some(status) => status,
            None if !self.tally.is_finished(self.lane.items) && !batch.status.has_ended() => "in_progress",
            None if !self.tally.is_finished(self.lane.items) || self.tally.answered == 0 => "failed",
            None => "completed",
        }
    }

    fn report(&self, sweep: &Sweep, batch: &Batch, rules: Rules, on_frontier: bool) -> LaneReport {
        let (Self { lane, tally, spend, .. }, status) = (self, self.status(batch));
        let (evidence, metric) = (tally.evidence(sweep.screen), rules.bar.metric());
        let (is_complete, proven) = (status == "completed", evidence.finding(rules) == Finding::Proven);
        let reason = match &tally.cut_short {
            Some(_) => format!("It was stopped ({status}) before it had answered every row, so it proves nothing."),
            None if status == "in_progress" => "It has yet to answer every row.".to_owned(),
            None if lane.baseline.is_some() && Some(&*lane.key) == sweep.reference_key() => {
                "Its logged answers are what the others are held to, so it passes every such comparison.".to_owned()
            }
            None if lane.baseline.is_some() => format!("{} {NOT_EVIDENCE}", evidence.reason(rules)),
            None if evidence.grades.count == 0 && Some(&*lane.key) == sweep.reference_key() && tally.answered > 0 => {
                "It is the reference, and no row has an expected output to score it on.".to_owned()
            }
            None => evidence.reason(rules),
        };
        let seconds = |position: usize| tally.latency.map(|millis| f64::from(millis[position]) / 1000.0);
        let graders = tally.graders.iter().map(|(label, grades)| (label.clone(), grades.mean(Metric::Score)));
        LaneReport {
            lane_key: lane.key.clone(),
            status: status.to_owned(),
            score: tally.grades.mean(Metric::Score),
            score_lower_bound: evidence.lower_bound(Metric::Score),
            pass_rate_lower_bound: evidence.lower_bound(Metric::PassRate),
            pass_rate: tally.grades.mean(Metric::PassRate),
            sample_size: tally.grades.count,
            proven: is_complete && proven && lane.baseline.is_none(),
            rows_needed: evidence.rows_needed(rules).filter(|_| is_complete && lane.baseline.is_none()),
            reason,
            agreement: tally.calibration.and_then(|it| it.agreement.mean(metric)),
            agreement_offset: evidence.calibration.and_then(|it| it.offset_at(rules.bar)),
            item_count: lane.items,
            finished_item_count: tally.answered + tally.errors,
            reused_item_count: if lane.baseline.is_some() { 0 } else { tally.reused },
            error_count: tally.errors,
            last_error: tally.last_error.clone(),
            retry_count: spend.retries,
            ungradeable: tally.ungradeable.clone(),
            actual_cost: lane.baseline.map_or(Some(spend.actual_cost), |logged| logged.cost),
            control_plane_fee: spend.control_plane_fee,
            billed_cost: self.billed(),
            cost_without_reuse: lane.baseline.map_or(Some(self.billed() + self.spared), |logged| logged.cost),
            judge_cost: tally.judge_cost,
            judge_error_count: tally.judges.values().map(|judge| judge.errors).sum::<u32>(),
            mean_latency_seconds: seconds(0),
            p50_latency_seconds: seconds(1),
            p95_latency_seconds: seconds(2),
            on_pareto_frontier: on_frontier,
            grader_scores: graders.collect(),
            baseline: lane.baseline.is_some(),
        }
    }

    fn warnings(&self) -> Vec<String> {
        let (key, tally) = (&self.lane.key, self.tally);
        let ungradeable =
            tally.ungradeable.iter().map(|(reason, count)| format!("{key}: {count} rows got no score ({reason})."));
        let typo = tally.unknown_field.iter().filter(|_| tally.is_finished(self.lane.items));
        let typo = typo.map(|path| format!("{key}: no row has the field_path `{path}`, which is probably a typo."));
        let fenced = (tally.fenced > 0).then(|| {
            let advice = "If the app accepts that, set lenient_json = true on the eval.";
            format!("{key}: {} answers failed because their JSON was inside a Markdown fence. {advice}", tally.fenced)
        });
        let mixed =
            (tally.models.len() > 1).then(|| format!("{key}: its answers come from more than one model version."));
        ungradeable.chain(typo).chain(fenced).chain(mixed).collect()
    }
}
