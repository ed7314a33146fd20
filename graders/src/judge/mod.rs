//! Model judges, with no I/O.
//!
//! Grading an answer gives a [`Referral`] for each judge that must see it. With the [`Case`], that becomes a request
//! for the judge's lane, and the lane's reply becomes a [`Judgement`], which grading then uses.

mod case;
mod referral;
mod scale;
mod verdict;

use std::collections::BTreeMap;

use policy::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cause, EvalError, GraderKind, GraderSpec, Template};
pub use case::Case;
pub(crate) use referral::Exhibit;
pub use referral::{Brief, Referral};
use scale::Scale;
pub(crate) use scale::fill_in_defaults;
pub use verdict::{JudgeError, Judgement, Reasoning};

const MAX_CRITERIA: usize = 32;
const MAX_NAME_BYTES: usize = 64;
/// Stands in for the length of a verdict that has yet to be given.
pub const TYPICAL_VERDICT_TOKENS: u64 = 300;
/// What the gateway adds to a judge's prompts: the rule on fenced text, the scale and the verdict's form.
const FRAMING_TOKENS: u64 = 250;

const ROLE: &str = "You are grading the answer that an AI model gave to a request. Length and wording earn nothing.";
const RUBRIC: [(&str, &str); 3] = [
    ("correctness", "Its facts, figures and conclusions agree with the expected answer, and it invents nothing."),
    ("completeness", "It has all that the expected answer has and that the person asking needs."),
    ("instructions", "It keeps to the request's instructions at least as well as the expected answer does."),
];
const SHOW_REQUEST: &str = "The request:\n{{ request }}\n\n";
const SHOW_EXPECTED: &str = "The expected answer:\n{{ item.expected_output }}\n\n";
const SHOW_ANSWER: &str = "The answer to grade:\n{{ sample.output }}";
/// The one criterion of a judge that names none.
const OVERALL: &str = "overall";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "criteria: text, a list of texts, or names that each have a text")]
pub enum Criteria {
    One(String),
    Listed(Vec<String>),
    Named(BTreeMap<String, String>),
}

/// A `model_scorer` or a `model_labeler`.
#[derive(Debug)]
pub struct Judge {
    /// Its position in the eval's `graders`.
    pub grader: usize,
    pub kind: GraderKind,
    pub lane: String,
    /// Whether it is shown the expectation.
    pub compares: bool,
    sees_request: bool,
    has_own_prompt: bool,
    system: Template,
    user: Template,
    criteria: Vec<Criterion>,
    scale: Scale,
    prompt_tokens: u64,
}

#[derive(Debug)]
struct Criterion {
    /// As reports show it.
    name: String,
    /// In the verdict's schema, where some providers allow only short and plain names.
    key: String,
    text: Template,
}

impl Judge {
    pub(crate) fn new(grader: usize, spec: &GraderSpec) -> Result<Self, EvalError> {
        let lane = spec.lane.clone().ok_or(Cause::Missing(spec.kind).at("lane"))?;
        let (is_scorer, has_own_prompt) =
            (spec.kind == GraderKind::ModelScorer, spec.system.is_some() || spec.user.is_some());
        let written: Vec<(&str, &str)> = match &spec.criteria {
            Some(Criteria::One(text)) => vec![(text, text)],
            Some(Criteria::Listed(texts)) => texts.iter().map(|text| (&**text, &**text)).collect(),
            Some(Criteria::Named(texts)) => texts.iter().map(|(name, text)| (&**name, &**text)).collect(),
            None if has_own_prompt => {
                vec![(OVERALL, "The answer as a whole, by the instructions that you were given.")]
            }
            None if is_scorer => RUBRIC.into(),
            None => return Err(Cause::NoCriteria.at("criteria")),
        };
        let criteria = criteria(&written).map_err(|cause| cause.at("criteria"))?;

        let expected = if is_scorer && spec.criteria.is_none() { SHOW_EXPECTED } else { "" };
        let layout = [SHOW_REQUEST, expected, SHOW_ANSWER].concat();
        let sources = [spec.system.as_deref().unwrap_or(ROLE), spec.user.as_deref().unwrap_or(&layout)];
        let system = template(sources[0]).map_err(|cause| cause.at("system"))?;
        let user = template(sources[1]).map_err(|cause| cause.at("user"))?;
        let uses = |name: &str| {
            let templates = [&system, &user].into_iter().chain(criteria.iter().map(|it| &it.text));
            templates.flat_map(Template::variables).any(|variable| is_within(variable, name))
        };
        if !uses("sample") {
            return Err(Cause::MustBe("a prompt that shows the answer, with {{sample.output}}").at("user"));
        }
        let bytes: usize = sources.into_iter().chain(written.iter().map(|it| it.1)).map(str::len).sum();
        Ok(Self {
            grader,
            kind: spec.kind,
            lane,
            compares: uses("item.expected_output"),
            sees_request: uses("request") || uses("item.input"),
            has_own_prompt,
            scale: Scale::new(spec)?,
            prompt_tokens: FRAMING_TOKENS + bytes as u64 / wire::BYTES_PER_TOKEN,
            system,
            user,
            criteria,
        })
    }

    /// What one verdict is likely to take, given the usage of the call whose answer is judged.
    pub fn likely_usage(&self, judged: &Usage) -> Usage {
        let request = [judged.input].into_iter().filter(|_| self.sees_request);
        let answers = judged.output.saturating_mul(1 + u64::from(self.compares));
        let input = request.chain([answers]).fold(self.prompt_tokens, u64::saturating_add);
        Usage { input, output: TYPICAL_VERDICT_TOKENS, ..Usage::default() }
    }
}

fn criteria(written: &[(&str, &str)]) -> Result<Vec<Criterion>, Cause> {
    Cause::check_limit(written.len(), MAX_CRITERIA, "criteria")?;
    if written.is_empty() || written.iter().any(|(name, text)| name.trim().is_empty() || text.trim().is_empty()) {
        return Err(Cause::MustBe("one or more texts, none of them blank"));
    }
    let is_plain = |name: &str| {
        name.len() <= MAX_NAME_BYTES && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let is_first = |at: usize, name: &str| written.iter().position(|it| it.0 == name) == Some(at);
    let by_name = written.iter().enumerate().all(|(at, (name, _))| is_plain(name) && is_first(at, name));
    let criterion = |(at, (name, text)): (usize, &(&str, &str))| {
        let key = if by_name { (*name).to_owned() } else { format!("criterion_{}", at + 1) };
        Ok(Criterion { name: (*name).to_owned(), key, text: template(text)? })
    };
    written.iter().enumerate().map(criterion).collect()
}

fn template(source: &str) -> Result<Template, Cause> {
    let template = Template::new(source).map_err(Cause::BadTemplate)?;
    let is_known = |variable: &&str| {
        ["item", "request", "sample.output", "sample.output_text"].iter().any(|name| is_within(variable, name))
    };
    let unknown = template.variables().find(|variable| !is_known(variable)).map(str::to_owned);
    unknown.map_or(Ok(template), |variable| Err(Cause::UnknownVariable(variable)))
}

/// `item.a.b` is within `item.a`, and `item.ab` is not.
fn is_within(variable: &str, name: &str) -> bool {
    variable.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
