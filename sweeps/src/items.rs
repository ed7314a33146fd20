//! `GET /v1/sweeps/{id}/items`: each row, with every lane's answer to it.

use batches::List;
use graders::Judgement;
use policy::{Grade, Money};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Sweeps;
use crate::error::{Error, Result};
use crate::journal::{self, Fact, Failed, Note};
use crate::lines::JsonLines;
use crate::sweep::{ROWS_PER_OFFSET, Row};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepRow")]
pub struct ShownRow {
    /// Its position, which is what `after` takes.
    id: String,
    #[serde(flatten)]
    item: datasets::Item,
    repeats: Vec<String>,
    lanes: Vec<ShownAnswer>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "SweepAnswer")]
struct ShownAnswer {
    lane_key: String,
    /// `pending`, `answered`, `scored`, `ungradeable` or `failed`.
    status: &'static str,
    output: Option<String>,
    tool_calls: Option<Vec<Value>>,
    media: Vec<wire::Attachment>,
    score: Option<f64>,
    passed: Option<bool>,
    grader_scores: Map<String, Value>,
    judgements: Vec<Judgement>,
    agreement: Option<f64>,
    ungradeable_reason: Option<String>,
    latency_seconds: Option<f64>,
    cost: Option<Money>,
    reused: bool,
    baseline: bool,
    error: Option<Failed>,
}

/// The position of the first row of a page.
pub(crate) fn first_row(after: Option<&str>) -> Result<usize> {
    let after =
        after.map(str::parse::<u32>).transpose().map_err(|_| Error::invalid("after", "must be a page's `last_id`"))?;
    Ok(after.map_or(0, |after| after as usize + 1))
}

impl Sweeps {
    pub async fn items(&self, org: &str, id: &str, after: Option<&str>, limit: usize) -> Result<List<ShownRow>> {
        let (first, (sweep, ..)) = (first_row(after)?, self.load(org, id).await?);
        let folder = self.batches.files.folder(org, id)?;
        let offset =
            sweep.setup(&folder).await?.offsets.get(first / ROWS_PER_OFFSET).copied().unwrap_or(sweep.rows_bytes);
        let (mut lines, mut rows) = (sweep.rows_from(&folder, offset), Vec::new());
        for position in first / ROWS_PER_OFFSET * ROWS_PER_OFFSET..=first + limit {
            let Some(Row { item, repeats, .. }) = lines.next().await? else { break };
            let is_spared = |lane: &crate::sweep::SweptLane| {
                lane.reference_only && item.stands_alone() || lane.baseline.is_some() && item.baseline.is_none()
            };
            let blank = |lane: &crate::sweep::SweptLane| ShownAnswer {
                lane_key: lane.key.to_string(),
                status: if is_spared(lane) { "not_asked" } else { "pending" },
                baseline: lane.baseline.is_some(),
                cost: lane.baseline.and(item.baseline.as_ref()).and_then(|baseline| baseline.cost),
                ..ShownAnswer::default()
            };
            let lanes = sweep.lanes.iter().map(blank).collect();
            rows.extend((position >= first).then(|| ShownRow { id: position.to_string(), item, repeats, lanes }));
        }

        let page = first..first + rows.len();
        let mut parts = journal::parts(&self.jobs.store, org, id).await?;
        parts.retain(|part| part.cells.iter().any(|number| page.contains(&sweep.cell(number).row)));
        for part in parts {
            let mut notes = JsonLines::new(&folder, &part.name, 0..part.bytes);
            while let Some(Note(number, fact)) = notes.next().await? {
                let cell = sweep.cell(number);
                let row = cell.row.checked_sub(first).and_then(|position| rows.get_mut(position));
                if let Some(answer) = row.and_then(|row| row.lanes.get_mut(cell.lane)) {
                    answer.add(fact);
                }
            }
        }
        Ok(List::new(rows.into_iter().map(|row| (row.id.clone(), row)).collect(), limit))
    }
}

impl ShownAnswer {
    fn add(&mut self, fact: Fact) {
        match fact {
            Fact::Answered(answered) => {
                let answer = answered.completion().answer.unwrap_or_default();
                let calls =
                    answer.tool_calls.iter().map(|call| json!({ "name": call.name, "arguments": call.arguments }));
                self.tool_calls = Some(calls.collect()).filter(|_| !answer.tool_calls.is_empty());
                self.latency_seconds = answered.latency().map(|latency| latency.as_secs_f64());
                (self.status, self.output) = ("answered", Some(answer.text));
                self.media = answer.media;
                if !self.baseline {
                    (self.cost, self.reused) = (answered.cost, answered.reused);
                }
            }
            Fact::Failed(failed) => (self.status, self.error) = ("failed", Some(failed)),
            Fact::Judged(judged) if self.status == "answered" => self.judgements.push(judged.judgement),
            // It is about agreement with the reference.
            Fact::Judged(_) => {}
            Fact::Scored(scored) => {
                let Grade { score, passed } = scored.grade;
                (self.status, self.score, self.passed) = ("scored", Some(score), Some(passed));
                self.grader_scores = scored.graders.into_iter().map(|(label, it)| (label, it.score.into())).collect();
            }
            Fact::Ungradeable(reason) => (self.status, self.ungradeable_reason) = ("ungradeable", Some(reason)),
            Fact::Agreement(grade) => self.agreement = grade.map(|grade| grade.score),
        }
    }
}
