//! Datasets, evals and sweeps.

mod command;
mod datasets;
mod embeddings;
mod filters;
mod gating;
mod planning;
mod replay;
mod reuse;
mod running;

use crate::support::*;

/// A model that gets a usual row wrong unless its number passes the test.
pub(crate) fn right_if(holds: fn(usize) -> bool) -> impl Fn(&Call) -> Reply {
    move |call| if holds(row_of(call)) { right(call) } else { wrong(call) }
}

pub(crate) fn fields(of: &Value, names: &str) -> Value {
    names.split(' ').map(|name| of[name].clone()).collect()
}
