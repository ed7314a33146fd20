//! One lane's running totals.

use std::collections::{BTreeMap, BTreeSet};

use graders::Ungradeable;
use policy::{Calibration, Grades, Money, Swept, Timestamp, Usage};
use serde::{Deserialize, Serialize};

use crate::journal::{Answered, Completion, Failed, Judged, Scored};

pub(super) const ANSWER_TOO_LARGE: &str = "answer_too_large";
pub(super) const REFERENCE_FAILED: &str = "reference_failed";
/// Providers quote the request in their errors, and this is kept in the store.
const MAX_ERROR_CHARS: usize = 300;

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Tally {
    pub(crate) answered: u32,
    pub(crate) errors: u32,
    pub(crate) reused: u32,
    /// Answers that wait for a mark.
    pub(super) unmarked: u32,
    /// Scores that wait to be compared with the reference's.
    pub(super) uncompared: u32,
    /// Its status, if the batch stopped before all of its items were answered.
    pub(crate) cut_short: Option<String>,
    pub(crate) last_error: Option<String>,
    pub(crate) grades: Grades,
    pub(crate) graders: BTreeMap<String, Grades>,
    /// By reason.
    pub(crate) ungradeable: BTreeMap<String, u32>,
    pub(crate) fenced: u32,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) unknown_field: Option<String>,
    /// Of the oldest and the newest answer.
    pub(super) times: Option<(Timestamp, Timestamp)>,
    usage: Usage,
    pub(crate) reused_usage: Usage,
    /// The model versions that it has answered with, up to two.
    pub(crate) models: BTreeSet<u32>,
    /// Embeddings included.
    pub(crate) judge_cost: Money,
    /// By grader.
    pub(crate) judges: BTreeMap<usize, JudgeTally>,
    /// The mean, median and 95th percentile, in milliseconds.
    pub(crate) latency: Option<[u32; 3]>,
    #[serde(skip)]
    latencies: BTreeMap<u32, u64>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct JudgeTally {
    pub(crate) calls: u32,
    pub(crate) errors: u32,
    pub(crate) cost: Money,
    pub(crate) last_error: Option<String>,
}

impl Tally {
    pub(super) fn answer(&mut self, answered: &Answered, completion: &Completion) {
        self.answered += 1;
        self.usage += completion.usage;
        if answered.reused {
            self.reused += 1;
            self.reused_usage += completion.usage;
        }
        let (oldest, newest) = self.times.unwrap_or((answered.at, answered.at));
        self.times = Some((oldest.min(answered.at), newest.max(answered.at)));
        if self.models.len() < 2 {
            self.models.extend(completion.model.map(|model| model.0.get()));
        }
        answered.latency_ms.into_iter().for_each(|millis| *self.latencies.entry(millis).or_default() += 1);
    }

    pub(super) fn fail(&mut self, Failed { code, message }: &Failed, may_quote: bool) {
        self.errors += 1;
        self.last_error = Some(format!("{:.MAX_ERROR_CHARS$}", if may_quote { message } else { code }));
        self.note_stop(code);
    }

    pub(super) fn judge(&mut self, Judged { judgement, cost }: &Judged) {
        let judge = self.judges.entry(judgement.grader).or_default();
        judge.calls += 1;
        judge.cost += *cost;
        self.judge_cost += *cost;
        if let Some(error) = &judgement.error {
            judge.errors += 1;
            judge.last_error = Some(format!("{:.MAX_ERROR_CHARS$}", error.message));
        }
    }

    /// `code` is why an item was not answered, or not judged.
    pub(super) fn note_stop(&mut self, code: &str) {
        let status = match code {
            "batch_expired" => "expired",
            "batch_cancelled" => "cancelled",
            "budget_exceeded" => "failed",
            _ => return,
        };
        self.cut_short = Some(status.to_owned());
    }

    pub(super) fn score(&mut self, scored: &Scored) {
        self.grades.push(scored.grade);
        self.fenced += u32::from(scored.fenced_json);
        scored.graders.iter().for_each(|(label, grade)| self.graders.entry(label.clone()).or_default().push(*grade));
    }

    /// Brings what is worked out from the totals up to date.
    pub(super) fn refresh<'a>(&mut self, mut field_paths: impl Iterator<Item = &'a str>) {
        let count: u64 = self.latencies.values().sum();
        let total: u64 = self.latencies.iter().map(|(millis, times)| u64::from(*millis) * times).sum();
        let percentile = |percent: u64| {
            let mut seen = 0;
            let reaches = |(_, times): &(&u32, &u64)| {
                seen += **times;
                seen * 100 >= count * percent
            };
            self.latencies.iter().find(reaches).map_or(0, |(millis, _)| *millis)
        };
        self.latency = total.checked_div(count).map(|mean| [mean as u32, percentile(50), percentile(95)]);

        let was_read = self.grades.count > 0 || self.ungradeable.contains_key(Ungradeable::NoGraderApplies.as_str());
        let applied = |path: &str| self.graders.keys().any(|label| graders::is_label_of(label, path));
        self.unknown_field = field_paths.find(|path| was_read && !applied(path)).map(str::to_owned);
    }

    /// The time of its last answer.
    pub(crate) fn newest(&self) -> Timestamp {
        self.times.unwrap_or_default().1
    }

    pub(crate) fn is_finished(&self, items: u32) -> bool {
        self.answered + self.errors >= items && self.unmarked == 0
    }

    pub(crate) fn evidence(&self, screen: bool) -> Swept {
        // These befall hard rows more than others, so leaving them out could leave the lane the easy ones.
        let losses = [
            Ungradeable::EmbeddingFailed.as_str(),
            Ungradeable::UngradedToolCall.as_str(),
            Ungradeable::ReferenceCutOff.as_str(),
            REFERENCE_FAILED,
            ANSWER_TOO_LARGE,
        ];
        let losses = losses.into_iter().chain(Ungradeable::OF_JUDGES.map(Ungradeable::as_str));
        let unscored: u32 = losses.filter_map(|reason| self.ungradeable.get(reason)).sum();
        Swept {
            grades: self.grades,
            lost: u64::from(self.errors + unscored),
            screen,
            unknown_field: self.unknown_field.clone(),
            since: self.times.unwrap_or_default().0,
            usage: self.usage.mean(self.answered.into()),
            p95_latency_ms: self.latency.map_or(0, |[.., p95]| p95),
            calibration: self.calibration.filter(|_| self.uncompared == 0),
            acquittal: None,
        }
    }
}
