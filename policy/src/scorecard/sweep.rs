//! What a sweep found out about one lane, and what that does to its scorecard.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

use super::{Acquittal, Audition, Detector, Phase, Scorecard, Tally, Transition, Z_95, reasons, wilson};
use crate::{Bar, Grade, Metric, Rules, Timestamp, Usage};

/// Past one lost row in this many, the rows that were answered may be only the easy ones.
const TOLERATED_LOSS: u64 = 20;
const MIN_OFFSET_ROWS: u64 = 100;
const MAX_OFFSET: f64 = 0.1;
const MAX_BAR: f64 = 0.999;

/// A count of grades, with both of the means that a bar can be on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Grades {
    pub count: u64,
    score: f64,
    passed: u64,
}

/// One lane's result over a dataset's distinct rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Swept {
    pub grades: Grades,
    /// Rows that the provider failed, or that the sweep never got to.
    pub lost: u64,
    /// It ran on a sample of the rows.
    pub screen: bool,
    /// A `field_path` that no row has. The result then admits nobody.
    pub unknown_field: Option<String>,
    /// Of the oldest answer, which may be a reused one. The evidence ages from then.
    pub since: Timestamp,
    /// Of one call, on average.
    pub usage: Usage,
    pub p95_latency_ms: u32,
    pub calibration: Option<Calibration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acquittal: Option<Acquittal>,
}

/// Three gradings of the same rows, which show how far agreeing with a reference differs from being right.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub reference: ReferenceId,
    /// The lane against the expected outputs.
    pub accuracy: Grades,
    /// The lane against the reference's answers.
    pub agreement: Grades,
    /// The reference against the expected outputs.
    pub reference_accuracy: Grades,
}

/// Tells one version of a reference lane from the few others that a log sees. Every live score carries one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReferenceId(NonZeroU16);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finding {
    Proven,
    Below,
    Inconclusive,
}

impl ReferenceId {
    /// From the lane's fingerprint, which is hexadecimal.
    pub fn of(fingerprint: &str) -> Self {
        let start = fingerprint.get(..4).and_then(|digits| u16::from_str_radix(digits, 16).ok());
        Self(start.and_then(NonZeroU16::new).unwrap_or(NonZeroU16::MAX))
    }
}

impl Grades {
    pub fn push(&mut self, grade: Grade) {
        self.count += 1;
        self.score += Metric::Score.of(grade);
        self.passed += u64::from(grade.passed);
    }

    pub fn mean(self, metric: Metric) -> Option<f64> {
        self.tally(metric).mean()
    }

    pub(super) fn tally(self, metric: Metric) -> Tally {
        Tally::new(self.count, if metric == Metric::Score { self.score } else { self.passed as f64 })
    }
}

impl Calibration {
    /// Accuracy less agreement. `None` on too few rows.
    fn offset(&self, metric: Metric) -> Option<f64> {
        let offset = self.accuracy.mean(metric)? - self.agreement.mean(metric)?;
        (self.agreement.count >= MIN_OFFSET_ROWS).then_some(offset.min(MAX_OFFSET))
    }

    /// Agreement with a reference that fails the bar says too little about being right to be corrected.
    pub fn offset_at(&self, bar: Bar) -> Option<f64> {
        let trusted = self.reference_accuracy.mean(bar.metric())? >= bar.threshold();
        self.offset(bar.metric()).filter(|_| trusted)
    }
}

impl Swept {
    pub fn finding(&self, rules: Rules) -> Finding {
        let (bar, scored) = (rules.bar.threshold(), self.grades.tally(rules.bar.metric()));
        let Some(mean) = scored.mean() else { return Finding::Inconclusive };
        let best_case = if self.screen { wilson(mean, scored.count, Z_95).1 } else { mean };
        let eligible = self.unknown_field.is_none() && scored.count >= u64::from(rules.min_sample_size);
        if eligible && self.lower_bound(rules.bar.metric()).is_some_and(|bound| bound >= bar) {
            Finding::Proven
        } else if best_case < bar {
            Finding::Below
        } else {
            Finding::Inconclusive
        }
    }

