//! A bar given in a query, to ask what the gate would say at it.

use std::time::Duration;

use policy::{Bar, Metric, Rules};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::ApiError;

/// For an eval that no route uses, when the request names no bar.
const DEFAULT_MIN_SCORE: f64 = 0.95;

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Terms {
    min_score: Option<f64>,
    min_pass_rate: Option<f64>,
    min_sample_size: Option<u32>,
    max_age_ms: Option<u64>,
}

impl Terms {
    /// What the query leaves out is as in `usual`.
    pub(super) fn rules(&self, usual: Option<Rules>) -> Result<Rules, ApiError> {
        let at = |metric: Metric, threshold| {
            Bar::new(metric, threshold).map_err(|error| ApiError::invalid(metric.setting(), error))
        };
        let bar = match (self.min_score, self.min_pass_rate, usual) {
            (Some(_), Some(_), _) => {
                return Err(ApiError::invalid("min_pass_rate", "Give `min_score` or `min_pass_rate`, not both."));
            }
            (None, Some(threshold), _) => at(Metric::PassRate, threshold)?,
            (None, None, Some(usual)) => usual.bar,
            (threshold, None, _) => at(Metric::Score, threshold.unwrap_or(DEFAULT_MIN_SCORE))?,
        };
        let usual = usual.unwrap_or(Rules::new(bar));
        Ok(Rules {
            bar,
            min_sample_size: self.min_sample_size.unwrap_or(usual.min_sample_size),
            max_age: self.max_age_ms.map_or(usual.max_age, Duration::from_millis),
        })
    }
}
