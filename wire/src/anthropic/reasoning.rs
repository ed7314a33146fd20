//! `reasoning_effort`, as the nearest way of thinking that the model has.

use super::model::Thinking;
use super::request::Asked;
use super::slices::{Json, inner};
use super::{Fit, Model, unfit};
use crate::Dropped;

const SMALLEST_BUDGET: u64 = 1024;

#[derive(Default)]
pub(super) struct Reasoning<'a> {
    thinking: Option<Setting<'a>>,
    /// For `output_config`, as JSON.
    pub(super) effort: Option<&'static [u8]>,
}

enum Setting<'a> {
    /// Anthropic's own `thinking` field, which wins.
    Given(&'a [u8]),
    Type(&'static str),
    Budget(u64),
}

impl<'a> Reasoning<'a> {
    pub(super) fn read(
        asked: &Asked<'a>,
        model: Model,
        max_tokens: u64,
        is_forced: bool,
        dropped: &mut Dropped,
    ) -> Fit<Self> {
        let given = asked.thinking.map(Setting::Given);
        let Some(level) = asked.reasoning_effort else { return Ok(Self { thinking: given, effort: None }) };
        let (effort, budget): (&[u8], u64) = match inner(Some(level)) {
            Some(b"none") => (br#""low""#, 0),
            Some(b"minimal") => (br#""low""#, SMALLEST_BUDGET),
            Some(b"low") => (br#""low""#, 2048),
            Some(b"medium") => (br#""medium""#, 8192),
            Some(b"high") => (br#""high""#, 16_000),
            Some(b"xhigh") if matches!(model.thinking, Thinking::Adaptive { takes_xhigh: true, .. }) => {
                (br#""xhigh""#, 32_000)
            }
            Some(b"xhigh" | b"max") => (br#""max""#, 32_000),
            _ => return unfit("this `reasoning_effort`"),
        };
        let (thinking, effort) = match model.thinking {
            Thinking::Adaptive { off: Some(off), .. } if budget == 0 => (Some(Setting::Type(off)), None),
            Thinking::Adaptive { .. } => (Some(Setting::Type("adaptive")), Some(effort)),
            Thinking::Budget if budget == 0 => (None, None),
            // Thinking counts towards the limit, and must leave room for the answer. A forced call rules it out.
            Thinking::Budget if is_forced || given.is_some() || max_tokens / 2 < SMALLEST_BUDGET => {
                dropped.note("reasoning_effort");
                (None, None)
            }
            Thinking::Budget => (Some(Setting::Budget(budget.min(max_tokens / 2))), None),
        };
        Ok(Self { thinking: given.or(thinking), effort })
    }

    pub(super) fn write(&self, out: &mut Json<'a>) {
        match self.thinking {
            None => out,
            Some(Setting::Given(thinking)) => out.member("thinking", Some(thinking)),
            Some(Setting::Type(kind)) => out.next(r#""thinking":{"type":""#).put(kind).put("\"}"),
            Some(Setting::Budget(tokens)) => {
                out.next(r#""thinking":{"type":"enabled","budget_tokens":"#).number(tokens).put("}")
            }
        };
    }
}
