//! How far a reference agrees with itself, which caps the agreement of every lane. It is reported, never evidence.

use std::time::Duration;

use crate::scorecard::Tally;
use crate::{Bar, Grade, Metric, Timestamp};

const TURNS_PER_PERIOD: u32 = 50;
const PERIOD: Duration = Duration::from_secs(7 * 24 * 3600);
const MIN_SAMPLES: u64 = 20;

/// One node's measurements for one route.
#[derive(Debug, Clone, Default)]
pub struct SelfAgreement {
    scores: Tally,
    passes: Tally,
    turns: u32,
    period_ends: Timestamp,
}

impl SelfAgreement {
    /// Whether the reference has any of its 50 turns a week left.
    pub fn wants_more(&self, now: Timestamp) -> bool {
        self.turns < TURNS_PER_PERIOD || now >= self.period_ends
    }

    /// Counts a [`Turn::Reference`](crate::Turn::Reference) when it is given, since it costs money even if no grade follows.
    pub fn took_turn(&mut self, now: Timestamp) {
        if now >= self.period_ends {
            (self.turns, self.period_ends) = (0, now + PERIOD);
        }
        self.turns = self.turns.saturating_add(1);
    }

    /// Records the grade of the reference's second answer against its first.
    pub fn record(&mut self, grade: Grade) {
        self.scores.push(Metric::Score.of(grade));
        self.passes.push(Metric::PassRate.of(grade));
    }

    pub fn sample_size(&self) -> u64 {
        self.scores.count
    }

    /// `None` until there are enough samples to mean something.
    pub fn mean(&self, metric: Metric) -> Option<f64> {
        let tally = match metric {
            Metric::Score => self.scores,
            Metric::PassRate => self.passes,
        };
        tally.mean().filter(|_| tally.count >= MIN_SAMPLES)
    }

    /// A warning in plain words, if the mean is below the bar.
    pub fn verdict(&self, bar: Bar) -> Option<String> {
        let samples = self.sample_size();
        let mean = self.mean(bar.metric()).filter(|&mean| mean < bar.threshold())?;
        Some(format!(
            "Asked {samples} questions twice, the reference scored {mean:.3} against its own answers, which is below \
             {bar}. Even an equally good lane is unlikely to pass: lower the bar or the temperature, or loosen the graders."
        ))
    }
}
