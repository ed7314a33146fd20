//! An eval as a user writes it, and the fingerprint that tells one eval from another.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Criteria;

pub(crate) const DEFAULT_MIN_SIMILARITY: f64 = 0.8;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct EvalSpec {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    #[serde(default)]
    pub lenient_json: bool,
    pub graders: Vec<GraderSpec>,
}

/// Flat, because serde loses the line of an error inside a tagged enum. `Eval::new` checks settings against `kind`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Grader")]
pub struct GraderSpec {
    pub kind: GraderKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extract: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absolute_tolerance: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_tolerance: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub negate: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_f1: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore_args: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_error_rate: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_similarity: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub criteria: Option<Criteria>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pass_threshold: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passing_labels: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GraderKind {
    JsonSchema,
    ExactMatch,
    NormalizedMatch,
    NumericTolerance,
    Contains,
    Regex,
    SetMatch,
    ToolCall,
    Wer,
    Cer,
    EmbeddingSimilarity,
    ModelScorer,
    ModelLabeler,
}

impl GraderKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::JsonSchema => "json_schema",
            Self::ExactMatch => "exact_match",
            Self::NormalizedMatch => "normalized_match",
            Self::NumericTolerance => "numeric_tolerance",
            Self::Contains => "contains",
            Self::Regex => "regex",
            Self::SetMatch => "set_match",
            Self::ToolCall => "tool_call",
            Self::Wer => "wer",
            Self::Cer => "cer",
            Self::EmbeddingSimilarity => "embedding_similarity",
            Self::ModelScorer => "model_scorer",
            Self::ModelLabeler => "model_labeler",
        }
    }

    pub fn is_judge(self) -> bool {
        matches!(self, Self::ModelScorer | Self::ModelLabeler)
    }

    pub fn calls_a_lane(self) -> bool {
        self.is_judge() || self == Self::EmbeddingSimilarity
    }
}

impl EvalSpec {
    /// Scorecards are stored under this, so a change to its input unseats every user's lanes on upgrade.
    /// Settings that are unset or at their default stay out of it.
    pub(crate) fn fingerprint(&self) -> String {
        let mut graders: Vec<String> = self.graders.iter().map(GraderSpec::canonical).collect();
        graders.sort_unstable();
        let mut eval = json!({ "graders": graders });
        if let Some(schema) = &self.output_schema {
            eval["output_schema"] = schema.clone();
        }
        if self.lenient_json {
            eval["lenient_json"] = true.into();
        }
        short_digest(sorted_text(eval).as_bytes())
    }
}

impl GraderSpec {
    /// A grader with every setting at its default.
    pub fn new(kind: GraderKind) -> Self {
        Self {
            kind,
            weight: None,
            field_path: None,
            extract: None,
            absolute_tolerance: None,
            relative_tolerance: None,
            value: None,
            pattern: None,
            negate: None,
            min_f1: None,
            ignore_args: None,
            schema: None,
            max_error_rate: None,
            lane: None,
            min_similarity: None,
            system: None,
            user: None,
            criteria: None,
            range: None,
            pass_threshold: None,
            labels: None,
            passing_labels: None,
        }
    }

    /// With a judge's scale written out.
    pub fn with_defaults(&self) -> Self {
        let mut spec = self.clone();
        crate::judge::fill_in_defaults(&mut spec);
        spec
    }

    /// The first setting that is given but means nothing to this kind.
    pub(crate) fn foreign_setting(&self) -> Option<&'static str> {
        use GraderKind::*;
        let settings: [(_, _, &[GraderKind]); _] = [
            ("absolute_tolerance", self.absolute_tolerance.is_some(), &[NumericTolerance]),
            ("relative_tolerance", self.relative_tolerance.is_some(), &[NumericTolerance]),
            ("value", self.value.is_some(), &[Contains, ExactMatch, EmbeddingSimilarity]),
            ("pattern", self.pattern.is_some(), &[Regex]),
            ("negate", self.negate.is_some(), &[Contains, Regex]),
            ("min_f1", self.min_f1.is_some(), &[SetMatch]),
            ("ignore_args", self.ignore_args.is_some(), &[ToolCall]),
            ("schema", self.schema.is_some(), &[JsonSchema]),
            ("max_error_rate", self.max_error_rate.is_some(), &[Wer, Cer]),
            ("lane", self.lane.is_some(), &[EmbeddingSimilarity, ModelScorer, ModelLabeler]),
            ("min_similarity", self.min_similarity.is_some(), &[EmbeddingSimilarity]),
            ("system", self.system.is_some(), &[ModelScorer, ModelLabeler]),
            ("user", self.user.is_some(), &[ModelScorer, ModelLabeler]),
            ("criteria", self.criteria.is_some(), &[ModelScorer, ModelLabeler]),
            ("range", self.range.is_some(), &[ModelScorer]),
            ("pass_threshold", self.pass_threshold.is_some(), &[ModelScorer]),
            ("labels", self.labels.is_some(), &[ModelLabeler]),
            ("passing_labels", self.passing_labels.is_some(), &[ModelLabeler]),
        ];
        settings.into_iter().find(|(_, given, kinds)| *given && !kinds.contains(&self.kind)).map(|(name, ..)| name)
    }

    /// The same text for any two ways of writing one grader.
    pub(crate) fn canonical(&self) -> String {
        let mut ignore_args = self.ignore_args.clone().unwrap_or_default();
        ignore_args.sort_unstable();
        ignore_args.dedup();
        sorted_text(json!(Self {
            weight: self.weight.filter(|&weight| weight != 1.0),
            absolute_tolerance: self.absolute_tolerance.filter(|&tolerance| tolerance != 0.0),
            relative_tolerance: self.relative_tolerance.filter(|&tolerance| tolerance != 0.0),
            negate: self.negate.filter(|&negate| negate),
            min_f1: self.min_f1.filter(|&min_f1| min_f1 != 1.0),
            max_error_rate: self.max_error_rate.filter(|&rate| rate != 0.0),
            min_similarity: self.min_similarity.filter(|&least| least != DEFAULT_MIN_SIMILARITY),
            ignore_args: (!ignore_args.is_empty()).then_some(ignore_args),
            ..self.with_defaults()
        }))
    }
}

/// 32 hex digits.
pub(crate) fn short_digest(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    data_encoding::HEXLOWER.encode(&digest.as_ref()[..16])
}

fn sorted_text(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}
