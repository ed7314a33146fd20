//! The lines of a sweep's batch: one lane's after another's.

use std::sync::Arc;

use batches::{Content, Error, Known};
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use serde_json::json;
use serde_json::value::to_raw_value;
use upstream::Lane;
use wire::ErrorBody;
use wire::batch::write_input_line;

use super::rows::Questions;
use crate::journal::Answered;
use crate::sweep::{Cell, Sweep, custom_id};

const CHUNK_BYTES: usize = 256 << 10;

pub(super) struct Layout {
    pub(super) sweep: Sweep,
    pub(super) questions: Questions,
    /// One for each of the sweep's lanes but the baseline, which is last.
    pub(super) tracks: Vec<Track>,
}

pub(super) struct Track {
    pub(super) lane: Arc<Lane>,
    pub(super) rows: Vec<usize>,
    /// By row.
    pub(super) reused: HashMap<usize, Answered>,
}

impl Track {
    pub(super) fn new(lane: Arc<Lane>, questions: &Questions, reference_only: bool) -> Self {
        let rows = questions.rows.iter().enumerate().filter(|(_, row)| !(reference_only && row.item.stands_alone()));
        Self { lane, rows: rows.map(|(position, _)| position).collect(), reused: HashMap::default() }
    }
}

impl Layout {
    pub(super) fn items(&self) -> usize {
        self.tracks.iter().map(|track| track.rows.len()).sum()
    }

    /// Made as they are read, since they are as many times the dataset's size as there are lanes.
    pub(super) fn lines(self: Arc<Self>) -> Content {
        let cells =
            self.tracks.iter().enumerate().flat_map(|(lane, it)| it.rows.iter().map(move |&row| Cell { lane, row }));
        // The baseline goes first, since the others may be graded against it.
        let (lane, rows) = (self.tracks.len(), 0..self.questions.rows.len());
        let logged = rows.filter(|_| lane < self.sweep.lanes.len()).map(|row| Cell { lane, row });
        let mut cells = Vec::from_iter(logged.chain(cells)).into_iter();
        let chunks = std::iter::from_fn(move || {
            let mut chunk = Vec::new();
            while chunk.len() < CHUNK_BYTES
                && let Some(cell) = cells.next()
            {
                if let Err(error) = self.write_line(&mut chunk, cell) {
                    return Some(Err(error));
                }
            }
            (!chunk.is_empty()).then(|| Ok(chunk.into()))
        });
        stream::iter(chunks).boxed()
    }

    fn write_line(&self, file: &mut Vec<u8>, cell: Cell) -> Result<(), Error> {
        if cell.lane == self.tracks.len() {
            let (row, key) = (&self.questions.rows[cell.row], &self.sweep.lanes[cell.lane].key);
            return super::baseline::write_line(
                file,
                &custom_id(self.sweep.number(cell), row),
                (key, self.sweep.endpoint),
                row,
            );
        }
        let (track, row, ask) =
            (&self.tracks[cell.lane], &self.questions.rows[cell.row], &self.questions.requests[cell.row]);
        let model = format!(r#"{{"model":{},"#, json!(track.lane.key));
        let body = Bytes::from([model.as_bytes(), ask.body.get(1..).unwrap_or_default()].concat());
        let start = file.len();
        write_input_line(file, &custom_id(self.sweep.number(cell), row), self.sweep.endpoint.url(), body.into());

        if let Some(media) = ask.media.iter().find(|media| !track.lane.accepts(**media)) {
            let message = format!("Lane {} does not accept {} input.", track.lane.key, media.as_str());
            let body = to_raw_value(&ErrorBody::new("invalid_request_error", "unsupported_input", message).envelope())?;
            Known { status: 400, body: &body, answered_at: None, latency: None }.attach(file, start)?;
        } else if let Some(earlier) = track.reused.get(&cell.row) {
            let (answered_at, latency) = (Some(earlier.at), earlier.latency());
            Known { status: 200, body: &earlier.body, answered_at, latency }.attach(file, start)?;
        }
        Ok(())
    }
}
