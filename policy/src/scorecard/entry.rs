//! What a scorecard's log holds. Field names are short when stored, because logs are long.

use serde::{Deserialize, Serialize};

use super::{ReferenceId, Swept};
use crate::{Grade, Timestamp, Usage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Unique within its log, so that a repeated append counts once.
    #[serde(rename = "i")]
    pub id: u64,
    /// When the answer was given, not when it was graded. For a sweep, its newest answer.
    #[serde(rename = "t")]
    pub at: Timestamp,
    #[serde(rename = "e")]
    pub evidence: Evidence,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Live(Sample),
    Sweep(Box<Swept>),
    /// A node saw the alarm fire on scores that it could not keep. It counts only if later than the latest alarm.
    Alarm,
}

/// What ranking needs of a call's usage, kept small: its input, cached, output, media input and media output tokens,
/// and its units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consumption(pub(super) [u32; 6]);

impl From<Usage> for Consumption {
    fn from(Usage { input, cached, output, media_input, media_output, units, .. }: Usage) -> Self {
        let counts = [input, cached.min(input), output, media_input.min(input), media_output.min(output), units];
        Self(counts.map(|count| count.try_into().unwrap_or(u32::MAX)))
    }
}

/// One graded answer to live traffic.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    #[serde(rename = "g")]
    pub grade: Grade,
    /// All zero when unknown, as for a rejected request.
    #[serde(rename = "u")]
    pub usage: Consumption,
    #[serde(rename = "l")]
    pub latency_ms: u32,
    #[serde(rename = "r", default, skip_serializing_if = "Option::is_none")]
    pub reference_usage: Option<Consumption>,
    /// Whose answer it was graded against.
    #[serde(rename = "a", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<ReferenceId>,
    /// [`Blindness::blind`](crate::Blindness::blind) when this was scored. The score counts, but cannot be the one
    /// that admits a lane. It is in the entry so that every node folds alike.
    #[serde(rename = "b", default, skip_serializing_if = "std::ops::Not::not")]
    pub blind: bool,
}
