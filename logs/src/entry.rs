//! One captured request with its answer, as it is stored and as it is shown.

use std::sync::Arc;

use jobs::{Captured, LogId};
use policy::{Money, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use wire::{Answer, Attachment, Ending, Endpoint};

use crate::Result;

#[derive(Deserialize, Serialize)]
pub struct Entry {
    pub id: LogId,
    pub endpoint: Endpoint,
    pub route: Option<Arc<str>>,
    pub key: Option<Arc<str>>,
    pub project: Option<Arc<str>>,
    /// As the client named it.
    pub model: Option<String>,
    pub lane: Arc<str>,
    /// The request's body.
    pub input: Box<RawValue>,
    /// `None` for an answer that was too large to keep.
    pub output: Option<Output>,
    pub latency_seconds: f64,
    pub usage: Usage,
    pub cost: Option<Money>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) disagreements: Vec<Disagreement>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Output {
    pub text: String,
    /// Each with a `name` and `arguments`.
    pub tool_calls: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Attachment>,
    pub finish_reason: String,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Disagreement {
    score: f64,
    lane: Side,
    reference: Option<Side>,
}

#[derive(Clone, Deserialize, Serialize)]
struct Side {
    lane_key: Arc<str>,
    /// `None` if the lane rejected the request.
    output: Option<Output>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Log")]
pub struct ShownEntry {
    id: String,
    object: &'static str,
    created_at: u64,
    endpoint: &'static str,
    route: Option<Arc<str>>,
    key: Option<Arc<str>>,
    project: Option<Arc<str>>,
    model: Option<String>,
    lane: Arc<str>,
    input: Box<RawValue>,
    #[serde(flatten)]
    output: ShownOutput,
    latency_seconds: f64,
    input_tokens: u64,
    output_tokens: u64,
    cost: Option<Money>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Disagreement")]
pub struct ShownDisagreement {
    pub(crate) id: String,
    object: &'static str,
    log_id: String,
    created_at: u64,
    input: Box<RawValue>,
    score: f64,
    lane: ShownSide,
    reference: Option<ShownSide>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Side")]
struct ShownSide {
    lane_key: Arc<str>,
    #[serde(flatten)]
    output: ShownOutput,
}

#[derive(Default, Serialize, JsonSchema)]
struct ShownOutput {
    output: Option<String>,
    tool_calls: Option<Vec<Value>>,
    media: Vec<Attachment>,
    finish_reason: Option<String>,
}

impl Entry {
    pub(crate) fn of(id: LogId, Captured { account, request, receipt }: &Captured) -> Result<Self> {
        let key = account.caller.key.as_ref();
        Ok(Self {
            id,
            endpoint: request.endpoint(),
            route: account.route.as_ref().map(|route| route.config.name.clone()),
            key: key.map(|key| key.name.clone()),
            project: key.and_then(|key| key.project.clone()),
            model: request.model().map(Into::into),
            lane: receipt.lane.key.clone(),
            input: serde_json::from_slice(request.body())?,
            output: receipt.answer.as_ref().map(Output::of),
            latency_seconds: receipt.latency.as_millis() as f64 / 1000.0,
            usage: receipt.usage,
            cost: receipt.cost,
            disagreements: Vec::new(),
        })
    }

    /// A lane has one answer to a request, so adding it again changes nothing.
    pub(crate) fn add(&mut self, disagreement: &Disagreement) {
        if self.disagreements.iter().all(|known| known.lane.lane_key != disagreement.lane.lane_key) {
            self.disagreements.push(disagreement.clone());
        }
    }

    pub(crate) fn shown(self) -> ShownEntry {
        let Self { id, route, key, project, model, lane, input, output, latency_seconds, usage, cost, .. } = self;
        ShownEntry {
            id: id.to_string(),
            object: "log",
            created_at: id.time().seconds(),
            endpoint: self.endpoint.url(),
            route,
            key,
            project,
            model,
            lane,
            input,
            output: output.into(),
            latency_seconds,
            input_tokens: usage.input,
            output_tokens: usage.output,
            cost,
        }
    }

    /// In falling order of their ids, which continue the entry's.
    pub(crate) fn shown_disagreements(self) -> impl Iterator<Item = ShownDisagreement> {
        let side = |Side { lane_key, output }| ShownSide { lane_key, output: output.into() };
        self.disagreements.into_iter().enumerate().rev().map(move |(position, it)| ShownDisagreement {
            id: format!("{}-{position:02}", self.id),
            object: "disagreement",
            log_id: self.id.to_string(),
            created_at: self.id.time().seconds(),
            input: self.input.clone(),
            score: it.score,
            lane: side(it.lane),
            reference: it.reference.map(side),
        })
    }

    /// Roughly, once it is shown.
    pub(crate) fn size(&self) -> usize {
        self.input.get().len()
            + self.output.as_ref().map_or(0, |it| it.text.len() + it.media.iter().map(|it| it.url.len()).sum::<usize>())
    }
}

impl Output {
    fn of(answer: &Answer) -> Self {
        let calls = answer.tool_calls.iter().map(|call| json!({ "name": call.name, "arguments": call.arguments }));
        let finish_reason = match answer.ending {
            Ending::Finished if answer.tool_calls.is_empty() => "stop",
            Ending::Finished => "tool_calls",
            Ending::CutOff => "length",
            Ending::Refused => "content_filter",
        };
        Self {
            text: answer.text.clone(),
            tool_calls: calls.collect(),
            media: answer.media.clone(),
            finish_reason: finish_reason.to_owned(),
        }
    }
}

impl Disagreement {
    pub(crate) fn of(found: &jobs::Disagreement) -> Self {
        let side = |(lane_key, answer): &(Arc<str>, Option<Answer>)| Side {
            lane_key: lane_key.clone(),
            output: answer.as_ref().map(Output::of),
        };
        Self { score: found.score, lane: side(&found.lane), reference: found.reference.as_ref().map(side) }
    }
}

impl From<Option<Output>> for ShownOutput {
    fn from(output: Option<Output>) -> Self {
        output.map_or_else(Self::default, |Output { text, tool_calls, media, finish_reason }| Self {
            output: Some(text),
            tool_calls: Some(tool_calls).filter(|calls| !calls.is_empty()),
            media,
            finish_reason: Some(finish_reason),
        })
    }
}
