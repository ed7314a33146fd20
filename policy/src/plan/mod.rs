//! Who serves a route, how much is mirrored, and to whom.

mod cost;
mod rota;

use std::time::Duration;

pub use cost::rank;
pub use rota::{Turn, scramble};

use crate::scorecard::MAX_SKIP_LEVEL;
use crate::{Money, Price, Rate, Standing, Timestamp};
use cost::{Traffic, cheapest_first};

/// One of a route's lanes.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub price: &'a Price,
    pub standing: &'a Standing,
    /// Other lanes are graded against this one, so it gets no turns: its agreement with itself is not evidence.
    pub is_reference: bool,
    pub is_fallback: bool,
    /// By an operator. It neither serves nor is mirrored to.
    pub blocked: bool,
}

/// The lane that serves when none has passed.
#[derive(Debug, Clone, Copy)]
pub struct Fallback<'a> {
    pub price: &'a Price,
    pub is_reference: bool,
}

/// A route's settings, as far as they shape its plan.
#[derive(Debug, Clone, Copy)]
pub struct Terms<'a> {
    pub fallback: Option<Fallback<'a>>,
    pub max_p95_latency: Option<Duration>,
    /// At zero no admitted lane gets traffic, so the first takes turns instead and its score stays current.
    pub max_share: Rate,
    pub shadow_rate: Rate,
    pub alert_rate: Rate,
}

/// Lanes are positions among the candidates, and each list is cheapest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// Admitted and within the latency limit. The first serves, and hands over to the rest.
    pub serving: Vec<usize>,
    /// Admitted, but over the latency limit.
    pub too_slow: Vec<usize>,
    /// The share of requests to mirror.
    pub rate: Rate,
    /// Lanes that take turns because they might take the traffic.
    pub challengers: Vec<usize>,
    /// Admitted lanes that are idle and half way to going stale.
    pub standbys: Vec<usize>,
    /// One for each challenger.
    skip_levels: Vec<u8>,
    reference_serves: bool,
}

/// Standings must be those at `now`. A plan ages, so make it again every few seconds even if no score arrives.
pub fn plan(candidates: &[Candidate<'_>], terms: &Terms<'_>, now: Timestamp) -> Plan {
    let traffic = Traffic::seen_by(candidates.iter().map(|lane| lane.standing));
    let profile = |lane: &Candidate| traffic.reference.filter(|_| lane.is_reference).or(lane.standing.profile);
    let costs: Vec<Money> = candidates.iter().map(|lane| traffic.cost(lane.price, profile(lane))).collect();
    let mut order = cheapest_first(&costs);
    order.retain(|&lane| !candidates[lane].blocked);

    let standing = |lane: usize| candidates[lane].standing;
    let too_slow =
        |lane: usize| standing(lane).p95_latency.zip(terms.max_p95_latency).is_some_and(|(p95, max)| p95 > max);
    let mut plan = Plan::default();
    (plan.too_slow, plan.serving) =
        order.iter().filter(|&&lane| standing(lane).admitted()).partition(|&&lane| too_slow(lane));

    let leader = plan.serving.first().copied();
    let reference = terms.fallback.filter(|fallback| fallback.is_reference);
    // With only an unproven fallback, or none, any lane that passes is an improvement whatever it costs.
    let cost_to_beat =
        leader.map(|lane| costs[lane]).or(reference.map(|lane| traffic.cost(lane.price, traffic.reference)));
    let active = leader.filter(|_| terms.max_share > Rate::ZERO);
    plan.reference_serves = active.map_or(reference.is_some(), |lane| candidates[lane].is_reference);

    for lane in order {
        let scored_as_it_serves = active.map_or(candidates[lane].is_fallback, |active| lane == active);
        if scored_as_it_serves || candidates[lane].is_reference {
            continue;
        }
        if leader == Some(lane) || cost_to_beat.is_none_or(|cost| costs[lane] < cost) {
            plan.challengers.push(lane);
            // A promising lane raises the rate, and to skip its turns meanwhile would only prolong that expense.
            let skip_level = if standing(lane).promising { 0 } else { standing(lane).skip_level };
            plan.skip_levels.push(skip_level.min(MAX_SKIP_LEVEL));
        } else if standing(lane).admitted() && is_ageing(standing(lane), now) {
            plan.standbys.push(lane);
        }
    }

    let alert = active.is_some_and(|lane| standing(lane).suspicious)
        || plan.challengers.iter().any(|&lane| standing(lane).promising);
    plan.rate = if alert && terms.alert_rate > terms.shadow_rate { terms.alert_rate } else { terms.shadow_rate };
    plan
}

/// Whether the newest evidence is older than half of `max_age`.
fn is_ageing(standing: &Standing, now: Timestamp) -> bool {
    standing
        .computed_at
        .zip(standing.stale_at)
        .is_some_and(|(newest, stale_at)| now.since(newest) > stale_at.since(now))
}
