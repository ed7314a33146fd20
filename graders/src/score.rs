//! How the graders' verdicts on an answer make one grade.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use policy::Grade;
use wire::{Answer, Attachment, Ending};

use crate::{
    Embeddings, Eval, Expectation, Judgement, Referral, Ungradeable,
    check::{Advice, Check, all_or_nothing},
    eval::{is_blank, is_wordless},
    expectation::Turn,
    grader::{Grader, Rule},
    judge::Exhibit,
    reading::{Fences, Reading},
    tool_call::{Calls, read_calls},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Graded {
    pub grade: Grade,
    /// The answer failed, and would have scored higher with `lenient_json`.
    pub fenced_json: bool,
}

/// A grade, and the verdicts behind it.
#[derive(Clone, Debug, PartialEq)]
pub struct Assessment<'a> {
    pub graded: Graded,
    /// The eval's graders that applied, by label, and then the row's own as one, labelled `assertions`.
    pub parts: Vec<(&'a str, Grade)>,
}

#[derive(Clone, Copy)]
struct Verdict<'a> {
    label: &'a str,
    weight: f64,
    grade: Grade,
}

type Verdicts<'a> = Result<Vec<Verdict<'a>>, Ungradeable>;

/// One answer, as it is shown to the graders.
#[derive(Clone, Copy)]
struct Trial<'a> {
    answer: &'a Answer,
    /// Refused, or empty where something was expected.
    forfeit: bool,
    fences: Fences,
    advice: Advice<'a>,
}

impl Eval {
    /// For an eval that calls no lane. It then never fails when given an expectation from this eval.
    pub fn grade(&self, answer: &Answer, expectation: Option<&Expectation>) -> Result<Graded, Ungradeable> {
        self.assess(answer, expectation, &(), &[]).map(|assessment| assessment.graded)
    }

