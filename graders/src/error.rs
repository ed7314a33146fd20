//! Why an eval cannot be used, and why an item has no score.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::GraderKind;

/// Displayed as `graders[1].extract: cause`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct EvalError {
    /// The position in `graders`, from 0. `None` for a setting of the eval itself.
    pub grader: Option<usize>,
    pub field: &'static str,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("an eval needs at least one grader")]
    NoGraders,
    #[error("not a setting of `{}`", .0.as_str())]
    ForeignSetting(GraderKind),
    #[error("`{}` needs this setting", .0.as_str())]
    Missing(GraderKind),
    #[error("`json_schema` needs the eval to have an `output_schema`")]
    NoSchema,
    #[error("a row's own grader cannot use the expectation; give it a `value`, `pattern` or `schema`")]
    NeedsExpectation,
    #[error("a row's own grader cannot be a judge; put the judge in the eval, where it sees {{{{item.FIELD}}}}")]
    JudgeInRow,
    #[error("`model_labeler` needs `criteria`, or a `system` or `user` prompt")]
    NoCriteria,
    #[error("{0}")]
    BadTemplate(String),
    #[error("uses `{0}`, but a judge sees only `sample.output`, `item.FIELD` and `request`")]
    UnknownVariable(String),
    #[error("must be {0}")]
    MustBe(&'static str),
    #[error("not a valid regex: {0}")]
    BadRegex(String),
    #[error("needs a group in parentheses around the answer, as in `Answer: (.+)`")]
    NoGroup,
    #[error("`{0}` is not a path like `a.b[0].c`")]
    BadPath(String),
    #[error("not a valid JSON Schema: {0}")]
    BadSchema(String),
    #[error("refers to `{0}`, but a schema never reads a URL or a file; copy that schema into `$defs`")]
    ExternalRef(String),
    #[error("a chain of `$ref`s loops, or passes the limit of {limit} steps, without entering a property or an item")]
    RefChain { limit: usize },
    #[error("over the limit of {limit} {unit}")]
    OverLimit { limit: usize, unit: &'static str },
}

impl Cause {
    pub(crate) fn at(self, field: &'static str) -> EvalError {
        EvalError { grader: None, field, cause: self }
    }

    pub(crate) fn check_limit(size: usize, limit: usize, unit: &'static str) -> Result<(), Self> {
        if size > limit { Err(Self::OverLimit { limit, unit }) } else { Ok(()) }
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = self.grader {
            write!(f, "graders[{index}].")?;
        }
        write!(f, "{}: {}", self.field, self.cause)
    }
}

/// Why an item has no score. None of these counts against the lane.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema, thiserror::Error,
)]
#[serde(rename_all = "snake_case")]
pub enum Ungradeable {
    #[error("the reference was cut off by its token limit")]
    ReferenceCutOff,
    #[error("the reference refused")]
    ReferenceRefused,
    #[error("the reference's answer is empty")]
    ReferenceEmpty,
    #[error("the reference's answer is not JSON")]
    ReferenceNotJson,
    #[error("the reference's JSON is in a Markdown fence; set `lenient_json = true` if the app accepts that")]
    ReferenceFencedJson,
    #[error("the reference's answer does not fit `output_schema`")]
    ReferenceBreaksSchema,
    #[error("`extract` finds nothing in the reference's answer")]
    ReferenceNoExtractMatch,
    #[error("the reference's answer is not the number or list that a grader compares")]
    ReferenceWrongType,
    #[error("the reference's answer is too long for `wer` or `cer`")]
    ReferenceTooLong,
    #[error("the embedding lane gave no vector for the answer or the expectation")]
    EmbeddingFailed,
    #[error("a judge's lane gave no answer")]
    JudgeFailed,
    #[error("a judge was cut off by its token limit")]
    JudgeCutOff,
    #[error("a judge's reply is not a verdict")]
    JudgeNoVerdict,
    #[error("a judge's prompt cannot be filled in")]
    JudgePromptFailed,
    #[error("no grader applies to the reference's answer")]
    NoGraderApplies,
    #[error("the answer is a tool call, and the eval has no `tool_call` grader")]
    UngradedToolCall,
    #[error("the eval needs an expectation, and none was made for it")]
    NoExpectation,
}

impl Ungradeable {
    pub const OF_JUDGES: [Self; 4] =
        [Self::JudgeFailed, Self::JudgeCutOff, Self::JudgeNoVerdict, Self::JudgePromptFailed];

    /// A stable label, for counting by reason.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ReferenceCutOff => "reference_cut_off",
            Self::ReferenceRefused => "reference_refused",
            Self::ReferenceEmpty => "reference_empty",
            Self::ReferenceNotJson => "reference_not_json",
            Self::ReferenceFencedJson => "reference_fenced_json",
            Self::ReferenceBreaksSchema => "reference_breaks_schema",
            Self::ReferenceNoExtractMatch => "reference_no_extract_match",
            Self::ReferenceWrongType => "reference_wrong_type",
            Self::ReferenceTooLong => "reference_too_long",
            Self::EmbeddingFailed => "embedding_failed",
            Self::JudgeFailed => "judge_failed",
            Self::JudgeCutOff => "judge_cut_off",
            Self::JudgeNoVerdict => "judge_no_verdict",
            Self::JudgePromptFailed => "judge_prompt_failed",
            Self::NoGraderApplies => "no_grader_applies",
            Self::UngradedToolCall => "ungraded_tool_call",
            Self::NoExpectation => "no_expectation",
        }
    }
}
