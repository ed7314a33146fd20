//! The gate, sampling, prices and ranking, with no I/O, clock or async.
//!
//! Scores are appended to a [`Log`], which folds into a [`Scorecard`], whose [`Standing`] says whether a lane may
//! serve. [`plan`] turns the standings of a route's lanes into who serves and what is mirrored.

mod blindness;
mod frontier;
mod money;
mod plan;
mod price;
mod questions;
mod rules;
mod sampling;
mod scorecard;
mod self_agreement;
mod time;

pub use blindness::Blindness;
pub use frontier::pareto_frontier;
pub use money::{Money, MoneyError};
pub use plan::{Candidate, Fallback, Plan, Terms, Turn, plan, rank, scramble};
pub use price::{Discount, Price, Rates, Tier, Usage};
pub use questions::{Question, Questions};
pub use rules::{Bar, BarError, Grade, Metric, Rules};
pub use sampling::{Rate, sample_rows, sampled, within_share};
pub use scorecard::{
    Acquittal, Basis, Calibration, Consumption, Culprit, Diagnosis, Entry, Evidence, Finding, Grades, Log, Point,
    Profile, ReferenceId, Sample, Scorecard, Showing, Standing, Status, Swept, Transition, Z_95, diagnose, wilson,
};
pub use self_agreement::SelfAgreement;
pub use time::Timestamp;
