//! How a lane has behaved lately, quality aside: its speed and its use of tokens.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Consumption, Sample, Swept};

const LATENCY_WINDOW: usize = 100;
const PROFILE_WINDOW: u32 = 200;

/// A lane's recent mean use of tokens on one kind of traffic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Profile {
    pub input_tokens: f64,
    /// The share of input tokens that were read from the provider's cache.
    pub cached_share: f64,
    pub output_tokens: f64,
    /// The shares of input and output tokens that were audio or image.
    pub media_shares: [f64; 2],
    /// Images or seconds of audio, where the provider counts those.
    pub units: f64,
    /// How many calls stand behind the means of tokens, up to 200.
    pub samples: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Habits {
    #[serde(default)]
    live: bool,
    latencies_ms: VecDeque<u32>,
    pub(super) own: Means,
    pub(super) reference: Means,
}

impl Habits {
    pub(super) fn push(&mut self, sample: &Sample) {
        self.live = true;
        if self.latencies_ms.len() >= LATENCY_WINDOW {
            self.latencies_ms.pop_front();
        }
        self.latencies_ms.push_back(sample.latency_ms);
        self.own.push(sample.usage);
        self.reference.push(sample.reference_usage.unwrap_or_default());
    }

    /// A sweep's figures stand in until there are live ones, which describe the real traffic.
    pub(super) fn seed(&mut self, swept: &Swept) {
        if self.live {
            return;
        }
        *self = Self { latencies_ms: [swept.p95_latency_ms].into(), ..Self::default() };
        (0..swept.grades.count.min(u64::from(PROFILE_WINDOW / 10))).for_each(|_| self.own.push(swept.usage.into()));
    }

    pub(super) fn p95_latency(&self) -> Option<Duration> {
        let mut latencies = Vec::from(self.latencies_ms.clone());
        let rank = (latencies.len() * 95).div_ceil(100).checked_sub(1)?;
        Some(Duration::from_millis(u64::from(*latencies.select_nth_unstable(rank).1)))
    }
}

/// Plain means of the first calls, and exponentially weighted ones from then on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Means {
    /// In the order of [`Consumption`].
    tokens: [f64; 5],
    samples: u32,
    units: f64,
    unit_samples: u32,
}

impl Means {
    /// A call with no reported usage must not make its lane look free, so zeros are left out.
    fn push(&mut self, call: Consumption) {
        let [tokens @ .., units] = call.0;
        if tokens != [0; 5] {
            update(&mut self.tokens, &mut self.samples, &tokens);
        }
        if units != 0 {
            update(std::slice::from_mut(&mut self.units), &mut self.unit_samples, &[units]);
        }
    }

    pub(super) fn profile(self) -> Option<Profile> {
        let [input, cached, output, media_input, media_output] = self.tokens;
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        (self.samples > 0 || self.unit_samples > 0).then(|| Profile {
            input_tokens: input,
            cached_share: share(cached, input),
            output_tokens: output,
            media_shares: [share(media_input, input), share(media_output, output)],
            units: self.units,
            samples: self.samples,
        })
    }
}

fn update(means: &mut [f64], samples: &mut u32, counts: &[u32]) {
    *samples = samples.saturating_add(1).min(PROFILE_WINDOW);
    for (mean, count) in means.iter_mut().zip(counts) {
        *mean += (f64::from(*count) - *mean) / f64::from(*samples);
    }
}
