//! What has become of a sweep's cells: blobs of notes, listed in a log. Replaying it gives the scorecard.

use std::time::Duration;

use batches::{Error, ItemResult, ItemSet};
use graders::Judgement;
use policy::{Grade, Money, Timestamp, Usage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use store::Store;
use wire::{Answer, Endpoint, ErrorBody, ModelVersion, Transcript};

/// An entry in the log.
#[derive(Deserialize, Serialize)]
pub(crate) struct Part {
    pub(crate) name: String,
    pub(crate) bytes: u64,
    /// Those that it has notes on.
    pub(crate) cells: ItemSet,
}

/// A cell's number, and a fact about it. A mark may come parts after its outcome, if it waits for the reference.
#[derive(Deserialize, Serialize)]
pub(crate) struct Note(pub(crate) u32, pub(crate) Fact);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    Answered(Answered),
    Failed(Failed),
    /// Before the mark or the agreement that it is for.
    Judged(Judged),
    Scored(Scored),
    /// With the reason.
    Ungradeable(String),
    /// The grade against the reference's answer, on a row that also has an expected output.
    Agreement(Option<Grade>),
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Answered {
    /// The provider's completion.
    pub(crate) body: Box<RawValue>,
    pub(crate) at: Timestamp,
    pub(crate) latency_ms: Option<u32>,
    pub(crate) cost: Option<Money>,
    pub(crate) reused: bool,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "ItemError")]
pub(crate) struct Failed {
    pub(crate) code: String,
    pub(crate) message: String,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Scored {
    pub(crate) grade: Grade,
    pub(crate) graders: Vec<(String, Grade)>,
    pub(crate) fenced_json: bool,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Judged {
    pub(crate) judgement: Judgement,
    pub(crate) cost: Money,
}

/// What a completion holds.
pub(crate) struct Completion {
    /// `None` past the size that can be graded.
    pub(crate) answer: Option<Answer>,
    pub(crate) usage: Usage,
    pub(crate) model: Option<ModelVersion>,
}

impl Note {
    /// The cell's number, from a note's line.
    pub(crate) fn number_in(line: &[u8]) -> Option<u32> {
        std::str::from_utf8(line.strip_prefix(b"[")?.split(|byte| *byte == b',').next()?).ok()?.parse().ok()
    }
}

impl Fact {
    /// A provider's own batch does not say when it answered, so its answers count from when the sweep `began`.
    pub(crate) fn of(result: &ItemResult, began: Timestamp, now: Timestamp) -> Self {
        let error = match &result.response {
            Ok((200..300, body)) => match RawValue::from_string(String::from_utf8_lossy(body).into_owned()) {
                Ok(body) => {
                    return Self::Answered(Answered {
                        body,
                        at: result.reused.unwrap_or(if result.latency.is_some() { now } else { began }),
                        latency_ms: result.latency.map(|it| u32::try_from(it.as_millis()).unwrap_or(u32::MAX)),
                        cost: result.cost,
                        reused: result.reused.is_some(),
                    });
                }
                Err(_) => ErrorBody::new("api_error", "upstream_error", "The lane's answer is not JSON."),
            },
            Ok((status, body)) => {
                let error = ErrorBody::parse(body).unwrap_or_default();
                ErrorBody { code: error.code.clone().or(Some(format!("http_{status}"))), ..error }
            }
            Err(error) => error.clone(),
        };
        Self::Failed(Failed { code: error.code.unwrap_or_default(), message: error.message })
    }
}

impl Answered {
    pub(crate) fn completion(&self) -> Completion {
        let read = |endpoint| {
            let mut transcript = Transcript::new(endpoint);
            transcript.keep_answer();
            transcript.read_completion(self.body.get().as_bytes()).ok().map(|()| transcript)
        };
        let mut transcript = read(Endpoint::Chat).or_else(|| read(Endpoint::ImageGenerations)).unwrap_or_default();
        Completion {
            answer: transcript.take_answer(),
            usage: transcript.usage().unwrap_or_default(),
            model: transcript.model(),
        }
    }

    pub(crate) fn latency(&self) -> Option<Duration> {
        self.latency_ms.map(|millis| Duration::from_millis(millis.into()))
    }
}

pub(crate) fn log(sweep: &str) -> String {
    format!("sweep/{sweep}")
}

pub(crate) async fn parts(store: &Store, org: &str, sweep: &str) -> Result<Vec<Part>, Error> {
    let entries = store.read_log(org, &log(sweep), 0, usize::MAX).await?.entries;
    entries.iter().map(|(_, json)| Ok(serde_json::from_slice(json)?)).collect()
}
