//! Results are saved in parts. A batch's output and error files are those parts end to end, so nothing is copied.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use policy::{Money, Timestamp};
use routing::Gate;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use store::Store;
use wire::ErrorBody;
use wire::batch::write_compact;

use crate::Batches;
use crate::error::{Error, Result};
use crate::item_set::ItemSet;
use crate::records::List;

const PARTS_PER_READ: usize = 100;
/// A page of results ends early once it holds this much.
const MAX_PAGE_BYTES: usize = 16 << 20;

/// What became of one item.
pub struct ItemResult {
    /// Its position among the items, from 0.
    pub index: u32,
    pub custom_id: String,
    /// The lane that had the last word.
    pub lane: Option<(Arc<str>, Gate)>,
    /// A status and body, or else why there is none.
    pub response: Result<(u16, Bytes), ErrorBody>,
    pub attempts: u32,
    /// Unknown in a provider's own batch.
    pub latency: Option<Duration>,
    pub cost: Option<Money>,
    /// When the answer was first given, if that was before this batch.
    pub reused: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Side {
    Output,
    Errors,
}

/// An entry in a batch's log: these items' lines are in the blobs of this name.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) name: String,
    pub(crate) items: ItemSet,
    pub(crate) output_bytes: u64,
    pub(crate) error_bytes: u64,
}

/// What a result line has beyond OpenAI's fields.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Extra<'a> {
    index: u32,
    lane_key: Option<&'a str>,
    gate: Option<&'static str>,
    attempts: u32,
    latency_seconds: Option<f64>,
    cost: Option<Money>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    reused: bool,
}

impl ItemResult {
    /// For an item that no lane gave a response to.
    pub(crate) fn failed(index: u32, custom_id: String, code: &str, message: impl Into<String>) -> Self {
        let response = Err(ErrorBody::new("api_error", code, message));
        Self { index, custom_id, lane: None, response, attempts: 0, latency: None, cost: None, reused: None }
    }

    pub(crate) fn side(&self) -> Side {
        if matches!(self.response, Ok((200..300, _))) { Side::Output } else { Side::Errors }
    }

    pub(crate) fn size(&self) -> usize {
        let body = self.response.as_ref().map_or_else(|error| error.message.len(), |(_, body)| body.len());
        body + self.custom_id.len()
    }

    /// The line's id says where it is: in which part of which batch.
    pub(crate) fn write_line(&self, file: &mut Vec<u8>, batch: &str, part: u64) -> serde_json::Result<()> {
        let (batch, index) = (batch.trim_start_matches("batch_"), self.index);
        write!(file, r#"{{"id":"batch_req_{batch}_{part}_{index}","custom_id":"#).map_err(serde_json::Error::io)?;
        serde_json::to_writer(&mut *file, &self.custom_id)?;
        match &self.response {
            Ok((status, body)) => {
                write!(file, r#","response":{{"status_code":{status},"request_id":"req_{batch}_{index}","body":"#)
                    .map_err(serde_json::Error::io)?;
                write_compact(file, String::from_utf8_lossy(body).as_bytes());
                file.extend_from_slice(br#"},"error":null"#);
            }
            Err(error) => {
                file.extend_from_slice(br#","response":null,"error":"#);
                serde_json::to_writer(&mut *file, &serde_json::json!({"code": error.code, "message": error.message}))?;
            }
        }
        let extra = Extra {
            index,
            lane_key: self.lane.as_ref().map(|(key, _)| &**key),
            gate: self.lane.as_ref().map(|(_, gate)| gate.as_str()),
            attempts: self.attempts,
            latency_seconds: self.latency.map(|latency| latency.as_millis() as f64 / 1000.0),
            cost: self.cost,
            reused: self.reused.is_some(),
        };
        file.extend_from_slice(br#","lanekeeper":"#);
        serde_json::to_writer(&mut *file, &extra)?;
        file.extend_from_slice(b"}\n");
        Ok(())
    }
}

impl Part {
    pub(crate) fn piece(&self, side: Side) -> (String, Range<u64>) {
        (self.name.clone(), 0..if side == Side::Output { self.output_bytes } else { self.error_bytes })
    }
}

pub(crate) fn log(batch: &str) -> String {
    format!("batch/{batch}")
}

/// The parts with a number above `after`. The first is number 1.
pub(crate) fn parts(
    store: &Store,
    org: &str,
    batch: &str,
    after: u64,
) -> impl Stream<Item = Result<(u64, Part)>> + Send + use<> {
    let pages =
        stream::try_unfold((store.clone(), org.to_owned(), log(batch), after), async |(store, org, log, after)| {
            let entries = store.read_log(&org, &log, after, PARTS_PER_READ).await?.entries;
            let Some(&(last, _)) = entries.last() else { return Ok::<_, Error>(None) };
            let parsed = entries.into_iter().map(|(number, json)| Ok((number, serde_json::from_slice(&json)?)));
            Ok(Some((stream::iter(parsed), (store, org, log, last))))
        });
    pages.try_flatten()
}

impl Batches {
    /// The result lines saved so far, both answers and errors. Later ones are only ever added at the end.
    pub async fn results(
        &self,
        org: &str,
        id: &str,
        after: Option<&str>,
        mut limit: usize,
    ) -> Result<List<Box<RawValue>>> {
        #[derive(Deserialize)]
        struct Identified {
            id: String,
        }
        let batch = self.get(org, id).await?;
        let unknown = || Error::invalid("after", "is not the id of one of this batch's results");
        let first = after.map(|id| id.rsplit('_').nth(1).and_then(|part| part.parse().ok()).ok_or_else(unknown));
        let first: u64 = first.transpose()?.unwrap_or(1);
        let mut sides = Vec::new();
        for side in [Side::Output, Side::Errors] {
            // A side whose file was deleted, or has expired, is gone.
            match self.files.get(org, batch.file_id(side)).await {
                Err(Error::NotFound { .. }) if batch.status.has_ended() => {}
                Ok(_) | Err(Error::NotFound { .. }) => sides.push((side, self.files.folder(org, batch.file_id(side))?)),
                Err(error) => return Err(error),
            }
        }
        let (mut found, mut awaited, mut bytes) = (Vec::new(), after, 0);
        let mut parts = Box::pin(parts(&self.jobs.store, org, id, first.saturating_sub(1)));
        while found.len() <= limit
            && let Some((_, part)) = parts.try_next().await?
        {
            for (side, folder) in &sides {
                let (name, range) = part.piece(*side);
                let mut lines = crate::input::LineReader::unlimited(folder.read(&name, range));
                while found.len() <= limit
                    && let Some(line) = lines.next().await?
                {
                    let line = line.text.unwrap_or_default();
                    let Identified { id } = serde_json::from_slice(&line)?;
                    match awaited {
                        Some(cursor) => awaited = (cursor != id).then_some(cursor),
                        None => {
                            if bytes > MAX_PAGE_BYTES {
                                limit = found.len();
                            }
                            bytes += line.len();
                            found.push((id, serde_json::from_slice(&line)?));
                        }
                    }
                }
            }
            if awaited.is_some() {
                break;
            }
        }
        awaited.map_or_else(|| Ok(List::new(found, limit)), |_| Err(unknown()))
    }
}
