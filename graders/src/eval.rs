//! A list of graders, and what they expect of an answer.

use std::{collections::HashMap, sync::Arc};

use wire::{Answer, Ending};

use crate::{
    Cause, EvalError, EvalSpec, Expectation, GraderSpec, Judge, Ungradeable,
    expectation::{Source, Turn},
    extract::Extract,
    grader::Grader,
    reading::Fences,
    schema,
    spec::short_digest,
    tool_call::read_calls,
};

const MAX_GRADERS: usize = 256;

#[derive(Debug)]
pub struct Eval {
    pub(crate) graders: Vec<Grader>,
    pub(crate) extracts: Vec<Extract>,
    pub(crate) fences: Fences,
    /// The graders that need no expectation.
    pub(crate) unaided: Turn,
    pub(crate) fingerprint: Arc<str>,
    spec: EvalSpec,
}

/// The graders that one row of a dataset adds to an eval's. None of them needs an expectation.
#[derive(Clone, Debug)]
pub struct Assertions(pub(crate) Arc<Eval>);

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
            let compiled = Grader::new(index, grader, schema.as_ref(), &mut extracts);
            graders.push((grader.canonical(), compiled.map_err(|error| EvalError { grader: Some(index), ..error })?));
        }
        // Evals with one fingerprint get one order, so an expectation outlives a reload that only moved lines.
        graders.sort_by(|(left, _), (right, _)| left.cmp(right));
        let mut graders: Vec<Grader> = graders.into_iter().map(|(_, grader)| grader).collect();
        let mut seen = HashMap::<String, usize>::new();
        for grader in &mut graders {
            let count = seen.entry(grader.label.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                grader.label = format!("{}#{count}", grader.label);
            }
        }

        Ok(Self {
            unaided: Turn::unaided(&graders),
            graders,
            extracts,
            fences: if spec.lenient_json { Fences::Lenient } else { Fences::Strict },
            fingerprint: spec.fingerprint().into(),
            spec,
        })
    }

    pub fn spec(&self) -> &EvalSpec {
        &self.spec
    }

    pub fn judges(&self) -> impl Iterator<Item = &Arc<Judge>> {
        self.graders.iter().filter_map(Grader::judge)
    }

    /// Makes the fingerprint change with the judges' lanes, whose names may come to mean other models.
    pub fn judged_by(mut self, mut lane_fingerprints: Vec<String>) -> Self {
        if !lane_fingerprints.is_empty() {
            lane_fingerprints.sort_unstable();
            self.fingerprint =
                short_digest([&self.fingerprint, &*lane_fingerprints.concat()].concat().as_bytes()).into();
        }
        self
    }

    /// When false, no reference has to be called.
    pub fn needs_expectation(&self) -> bool {
        (0..self.graders.len()).any(|index| !self.unaided.applies(index))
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
        match reference.ending {
            Ending::CutOff => Err(Ungradeable::ReferenceCutOff),
            Ending::Refused => Err(Ungradeable::ReferenceRefused),
            Ending::Finished if is_blank(reference) => Err(Ungradeable::ReferenceEmpty),
            Ending::Finished => Ok(self.expectation(vec![self.turn(reference, Source::Reference)?])),
        }
    }

    /// Prepares a dataset row's acceptable answers, of which any one will do. `extract` is not applied to them.
    /// One that no grader can read is passed over, unless all are.
    pub fn expect_any(&self, written: &[Answer]) -> Result<Expectation, Ungradeable> {
        let (mut turns, mut problem) = (Vec::new(), Ungradeable::NoExpectation);
        for answer in written {
            match self.turn(answer, Source::Written) {
                Ok(turn) => turns.push(turn),
                Err(reason) => problem = reason,
            }
        }
        if turns.is_empty() {
            return Err(problem);
        }
        Turn::pool_exhibits(&mut turns, self.graders.len());
        Ok(Expectation { may_be_blank: written.iter().any(is_blank), ..self.expectation(turns) })
    }

    /// For a row that has graders of its own and no expected answer: the graders that need one do not apply.
    pub fn expect_only(&self, assertions: Assertions) -> Expectation {
        self.expectation(vec![self.unaided.clone()]).with(Some(assertions))
    }

    fn turn(&self, expected: &Answer, source: Source) -> Result<Turn, Ungradeable> {
        let extracts = if source == Source::Reference { &self.extracts[..] } else { &[] };
        let turn = if expected.tool_calls.is_empty() {
            Turn::text(&self.graders, expected, extracts, self.fences, source)?
        } else {
            Turn::tools(&self.graders, &read_calls(&expected.tool_calls, extracts))?
        };
        (0..self.graders.len()).any(|index| turn.applies(index)).then_some(turn).ok_or(Ungradeable::NoGraderApplies)
    }

    fn expectation(&self, turns: Vec<Turn>) -> Expectation {
        let applying = self.graders.iter().enumerate().filter(|(index, _)| turns.iter().any(|it| it.applies(*index)));
        let field_paths = distinct_paths(applying.map(|(_, it)| it)).into_iter().map(str::to_owned).collect();
        let fingerprint = Arc::clone(&self.fingerprint);
        Expectation { fingerprint, turns, may_be_blank: false, assertions: None, field_paths }
    }
}

impl Assertions {
    pub fn new(graders: Vec<GraderSpec>) -> Result<Self, EvalError> {
        if graders.iter().any(|grader| grader.kind.is_judge()) {
            return Err(Cause::JudgeInRow.at("graders"));
        }
        let eval = Eval::new(EvalSpec { graders, ..EvalSpec::default() })?;
        if eval.needs_expectation() { Err(Cause::NeedsExpectation.at("graders")) } else { Ok(Self(Arc::new(eval))) }
    }
}

pub(crate) fn is_blank(answer: &Answer) -> bool {
    answer.tool_calls.is_empty() && answer.media.is_empty() && answer.text.trim().is_empty()
}

/// Images or videos, and nothing else.
pub(crate) fn is_wordless(answer: &Answer) -> bool {
    !answer.media.is_empty() && answer.text.trim().is_empty()
}

fn distinct_paths<'a>(graders: impl Iterator<Item = &'a Grader>) -> Vec<&'a str> {
    let mut paths: Vec<&str> = graders.filter_map(Grader::field_path).collect();
    paths.sort_unstable();
    paths.dedup();
    paths
}
