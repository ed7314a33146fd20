//! One grader, checked and compiled from its settings.

use std::sync::Arc;

use jsonschema::Validator;

use crate::{
    Cause, EvalError, GraderKind, GraderSpec, Judge,
    check::{Check, Comparison},
    error_rate::Unit,
    extract::{Extract, compile_regex},
    field_path::FieldPath,
    json::Json,
    quantity::Tolerance,
    reading::Selector,
    schema,
    similarity::Likeness,
    spec::DEFAULT_MIN_SIMILARITY,
};

const MAX_WEIGHT: f64 = 1e9;
const MAX_VALUE_BYTES: usize = 64 << 10;
const MAX_IGNORED_ARGS: usize = 256;

#[derive(Debug)]
pub(crate) struct Grader {
    /// Its name in reports: the kind, and the field if it has one.
    pub(crate) label: String,
    pub(crate) weight: f64,
    pub(crate) selector: Selector,
    pub(crate) rule: Rule,
}

#[derive(Debug)]
pub(crate) enum Rule {
    /// Needs no expectation.
    Fixed(Arc<Check>),
    Compare(Comparison),
    ToolCall {
        ignored: Vec<FieldPath>,
    },
}

impl Grader {
    /// Adds the grader's `extract` to `extracts`, unless another grader has the same one.
    pub(crate) fn new(
        index: usize,
        spec: &GraderSpec,
        schema: Option<&Arc<Validator>>,
        extracts: &mut Vec<Extract>,
    ) -> Result<Self, EvalError> {
        if let Some(setting) = spec.foreign_setting() {
            return Err(Cause::ForeignSetting(spec.kind).at(setting));
        }
        let weight = spec.weight.unwrap_or(1.0);
        if !(weight > 0.0 && weight <= MAX_WEIGHT) {
            return Err(Cause::MustBe("above 0 and at most 1e9").at("weight"));
        }
        let extract = spec.extract.as_deref().map(|pattern| intern(pattern, extracts)).transpose();
        let path = spec.field_path.as_deref().map(FieldPath::new).transpose();
        let selector = Selector {
            extract: extract.map_err(|cause| cause.at("extract"))?,
            path: path.map_err(|cause| cause.at("field_path"))?,
        };
        let kind = spec.kind.as_str();
        let label = spec.field_path.as_ref().map_or_else(|| kind.to_owned(), |path| format!("{kind}:{path}"));
        Ok(Self { label, weight, selector, rule: Rule::new(index, spec, schema)? })
    }

    pub(crate) fn judge(&self) -> Option<&Arc<Judge>> {
        match &self.rule {
            Rule::Compare(Comparison::Judged(judge)) => Some(judge),
            Rule::Fixed(check) => check.judged().map(|(judge, _)| judge),
            Rule::Compare(_) | Rule::ToolCall { .. } => None,
        }
    }

    pub(crate) fn field_path(&self) -> Option<&str> {
        self.selector.path.as_ref().map(FieldPath::as_str)
    }
}

