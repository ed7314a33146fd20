//! How a lane has behaved lately, quality aside: its speed and its use of tokens.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Sample, Swept, Usage};

const LATENCY_WINDOW: usize = 100;
const PROFILE_WINDOW: u32 = 200;

/// A lane's recent mean use of tokens on one kind of traffic.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Profile {
    pub input_tokens: f64,
    /// The share of input tokens that were read from the provider's cache.
    pub cached_share: f64,
    pub output_tokens: f64,
    /// How many calls stand behind these means, up to 200.
    pub samples: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Habits {
    #[serde(default)]
    live: bool,
    latencies_ms: VecDeque<u32>,
    pub(super) own: Tokens,
    pub(super) reference: Tokens,
}

impl Habits {
    pub(super) fn push(&mut self, sample: &Sample) {
        self.live = true;
        if self.latencies_ms.len() >= LATENCY_WINDOW {
            self.latencies_ms.pop_front();
        }
        self.latencies_ms.push_back(sample.latency_ms);
        self.own.push(&sample.usage);
        self.reference.push(&sample.reference_usage.unwrap_or_default());
    }

    /// A sweep's figures stand in until there are live ones, which describe the real traffic.
    pub(super) fn seed(&mut self, swept: &Swept) {
        if self.live {
            return;
        }
        *self = Self { latencies_ms: [swept.p95_latency_ms].into(), ..Self::default() };
        (0..swept.grades.count.min(u64::from(PROFILE_WINDOW / 10))).for_each(|_| self.own.push(&swept.usage));
    }

    pub(super) fn p95_latency(&self) -> Option<Duration> {
        let mut latencies = Vec::from(self.latencies_ms.clone());
        let rank = (latencies.len() * 95).div_ceil(100).checked_sub(1)?;
        Some(Duration::from_millis(u64::from(*latencies.select_nth_unstable(rank).1)))
    }
}

/// Plain means of the first calls, and exponentially weighted ones from then on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Tokens {
    input: f64,
    cached: f64,
    output: f64,
    samples: u32,
}

impl Tokens {
    fn push(&mut self, usage: &Usage) {
        // A call with no reported usage must not make its lane look free.
        if usage.input == 0 && usage.output == 0 {
            return;
        }
        self.samples = self.samples.saturating_add(1).min(PROFILE_WINDOW);
        let cached = usage.cached.min(usage.input);
        for (mean, tokens) in
            [(&mut self.input, usage.input), (&mut self.cached, cached), (&mut self.output, usage.output)]
        {
            *mean += (tokens as f64 - *mean) / f64::from(self.samples);
        }
    }

    pub(super) fn profile(self) -> Option<Profile> {
        (self.samples > 0).then(|| Profile {
            input_tokens: self.input,
            cached_share: if self.input > 0.0 { self.cached / self.input } else { 0.0 },
            output_tokens: self.output,
            samples: self.samples,
        })
    }
}
