//! A scorecard read at one moment.

use std::ops::RangeInclusive;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Phase, Profile, Scorecard, Swept, Tally, reasons};
use crate::Timestamp;

/// Fewer scores say too little, and a lane that needs more is too close to the bar to be worth hurrying.
const PROMISING_SAMPLES: RangeInclusive<u64> = 20..=2000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "LaneStatus")]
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

/// What a standing's score measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Sweep,
    /// Live answers, under graders that need no reference.
    Live,
    /// Live answers against the reference's, which may be wrong.
    Agreement,
    /// Agreement, plus the offset that a sweep measured.
    CorrectedAgreement,
}

/// Whether a lane may serve, and why. The default is that of a lane that was never measured.
#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub status: Status,
    /// The mean since the last alarm. Until there are `min_sample_size` such scores, the mean that explains the alarm.
    pub score: Option<f64>,
    pub score_lower_bound: Option<f64>,
    pub basis: Option<Basis>,
    /// Already part of `score`.
    pub offset: Option<f64>,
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
            basis: None,
            offset: None,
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
        let (status, shown, fresh) = (self.status(), self.shown(), self.fresh());
        let swept = self.shown_sweep();
        let offset = self.offset().filter(|_| swept.is_none());
        let above_bar = fresh.mean().is_some_and(|mean| mean > self.rules.bar.threshold());
        let admissible = self.phase != Phase::Admitted && !self.blind;
        Standing {
            status,
            score: shown.mean(),
            score_lower_bound: swept.map_or(shown.lower_bound(), |it| it.lower_bound(self.rules.bar.metric())),
            basis: Some(match (swept, offset, self.reference) {
                (Some(_), ..) => Basis::Sweep,
                (_, Some(_), _) => Basis::CorrectedAgreement,
                (.., Some(_)) => Basis::Agreement,
                _ => Basis::Live,
            }),
            offset,
            sample_size: shown.count,
            computed_at,
            reason: self.reason() + if now < self.excused_until { reasons::EXCUSED } else { "" },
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
            Phase::Unproven if self.shown_sweep().is_some_and(|swept| swept.unknown_field.is_some()) => {
                Status::InsufficientSamples
            }
            Phase::Unproven if self.blind || !self.is_enough(self.shown()) => Status::InsufficientSamples,
            Phase::Unproven => Status::BelowMinScore,
        }
    }

    /// A sweep speaks for a lane until there are enough live scores to.
    pub(super) fn shown_sweep(&self) -> Option<&Swept> {
        self.swept.as_ref().filter(|_| !self.is_enough(self.audition.tally))
    }

    /// The scores to report. A poor lane sets off the alarm every few scores, and would otherwise look unmeasured.
    pub(super) fn shown(&self) -> Tally {
        if let Some(swept) = self.shown_sweep() {
            return swept.grades.tally(self.rules.bar.metric());
        }
        let fresh = self.fresh();
        match self.phase {
            _ if self.is_enough(fresh) => fresh,
            Phase::Drifted(_) => self.condemned,
            Phase::Admitted | Phase::Unproven => self.condemned + fresh,
        }
    }
}