    /// The bound that admission goes by.
    pub fn lower_bound(&self, metric: Metric) -> Option<f64> {
        self.for_admission(metric).lower_bound().filter(|_| self.grades.count > 0)
    }

    /// How many more rows like these would prove the lane. `None` if no practical number would.
    pub fn rows_needed(&self, rules: Rules) -> Option<u64> {
        let tally = self.for_admission(rules.bar.metric());
        let mean = tally.mean().filter(|_| self.grades.count > 0)?;
        let enough = |more| wilson(mean, tally.count.saturating_add(more), Z_95).0 >= rules.bar.threshold();
        let more = if enough(0) { 0 } else { super::statistics::fewest(enough)? };
        Some(more.max(u64::from(rules.min_sample_size).saturating_sub(self.grades.count)))
    }

    /// The finding in plain words.
    pub fn reason(&self, rules: Rules) -> String {
        reasons::swept(self, rules)
    }

    pub fn lost_too_many(&self) -> bool {
        self.lost.saturating_mul(TOLERATED_LOSS) > self.grades.count.saturating_add(self.lost)
    }

    fn for_admission(&self, metric: Metric) -> Tally {
        self.grades.tally(metric) + Tally::new(if self.lost_too_many() { self.lost } else { 0 }, 0.0)
    }
}

impl Scorecard {
    pub(super) fn sweep(&mut self, swept: &Swept, at: Timestamp) -> Option<Transition> {
        let usable = swept.calibration.filter(|new| new.offset(self.rules.bar.metric()).is_some());
        if let Some(new) = usable {
            let old = self.calibrations.iter_mut().find(|old| old.reference == new.reference);
            match old {
                Some(_) if swept.screen => {}
                Some(old) => *old = new,
                None => self.calibrations.push(new),
            }
        }
        let (finding, was_admitted) = (swept.finding(self.rules), self.phase == Phase::Admitted);
        // The same answers again must not wipe out what live scores have found since.
        let repeated = at <= self.cutoff && self.swept.as_ref().is_some_and(|held| held.grades == swept.grades);
        let drifted = matches!(self.phase, Phase::Drifted(_));
        let predates_drift = drifted && self.last_alarm.is_some_and(|alarm| swept.since < alarm.at);
        // A drifted lane goes on auditioning, so a faulty reference goes on setting off alarms.
        let outdated = predates_drift && swept.acquittal.is_none() || swept.since < self.unseated_since;
        if repeated || outdated || finding == Finding::Inconclusive && was_admitted {
            return None;
        }
        self.swept = Some(swept.clone());
        self.habits.seed(swept);
        self.newest = self.newest.max(Some(swept.since));
        if finding == Finding::Inconclusive {
            return None;
        }
        (self.audition, self.detector) = (Audition::default(), Detector::default());
        (self.cutoff, self.condemned, self.blind) = (self.cutoff.max(at), Tally::default(), false);
        let reason = self.with_caveat(swept.reason(self.rules));
        if finding == Finding::Proven {
            self.admit();
            self.excused_until = swept.acquittal.map_or(self.excused_until, |it| at + it.excused_for);
            (!was_admitted).then_some(Transition::Admitted { reason })
        } else {
            (self.phase, self.excused_until) = (Phase::Unproven, Timestamp::default());
            if was_admitted {
                self.unseated_since = swept.since;
            }
            was_admitted.then_some(Transition::Unseated { reason })
        }
    }

    /// What is added to the latest live score's agreement to estimate its accuracy.
    pub(super) fn offset(&self) -> Option<f64> {
        let reference = self.reference?;
        self.calibrations.iter().find(|known| known.reference == reference)?.offset_at(self.rules.bar)
    }

    /// The bar that live scores are held to.
    pub(super) fn live_bar(&self) -> f64 {
        let bar = self.rules.bar.threshold();
        self.offset().map_or(bar, |offset| (bar - offset).clamp(0.0, MAX_BAR.max(bar)))
    }
}