    /// `judgements` are the answers to [`Self::referrals`].
    pub fn assess(
        &self,
        answer: &Answer,
        expectation: Option<&Expectation>,
        embeddings: &dyn Embeddings,
        judgements: &[Judgement],
    ) -> Result<Assessment<'_>, Ungradeable> {
        let verdict = |referral: Referral| {
            let given = judgements.iter().find(|judgement| judgement.grader == referral.judge.grader);
            given.map_or(Err(Ungradeable::JudgeFailed), Judgement::grade)
        };
        self.advised(answer, expectation, Advice { embeddings, verdict: &verdict })
    }

    /// The judges that have to see this answer. None is paid to see one that is empty, refused or of the wrong kind.
    pub fn referrals(&self, answer: &Answer, expectation: Option<&Expectation>) -> Vec<Referral> {
        let asked = RefCell::new(BTreeMap::new());
        let verdict = |referral: Referral| {
            asked.borrow_mut().entry(referral.judge.grader).or_insert(referral);
            Err(Ungradeable::JudgeFailed)
        };
        if self.judges().next().is_some() {
            let _ = self.advised(answer, expectation, Advice { embeddings: &(), verdict: &verdict });
        }
        asked.into_inner().into_values().collect()
    }

    /// The same before there is an answer, which is taken to be `media` alone, as is an expectation that is not yet known.
    pub fn likely_referrals(&self, expectation: Option<&Expectation>, media: &[Attachment]) -> Vec<Referral> {
        let answer = || Exhibit { text: String::new(), media: media.to_vec() };
        let likely = |(position, grader): (usize, &Grader)| {
            let judge = Arc::clone(grader.judge()?);
            let expected = match expectation {
                Some(known) => Arc::clone(known.turns.iter().find_map(|turn| turn.check(position))?.judged()?.1),
                None => judge.compares.then(answer).into_iter().collect(),
            };
            Some(Referral { judge, expected, answer: answer() })
        };
        self.graders.iter().enumerate().filter_map(likely).collect()
    }

    fn advised(
        &self,
        answer: &Answer,
        expectation: Option<&Expectation>,
        advice: Advice<'_>,
    ) -> Result<Assessment<'_>, Ungradeable> {
        let refused = answer.ending == Ending::Refused;
        match expectation {
            Some(expectation) if expectation.fingerprint != self.fingerprint => return Err(Ungradeable::NoExpectation),
            None if self.needs_expectation() => return Err(Ungradeable::NoExpectation),
            // Nothing says whether this turn called for a tool.
            None if !refused && !answer.tool_calls.is_empty() => return Err(Ungradeable::UngradedToolCall),
            _ => {}
        }
        let forfeit = refused || is_blank(answer) && !expectation.is_some_and(|it| it.may_be_blank);
        let trial = Trial { answer, forfeit, fences: self.fences, advice };
        let verdicts = self.best(trial, expectation)?;
        let grade = weighted_mean(&verdicts);
        let advice = Advice { embeddings: &(), ..advice };
        let fenced_json = !grade.passed
            && self.fences == Fences::Strict
            && answer.text.contains("```")
            && (self.best(Trial { fences: Fences::Lenient, advice, ..trial }, expectation))
                .is_ok_and(|lenient| weighted_mean(&lenient).score > grade.score);
        let parts = verdicts.iter().map(|verdict| (verdict.label, verdict.grade)).collect();
        Ok(Assessment { graded: Graded { grade, fenced_json }, parts })
    }

    /// The verdicts against whichever acceptable answer suits this one best.
    fn best(&self, trial: Trial<'_>, expectation: Option<&Expectation>) -> Verdicts<'_> {
        let turns = expectation.map_or(std::slice::from_ref(&self.unaided), |it| &it.turns);
        let reading = Reading::new(&trial.answer.text, &self.extracts);
        let each: Vec<_> = turns.iter().map(|turn| self.verdicts(trial, &reading, turn)).collect();
        let own = match expectation.and_then(|it| it.assertions.as_ref()) {
            Some(assertions) => {
                let own = assertions.0.best(trial, None)?;
                let weight = own.iter().map(|verdict| verdict.weight).sum();
                Some(Verdict { label: "assertions", weight, grade: weighted_mean(&own) })
            }
            None => None,
        };
        let rank = |verdicts: &[Verdict<'_>]| {
            let grade = weighted_mean(verdicts);
            f64::from(grade.passed) + grade.score
        };
        let each = each.into_iter().collect::<Result<Vec<_>, _>>()?;
        let best = each.into_iter().max_by(|left, right| rank(left).total_cmp(&rank(right)));
        Ok(best.ok_or(Ungradeable::NoExpectation)?.into_iter().chain(own).collect())
    }

    fn verdicts(&self, trial: Trial<'_>, reading: &Reading<'_>, turn: &Turn) -> Verdicts<'_> {
        let calls = read_calls(&trial.answer.tool_calls, &self.extracts);
        match turn {
            Turn::Text(checks) => {
                self.each(checks, |grader, check: &Arc<Check>| match grader.selector.select(reading, trial.fences) {
                    Ok(_) if is_wordless(trial.answer) && check.judged().is_none() => Ok(Grade::ZERO),
                    Ok(subject) if !trial.forfeit && calls.is_empty() => {
                        check.grade(subject, &trial.answer.media, trial.advice)
                    }
                    _ => Ok(Grade::ZERO),
                })
            }
            Turn::Tools(expected) => self.each(expected, |grader, expected| {
                Ok(all_or_nothing(
                    !trial.forfeit
                        && matches!(&grader.rule, Rule::ToolCall { ignored }
                    if Calls::new(&calls, &grader.selector, ignored).is_ok_and(|calls| calls == *expected)),
                ))
            }),
        }
    }

    /// Over the graders that have a target. All are asked before missing advice fails the whole.
    fn each<T>(
        &self,
        targets: &[Option<T>],
        grade: impl Fn(&Grader, &T) -> Result<Grade, Ungradeable>,
    ) -> Verdicts<'_> {
        let applying = self.graders.iter().zip(targets).filter_map(|(grader, target)| Some((grader, target.as_ref()?)));
        let verdicts: Vec<_> = applying
            .map(|(it, target)| Ok(Verdict { label: &it.label, weight: it.weight, grade: grade(it, target)? }))
            .collect();
        verdicts.into_iter().collect()
    }
}

fn weighted_mean(verdicts: &[Verdict<'_>]) -> Grade {
    let earned: f64 = verdicts.iter().map(|verdict| verdict.weight * verdict.grade.score).sum();
    let possible: f64 = verdicts.iter().map(|verdict| verdict.weight).sum();
    Grade::new(earned / possible, verdicts.iter().all(|verdict| verdict.grade.passed))
}
