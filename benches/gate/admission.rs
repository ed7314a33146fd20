//! How soon a good lane is admitted, how often a bad one is, and what a recovery costs.

use fastrand::Rng;
use policy::{Scorecard, Standing, Timestamp, Transition, Turn, sampled};

use crate::judge::{entry, plan_for, scorecard, wilson_clears};
use crate::{HEALTHY, SEED, median};

const RUNS: usize = 2000;
const MAX_SAMPLES: u64 = 5000;
const JUST_BELOW_BAR: f64 = 0.949;
const RECOVERIES: usize = 100;
const START: Timestamp = Timestamp::from_millis(0);

/// Returns the percentage of lanes just below the bar that were admitted.
pub(crate) fn report() -> f64 {
    let rng = &mut Rng::with_seed(SEED);
    println!("\n| True pass rate | Median samples to admit | Admitted within {MAX_SAMPLES} | By Wilson alone |");
    println!("|---|---|---|---|");
    let mut lucky = 0.0;
    for quality in [1.0, 0.99, HEALTHY, 0.97, 0.96, JUST_BELOW_BAR, 0.94, 0.9] {
        let samples: Vec<u64> = (0..RUNS).map(|_| samples_to_admit(&mut scorecard(), quality, rng)).collect();
        let admitted = percent(samples.iter().filter(|&&samples| samples <= MAX_SAMPLES).count());
        let by_wilson = percent((0..RUNS).filter(|_| wilson_ever_admits(quality, rng)).count());
        let median =
            Some(median(samples)).filter(|&samples| samples <= MAX_SAMPLES).map_or("–".into(), |n| n.to_string());
        println!("| {quality} | {median} | {admitted:.1}% | {by_wilson:.1}% |");
        if quality == JUST_BELOW_BAR {
            lucky = admitted;
        }
    }

    println!("\n| Recovery after five alarms | Median requests | Median mirrored |\n|---|---|---|");
    for (name, skips) in [("A promising lane still skips turns", true), ("A promising lane takes every turn", false)] {
        let (requests, mirrored) = (0..RECOVERIES).map(|_| recover(skips, rng)).unzip();
        println!("| {name} | {} | {} |", median::<u64>(requests), median::<u64>(mirrored));
    }
    lucky
}

/// `u64::MAX` if the lane is not admitted in time.
fn samples_to_admit(card: &mut Scorecard, quality: f64, rng: &mut Rng) -> u64 {
    (1..=MAX_SAMPLES).find(|_| admits(card, rng.f64() < quality, START)).unwrap_or(u64::MAX)
}

fn wilson_ever_admits(quality: f64, rng: &mut Rng) -> bool {
    let mut passes = 0;
    (1..=MAX_SAMPLES).any(|samples| {
        passes += u64::from(rng.f64() < quality);
        wilson_clears(passes, samples)
    })
}

/// The requests, and those mirrored, until a repaired lane wins its traffic back from a dearer one, at 100 a second.
fn recover(promising_lane_skips: bool, rng: &mut Rng) -> (u64, u64) {
    let (mut repaired, mut dearer) = (scorecard(), scorecard());
    samples_to_admit(&mut dearer, 1.0, rng);
    let dearer = dearer.standing(START);
    for _ in 0..25 {
        repaired.push(&entry(false, START));
    }
    // The rate to mirror at, and the plan whose turns are followed.
    let replan = |card: &Scorecard, now| {
        let standing = card.standing(now);
        let rate = plan_for(&[&standing, &dearer], 0.5, now).rate;
        let standing = Standing { promising: standing.promising && !promising_lane_skips, ..standing };
        (rate, plan_for(&[&standing, &dearer], 0.5, now))
    };
    let (mut rate, mut plan) = replan(&repaired, START);
    let (mut requests, mut mirrored) = (0, 0);
    while !plan.serving.contains(&0) && requests < 10_000_000 {
        requests += 1;
        if sampled(requests, rate) {
            mirrored += 1;
            if plan.turn(mirrored, false) == Turn::Lane(0) {
                let now = Timestamp::from_millis(requests * 10);
                repaired.push(&entry(rng.f64() < HEALTHY, now));
                (rate, plan) = replan(&repaired, now);
            }
        }
    }
    (requests, mirrored)
}

fn admits(card: &mut Scorecard, passed: bool, at: Timestamp) -> bool {
    matches!(card.push(&entry(passed, at)), Some(Transition::Admitted { .. }))
}

fn percent(runs: usize) -> f64 {
    runs as f64 * 100.0 / RUNS as f64
}
