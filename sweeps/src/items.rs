//! `GET /v1/sweeps/{id}/items`: each row, with every lane's answer to it.

use batches::{Folder, List};
use graders::Judgement;
use policy::{Grade, Money};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Sweeps;
use crate::error::{Error, Result};
use crate::journal::{self, Fact, Failed, Note};
use crate::lines::JsonLines;
use crate::outcomes::RowFilter;
use crate::sweep::{ROWS_PER_OFFSET, Row, Sweep};

pub struct RowQuery {
    pub after: Option<String>,
    pub offset: usize,
    pub limit: usize,
    pub filter: Option<RowFilter>,
    pub lane: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct RowPage {
    #[serde(flatten)]
    list: List<ShownRow>,
    /// The rows that the filter keeps, on all pages.
    total: usize,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SweepRow")]
struct ShownRow {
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
    pub async fn items(&self, org: &str, id: &str, query: RowQuery) -> Result<RowPage> {
        let (first, (sweep, ..)) = (first_row(query.after.as_deref())?, self.load(org, id).await?);
        let (folder, parts) = (self.batches.files.folder(org, id)?, journal::parts(&self.jobs.store, org, id).await?);
        let kept = match query.filter {
            Some(filter) => self.outcomes.rows((&sweep, &folder, &parts), filter, query.lane.as_deref()).await?,
            None if query.lane.is_some() => return Err(Error::invalid("lane", "needs a `filter`")),
            None => (0..sweep.rows as usize).collect(),
        };
        let following = kept.iter().copied().skip_while(|position| *position < first);
        let page = Vec::from_iter(following.skip(query.offset).take(query.limit + 1));

        let mut rows = blank_rows(&sweep, &folder, &page).await?;
        let place = |number| page.binary_search(&sweep.cell(number).row).ok();
        for part in parts.iter().filter(|part| part.cells.iter().any(|number| place(number).is_some())) {
            let mut notes = JsonLines::new(&folder, &part.name, 0..part.bytes);
            while let Some(Note(number, fact)) =
                notes.next_where(|line| Note::number_in(line).and_then(place).is_some()).await?
            {
                let row = place(number).and_then(|place| rows.get_mut(place));
                if let Some(answer) = row.and_then(|row| row.lanes.get_mut(sweep.cell(number).lane)) {
                    answer.add(fact);
                }
            }
        }
        let list = List::new(rows.into_iter().map(|row| (row.id.clone(), row)).collect(), query.limit);
        Ok(RowPage { list, total: kept.len() })
    }
}

/// The rows at these rising positions, with no answers yet.
async fn blank_rows(sweep: &Sweep, folder: &Folder, positions: &[usize]) -> Result<Vec<ShownRow>> {
    let (offsets, mut rows) = (sweep.setup(folder).await?.offsets, Vec::new());
    for positions in positions.chunk_by(|a, b| a / ROWS_PER_OFFSET == b / ROWS_PER_OFFSET) {
        let stretch = positions[0] / ROWS_PER_OFFSET;
        let mut lines = sweep.rows_from(folder, offsets.get(stretch).copied().unwrap_or(sweep.rows_bytes));
        let mut passing = stretch * ROWS_PER_OFFSET..;
        for &position in positions {
            let found = lines.next_where(|_| passing.next() == Some(position)).await?;
            let Some(Row { item, repeats, .. }) = found else { return Ok(rows) };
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
            rows.push(ShownRow { id: position.to_string(), item, repeats, lanes });
        }
    }
    Ok(rows)
}

impl ShownAnswer {
    fn add(&mut self, fact: Fact) {
        match fact {
            Fact::Answered(answered) => {
                let answer = answered.completion().answer.unwrap_or_default();
                let calls =
                    answer.tool_calls.iter().map(|call| json!({ "name": call.name, "arguments": call.arguments }));
                self.tool_calls = (!answer.tool_calls.is_empty()).then(|| calls.collect());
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
