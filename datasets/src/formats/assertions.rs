//! promptfoo's assertions as graders. Code is never run, and never guessed at.

use std::sync::Arc;

use graders::{Assertions, GraderKind, GraderSpec};
use serde::Deserialize;
use serde_json::Value;

use crate::row::Row;
use crate::template::Template;

const CODE: [&str; 6] = ["javascript", "fn", "eval", "python", "ruby", "webhook"];
const SUPPORTED: [&str; 11] = [
    "equals",
    "contains",
    "icontains",
    "contains-any",
    "icontains-any",
    "contains-all",
    "icontains-all",
    "starts-with",
    "regex",
    "is-json",
    "similar",
];
/// A cell that starts with none of promptfoo's types is the text to equal, so the unsupported ones must be known too.
const UNSUPPORTED: &str = "grade llm-rubric g-eval factuality model-graded-closedqa model-graded-factuality \
    answer-relevance context-faithfulness context-recall context-relevance conversation-relevance classifier moderation \
    guardrails select-best max-score assert-set pi search-rubric levenshtein rouge-n rouge-l rouge-s bleu gleu meteor \
    perplexity perplexity-score latency cost finish-reason word-count contains-json contains-html contains-sql \
    contains-xml is-html is-sql is-xml is-refusal is-valid-function-call is-valid-openai-function-call \
    is-valid-openai-tools-call tool-call-f1 trace-error-spans trace-span-count trace-span-duration";

#[derive(Default, Deserialize)]
pub(super) struct Assertion {
    #[serde(rename = "type")]
    pub(super) kind: String,
    value: Option<Value>,
    pub(super) threshold: Option<f64>,
    weight: Option<f64>,
    transform: Option<String>,
}

impl Assertion {
    /// Reads `[not-]TYPE[(THRESHOLD)][:VALUE]`.
    pub(super) fn of_cell(cell: &str) -> Self {
        let (head, value) = cell.split_once(':').map_or((cell, None), |(head, value)| (head, Some(value.trim())));
        let with_threshold = head.strip_suffix(')').and_then(|head| head.split_once('('));
        let (kind, threshold) = with_threshold.map_or((head, None), |(kind, number)| (kind, number.parse().ok()));
        let base = kind.strip_prefix("not-").unwrap_or(kind);
        if !CODE.into_iter().chain(SUPPORTED).chain(UNSUPPORTED.split_whitespace()).any(|known| known == base) {
            return Self { kind: "equals".into(), value: Some(cell.into()), ..Self::default() };
        }
        Self { kind: kind.into(), value: value.map(Value::from), threshold, ..Self::default() }
    }

    /// The error completes "its assertion …".
    pub(super) fn graders(&self, vars: &Arc<Row>, case_transform: Option<&str>) -> Result<Vec<GraderSpec>, String> {
        let (kind, negate) = self.kind.strip_prefix("not-").map_or((&*self.kind, None), |kind| (kind, Some(true)));
        if CODE.contains(&kind) {
            return Err("is code, and imported code never runs".into());
        }
        let flags = if kind.starts_with("icontains") { "(?i)" } else { "" };
        let matching = |pattern| GraderSpec { pattern: Some(pattern), negate, ..GraderSpec::new(GraderKind::Regex) };
        let literal = |text: &str| matching(format!("{flags}{}", regex::escape(text)));
        let valued = |kind| Ok::<_, String>(GraderSpec { value: Some(self.text(vars)?), ..GraderSpec::new(kind) });
        let mut graders = match (kind, negate) {
            ("equals", None) => vec![valued(GraderKind::ExactMatch)?],
            ("equals", _) => vec![matching(format!(r"\A{}\z", regex::escape(&self.text(vars)?)))],
            ("contains", _) => vec![GraderSpec { negate, ..valued(GraderKind::Contains)? }],
            ("icontains", _) => vec![literal(&self.text(vars)?)],
            ("starts-with", _) => vec![matching(format!(r"\A{}", regex::escape(&self.text(vars)?)))],
            ("regex", _) => vec![matching(self.text(vars)?)],
            ("contains-any" | "icontains-any", _) => {
                let alternatives: Vec<_> = self.texts(vars)?.iter().map(|text| regex::escape(text)).collect();
                vec![matching(format!("{flags}{}", alternatives.join("|")))]
            }
            ("contains-all" | "icontains-all", None) => self.texts(vars)?.iter().map(|text| literal(text)).collect(),
            ("is-json", None) => {
                let schema = match &self.value {
                    Some(Value::String(_)) => {
                        serde_json::from_str(&self.text(vars)?).map_err(|_| "needs a JSON schema")?
                    }
                    other => other.clone().unwrap_or(Value::Bool(true)),
                };
                vec![GraderSpec { schema: Some(schema), ..GraderSpec::new(GraderKind::JsonSchema) }]
            }
            ("similar", None) if !self.value.as_ref().is_some_and(Value::is_array) => {
                vec![GraderSpec { min_similarity: self.threshold, ..valued(GraderKind::EmbeddingSimilarity)? }]
            }
            _ => return Err("has no counterpart among the graders".into()),
        };
        let paths: String =
            [case_transform, self.transform.as_deref()].into_iter().flatten().map(path).collect::<Result<_, _>>()?;
        let weight = Some(self.weight.unwrap_or(1.0) / graders.len() as f64).filter(|&weight| weight != 1.0);
        for grader in &mut graders {
            grader.field_path = Some(paths.trim_start_matches('.').to_owned()).filter(|path| !path.is_empty());
            grader.weight = weight;
        }
        Assertions::new(graders.clone())
            .map_err(|error| format!("cannot be a grader: `{}`: {}", error.field, error.cause))?;
        Ok(graders)
    }

    fn text(&self, vars: &Arc<Row>) -> Result<String, String> {
        filled(self.value.as_ref().ok_or("has no value")?, vars)
    }

    /// From a list, or from text with commas between items and quotes around an item that has one.
    fn texts(&self, vars: &Arc<Row>) -> Result<Vec<String>, String> {
        let texts: Vec<String> = match &self.value {
            Some(Value::Array(values)) => values.iter().map(|value| filled(value, vars)).collect::<Result<_, _>>()?,
            _ => {
                let text = self.text(vars)?.replace(", \"", ",\"");
                let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
                let records: Vec<_> = reader.into_records().flatten().collect();
                records.iter().flatten().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
            }
        };
        if texts.is_empty() || texts.iter().any(String::is_empty) {
            Err("has an empty value".into())
        } else {
            Ok(texts)
        }
    }
}

fn filled(value: &Value, vars: &Arc<Row>) -> Result<String, String> {
    match value {
        Value::String(text) if text.starts_with("file://") || text.starts_with("package:") => {
            Err("names a file, and an import reads no other files and runs no code".into())
        }
        Value::String(text) if text.contains("{{") => {
            Template::new(text).and_then(|it| it.render(vars)).map_err(|cause| format!("has a bad value: {cause}"))
        }
        Value::String(text) => Ok(text.clone()),
        other => Ok(other.to_string()),
    }
}

/// A transform that only parses the output and picks a field is a `field_path`.
fn path(transform: &str) -> Result<&str, String> {
    let rest = ["JSON.parse(output)", "output"].iter().find_map(|start| transform.trim().strip_prefix(start));
    let is_step = |c: char| c.is_alphanumeric() || "._[]".contains(c);
    rest.filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        .filter(|rest| rest.chars().all(is_step) && !rest.ends_with(".length"))
        .ok_or_else(|| "has a `transform` that is code, and imported code never runs".into())
}
