//! What a request is expected to cost on each lane.

use crate::{Money, Price, Profile, Standing, Usage};

/// Stands in for traffic that nobody has observed.
const TYPICAL: Profile = Profile {
    input_tokens: 1000.0,
    cached_share: 0.0,
    output_tokens: 250.0,
    media_shares: [0.0; 2],
    units: 0.0,
    samples: 0,
};
/// A lane's own profile counts in full from this many calls. One long answer must not end its audition.
const TRUSTED_SAMPLES: u32 = 20;

/// The positions of `lanes`, cheapest expected cost first, with ties in their given order. It filters nothing.
pub fn rank<'a>(lanes: impl IntoIterator<Item = (&'a Price, Option<&'a Standing>)>) -> Vec<usize> {
    let lanes: Vec<_> = lanes.into_iter().collect();
    let traffic = Traffic::seen_by(lanes.iter().filter_map(|(_, standing)| *standing));
    let cost = |&(price, standing): &(&Price, Option<&Standing>)| traffic.cost(price, standing.and_then(|s| s.profile));
    cheapest_first(&lanes.iter().map(cost).collect::<Vec<_>>())
}

pub(super) fn cheapest_first(costs: &[Money]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..costs.len()).collect();
    order.sort_by_key(|&lane| costs[lane]);
    order
}

/// What a route's lanes have seen between them.
pub(super) struct Traffic {
    mean: Profile,
    pub(super) reference: Option<Profile>,
}

impl Traffic {
    pub(super) fn seen_by<'a>(standings: impl Iterator<Item = &'a Standing> + Clone) -> Self {
        let reference = pool(standings.clone().filter_map(|standing| standing.reference_profile));
        let mean = pool(standings.filter_map(|standing| standing.profile).chain(reference));
        Self { mean: mean.unwrap_or(TYPICAL), reference }
    }

    /// Every lane is priced on the same input and units: lanes see different samples, so their own would add noise.
    pub(super) fn cost(&self, price: &Price, own: Option<Profile>) -> Money {
        let own = own.unwrap_or(self.mean);
        let trust = f64::from(own.samples.min(TRUSTED_SAMPLES)) / f64::from(TRUSTED_SAMPLES);
        let blend = |own: f64, mean: f64| mean + (own - mean) * trust;
        let (input, output) = (self.mean.input_tokens, blend(own.output_tokens, self.mean.output_tokens));
        let media = |side: usize| blend(own.media_shares[side], self.mean.media_shares[side]);
        price.cost(&Usage {
            input: input.round() as u64,
            cached: (input * blend(own.cached_share, self.mean.cached_share)).round() as u64,
            output: output.round() as u64,
            media_input: (input * media(0)).round() as u64,
            media_output: (output * media(1)).round() as u64,
            // Until a lane has been seen, one is enough to order it among those that charge by the unit.
            units: self.mean.units.max(1.0).round() as u64,
            ..Usage::default()
        })
    }
}

/// The mean of some profiles, each weighted by its samples.
fn pool(profiles: impl Iterator<Item = Profile>) -> Option<Profile> {
    profiles.filter(|profile| profile.samples > 0).reduce(|a, b| {
        let samples = a.samples.saturating_add(b.samples);
        let mix = |from: f64, to: f64| from + (to - from) * f64::from(b.samples) / f64::from(samples);
        // A lane reports a recording in tokens or in seconds, and its zero says nothing about the other.
        let reported = |from: f64, to: f64| if from > 0.0 && to > 0.0 { mix(from, to) } else { from.max(to) };
        Profile {
            input_tokens: reported(a.input_tokens, b.input_tokens),
            cached_share: mix(a.cached_share, b.cached_share),
            output_tokens: mix(a.output_tokens, b.output_tokens),
            media_shares: [0, 1].map(|side| mix(a.media_shares[side], b.media_shares[side])),
            units: reported(a.units, b.units),
            samples,
        }
    })
}