impl Rule {
    fn new(index: usize, spec: &GraderSpec, schema: Option<&Arc<Validator>>) -> Result<Self, EvalError> {
        let fixed = |check| Self::Fixed(Arc::new(check));
        let negate = spec.negate.unwrap_or(false);
        let value = spec.value.as_deref().map(needle).transpose().map_err(|cause| cause.at("value"))?;
        let error_rate = |unit| match spec.max_error_rate.unwrap_or(0.0) {
            max @ 0.0..1.0 => Ok(Self::Compare(Comparison::ErrorRate { unit, max })),
            _ => Err(Cause::MustBe("at least 0 and below 1").at("max_error_rate")),
        };
        Ok(match spec.kind {
            GraderKind::JsonSchema => fixed(Check::Fits(match &spec.schema {
                Some(own) => Arc::new(schema::compile(own).map_err(|cause| cause.at("schema"))?),
                None => schema.cloned().ok_or(Cause::NoSchema.at("kind"))?,
            })),
            GraderKind::ExactMatch => match value {
                Some(text) => fixed(Check::Equals(match Json::parse(&text) {
                    Some(json) if spec.field_path.is_some() || matches!(json, Json::Object(_) | Json::Array(_)) => json,
                    _ => Json::String(text),
                })),
                None => Self::Compare(Comparison::Exact),
            },
            GraderKind::NormalizedMatch => Self::Compare(Comparison::Normalized),
            GraderKind::NumericTolerance => Self::Compare(Comparison::Numeric(Tolerance {
                absolute: Tolerance::bound(spec.absolute_tolerance).map_err(|cause| cause.at("absolute_tolerance"))?,
                relative: Tolerance::bound(spec.relative_tolerance).map_err(|cause| cause.at("relative_tolerance"))?,
            })),
            GraderKind::Contains => match value {
                Some(needle) => fixed(Check::Contains { needle, negate }),
                None => Self::Compare(Comparison::Contains { negate }),
            },
            GraderKind::Regex => {
                let regex = spec.pattern.as_deref().ok_or(Cause::Missing(spec.kind)).and_then(compile_regex);
                fixed(Check::Matches { regex: regex.map_err(|cause| cause.at("pattern"))?, negate })
            }
            GraderKind::SetMatch => match spec.min_f1.unwrap_or(1.0) {
                min_f1 @ 0.0..=1.0 => Self::Compare(Comparison::Set { min_f1 }),
                _ => return Err(Cause::MustBe("from 0 to 1").at("min_f1")),
            },
            GraderKind::Wer => error_rate(Unit::Word)?,
            GraderKind::Cer => error_rate(Unit::Character)?,
            GraderKind::EmbeddingSimilarity => {
                let min @ 0.0..=1.0 = spec.min_similarity.unwrap_or(DEFAULT_MIN_SIMILARITY) else {
                    return Err(Cause::MustBe("from 0 to 1").at("min_similarity"));
                };
                let likeness = Likeness { lane: spec.lane.clone(), min };
                match value {
                    Some(text) => fixed(Check::Resembles(text, likeness)),
                    None => Self::Compare(Comparison::Similar(likeness)),
                }
            }
            GraderKind::ModelScorer | GraderKind::ModelLabeler => match Arc::new(Judge::new(index, spec)?) {
                judge if judge.compares => Self::Compare(Comparison::Judged(judge)),
                judge => fixed(Check::Judged(judge, Arc::default())),
            },
            GraderKind::ToolCall => {
                let ignored = ignored_paths(spec.ignore_args.as_deref().unwrap_or_default());
                Self::ToolCall { ignored: ignored.map_err(|cause| cause.at("ignore_args"))? }
            }
        })
    }
}

/// Whether a label in an [`Assessment`](crate::Assessment) is that of a grader with this `field_path`.
pub fn is_label_of(label: &str, field_path: &str) -> bool {
    let rest = label.split_once(':').and_then(|(_, path)| path.strip_prefix(field_path));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
}

fn intern(pattern: &str, extracts: &mut Vec<Extract>) -> Result<usize, Cause> {
    if let Some(known) = extracts.iter().position(|extract| extract.as_str() == pattern) {
        return Ok(known);
    }
    extracts.push(Extract::new(pattern)?);
    Ok(extracts.len() - 1)
}

fn needle(value: &str) -> Result<String, Cause> {
    if value.is_empty() {
        return Err(Cause::MustBe("some text, or left out to look for the expectation"));
    }
    Cause::check_limit(value.len(), MAX_VALUE_BYTES, "bytes")?;
    Ok(value.to_owned())
}

fn ignored_paths(paths: &[String]) -> Result<Vec<FieldPath>, Cause> {
    Cause::check_limit(paths.len(), MAX_IGNORED_ARGS, "arguments")?;
    paths.iter().map(|path| FieldPath::new(path)).collect()
}
