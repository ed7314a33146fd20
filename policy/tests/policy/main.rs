//! The crate's behaviour, through its public interface.
#![cfg(test)]

mod diagnosis;
mod log;
mod money;
mod plan;
mod scorecard;
mod sweeps;
mod traffic;

use std::time::Duration;

use lanekeeper_policy::*;

const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);
const START: Timestamp = Timestamp::from_millis(1_000_000);

fn rules(threshold: f64) -> Rules {
    Rules::new(Bar::new(Metric::PassRate, threshold).unwrap())
}

fn sample(passed: bool) -> Sample {
    let usage = Usage { input: 100, output: 10, ..Usage::default() }.into();
    Sample {
        grade: Grade::new(f64::from(passed), passed),
        usage,
        latency_ms: 50,
        reference_usage: None,
        reference: None,
        blind: false,
    }
}

fn live(at: Timestamp, sample: Sample) -> Entry {
    Entry { id: 0, at, evidence: Evidence::Live(sample) }
}

/// Pushes one sample `count` times, and returns each transition with the number of the push that caused it.
fn feed(card: &mut Scorecard, count: usize, at: Timestamp, sample: Sample) -> Vec<(usize, Transition)> {
    (1..=count).filter_map(|push| Some((push, card.push(&live(at, sample))?))).collect()
}
