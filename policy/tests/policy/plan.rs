use std::collections::HashMap;

use super::*;

const NOW: Timestamp = Timestamp::from_millis(100 * 86_400_000);

fn price(per_token: i128) -> Price {
    let rate = Money::from_femto(per_token);
    Price {
        base: Rates { input: rate, output: rate, cached_input: Money::ZERO, cache_write: rate },
        ..Price::default()
    }
}

fn profile(input_tokens: f64, cached_share: f64, output_tokens: f64, samples: u32) -> Option<Profile> {
    Some(Profile { input_tokens, cached_share, output_tokens, samples, ..Profile::default() })
}

/// Plans a route written as `"PRICE trait trait, PRICE trait; SETTING"`. Unless a setting says otherwise, the
/// fallback is the reference and costs 50.
fn planned(route: &str) -> Plan {
    let (lanes, setting) = route.split_once("; ").unwrap_or((route, ""));
    let standing = |lane: &str| Standing {
        status: if lane.contains("admitted") { Status::Admitted } else { Status::BelowMinScore },
        suspicious: lane.contains("suspicious"),
        promising: lane.contains("promising"),
        skip_level: if lane.contains("alarmed") { 3 } else { 0 },
        p95_latency: lane.contains("slow").then_some(HOUR * 2),
        computed_at: Some(if lane.contains("old") { START + DAY * 84 } else { START + DAY * 86 }),
        stale_at: Some(if lane.contains("old") { START + DAY * 114 } else { START + DAY * 116 }),
        profile: profile(100.0, 0.0, 100.0, 200),
        reference_profile: profile(100.0, 0.0, if setting == "wordy reference" { 900.0 } else { 100.0 }, 200),
        ..Standing::default()
    };
    let lanes: Vec<_> = lanes
        .split(", ")
        .map(|lane| (lane, price(lane.split(' ').next().unwrap().parse().unwrap()), standing(lane)))
        .collect();
    let candidates: Vec<_> = (lanes.iter())
        .map(|(lane, price, standing)| {
            let [is_reference, is_fallback, blocked] =
                ["reference", "fallback", "blocked"].map(|word| lane.contains(word));
            Candidate { price, standing, is_reference, is_fallback, blocked }
        })
        .collect();
    let fallback_price = price(50);
    let terms = Terms {
        fallback: Some(Fallback { price: &fallback_price, is_reference: setting != "unproven fallback" }),
        max_p95_latency: Some(HOUR),
        max_share: if setting == "observe only" { Rate::ZERO } else { Rate::ONE },
        shadow_rate: Rate::new(0.05).unwrap(),
        alert_rate: Rate::new(0.5).unwrap(),
    };
    plan(&candidates, &terms, NOW)
}

fn count(plan: &Plan, turns: impl Iterator<Item = u64>, wants_self_check: bool) -> HashMap<Turn, u32> {
    let mut counts = HashMap::new();
    for n in turns {
        *counts.entry(plan.turn(n, wants_self_check)).or_default() += 1;
    }
    counts
}

#[test]
fn the_cheapest_admitted_lane_serves_and_cheaper_ones_audition() {
    for (route, expected) in [
        ("9, 1, 50, 70", "serving [] slow [] challengers [1, 0] standbys []"),
        ("9, 1, 50, 70; wordy reference", "serving [] slow [] challengers [1, 0, 2, 3] standbys []"),
        ("9 fallback, 1, 70, 60 reference; unproven fallback", "serving [] slow [] challengers [1, 2] standbys []"),
        ("9 admitted, 5 admitted, 5 admitted, 7, 1", "serving [1, 2, 0] slow [] challengers [4] standbys []"),
        ("5 admitted old, 9 admitted old, 7 old", "serving [0, 1] slow [] challengers [] standbys [1]"),
        ("5 admitted, 1 fallback; unproven fallback", "serving [0] slow [] challengers [1] standbys []"),
        ("1 admitted slow, 5 admitted, 9 admitted slow old", "serving [1] slow [0, 2] challengers [0] standbys [2]"),
        ("1 admitted blocked, 2 blocked, 5 admitted", "serving [2] slow [] challengers [] standbys []"),
        ("5 admitted, 1, 9; observe only", "serving [0] slow [] challengers [1, 0] standbys []"),
    ] {
        let Plan { serving, too_slow, challengers, standbys, .. } = planned(route);
        let found = format!("serving {serving:?} slow {too_slow:?} challengers {challengers:?} standbys {standbys:?}");
        assert_eq!(found, expected, "{route}");
    }
}

