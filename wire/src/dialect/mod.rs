//! How a provider's chat API departs from OpenAI's: rules for the fields of a request, and quirks of its replies.

mod convert;
mod rewrite;
mod rule;
pub(crate) mod table;

pub(crate) use convert::short_id;
pub(crate) use rewrite::Rewriter;
use rule::Rule;

use crate::reply::Quirk;
use crate::{Abilities, LoopState};

#[derive(Debug, PartialEq, Eq)]
pub struct Dialect {
    /// For each field, the first rule that applies is followed. A field that has none goes as it is.
    rules: &'static [&'static [Rule]],
    /// More rules, for the models whose names start in one of these ways.
    by_model: (&'static [&'static str], &'static [Rule]),
    /// It refuses `null` where OpenAI takes that for a field left out.
    refuses_nulls: bool,
    pub(crate) quirks: &'static [Quirk],
    /// What none of its models can do.
    pub lacks: Abilities,
    /// What it leaves in a tool loop, and wants back.
    pub state: Option<LoopState>,
    /// Whether `flex` costs what a batch does. At some providers the name only changes how a call is queued.
    pub discounts_flex: bool,
}
