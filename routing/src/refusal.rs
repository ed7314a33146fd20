//! Why a request gets no lane.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use policy::Rules;

use crate::{Eval, EvalGate};

#[derive(thiserror::Error)]
pub enum Refusal {
    #[error("The request names no `model`, and has no `routing_mode`.")]
    NoModel,
    #[error("The field `{field}` {problem}.")]
    Invalid { field: &'static str, problem: String },
    #[error("The field `{field}` conflicts with route {route}: {problem}.")]
    Conflict { field: &'static str, route: Arc<str>, problem: String },
    #[error("There is no eval named {id:?}.")]
    UnknownEval { field: &'static str, id: String },
    #[error("This key may not use {0:?}.")]
    NotAllowed(String),
    #[error("This key may not use {0:?}, the lane in `shadow_sampling`.")]
    ShadowNotAllowed(Arc<str>),
    #[error("The key that created this batch is no longer in the config.")]
    KeyRemoved,
    #[error("Lane {lane} was blocked by an operator: {reason}")]
    Blocked { lane: Arc<str>, reason: String },
    #[error("Lane {0} has no known price, and this organization has a budget. Give the lane a price in the config.")]
    Unpriced(Arc<str>),
    #[error("Lane {lane} {why}.")]
    Unfit { lane: Arc<str>, why: wire::Unfit },
    #[error("No lane passes the gate on eval {}. See `eval_gate` for each lane's reason.", .0.eval_id)]
    NoLanePasses(Box<EvalGate>),
    #[error("This organization has spent its monthly budget.")]
    OverBudget,
    #[error("This key is limited to {per_minute} requests a minute.")]
    RateLimited { per_minute: NonZeroU32, wait: Duration },
    /// Not final: have the eval's scorecards folded under these rules, and ask again.
    #[error("Too many different bars are in use on this eval at once.")]
    Unfolded(Arc<Eval>, Rules),
}

impl Refusal {
    pub(crate) fn invalid(field: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { field, problem: problem.into() }
    }
}

impl std::fmt::Debug for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
