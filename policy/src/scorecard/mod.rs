//! A scorecard is a fold over a log: the same entries in the same order give the same verdict on every node.

mod diagnosis;
mod entry;
mod habits;
mod log;
mod reasons;
mod standing;
mod statistics;
mod sweep;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use diagnosis::{Acquittal, Culprit, Diagnosis, Showing, diagnose};
pub use entry::{Consumption, Entry, Evidence, Sample};
pub use habits::Profile;
pub use log::{Log, Point};
pub use standing::{Basis, Standing, Status};
pub(crate) use statistics::Tally;
pub use statistics::{Z_95, wilson};
pub use sweep::{Calibration, Finding, Grades, ReferenceId, Swept};

use crate::{Rules, Timestamp};
use habits::Habits;
use statistics::{Audition, Detector};

/// A lane at this level skips 31 turns in 32.
pub(crate) const MAX_SKIP_LEVEL: u8 = 5;
const SKIP_EASES_EVERY: Duration = Duration::from_secs(3600);

/// What one lane's log amounts to under one set of rules. Serialized, it is the log's checkpoint.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scorecard {
    rules: Rules,
    phase: Phase,
    /// The time of the newest evidence.
    newest: Option<Timestamp>,
    /// Answers older than this belong to evidence that was discarded.
    cutoff: Timestamp,
    /// The live scores since the last alarm, or the last sweep that settled the matter.
    audition: Audition,
    detector: Detector,
    /// The scores behind the alarms since the last admission. They explain a block, and are no longer evidence.
    condemned: Tally,
    last_alarm: Option<Strike>,
    /// Whether the route was blind at the last score.
    blind: bool,
    habits: Habits,
    /// The latest sweep that counted, unless an alarm has discarded it.
    swept: Option<Swept>,
    /// When the answers of the last sweep that unseated the lane began. Older ones cannot bring it back.
    unseated_since: Timestamp,
    /// Live scores from before this are ignored, since a diagnosis found the reference unfit to judge by.
    excused_until: Timestamp,
    /// One for each reference.
    calibrations: Vec<Calibration>,
    /// Of the latest live score.
    reference: Option<ReferenceId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Unproven,
    Admitted,
    /// Holds the run of scores that unseated the lane, which is empty after [`Evidence::Alarm`].
    Drifted(Tally),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Strike {
    at: Timestamp,
    skip_level: u8,
}

/// A change in whether a lane may serve. Going stale is not one: time does that, see [`Standing::stale_at`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Transition {
    Admitted {
        reason: String,
    },
    Drifted {
        reason: String,
    },
    /// By a sweep.
    Unseated {
        reason: String,
    },
}

impl Transition {
    pub fn reason(&self) -> &str {
        let (Self::Admitted { reason } | Self::Drifted { reason } | Self::Unseated { reason }) = self;
        reason
    }
}

impl Scorecard {
    pub fn new(rules: Rules) -> Self {
        Self {
            rules,
            phase: Phase::Unproven,
            newest: None,
            cutoff: Timestamp::default(),
            audition: Audition::default(),
            detector: Detector::default(),
            condemned: Tally::default(),
            last_alarm: None,
            blind: false,
            habits: Habits::default(),
            swept: None,
            unseated_since: Timestamp::default(),
            excused_until: Timestamp::default(),
            calibrations: Vec::new(),
            reference: None,
        }
    }

    pub fn rules(&self) -> Rules {
        self.rules
    }

    /// Whether the latest scores lean towards an alarm. Unlike [`Scorecard::standing`], it allocates nothing.
    pub fn suspicious(&self) -> bool {
        self.detector.suspicious()
    }

    /// Folds in the next entry. Repeated ids are for [`Log`] to keep out.
    pub fn push(&mut self, entry: &Entry) -> Option<Transition> {
        let counts_from = match &entry.evidence {
            Evidence::Live(_) => self.cutoff.max(self.excused_until),
            Evidence::Sweep(swept) if swept.acquittal.is_some() => Timestamp::default(),
            _ => self.cutoff,
        };
        if entry.at < counts_from {
            return None;
        }
        if let Some(newest) = self.newest.filter(|_| self.is_stale(entry.at)) {
            *self = Self { cutoff: newest + Duration::from_millis(1), ..Self::new(self.rules) };
        }
        if !matches!(entry.evidence, Evidence::Sweep(_)) {
            self.newest = self.newest.max(Some(entry.at));
        }
        match &entry.evidence {
            Evidence::Sweep(swept) => self.sweep(swept, entry.at),
            Evidence::Live(sample) => self.score(sample, entry.at),
            Evidence::Alarm if self.last_alarm.is_some_and(|last| entry.at <= last.at) => None,
            Evidence::Alarm => self.alarm(Tally::default(), entry.at),
        }
    }

    fn score(&mut self, sample: &Sample, at: Timestamp) -> Option<Transition> {
        self.reference = sample.reference;
        let (bar, score) = (self.live_bar(), self.rules.bar.metric().of(sample.grade));
        self.habits.push(sample);
        self.blind = sample.blind;
        self.audition.push(score, bar);
        if let Some(run) = self.detector.push(score, bar) {
            return self.alarm(run, at);
        }
        let eligible = self.phase != Phase::Admitted && !self.blind && self.is_enough(self.audition.tally);
        (eligible && self.audition.proves(bar)).then(|| {
            self.admit();
            self.swept = None;
            Transition::Admitted { reason: self.with_caveat(reasons::admitted(self.fresh(), self.rules.bar)) }
        })
    }

    /// The live scores that are evidence, with the offset added.
    fn fresh(&self) -> Tally {
        self.audition.tally.shifted(self.offset().unwrap_or_default())
    }

    fn admit(&mut self) {
        self.phase = Phase::Admitted;
        self.condemned = Tally::default();
        self.last_alarm = self.last_alarm.map(|last| Strike { skip_level: 0, ..last });
    }

    fn alarm(&mut self, run: Tally, at: Timestamp) -> Option<Transition> {
        let (discarded, run) = (self.fresh(), run.shifted(self.offset().unwrap_or_default()));
        (self.audition, self.swept) = (Audition::default(), None);
        let was_admitted = self.phase == Phase::Admitted;
        // A run starts and ends on bad scores, so the whole tally is the fairer figure when it too is below the bar.
        let all_poor = !was_admitted && discarded.mean().is_some_and(|mean| mean < self.rules.bar.threshold());
        self.condemned = self.condemned + if all_poor { discarded } else { run };
        self.detector = Detector::default();
        self.cutoff = at;
        self.last_alarm = Some(Strike { at, skip_level: (self.skip_level(at) + 1).min(MAX_SKIP_LEVEL) });
        was_admitted.then(|| {
            self.phase = Phase::Drifted(run);
            Transition::Drifted { reason: reasons::drifted(run, self.rules.bar) }
        })
    }

    fn is_enough(&self, tally: Tally) -> bool {
        tally.count >= u64::from(self.rules.min_sample_size.max(1))
    }

    fn stale_at(&self) -> Option<Timestamp> {
        self.newest.map(|newest| newest + self.rules.max_age)
    }

    fn is_stale(&self, now: Timestamp) -> bool {
        self.stale_at().is_some_and(|stale_at| now >= stale_at)
    }

    fn skip_level(&self, now: Timestamp) -> u8 {
        self.last_alarm.map_or(0, |last| {
            let eased = now.since(last.at).as_secs() / SKIP_EASES_EVERY.as_secs();
            last.skip_level.min(MAX_SKIP_LEVEL).saturating_sub(u8::try_from(eased).unwrap_or(u8::MAX))
        })
    }
}
