//! The three tests behind a verdict. Each takes scores from 0 to 1.

use std::ops::Add;

use serde::{Deserialize, Serialize};

/// The normal quantile of a two-sided 95% interval.
pub const Z_95: f64 = 1.959964;

/// The lower and upper Wilson bounds for the mean of `n` scores.
pub fn wilson(mean: f64, n: u64, z: f64) -> (f64, f64) {
    if n == 0 {
        return (0.0, 1.0);
    }
    let (mean, n) = (mean.clamp(0.0, 1.0), n as f64);
    let pull = z * z / n;
    let centre = mean + pull / 2.0;
    let radius = z * (mean * (1.0 - mean) / n + pull / (4.0 * n)).sqrt();
    // Rounding must not push a bound past the mean, or out of range.
    (((centre - radius) / (1.0 + pull)).max(0.0).min(mean), ((centre + radius) / (1.0 + pull)).min(1.0).max(mean))
}

/// A count of scores and their sum.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) count: u64,
    sum: f64,
}

impl Tally {
    pub(super) fn new(count: u64, sum: f64) -> Self {
        Self { count, sum }
    }

    /// As if `offset` had been added to the mean.
    pub(super) fn shifted(self, offset: f64) -> Self {
        let count = self.count as f64;
        Self { sum: (self.sum + offset * count).clamp(0.0, count), ..self }
    }

    pub(crate) fn push(&mut self, score: f64) {
        *self = *self + Self { count: 1, sum: score };
    }

    pub(crate) fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }

    pub(crate) fn lower_bound(self) -> Option<f64> {
        self.mean().map(|mean| wilson(mean, self.count, Z_95).0)
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { count: self.count.saturating_add(other.count), sum: self.sum + other.sum }
    }
}

/// The case for admission: bets that the mean is above the bar, each staking its own share of its wealth.
///
/// If the mean is not above the bar, their mean wealth reaches 20 at most one time in 20, however often it is looked
/// at. A Wilson bound that is checked after every score has no such guarantee.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Audition {
    pub(super) tally: Tally,
    wealth: [f64; Audition::STAKES.len()],
}

impl Default for Audition {
    fn default() -> Self {
        Self { tally: Tally::default(), wealth: [1.0; _] }
    }
}

impl Audition {
    const STAKES: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];
    const PROOF: f64 = 20.0;
    /// Keeps wealth, and its reciprocal, finite.
    const MAX_WEALTH: f64 = 1e12;

    pub(super) fn push(&mut self, score: f64, bar: f64) {
        self.tally.push(score);
        // Any scores at all clear a bar of 0.
        let gain = if bar > 0.0 { (score - bar) / bar } else { Self::MAX_WEALTH };
        for (wealth, stake) in self.wealth.iter_mut().zip(Self::STAKES) {
            *wealth = (*wealth * (1.0 + stake * gain)).clamp(1.0 / Self::MAX_WEALTH, Self::MAX_WEALTH);
        }
    }

    pub(super) fn proves(&self, bar: f64) -> bool {
        average(self.wealth) >= Self::PROOF && self.tally.lower_bound().is_some_and(|bound| bound >= bar)
    }

    /// How many more scores like those so far would prove the lane. `None` if no practical number would.
    pub(super) fn forecast(&self, bar: f64) -> Option<u64> {
        let mean = self.tally.mean()?;
        let enough = |more: u64| {
            let total = self.tally.count.saturating_add(more);
            let growth = total as f64 / self.tally.count as f64;
            average(self.wealth.map(|wealth| wealth.powf(growth))) >= Self::PROOF && wilson(mean, total, Z_95).0 >= bar
        };
        fewest(enough)
    }
}

/// The smallest count above 0 that is enough, if a practical one is.
pub(super) fn fewest(enough: impl Fn(u64) -> bool) -> Option<u64> {
    const MAX_FORECAST: u64 = 1 << 17;
    let (mut too_few, mut plenty) = (0, Some(MAX_FORECAST).filter(|&most| enough(most))?);
    while plenty - too_few > 1 {
        let middle = too_few.midpoint(plenty);
        if enough(middle) { plenty = middle } else { too_few = middle }
    }
    Some(plenty)
}

/// The alarm: a CUSUM e-detector against "the mean is at least the bar".
///
/// A bet that has lost starts again from 1, so a long good past does not delay it. It starts afresh on firing,
/// which also keeps it finite.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Detector {
    bets: [Bet; Detector::STAKES.len()],
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Bet {
    wealth: f64,
    /// The scores since this bet last started again.
    run: Tally,
}

impl Detector {
    const STAKES: [f64; 6] = [0.02, 0.05, 0.1, 0.2, 0.4, 0.7];
    const SUSPICION: f64 = 2.0;
    const ALARM: f64 = 10_000.0;

    /// If the alarm fires, returns the run of scores that did most to set it off.
    pub(super) fn push(&mut self, score: f64, bar: f64) -> Option<Tally> {
        let gain = (bar - score) / (1.0 - bar);
        for (bet, stake) in self.bets.iter_mut().zip(Self::STAKES) {
            if bet.wealth <= 1.0 {
                *bet = Bet { wealth: 1.0, run: Tally::default() };
            }
            bet.wealth *= 1.0 + stake * gain;
            bet.run.push(score);
        }
        if self.level() < Self::ALARM {
            return None;
        }
        std::mem::take(self).bets.into_iter().max_by(|a, b| a.wealth.total_cmp(&b.wealth)).map(|bet| bet.run)
    }

    pub(super) fn suspicious(&self) -> bool {
        self.level() >= Self::SUSPICION
    }

    fn level(&self) -> f64 {
        average(self.bets.map(|bet| bet.wealth))
    }
}

fn average<const N: usize>(values: [f64; N]) -> f64 {
    values.iter().sum::<f64>() / N as f64
}
