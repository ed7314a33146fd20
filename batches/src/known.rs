//! A line of an owner's batch can bring its own response, which then costs nothing and goes to no lane.

use std::time::Duration;

use bytes::Bytes;
use policy::Timestamp;
use routing::Gate;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wire::batch::{InputLine, write_compact};

use crate::ItemResult;

/// It comes first in its line, so that other lines are not parsed twice.
const START: &[u8] = br#"{"known":"#;

#[derive(Deserialize, Serialize)]
pub struct Known<'a> {
    pub status: u16,
    #[serde(borrow)]
    pub body: &'a RawValue,
    /// For an answer that is reused.
    pub answered_at: Option<Timestamp>,
    pub latency: Option<Duration>,
}

impl<'a> Known<'a> {
    /// Puts itself in the last line of `file`, which begins at `line`.
    pub fn attach(&self, file: &mut Vec<u8>, line: usize) -> serde_json::Result<()> {
        let mut start = START.to_vec();
        write_compact(&mut start, &serde_json::to_vec(self)?);
        start.push(b',');
        file.splice(line..=line, start);
        Ok(())
    }

    pub(crate) fn of_line(line: &'a [u8]) -> Option<Self> {
        Self::deserialize(&mut serde_json::Deserializer::from_slice(line.strip_prefix(START)?)).ok()
    }

    pub(crate) fn result(self, index: u32, line: InputLine) -> ItemResult {
        ItemResult {
            index,
            lane: line.request.model().map(|lane| (lane.into(), Gate::Ungated)),
            custom_id: line.custom_id,
            response: Ok((self.status, Bytes::copy_from_slice(self.body.get().as_bytes()))),
            attempts: 0,
            latency: self.latency,
            cost: Some(policy::Money::ZERO),
            reused: self.answered_at,
        }
    }
}
