//! What this node remembers about the mirrored traffic of one route, or of one eval's per-request sampling.

use std::collections::BTreeMap;
use std::sync::Arc;

use graders::{Eval, Expectation, Judgement};
use policy::{Bar, Blindness, Questions, SelfAgreement};
use tokio::sync::Semaphore;

/// So that one hanging reference cannot take all the room from other routes.
const MAX_OPEN_TRIALS: usize = 1024;
/// A path that this many of the reference's answers all lack is reported.
const ANSWERS_BEFORE_TYPO: u64 = 20;

pub(super) struct Watch {
    pub(super) questions: Questions,
    pub(super) blindness: Blindness,
    pub(super) self_agreement: SelfAgreement,
    pub(super) turns: u64,
    pub(super) open_trials: Arc<Semaphore>,
    pub(super) fenced_answers: u64,
    /// The eval's field paths that no expectation has had yet.
    missing_paths: Vec<String>,
    answers: u64,
    blind_reason: Option<String>,
    /// By grader, why its latest answer got no verdict.
    judge_errors: BTreeMap<usize, String>,
}

#[derive(Debug, Default)]
pub struct Findings {
    /// Why no lane can be newly admitted.
    pub obstacle: Option<String>,
    pub warnings: Vec<String>,
    pub reference_self_agreement: Option<f64>,
}

impl Watch {
    pub(super) fn new(eval: &Eval) -> Self {
        Self {
            questions: Questions::default(),
            blindness: Blindness::default(),
            self_agreement: SelfAgreement::default(),
            turns: 0,
            open_trials: Arc::new(Semaphore::new(MAX_OPEN_TRIALS)),
            fenced_answers: 0,
            missing_paths: eval.field_paths().map(str::to_owned).collect(),
            answers: 0,
            blind_reason: None,
            judge_errors: BTreeMap::new(),
        }
    }

    pub(super) fn is_blind(&self) -> bool {
        self.blindness.blind() || !self.missing_paths.is_empty()
    }

    /// Notes whether a request could be graded, and if not why. Gives the reason when that makes this a blind spell.
    pub(super) fn answered(&mut self, graded: Result<Option<&Expectation>, graders::Ungradeable>) -> Option<String> {
        if let Ok(Some(expectation)) = graded {
            self.missing_paths.retain(|missing| expectation.field_paths().all(|path| path != missing));
        }
        self.answers += 1;
        let blind = self.blindness.answered(graded.is_ok()).map(|reason| match graded {
            Err(latest) => format!("{reason} The latest: {latest}."),
            Ok(_) => reason,
        });
        self.blind_reason = blind.clone().or(self.blind_reason.take());
        blind.or_else(|| self.typo().filter(|_| self.answers == ANSWERS_BEFORE_TYPO))
    }

    pub(super) fn judged(&mut self, Judgement { grader, lane, error, .. }: &Judgement) {
        self.judge_errors.remove(grader);
        let warning =
            error.as_ref().map(|it| format!("The judge {lane} gave no verdict on the latest answer: {}.", it.message));
        self.judge_errors.extend(warning.map(|warning| (*grader, warning)));
    }

    pub(super) fn findings(&self, bar: Option<Bar>) -> Findings {
        let fenced = (self.fenced_answers > 0).then(|| {
            format!(
                "{} answers failed because their JSON was inside a Markdown fence. If the app accepts that, set \
                 lenient_json = true on the eval.",
                self.fenced_answers
            )
        });
        let obstacle = self.typo().or_else(|| self.blind_reason.clone().filter(|_| self.blindness.blind()));
        let disagreement = bar.and_then(|bar| self.self_agreement.verdict(bar));
        Findings {
            warnings: [obstacle.clone(), disagreement, fenced]
                .into_iter()
                .flatten()
                .chain(self.judge_errors.values().cloned())
                .collect(),
            obstacle,
            reference_self_agreement: bar.and_then(|bar| self.self_agreement.mean(bar.metric())),
        }
    }

    fn typo(&self) -> Option<String> {
        (self.answers >= ANSWERS_BEFORE_TYPO && !self.missing_paths.is_empty()).then(|| {
            let paths = self.missing_paths.join("`, `");
            format!("None of the reference's answers has had the field_path `{paths}`. It is probably a typo, so no lane is admitted.")
        })
    }
}
