//! An answer and an expectation in, a score out.
//!
//! An [`EvalSpec`] is what a user wrote, and [`Eval::new`] checks and compiles it. [`Eval::expect`] turns the
//! reference's answer into an [`Expectation`], against which [`Eval::grade`] scores any number of answers.

mod check;
mod error;
mod eval;
mod expectation;
mod extract;
mod field_path;
mod grader;
mod json;
mod normalize;
mod number;
mod quantity;
mod reading;
mod schema;
mod spec;
mod tool_call;

pub use error::{Cause, EvalError, Ungradeable};
pub use eval::{Eval, Graded};
pub use expectation::Expectation;
pub use spec::{EvalSpec, GraderKind, GraderSpec};