#[test]
fn the_rate_rises_only_for_a_suspicious_server_or_a_promising_challenger() {
    for (route, rate) in [
        ("5 admitted suspicious", 0.5),
        ("5 admitted, 1 promising", 0.5),
        ("5 admitted, 9 promising, 7 admitted suspicious, 1 suspicious, 2 promising blocked", 0.05),
        ("5 admitted suspicious; observe only", 0.05),
    ] {
        assert_eq!(planned(route).rate.get(), rate, "{route}");
    }
}

#[test]
fn lanes_are_ranked_by_what_they_would_cost_on_the_same_traffic() {
    let usual = profile(100.0, 0.0, 100.0, 200);
    for (why, other_price, other, order) in [
        ("reasons at length", 5, profile(100.0, 0.0, 900.0, 200), [0, 1]),
        ("gave one long answer", 5, profile(100.0, 0.0, 900.0, 1), [1, 0]),
        ("happened to see long inputs", 9, profile(9000.0, 0.0, 100.0, 200), [1, 0]),
        ("hits its cache", 12, profile(100.0, 0.9, 100.0, 200), [1, 0]),
        ("is unobserved", 9, None, [1, 0]),
        ("ties", 10, None, [0, 1]),
    ] {
        let [first, second] = [usual, other].map(|profile| Standing { profile, ..Standing::default() });
        assert_eq!(rank([(&price(10), Some(&first)), (&price(other_price), Some(&second))]), order, "{why}");
    }
    assert_eq!(rank([(&price(2), None), (&price(1), None)]), [1, 0]);
}

#[test]
fn a_lane_that_charges_by_the_second_is_ranked_by_the_seconds_that_it_hears() {
    let heard = Profile { media_shares: [1.0, 0.0], ..profile(1000.0, 0.0, 0.0, 200).unwrap() };
    let by_token = Price { media_input: Some(price(10).base.input), ..price(1) };
    let by_second = Price { per_unit: price(10).base.input.times(20), ..Price::default() };
    for (seconds, order) in [(49.0, [1, 0]), (51.0, [0, 1])] {
        let [first, second] = [heard, Profile { units: seconds, samples: 200, ..Profile::default() }]
            .map(|profile| Standing { profile: Some(profile), ..Standing::default() });
        assert_eq!(rank([(&by_token, Some(&first)), (&by_second, Some(&second))]), order);
    }
}

#[test]
fn turns_are_shared_exactly() {
    use Turn::{Lane, Nobody, Reference};
    for (route, wants_self_check, shares) in [
        ("1, 2", false, vec![(Lane(0), 320), (Lane(1), 320)]),
        ("1, 2", true, vec![(Lane(0), 280), (Lane(1), 280), (Reference, 80)]),
        ("70", true, vec![(Nobody, 640)]),
        ("1, 5 admitted", true, vec![(Lane(0), 640)]),
        ("1, 5 admitted, 9 admitted old", false, vec![(Lane(0), 480), (Lane(2), 160)]),
        ("5 admitted, 9 admitted old", false, vec![(Nobody, 480), (Lane(1), 160)]),
        ("1 alarmed, 2 alarmed promising", false, vec![(Lane(0), 40), (Lane(1), 320), (Nobody, 280)]),
        (
            "1 alarmed, 2 alarmed, 5 admitted, 9 admitted old",
            false,
            vec![(Lane(0), 30), (Lane(1), 30), (Lane(3), 160), (Nobody, 420)],
        ),
    ] {
        assert_eq!(count(&planned(route), 0..640, wants_self_check), shares.into_iter().collect(), "{route}");
    }
}

#[test]
fn every_lane_sees_every_phase_of_periodic_traffic() {
    let plan = planned("1 alarmed, 2, 5 admitted, 9 admitted old");
    for period in [2, 3, 4, 8, 16] {
        for phase in 0..period {
            let counts = count(&plan, (0..4000).map(|n| n * period + phase), false);
            for (lane, fair) in [(0, 187.5), (1, 1500.0), (3, 1000.0)] {
                let share = f64::from(counts[&Turn::Lane(lane)]) / fair;
                assert!((0.7..1.3).contains(&share), "lane {lane}, phase {phase} of {period}: {share}");
            }
        }
    }
}
