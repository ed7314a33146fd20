//! How Anthropic's models differ in what they accept.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Model {
    /// The most that `max_tokens` may be.
    pub(super) longest_answer: u64,
    pub(super) thinking: Thinking,
    /// Whether `tool_choice` may insist on a call.
    pub(super) can_be_forced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Thinking {
    /// It thinks only when it is given a number of tokens to think in.
    Budget,
    /// It takes an effort. `off` is the `thinking.type` that stops it, if any does.
    Adaptive { takes_xhigh: bool, off: Option<&'static str> },
}

const DISABLED: Option<&str> = Some("disabled");
const BUDGETED: Model = Model { longest_answer: 64_000, thinking: Thinking::Budget, can_be_forced: true };

const MODELS: [(&str, Model); 6] = [
    ("haiku-4-5 sonnet-4-5 opus-4-5", BUDGETED),
    ("sonnet-4-6 opus-4-6", Model::adaptive(false, DISABLED, true)),
    ("opus-4-7 opus-4-8 opus-5 sonnet-5 haiku-5-5", Model::adaptive(true, DISABLED, true)),
    ("fable-5 mythos-5", Model::adaptive(true, None, true)),
    ("sonnet-5-5", Model::adaptive(true, Some("between_tools"), false)),
    ("opus-5-5 opus-5-6 sonnet-5-6 fable-5-1 fable-5-2 mythos-5-1 mythos-5-2", Model::adaptive(true, None, false)),
];

impl Model {
    /// A model that is not listed is left to refuse what it cannot do.
    const UNKNOWN: Self = Self { longest_answer: u64::MAX, ..Self::adaptive(true, None, true) };

    pub(crate) fn named(name: &str) -> Self {
        let name = name.rsplit_once("claude-").map_or(name, |(_, name)| name);
        let undated = name.rsplit_once('-').filter(|(_, date)| date.len() == 8 || *date == "latest");
        let name = undated.map_or(name, |(name, _)| name);
        let listed = MODELS.iter().find(|(names, _)| names.split(' ').any(|listed| listed == name));
        listed.map_or(Self::UNKNOWN, |(_, model)| *model)
    }

    const fn adaptive(takes_xhigh: bool, off: Option<&'static str>, can_be_forced: bool) -> Self {
        Self { longest_answer: 128_000, thinking: Thinking::Adaptive { takes_xhigh, off }, can_be_forced }
    }
}
