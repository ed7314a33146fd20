//! What a right answer looks like, worked out once: which graders apply, and what each one looks for.

use std::sync::Arc;

use wire::Answer;

use crate::{
    Assertions, Ungradeable,
    check::{Check, fits},
    eval::is_wordless,
    extract::Extract,
    grader::{Grader, Rule},
    reading::{Absent, Fences, Reading},
    tool_call::{CallReading, Calls},
};

/// Made by [`Eval::expect`](crate::Eval::expect), for that eval and any other with its fingerprint.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub(crate) fingerprint: Arc<str>,
    /// One for each acceptable answer.
    pub(crate) turns: Vec<Turn>,
    /// Saying nothing is one of them, as for a recording of silence.
    pub(crate) may_be_blank: bool,
    pub(crate) assertions: Option<Assertions>,
    pub(crate) field_paths: Vec<String>,
}

/// Where an expected answer comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    Reference,
    /// A dataset's row, which may hold only the fields that matter and so need not fit the schema.
    Written,
}

/// An entry for each of the eval's graders, which is `None` where the grader does not apply.
#[derive(Clone, Debug)]
pub(crate) enum Turn {
    Text(Vec<Option<Arc<Check>>>),
    Tools(Vec<Option<Calls>>),
}

impl Expectation {
    /// Adds a row's own graders to the eval's.
    pub fn with(self, assertions: Option<Assertions>) -> Self {
        Self { assertions, ..self }
    }

    /// Those of [`Eval::field_paths`](crate::Eval::field_paths) that this expectation has.
    pub fn field_paths(&self) -> impl Iterator<Item = &str> {
        self.field_paths.iter().map(String::as_str)
    }
}

impl Turn {
    /// What can be asked of an answer when there is no expectation.
    pub(crate) fn unaided(graders: &[Grader]) -> Self {
        let fixed = |grader: &Grader| match &grader.rule {
            Rule::Fixed(check) => Some(Arc::clone(check)),
            Rule::Compare(_) | Rule::ToolCall { .. } => None,
        };
        Self::Text(graders.iter().map(fixed).collect())
    }

    /// A grader may be excused only by a missing field. If one cannot read the expectation, the item has no score:
    /// the graders that remain may be too easy to prove anything.
    pub(crate) fn text(
        graders: &[Grader],
        answer: &Answer,
        extracts: &[Extract],
        fences: Fences,
        source: Source,
    ) -> Result<Self, Ungradeable> {
        let expected = &Reading::new(&answer.text, extracts);
        let mut checks = Vec::with_capacity(graders.len());
        let (mut compares, mut wanted_json) = (false, false);
        for grader in graders {
            let subject = || grader.selector.select(expected, fences);
            checks.push(match &grader.rule {
                Rule::ToolCall { .. } => None,
                // Only a judge can see an image, and any two answers with no text have the same text.
                _ if is_wordless(answer) && grader.judge().is_none() => None,
                Rule::Fixed(check) => match (&**check, subject()) {
                    (_, Err(Absent::NoField)) => None,
                    _ if source == Source::Written && grader.field_path().is_none() => Some(Arc::clone(check)),
                    (Check::Fits(schema), subject) if source == Source::Reference && !fits(schema, subject?)? => {
                        return Err(Ungradeable::ReferenceBreaksSchema);
                    }
                    (_, Err(Absent::FencedJson)) => return Err(Ungradeable::ReferenceFencedJson),
                    (_, Err(_)) if grader.field_path().is_some() => None,
                    _ => Some(Arc::clone(check)),
                },
                Rule::Compare(comparison) => match subject() {
                    Err(absent @ (Absent::NoField | Absent::NotJson)) => {
                        wanted_json |= absent == Absent::NotJson;
                        None
                    }
                    subject => {
                        compares = true;
                        Some(Arc::new(comparison.with(subject?, &answer.media)?))
                    }
                },
            });
        }
        if wanted_json && !compares { Err(Ungradeable::ReferenceNotJson) } else { Ok(Self::Text(checks)) }
    }

    pub(crate) fn tools(graders: &[Grader], expected: &[CallReading<'_>]) -> Result<Self, Ungradeable> {
        let calls = |grader: &Grader| match &grader.rule {
            Rule::ToolCall { ignored } => {
                Ok(Some(Calls::new(expected, &grader.selector, ignored)?).filter(Calls::has_field))
            }
            Rule::Fixed(_) | Rule::Compare(_) => Ok(None),
        };
        graders.iter().map(calls).collect::<Result<_, _>>().map(Self::Tools)
    }

    /// Lets each judge see all of the acceptable answers at once, so that it is asked once.
    pub(crate) fn pool_exhibits(turns: &mut [Self], graders: usize) {
        for grader in 0..graders {
            let checks = turns.iter_mut().filter_map(|turn| match turn {
                Self::Text(checks) => checks.get_mut(grader)?.as_mut().filter(|check| check.judged().is_some()),
                Self::Tools(_) => None,
            });
            let checks = Vec::from_iter(checks);
            let judged = Vec::from_iter(checks.iter().filter_map(|check| check.judged()));
            let Some((judge, _)) = judged.first() else { continue };
            let all = judged.iter().flat_map(|(_, expected)| expected.iter().cloned()).collect();
            let pooled = Arc::new(Check::Judged(Arc::clone(judge), all));
            checks.into_iter().for_each(|check| *check = Arc::clone(&pooled));
        }
    }

    pub(crate) fn check(&self, grader: usize) -> Option<&Check> {
        if let Self::Text(checks) = self { checks.get(grader)?.as_deref() } else { None }
    }

    pub(crate) fn applies(&self, grader: usize) -> bool {
        match self {
            Self::Text(checks) => matches!(checks.get(grader), Some(Some(_))),
            Self::Tools(calls) => matches!(calls.get(grader), Some(Some(_))),
        }
    }
}
