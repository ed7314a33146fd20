//! An answer and an expectation in, a score out.
//!
//! An [`EvalSpec`] is what a user wrote, and [`Eval::new`] checks and compiles it. [`Eval::expect`] turns the
//! reference's answer into an [`Expectation`], against which [`Eval::grade`] scores any number of answers.

mod check;
mod error;
mod error_rate;
mod eval;
mod expectation;
mod extract;
mod field_path;
mod grader;
mod json;
mod judge;
mod normalize;
mod number;
mod quantity;
mod reading;
mod ref_chains;
mod schema;
mod score;
mod similarity;
mod spec;
mod template;
mod tool_call;

pub use error::{Cause, EvalError, Ungradeable};
pub use eval::{Assertions, Eval};
pub use expectation::Expectation;
pub use grader::is_label_of;
pub use judge::{Brief, Case, Criteria, Judge, JudgeError, Judgement, Reasoning, Referral, TYPICAL_VERDICT_TOKENS};
pub use score::{Assessment, Graded};
pub use similarity::Embeddings;
pub use spec::{EvalSpec, GraderKind, GraderSpec};
pub use template::{Template, Unfilled};
