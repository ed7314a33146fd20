//! Where every cell of a sweep stands. It changes only by applying notes, so replaying the journal restores it. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use graders::{Case, Embeddings, Expectation, Judgement, Referral, Ungradeable};
use policy::{Calibration, Grade, Grades, ReferenceId};
use wire::{Answer, ModelVersion};

use super::tally::{ANSWER_TOO_LARGE, REFERENCE_FAILED};
use super::{Key, Tally};
use crate::journal::{Fact, Note, Scored};
use crate::sweep::{Cell, Sweep};

pub(super) struct Sheet {
    pub(super) sweep: Sweep,
    eval: Arc<config::Eval>,
    pub(super) keys: Vec<Key>,
    pub(super) tallies: Vec<Tally>,
    /// By row, once the reference has had its say on it.
    references: BTreeMap<usize, Reference>,
    /// Answers with a step to go.
    open: BTreeMap<Cell, Open>,
    /// By lane, what its latest new answer reported.
    pub(super) reported: BTreeMap<usize, ModelVersion>,
}

#[derive(Default)]
struct Reference {
    answer: Option<Answer>,
    /// Against the row's expected output.
    grade: Option<Grade>,
}

struct Open {
    answer: Option<Answer>,
    /// Once it has one, all that remains is to compare it with the reference's answer.
    grade: Option<Grade>,
    /// Those that hold for its next step.
    judgements: Vec<Judgement>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Mark,
    Compare,
}

impl Open {
    fn step(&self) -> Step {
        if self.grade.is_some() { Step::Compare } else { Step::Mark }
    }
}

impl Sheet {
    pub(super) fn new(sweep: Sweep, eval: Arc<config::Eval>, keys: Vec<Key>) -> Self {
        let (references, open, reported) = Default::default();
        Self { tallies: vec![Tally::default(); sweep.lanes.len()], sweep, eval, keys, references, open, reported }
    }

    pub(super) fn apply(&mut self, Note(number, fact): &Note) {
        let cell = self.sweep.cell(*number);
        let (Some(tally), Some(key)) = (self.tallies.get_mut(cell.lane), self.keys.get(cell.row)) else { return };
        let is_reference = self.sweep.reference == Some(cell.lane);
        match fact {
            Fact::Answered(answered) => {
                let completion = answered.completion();
                tally.answer(answered, &completion);
                self.reported.extend(completion.model.filter(|_| !answered.reused).map(|model| (cell.lane, model)));
                if is_reference {
                    self.references.insert(cell.row, Reference { answer: completion.answer.clone(), grade: None });
                }
                // A reference's agreement with itself is not evidence. A baseline's score never is.
                if !is_reference || key.stands_alone() || self.sweep.lanes[cell.lane].baseline.is_some() {
                    tally.unmarked += 1;
                    self.open.insert(cell, Open { answer: completion.answer, grade: None, judgements: Vec::new() });
                }
            }
            Fact::Failed(failed) => {
                tally.fail(failed, key.reusable_as.is_some());
                self.references.extend(is_reference.then(|| (cell.row, Reference::default())));
            }
            Fact::Judged(judged) => {
                tally.judge(judged);
                self.open.entry(cell).and_modify(|open| open.judgements.push(judged.judgement.clone()));
            }
            Fact::Scored(scored) => {
                tally.score(scored);
                tally.unmarked = tally.unmarked.saturating_sub(1);
                let reference = self.sweep.reference.and_then(|position| self.sweep.lanes.get(position));
                let calibrates =
                    key.has_expected() && reference.is_some_and(|lane| !lane.reference_only && lane.baseline.is_none());
                if is_reference {
                    self.references.entry(cell.row).or_default().grade = Some(scored.grade);
                }
                if let Some(mut open) = self.open.remove(&cell).filter(|_| calibrates && !is_reference) {
                    tally.uncompared += 1;
                    let judges = || self.eval.graders.judges();
                    open.judgements.retain(|given| judges().any(|it| it.grader == given.grader && !it.compares));
                    self.open.insert(cell, Open { grade: Some(scored.grade), ..open });
                }
            }
            Fact::Ungradeable(reason) => {
                *tally.ungradeable.entry(reason.clone()).or_default() += 1;
                tally.note_stop(reason);
                tally.unmarked = tally.unmarked.saturating_sub(1);
                self.open.remove(&cell);
            }
            Fact::Agreement(agreement) => {
                tally.uncompared = tally.uncompared.saturating_sub(1);
                self.calibrate(cell, *agreement);
            }
        }
    }

    fn calibrate(&mut self, cell: Cell, agreement: Option<Grade>) -> Option<()> {
        let grades = [self.open.remove(&cell)?.grade?, agreement?, self.references.get(&cell.row)?.grade?];
        let (reference, none) =
            (ReferenceId::of(&self.sweep.lanes.get(self.sweep.reference?)?.fingerprint), Grades::default());
        let empty = Calibration { reference, accuracy: none, agreement: none, reference_accuracy: none };
        let Calibration { accuracy, agreement, reference_accuracy, .. } =
            self.tallies.get_mut(cell.lane)?.calibration.get_or_insert(empty);
        [accuracy, agreement, reference_accuracy].into_iter().zip(grades).for_each(|(sum, grade)| sum.push(grade));
        Some(())
    }

