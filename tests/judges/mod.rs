//! Model judges. The usual one is `sim:judge`, and each of its verdicts costs $0.0100.

mod media;
mod shadow;
mod sweeps;

use sim::Case;

use crate::support::*;
use crate::sweeps::{fields, right_if};

const JUDGE: &str = "sim:judge";
const SCORER: &str = "{ kind = 'model_scorer', lane = 'sim:judge' }";

/// Settings that make these the graders of the eval `same`.
fn judged_by(graders: &str) -> String {
    format!("lanes.'sim:judge'.price = {{ input = 5.0, output = 50.0 }}\nevals.same.graders = [{graders}]\n")
}

fn case(call: &Call) -> Case {
    Case::of(call).expect("the judge was not asked for a verdict")
}

fn fair(call: &Call) -> Reply {
    case(call).fair_verdict().tokens(1000, 100)
}
