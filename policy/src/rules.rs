//! What a lane is held to, and how one answer measures up.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How good one answer was.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Grade {
    /// From 0 to 1.
    pub score: f64,
    pub passed: bool,
}

impl Grade {
    pub const ZERO: Self = Self { score: 0.0, passed: false };

    /// Clamps `score` to 0..=1; NaN becomes 0.
    pub fn new(score: f64, passed: bool) -> Self {
        Self { score: if score > 0.0 { score.min(1.0) } else { 0.0 }, passed }
    }
}

/// Which mean a bar applies to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    Score,
    PassRate,
}

impl Metric {
    /// The setting that puts a bar on this metric.
    pub const fn setting(self) -> &'static str {
        match self {
            Self::Score => "min_score",
            Self::PassRate => "min_pass_rate",
        }
    }

    /// What one grade adds to this mean, from 0 to 1.
    pub fn of(self, grade: Grade) -> f64 {
        match self {
            // The fields are public, so the range is enforced again where the statistics rely on it.
            Self::Score => Grade::new(grade.score, grade.passed).score,
            Self::PassRate => f64::from(grade.passed),
        }
    }
}

/// The mean that a lane must be proven to reach: at least 0, and below 1.
///
/// A bar of 0 still needs `min_sample_size` scores, so it admits no lane that was never measured.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "(Metric, f64)", into = "(Metric, f64)")]
pub struct Bar {
    metric: Metric,
    threshold: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum BarError {
    #[error("{} must be below 1: no number of samples can prove a lane perfect, so try 0.99", .0.setting())]
    Perfect(Metric),
    #[error("{} must be at least 0 and below 1, such as 0.95, but is {}", .0.setting(), .1)]
    OutOfRange(Metric, f64),
}

impl Bar {
    pub fn new(metric: Metric, threshold: f64) -> Result<Self, BarError> {
        if threshold == 1.0 {
            Err(BarError::Perfect(metric))
        } else if (0.0..1.0).contains(&threshold) {
            // `abs` turns -0 into 0, so that equal bars hash alike.
            Ok(Self { metric, threshold: threshold.abs() })
        } else {
            Err(BarError::OutOfRange(metric, threshold))
        }
    }

    pub const fn metric(self) -> Metric {
        self.metric
    }

    pub const fn threshold(self) -> f64 {
        self.threshold
    }
}

/// As a user sets it: `min_pass_rate 0.95`.
impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.metric.setting(), self.threshold)
    }
}

impl Eq for Bar {}

impl Hash for Bar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.metric, self.threshold.to_bits()).hash(state);
    }
}

impl TryFrom<(Metric, f64)> for Bar {
    type Error = BarError;

    fn try_from((metric, threshold): (Metric, f64)) -> Result<Self, BarError> {
        Self::new(metric, threshold)
    }
}

impl From<Bar> for (Metric, f64) {
    fn from(bar: Bar) -> Self {
        (bar.metric, bar.threshold)
    }
}

/// Everything that a verdict depends on, besides the log and the time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rules {
    pub bar: Bar,
    pub min_sample_size: u32,
    pub max_age: Duration,
}

impl Rules {
    pub const DEFAULT_MIN_SAMPLE_SIZE: u32 = 20;
    pub const DEFAULT_MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

    /// A bar with the default sample size and age.
    pub const fn new(bar: Bar) -> Self {
        Self { bar, min_sample_size: Self::DEFAULT_MIN_SAMPLE_SIZE, max_age: Self::DEFAULT_MAX_AGE }
    }
}
