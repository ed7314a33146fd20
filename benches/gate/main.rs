//! A seeded simulation of the gate, running the real policy code. It fails if the gate misses a target.
//!
//!     cargo bench -p lanekeeper-benches --bench gate --profile quick

mod admission;
mod drift;
mod judge;
mod route;
mod traffic;

use std::process::ExitCode;

use drift::{Figures, Scenario};
use judge::Rule;
use traffic::Traffic;

const BAR: f64 = 0.95;
const HEALTHY: f64 = 0.98;
const SEED: u64 = 1;

fn main() -> ExitCode {
    println!("Bar {BAR}, healthy at {HEALTHY}, 5% mirrored. Median requests served between a drop and the block.");
    let gate = compare_rules();
    compare_traffic();
    let lucky_admissions = admission::report();

    let [_, to_80, _] = gate.requests_to_block;
    let targets = [
        ("Median requests before the block, 0.98 to 0.8", to_80 as f64, 280.0),
        ("Percent mirrored when healthy", gate.percent_mirrored, 5.5),
        ("False blocks per 100,000 samples", gate.false_blocks, 0.2),
        ("Percent of 0.949 lanes admitted", lucky_admissions, 5.0),
    ];
    println!();
    let mut status = ExitCode::SUCCESS;
    for (name, measured, limit) in targets {
        let met = measured <= limit;
        println!("{}: {name}: {measured:.2}, at most {limit}", if met { "met" } else { "MISSED" });
        if !met {
            status = ExitCode::FAILURE;
        }
    }
    status
}

/// Returns the figures of the gate as it ships.
fn compare_rules() -> Figures {
    let base = Scenario::default();
    let wilson = |window| Scenario { rule: Rule::Wilson { window }, ..base };
    heading("Rule");
    row("One Wilson bound over all history (2,000 samples)", wilson(usize::MAX));
    row("The same after 20,000 samples", Scenario { history: 20_000, ..wilson(usize::MAX) });
    row("Wilson over the last 1,000", wilson(1000));
    row("Alarm, fixed 5%", Scenario { rule: Rule::Alarm { alert_rate: 0.05 }, ..base });
    row("Alarm, 50% while suspicious", base)
}

fn compare_traffic() {
    let base = Scenario { runs: 500, healthy_samples: 1_000_000, lead_in: 12_000, ..Scenario::default() };
    let remembering = Scenario { remembers_questions: true, ..base };
    heading("Traffic");
    row("Independent requests", remembering);
    for (name, traffic) in
        [("Conversations of 40 turns", Traffic::Conversations), ("Prompts sent 100 times", Traffic::Repeats)]
    {
        row(&format!("{name}, every sample scored"), Scenario { traffic, ..base });
        row(&format!("{name}, one score per question"), Scenario { traffic, ..remembering });
    }
    for (per_second, seconds) in [(10, 3), (10, 30), (100, 30)] {
        let name = format!("Reference takes {seconds} s, {per_second} requests a second");
        row(&name, Scenario { requests_per_second: per_second, reference_seconds: seconds, ..base });
    }
}

fn heading(subject: &str) {
    println!("\n| {subject} | to 0.5 | to 0.8 | to 0.9 | False blocks per 100k samples | Mirrored when healthy |");
    println!("|---|---|---|---|---|---|");
}

fn row(name: &str, scenario: Scenario) -> Figures {
    let figures = scenario.measure(&mut fastrand::Rng::with_seed(SEED));
    let Figures { requests_to_block: [to_50, to_80, to_90], false_blocks, percent_mirrored } = figures;
    println!("| {name} | {to_50} | {to_80} | {to_90} | {false_blocks:.2} | {percent_mirrored:.1}% |");
    figures
}

fn median<T: Ord>(mut values: Vec<T>) -> T {
    values.sort_unstable();
    values.swap_remove(values.len() / 2)
}
