//! What a judge answers with, a number or a label, and the grade that it means.

use policy::Grade;
use serde_json::{Value, json};

use crate::check::all_or_nothing;
use crate::{Cause, EvalError, GraderKind, GraderSpec};

const MAX_LABELS: usize = 256;
const MAX_LABEL_BYTES: usize = 256;
const MAX_MAGNITUDE: f64 = 1e9;
/// How far up its range a score passes by default.
const DEFAULT_PASS_SHARE: f64 = 0.75;

#[derive(Debug)]
pub(super) enum Scale {
    Score { low: f64, high: f64, passes_at: f64 },
    Labels { all: Vec<String>, passing: Vec<String> },
}

pub(crate) fn fill_in_defaults(spec: &mut GraderSpec) {
    if spec.kind == GraderKind::ModelScorer {
        let has_own_prompt = spec.system.is_some() || spec.user.is_some();
        let [low, high] = *spec.range.get_or_insert(if has_own_prompt { [0.0, 1.0] } else { [1.0, 5.0] });
        spec.pass_threshold.get_or_insert(low + (high - low) * DEFAULT_PASS_SHARE);
    } else if spec.kind == GraderKind::ModelLabeler && spec.labels.is_none() {
        spec.labels = Some(vec!["pass".into(), "fail".into()]);
        spec.passing_labels.get_or_insert_with(|| vec!["pass".into()]);
    }
}

impl Scale {
    pub(super) fn new(spec: &GraderSpec) -> Result<Self, EvalError> {
        let GraderSpec { kind, range, pass_threshold, labels, passing_labels, .. } = spec.with_defaults();
        if let (Some([low, high]), Some(passes_at)) = (range, pass_threshold) {
            if !(-MAX_MAGNITUDE <= low && low < high && high <= MAX_MAGNITUDE) {
                return Err(Cause::MustBe("[lowest, highest], with the lowest first and both within 1e9").at("range"));
            }
            if !(low..=high).contains(&passes_at) {
                return Err(Cause::MustBe("a score within `range`, in the judge's own units").at("pass_threshold"));
            }
            return Ok(Self::Score { low, high, passes_at });
        }
        let (all, passing) =
            (labels.unwrap_or_default(), passing_labels.ok_or(Cause::Missing(kind).at("passing_labels"))?);
        Cause::check_limit(all.len(), MAX_LABELS, "labels").map_err(|cause| cause.at("labels"))?;
        let is_sound = |(at, label): (usize, &String)| {
            (1..=MAX_LABEL_BYTES).contains(&label.trim().len()) && position(&all, label) == Some(at)
        };
        if all.len() < 2 || !all.iter().enumerate().all(is_sound) {
            return Err(Cause::MustBe("two or more different labels, of up to 256 bytes").at("labels"));
        }
        if passing.is_empty() || !passing.iter().all(|it| all.contains(it)) || all.iter().all(|it| passing.contains(it))
        {
            return Err(Cause::MustBe("some of `labels`, but not all").at("passing_labels"));
        }
        Ok(Self::Labels { all, passing })
    }

    /// The verdict's field that holds it.
    pub(super) fn field(&self) -> &'static str {
        match self {
            Self::Score { .. } => "score",
            Self::Labels { .. } => "label",
        }
    }

    /// In words, for the judge and for errors.
    pub(super) fn wanted(&self) -> String {
        match self {
            Self::Score { low, high, .. } => format!("a number from {low} to {high}"),
            Self::Labels { all, .. } => format!("one of {}", json!(all)),
        }
    }

    /// For a judge that has no prompt of the user's to say how the scale is meant.
    pub(super) fn guidance(&self) -> String {
        match self {
            Self::Score { low, high, passes_at } => format!(
                "Score {high} if it meets every criterion, {passes_at} if it falls short only in ways that would not \
                 matter to the person asking, less the more that they would matter, and {low} if it is wrong or useless."
            ),
            Self::Labels { passing, .. } => format!("Label it {} only if it meets every criterion.", json!(passing)),
        }
    }

    /// With no bounds on a number, since some providers refuse them.
    pub(super) fn schema(&self) -> Value {
        match self {
            Self::Score { .. } => json!({ "type": "number", "description": self.wanted() }),
            Self::Labels { all, .. } => json!({ "type": "string", "enum": all }),
        }
    }

    /// The grade, and the label as the eval spells it. A value off the scale is no verdict, and is never clamped.
    pub(super) fn read(&self, given: &Value) -> Option<(Grade, Option<&str>)> {
        match self {
            Self::Score { low, high, passes_at } => {
                let score = given.as_f64().or_else(|| given.as_str()?.trim().parse().ok());
                let score = score.filter(|score| (low..=high).contains(&score))?;
                Some((Grade::new((score - low) / (high - low), score >= *passes_at), None))
            }
            Self::Labels { all, passing } => {
                let label = all.get(position(all, given.as_str()?)?)?;
                Some((all_or_nothing(passing.contains(label)), Some(label)))
            }
        }
    }
}

fn position(labels: &[String], label: &str) -> Option<usize> {
    let label = label.trim().to_lowercase();
    labels.iter().position(|known| known.trim().to_lowercase() == label)
}
