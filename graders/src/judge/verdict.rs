//! Reading a judge's reply. Anything but a whole verdict is an error, and never a score.

use policy::Grade;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use wire::{Answer, Ending};

use super::{Judge, OVERALL};
use crate::reading::inside_fence;
use crate::{GraderKind, Ungradeable};

/// What one judge made of one answer. It has a score or an error.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Judgement {
    /// The judge's position in the eval's `graders`.
    pub grader: usize,
    pub kind: GraderKind,
    pub lane: String,
    /// From 0 to 1.
    pub score: Option<f64>,
    pub passed: Option<bool>,
    pub label: Option<String>,
    pub reasoning: Vec<Reasoning>,
    pub error: Option<JudgeError>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Reasoning {
    pub criterion: String,
    pub reasoning: String,
}

/// Its message quotes nothing that was judged, and nothing that the judge wrote.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct JudgeError {
    pub code: Ungradeable,
    pub message: String,
}

impl Judge {
    pub fn judgement(&self, reply: Result<Answer, JudgeError>) -> Judgement {
        let (grader, kind, lane) = (self.grader, self.kind, self.lane.clone());
        let mut judgement = Judgement {
            grader,
            kind,
            lane,
            score: None,
            passed: None,
            label: None,
            reasoning: Vec::new(),
            error: None,
        };
        judgement.error = reply.and_then(|reply| self.read(&reply, &mut judgement)).err();
        judgement
    }

    fn read(&self, reply: &Answer, judgement: &mut Judgement) -> Result<(), JudgeError> {
        let error = |code, message: &str| JudgeError { code, message: message.to_owned() };
        let no_verdict = |message: &str| error(Ungradeable::JudgeNoVerdict, message);
        let verdict = match reply.ending {
            Ending::CutOff => return Err(error(Ungradeable::JudgeCutOff, "it was cut off by its token limit")),
            Ending::Refused => return Err(no_verdict("it refused")),
            Ending::Finished => object_in(&reply.text).ok_or_else(|| no_verdict("its reply is not a JSON object"))?,
        };
        judgement.reasoning = self.reasoning(&verdict["reasoning"]);
        let field = self.scale.field();
        let read = self.scale.read(&verdict[field]);
        let (grade, label) =
            read.ok_or_else(|| no_verdict(&format!("its `{field}` is not {}", self.scale.wanted())))?;
        (judgement.score, judgement.passed) = (Some(grade.score), Some(grade.passed));
        judgement.label = label.map(str::to_owned);
        Ok(())
    }

    /// A lane that ignores the schema may give one text for all of the criteria.
    fn reasoning(&self, given: &Value) -> Vec<Reasoning> {
        let reason = |criterion: &str, given: &Value| {
            let reasoning = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
            (!given.is_null()).then(|| Reasoning { criterion: criterion.to_owned(), reasoning })
        };
        let named = Vec::from_iter(self.criteria.iter().filter_map(|it| reason(&it.name, &given[&it.key])));
        if named.is_empty() { reason(OVERALL, given).into_iter().collect() } else { named }
    }
}

impl Judgement {
    pub(crate) fn grade(&self) -> Result<Grade, Ungradeable> {
        let grade = self.score.zip(self.passed).map(|(score, passed)| Grade::new(score, passed));
        grade.ok_or(self.error.as_ref().map_or(Ungradeable::JudgeFailed, |error| error.code))
    }
}

/// The reply must be the object and nothing else, but for a fence around it or thinking before it. One that is dug
/// out of prose could be a quotation from the answer.
fn object_in(reply: &str) -> Option<Value> {
    let reply = reply.trim();
    let said = if reply.starts_with("<think>") { reply.rsplit_once("</think>")?.1.trim() } else { reply };
    let bare = if said.starts_with("```") && said.ends_with("```") { inside_fence(said)? } else { said };
    serde_json::from_str(bare).ok().filter(Value::is_object)
}
