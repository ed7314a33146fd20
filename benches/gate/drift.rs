//! How soon a lane that gets worse is blocked, and how often a healthy one is.

use fastrand::Rng;

use crate::judge::Rule;
use crate::route::Route;
use crate::traffic::Traffic;
use crate::{HEALTHY, median};

const DROPS: [f64; 3] = [0.5, 0.8, 0.9];
/// Ends a run that would never block, so that a broken gate misses its target instead of hanging.
const MAX_REQUESTS: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Scenario {
    pub(crate) rule: Rule,
    pub(crate) traffic: Traffic,
    pub(crate) remembers_questions: bool,
    pub(crate) requests_per_second: u64,
    pub(crate) reference_seconds: u64,
    /// The lane's scores before a run starts.
    pub(crate) history: usize,
    /// Healthy requests before each drop, which fill the memory of questions and the reference's queue.
    pub(crate) lead_in: u64,
    pub(crate) runs: usize,
    pub(crate) healthy_samples: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Figures {
    /// The median for each of `DROPS`.
    pub(crate) requests_to_block: [u64; 3],
    /// Per 100,000 samples.
    pub(crate) false_blocks: f64,
    pub(crate) percent_mirrored: f64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            rule: Rule::Alarm { alert_rate: 0.5 },
            traffic: Traffic::Independent,
            remembers_questions: false,
            requests_per_second: 10,
            reference_seconds: 0,
            history: 2000,
            lead_in: 0,
            runs: 2000,
            healthy_samples: 10_000_000,
        }
    }
}

impl Scenario {
    pub(crate) fn measure(self, rng: &mut Rng) -> Figures {
        let requests_to_block =
            DROPS.map(|quality| median((0..self.runs).map(|_| self.drop_to(quality, rng)).collect()));
        let (mut requests, mut samples, mut blocks) = (0u64, 0, 0u64);
        while samples < self.healthy_samples {
            let mut route = Route::healthy(self, rng);
            let mut blocked = false;
            while !blocked && samples + route.mirrored < self.healthy_samples {
                blocked = route.serve(HEALTHY);
                requests += 1;
            }
            samples += route.mirrored;
            blocks += u64::from(blocked);
        }
        Figures {
            requests_to_block,
            false_blocks: blocks as f64 * 100_000.0 / samples as f64,
            percent_mirrored: samples as f64 * 100.0 / requests as f64,
        }
    }

    /// The requests served between a drop and the block.
    fn drop_to(self, quality: f64, rng: &mut Rng) -> u64 {
        loop {
            let mut route = Route::healthy(self, rng);
            if !(0..self.lead_in).any(|_| route.serve(HEALTHY)) {
                return (1..MAX_REQUESTS).find(|_| route.serve(quality)).unwrap_or(MAX_REQUESTS);
            }
        }
    }
}
