//! Whether a benchmark met its targets.

use std::process::ExitCode;

pub struct Verdict {
    pub met: bool,
    pub claim: String,
}

impl Verdict {
    pub fn new(met: bool, claim: impl Into<String>) -> Self {
        Self { met, claim: claim.into() }
    }

    pub fn at_most(what: &str, figure: f64, target: f64) -> Self {
        Self::new(figure <= target, format!("{what}: {figure:.2}, at most {target}"))
    }
}

/// Prints each one, and fails if any was missed.
pub fn conclude(verdicts: &[Verdict]) -> ExitCode {
    for Verdict { met, claim } in verdicts {
        println!("- {}: {claim}", if *met { "met" } else { "MISSED" });
    }
    if verdicts.iter().all(|verdict| verdict.met) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