    /// Those of a lane's cells in these rows that have all that the step needs.
    pub(super) fn ready(&self, step: Step, lane: usize, rows: &[usize]) -> Vec<Cell> {
        let is_ready = |cell: &Cell| {
            let has_reference = self.references.contains_key(&cell.row) || self.lacks_reference(cell.row);
            self.open.get(cell).is_some_and(|open| match step {
                Step::Mark => open.grade.is_none() && (has_reference || !self.needs_reference(cell.row)),
                Step::Compare => open.grade.is_some() && has_reference,
            })
        };
        rows.iter().map(|&row| Cell { lane, row }).filter(is_ready).collect()
    }

    /// The reference is the baseline, and has no answer to this row.
    fn lacks_reference(&self, row: usize) -> bool {
        let reference = self.sweep.reference.and_then(|position| self.sweep.lanes.get(position));
        reference.is_some_and(|lane| lane.baseline.is_some()) && self.keys.get(row).is_some_and(|key| !key.has_baseline)
    }

    fn needs_reference(&self, row: usize) -> bool {
        self.sweep.reference.is_some() && self.keys.get(row).is_some_and(|key| !key.stands_alone())
    }

    pub(super) fn open_rows(&self) -> Vec<usize> {
        self.open.keys().map(|cell| cell.row).collect()
    }

    /// The verdicts that a ready cell's next step still needs.
    pub(super) fn referrals(&self, cell: Cell) -> Vec<Referral> {
        let graders = &self.eval.graders;
        let Some(open) = self.open.get(&cell).filter(|_| graders.judges().next().is_some()) else { return Vec::new() };
        let Ok((answer, expectation)) = self.exam(open.step(), cell) else { return Vec::new() };
        let mut referrals = graders.referrals(answer, expectation.as_ref());
        referrals.retain(|referral| open.judgements.iter().all(|given| given.grader != referral.judge.grader));
        referrals
    }

    /// Made when it is wanted, since it is as large as the row.
    pub(super) fn case(&self, row: usize) -> impl FnOnce() -> Case + Send + use<> {
        let (eval, item) = (self.eval.clone(), self.keys.get(row).and_then(|key| key.item.clone()));
        move || item.map(|item| eval.task.case(&item)).unwrap_or_default()
    }

    /// For a cell that the batch stopped before its judges could see.
    pub(super) fn give_up(&self, cell: Cell, reason: &str) -> Option<Note> {
        let fact = match self.open.get(&cell)?.step() {
            Step::Mark => Fact::Ungradeable(reason.to_owned()),
            Step::Compare => Fact::Agreement(None),
        };
        Some(Note(self.sweep.number(cell), fact))
    }

    /// Also says whether it lacked a vector.
    pub(super) fn take(&self, step: Step, cell: Cell, embeddings: &dyn Embeddings) -> (Note, bool) {
        let scored = self.score(step, cell, embeddings);
        let lacked_vector = scored.as_ref().is_err_and(|reason| *reason == Ungradeable::EmbeddingFailed.as_str());
        let fact = match step {
            Step::Mark => scored.map_or_else(|reason| Fact::Ungradeable(reason.to_owned()), Fact::Scored),
            Step::Compare => Fact::Agreement(scored.ok().map(|scored| scored.grade)),
        };
        (Note(self.sweep.number(cell), fact), lacked_vector)
    }

    /// A cell's answer, and what this step holds it to.
    fn exam(&self, step: Step, cell: Cell) -> Result<(&Answer, Option<Expectation>), &'static str> {
        let answer = self.open.get(&cell).and_then(|open| open.answer.as_ref()).ok_or(ANSWER_TOO_LARGE)?;
        let reference = || self.references.get(&cell.row).and_then(|it| it.answer.as_ref()).ok_or(REFERENCE_FAILED);
        let expectation = match self.keys.get(cell.row).filter(|_| step == Step::Mark) {
            Some(key) => {
                key.expectation(&self.eval.graders, self.needs_reference(cell.row).then(reference).transpose()?)
            }
            // Just as live traffic is graded.
            None => self.eval.graders.expect(reference()?).map(Some),
        };
        Ok((answer, expectation.map_err(Ungradeable::as_str)?))
    }

    fn score(&self, step: Step, cell: Cell, embeddings: &dyn Embeddings) -> Result<Scored, &'static str> {
        let (answer, expectation) = self.exam(step, cell)?;
        let judgements = self.open.get(&cell).map_or(&[][..], |open| &open.judgements);
        let assessment = self.eval.graders.assess(answer, expectation.as_ref(), embeddings, judgements);
        let assessment = assessment.map_err(Ungradeable::as_str)?;
        let graders = assessment.parts.into_iter().map(|(label, grade)| (label.to_owned(), grade)).collect();
        Ok(Scored { grade: assessment.graded.grade, graders, fenced_json: assessment.graded.fenced_json })
    }

    pub(super) fn refresh(&mut self) {
        self.tallies.iter_mut().for_each(|tally| tally.refresh(self.eval.graders.field_paths()));
    }
}
