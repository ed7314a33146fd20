//! A list of graders, and how their verdicts make one grade.

use std::sync::Arc;

use policy::Grade;
use wire::{Answer, Ending};

use crate::{
    Cause, EvalError, EvalSpec, Expectation, Ungradeable,
    check::{Check, all_or_nothing},
    expectation::Turn,
    extract::Extract,
    grader::{Grader, Rule},
    reading::{Fences, Reading},
    schema,
    tool_call::{Calls, read_calls},
};

const MAX_GRADERS: usize = 256;

#[derive(Debug)]
pub struct Eval {
    graders: Vec<Grader>,
    extracts: Vec<Extract>,
    fences: Fences,
    /// Present when no grader needs an expectation.
    unaided: Option<Turn>,
    fingerprint: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Graded {
    pub grade: Grade,
    /// The answer failed, and would have scored higher with `lenient_json`.
    pub fenced_json: bool,
}

impl Eval {
    pub fn new(spec: EvalSpec) -> Result<Self, EvalError> {
        if spec.graders.is_empty() {
            return Err(Cause::NoGraders.at("graders"));
        }
        Cause::check_limit(spec.graders.len(), MAX_GRADERS, "graders").map_err(|cause| cause.at("graders"))?;
        let schema = spec.output_schema.as_ref().map(schema::compile).transpose();
        let schema = schema.map_err(|cause| cause.at("output_schema"))?.map(Arc::new);

        let mut extracts = Vec::new();
        let mut graders = Vec::with_capacity(spec.graders.len());
        for (index, grader) in spec.graders.iter().enumerate() {
            let compiled = Grader::new(grader, schema.as_ref(), &mut extracts);
            graders.push((grader.canonical(), compiled.map_err(|error| EvalError { grader: Some(index), ..error })?));
        }
        // Evals with one fingerprint get one order, so an expectation outlives a reload that only moved lines.
        graders.sort_by(|(left, _), (right, _)| left.cmp(right));
        let graders: Vec<Grader> = graders.into_iter().map(|(_, grader)| grader).collect();

        Ok(Self {
            unaided: Turn::unaided(&graders),
            graders,
            extracts,
            fences: if spec.lenient_json { Fences::Lenient } else { Fences::Strict },
            fingerprint: spec.fingerprint().into(),
        })
    }

    /// When false, no reference has to be called.
    pub fn needs_expectation(&self) -> bool {
        self.unaided.is_none()
    }

    /// 32 hex digits that change when the eval's scores could. Order, and defaults written out, do not change them.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The distinct paths that some expectation ought to have: one that none has is probably a typo.
    /// Empty when the eval needs no expectation, since a mistyped path then fails every answer.
    pub fn field_paths(&self) -> impl Iterator<Item = &str> {
        distinct_paths(self.graders.iter().filter(|_| self.needs_expectation())).into_iter()
    }

    /// Prepares the reference's answer for grading any number of others.
    pub fn expect(&self, reference: &Answer) -> Result<Expectation, Ungradeable> {
        let turn = match reference.ending {
            Ending::CutOff => Err(Ungradeable::ReferenceCutOff),
            Ending::Refused => Err(Ungradeable::ReferenceRefused),
            Ending::Finished if !reference.tool_calls.is_empty() => {
                Turn::tools(&self.graders, &read_calls(&reference.tool_calls, &self.extracts))
            }
            Ending::Finished if reference.text.trim().is_empty() => Err(Ungradeable::ReferenceEmpty),
            Ending::Finished => Turn::text(&self.graders, &Reading::new(&reference.text, &self.extracts), self.fences),
        }?;
        let applying = || self.graders.iter().enumerate().filter(|(index, _)| turn.applies(*index)).map(|(_, it)| it);
        if applying().next().is_none() {
            return Err(Ungradeable::NoGraderApplies);
        }
        let field_paths = distinct_paths(applying()).into_iter().map(str::to_owned).collect();
        Ok(Expectation { fingerprint: Arc::clone(&self.fingerprint), turn, field_paths })
    }

    /// Never fails when given an expectation from this eval.
    pub fn grade(&self, answer: &Answer, expectation: Option<&Expectation>) -> Result<Graded, Ungradeable> {
        let turn = match expectation {
            Some(expectation) => (expectation.fingerprint == self.fingerprint).then_some(&expectation.turn),
            None => self.unaided.as_ref(),
        };
        let calls_tools = !answer.tool_calls.is_empty();
        let grade = match turn.ok_or(Ungradeable::NoExpectation)? {
            _ if answer.ending == Ending::Refused => Grade::ZERO,
            // Nothing says whether this turn called for a tool.
            _ if calls_tools && expectation.is_none() => return Err(Ungradeable::UngradedToolCall),
            Turn::Tools(expected) if calls_tools => self.grade_calls(answer, expected),
            Turn::Text(checks) if !calls_tools && !answer.text.trim().is_empty() => {
                return Ok(self.grade_text(answer, checks));
            }
            Turn::Tools(_) | Turn::Text(_) => Grade::ZERO,
        };
        Ok(Graded { grade, fenced_json: false })
    }

    fn grade_text(&self, answer: &Answer, checks: &[Option<Arc<Check>>]) -> Graded {
        let reading = Reading::new(&answer.text, &self.extracts);
        let grade_with = |fences| {
            self.weighted_mean(checks, |grader, check| {
                grader.selector.select(&reading, fences).map_or(Grade::ZERO, |subject| check.grade(subject))
            })
        };
        let grade = grade_with(self.fences);
        let fenced_json = !grade.passed
            && self.fences == Fences::Strict
            && answer.text.contains("```")
            && grade_with(Fences::Lenient).score > grade.score;
        Graded { grade, fenced_json }
    }

    fn grade_calls(&self, answer: &Answer, expected: &[Option<Calls>]) -> Grade {
        let calls = read_calls(&answer.tool_calls, &self.extracts);
        self.weighted_mean(expected, |grader, expected| {
            all_or_nothing(matches!(&grader.rule, Rule::ToolCall { ignored }
                if Calls::new(&calls, &grader.selector, ignored).is_ok_and(|calls| calls == *expected)))
        })
    }

    /// Over the graders that have a target, of which every `Turn` in use has at least one.
    fn weighted_mean<T>(&self, targets: &[Option<T>], grade: impl Fn(&Grader, &T) -> Grade) -> Grade {
        let (mut earned, mut possible, mut passed) = (0.0, 0.0, true);
        for (grader, target) in self.graders.iter().zip(targets) {
            let Some(target) = target else { continue };
            let grade = grade(grader, target);
            earned += grader.weight * grade.score;
            possible += grader.weight;
            passed &= grade.passed;
        }
        Grade::new(earned / possible, passed)
    }
}

fn distinct_paths<'a>(graders: impl Iterator<Item = &'a Grader>) -> Vec<&'a str> {
    let mut paths: Vec<&str> = graders.filter_map(Grader::field_path).collect();
    paths.sort_unstable();
    paths.dedup();
    paths
}
