//! A scorecard read at one moment.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Phase, Profile, Scorecard, Tally, reasons};
use crate::Timestamp;

/// Fewer scores say too little, and a lane that needs more is too close to the bar to be worth hurrying.
const PROMISING_SAMPLES: RangeInclusive<u64> = 20..=2000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    NoScorecard,
    InsufficientSamples,
    BelowMinScore,
    Admitted,
    Drifted,
    Stale,
}

impl Status {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::NoScorecard => "no_scorecard",
            Self::InsufficientSamples => "insufficient_samples",
            Self::BelowMinScore => "below_min_score",
            Self::Admitted => "admitted",
            Self::Drifted => "drifted",
            Self::Stale => "stale",
        }
    }
}

/// Whether a lane may serve, and why. The default is that of a lane that was never measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub status: Status,
    /// The mean since the last alarm. Until there are `min_sample_size` such scores, the mean that explains the alarm.
    pub score: Option<f64>,
    pub score_lower_bound: Option<f64>,
    /// How many scores are behind `score`.
    pub sample_size: u64,
    /// The time of the newest evidence.
    pub computed_at: Option<Timestamp>,
    pub reason: String,
    /// The latest scores lean towards an alarm.
    pub suspicious: bool,
    /// Not admitted, but likely to be if it is sampled more.
    pub promising: bool,
    /// When the lane goes, or went, stale without more evidence.
    pub stale_at: Option<Timestamp>,
    /// After alarms, the lane takes one in 2^`skip_level` of its turns.
    pub skip_level: u8,
    /// Over the last 100 scores.
    pub p95_latency: Option<Duration>,
    pub profile: Option<Profile>,
    /// The reference's profile on the requests that this lane was scored on.
    pub reference_profile: Option<Profile>,
}

impl Standing {
    pub fn admitted(&self) -> bool {
        self.status == Status::Admitted
    }
}

impl Default for Standing {
    fn default() -> Self {
        Self {
            status: Status::NoScorecard,
            score: None,
            score_lower_bound: None,
            sample_size: 0,
            computed_at: None,
            reason: reasons::NEVER_MEASURED.to_owned(),
            suspicious: false,
            promising: false,
            stale_at: None,
            skip_level: 0,
            p95_latency: None,
            profile: None,
            reference_profile: None,
        }
    }
}

impl Scorecard {
    pub fn standing(&self, now: Timestamp) -> Standing {
        let (computed_at, stale_at) = (self.newest, self.stale_at());
        if computed_at.is_none() {
            return Standing::default();
        }
        if self.is_stale(now) {
            let reason = reasons::stale(self.rules.max_age);
            return Standing { status: Status::Stale, reason, computed_at, stale_at, ..Standing::default() };
        }
        let (status, shown, fresh) = (self.status(), self.shown(), self.audition.tally);
        let above_bar = fresh.mean().is_some_and(|mean| mean > self.rules.bar.threshold());
        let admissible = self.phase != Phase::Admitted && !self.blind;
        Standing {
            status,
            score: shown.mean(),
            score_lower_bound: shown.lower_bound(),
            sample_size: shown.count,
            computed_at,
            reason: self.reason(),
            suspicious: self.suspicious(),
            promising: admissible && above_bar && PROMISING_SAMPLES.contains(&fresh.count),
            stale_at,
            skip_level: self.skip_level(now),
            p95_latency: self.habits.p95_latency(),
            profile: self.habits.own.profile(),
            reference_profile: self.habits.reference.profile(),
        }
    }

    fn status(&self) -> Status {
        match self.phase {
            Phase::Admitted => Status::Admitted,
            Phase::Drifted(_) => Status::Drifted,
            Phase::Unproven if self.blind || !self.is_enough(self.shown()) => Status::InsufficientSamples,
            Phase::Unproven => Status::BelowMinScore,
        }
    }

    /// The scores to report. A poor lane sets off the alarm every few scores, and would otherwise look unmeasured.
    pub(super) fn shown(&self) -> Tally {
        let fresh = self.audition.tally;
        match self.phase {
            _ if self.is_enough(fresh) => fresh,
            Phase::Drifted(_) => self.condemned,
            Phase::Admitted | Phase::Unproven => self.condemned + fresh,
        }
    }
}
