//! What is asked of a text answer, and how the expectation's value becomes such a question.

use std::{collections::HashSet, sync::Arc};

use jsonschema::Validator;
use policy::Grade;
use regex::Regex;
use wire::Attachment;

use crate::{
    Embeddings, Judge, Referral, Ungradeable,
    error_rate::{Transcript, Unit},
    json::Json,
    judge::Exhibit,
    normalize::normalize,
    quantity::{Quantity, Tolerance},
    reading::{Absent, Subject},
    similarity::Likeness,
};

/// A test with everything it needs, but the answer.
#[derive(Debug)]
pub(crate) enum Check {
    Fits(Arc<Validator>),
    Equals(Json),
    EqualsNormalized(Json),
    Near(Quantity, Tolerance),
    Contains {
        needle: String,
        negate: bool,
    },
    Matches {
        regex: Regex,
        negate: bool,
    },
    Overlaps {
        items: HashSet<Json>,
        min_f1: f64,
    },
    Transcribes {
        expected: Transcript,
        max: f64,
    },
    Resembles(String, Likeness),
    /// With each acceptable answer, if the judge compares.
    Judged(Arc<Judge>, Arc<[Exhibit]>),
}

/// What other models have said, for the checks that need them.
#[derive(Clone, Copy)]
pub(crate) struct Advice<'a> {
    pub(crate) embeddings: &'a dyn Embeddings,
    pub(crate) verdict: &'a dyn Fn(Referral) -> Result<Grade, Ungradeable>,
}

/// A test that still needs the expectation.
#[derive(Debug)]
pub(crate) enum Comparison {
    Exact,
    Normalized,
    Numeric(Tolerance),
    Contains { negate: bool },
    Set { min_f1: f64 },
    ErrorRate { unit: Unit, max: f64 },
    Similar(Likeness),
    Judged(Arc<Judge>),
}

impl Comparison {
    pub(crate) fn with(&self, expected: Subject<'_>, media: &[Attachment]) -> Result<Check, Ungradeable> {
        let equality = || Check::Equals(expected.value().into_owned());
        Ok(match self {
            Self::Exact => equality(),
            Self::Normalized => Check::EqualsNormalized(expected.value().map_strings(normalize)),
            Self::Contains { negate: true } if expected.is_blank() => return Err(Ungradeable::ReferenceEmpty),
            // "There is none" is an answer, and a lane that invents a value must fail.
            _ if expected.is_null() => equality(),
            Self::Contains { .. } | Self::Similar(_) if expected.is_blank() => equality(),
            Self::Contains { negate } => Check::Contains { needle: expected.text().trim().to_owned(), negate: *negate },
            Self::Similar(likeness) => Check::Resembles(expected.text().into_owned(), likeness.clone()),
            Self::Judged(judge) => Check::Judged(Arc::clone(judge), [Exhibit::of(expected, media)].into()),
            Self::ErrorRate { unit, max } => {
                let expected = Transcript::new(&expected.text(), *unit).ok_or(Ungradeable::ReferenceTooLong)?;
                Check::Transcribes { expected, max: *max }
            }
            Self::Numeric(tolerance) => {
                Check::Near(expected.quantity().ok_or(Ungradeable::ReferenceWrongType)?, tolerance.clone())
            }
            Self::Set { min_f1 } => match expected.json()? {
                Json::Array(items) => Check::Overlaps { items: items.iter().cloned().collect(), min_f1: *min_f1 },
                _ => return Err(Ungradeable::ReferenceWrongType),
            },
        })
    }
}

impl Check {
    pub(crate) fn judged(&self) -> Option<(&Arc<Judge>, &Arc<[Exhibit]>)> {
        if let Self::Judged(judge, expected) = self { Some((judge, expected)) } else { None }
    }

    /// It fails only for want of advice.
    pub(crate) fn grade(
        &self,
        subject: Subject<'_>,
        media: &[Attachment],
        advice: Advice<'_>,
    ) -> Result<Grade, Ungradeable> {
        // Saying nothing avoids every forbidden word, and must not pass for it.
        let search = |found: bool, negate: bool| if negate { !found && !subject.is_blank() } else { found };
        Ok(all_or_nothing(match self {
            Self::Fits(schema) => fits(schema, subject) == Ok(true),
            Self::Equals(expected) => *subject.value() == *expected,
            Self::EqualsNormalized(expected) => subject.value().map_strings(normalize) == *expected,
            Self::Near(expected, tolerance) => subject.quantity().is_some_and(|it| it.is_near(expected, tolerance)),
            Self::Contains { needle, negate } => search(subject.text().contains(needle), *negate),
            Self::Matches { regex, negate } => search(regex.is_match(&subject.text()), *negate),
            Self::Overlaps { items, min_f1 } => {
                let Ok(Json::Array(answered)) = subject.json() else { return Ok(Grade::ZERO) };
                let f1 = f1(items, answered);
                return Ok(Grade::new(f1, f1 >= *min_f1));
            }
            Self::Transcribes { expected, max } => {
                let rate = expected.error_rate(&subject.text());
                return Ok(Grade::new(1.0 - rate, rate <= *max));
            }
            Self::Resembles(..) if subject.is_blank() => false,
            Self::Resembles(expected, likeness) => {
                return likeness
                    .grade(expected, &subject.text(), advice.embeddings)
                    .ok_or(Ungradeable::EmbeddingFailed);
            }
            // Words about an image are not one.
            Self::Judged(_, expected)
                if media.is_empty() && !expected.is_empty() && expected.iter().all(|it| !it.media.is_empty()) =>
            {
                false
            }
            Self::Judged(judge, expected) => {
                let (judge, expected) = (Arc::clone(judge), Arc::clone(expected));
                return (advice.verdict)(Referral { judge, expected, answer: Exhibit::of(subject, media) });
            }
        }))
    }
}

pub(crate) fn fits(schema: &Validator, subject: Subject<'_>) -> Result<bool, Absent> {
    Ok(schema.is_valid(&subject.json()?.to_value()))
}

pub(crate) fn all_or_nothing(passed: bool) -> Grade {
    Grade::new(f64::from(passed), passed)
}

fn f1(expected: &HashSet<Json>, answered: &[Json]) -> f64 {
    let answered: HashSet<&Json> = answered.iter().collect();
    let shared = answered.iter().filter(|item| expected.contains(item)).count();
    match expected.len() + answered.len() {
        0 => 1.0,
        // One division, so that 4 of 5 is exactly the 0.8 that a user types.
        total => (2 * shared) as f64 / total as f64,
    }
}
