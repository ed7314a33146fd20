//! Each provider's dialect. `docs/providers.md` says how each was tested.

use super::Dialect;
use super::convert::Conversion::{Data, Joined, Listed, ShortId};
use super::rule::{Rule, When, convert, fill, forget, keep, lack, number, omit, recall, refuse, rename, set};
use crate::reply::Quirk;
use crate::{Abilities, Ability, LoopState, Media};

/// Records, caching and speed at OpenAI.
const HINTS: &[Rule] = &[
    omit("store"),
    omit("metadata"),
    omit("user"),
    omit("safety_identifier"),
    omit("service_tier"),
    omit("prediction"),
    omit("prompt_cache_key"),
    omit("prompt_cache_retention"),
    omit("prompt_cache_options"),
    omit("messages[].content[].prompt_cache_breakpoint"),
];

const OPENAI_ONLY: &[Rule] = &[
    lack("modalities", &[r#"["text"]"#]),
    lack("verbosity", &["medium"]),
    refuse("audio"),
    refuse("moderation"),
    refuse("web_search_options"),
    refuse("messages[].audio"),
    refuse("tools[].custom"),
    refuse("tool_choice.custom"),
    refuse("tool_choice.allowed_tools"),
];

const NO_FUNCTIONS: &[Rule] = &[
    refuse("functions"),
    refuse("function_call"),
    refuse("messages[].function_call"),
    refuse("messages[].role").at(&["function"]),
];

/// A dialect keeps its own with a rule that comes first.
const REASONING: &[Rule] = &[
    forget("messages[].reasoning"),
    forget("messages[].reasoning_content"),
    forget("messages[].reasoning_details"),
    forget("messages[].thinking_blocks"),
    forget("messages[].extra_content"),
    forget("messages[].tool_calls[].extra_content"),
];

/// What comes back when an app appends an SDK's answer to its messages, and hints to other providers.
const ECHOES: &[Rule] = &[
    omit("messages[].annotations"),
    omit("messages[].parsed"),
    lack("messages[].refusal", &[""]),
    refuse("messages[].content[].refusal"),
    omit("messages[].content[].cache_control"),
    omit("messages[].tool_calls[].index"),
    omit("messages[].tool_calls[].function.parsed_arguments"),
    // Named so that their nulls are found.
    keep("tools[].function.strict"),
    keep("response_format.json_schema.strict"),
];

const SYSTEM: Rule = set("messages[].role", r#""system""#).at(&["developer"]);
const MAX_TOKENS: Rule = rename("max_completion_tokens", "max_tokens");
const ONE_CHOICE: Rule = lack("n", &["1"]);
const NO_LOGIT_BIAS: Rule = lack("logit_bias", &["{}"]);
const ALWAYS_PARALLEL: Rule = lack("parallel_tool_calls", &["true"]);
const OWN_REASONING: Rule = recall("messages[].reasoning");
const OWN_REASONING_CONTENT: Rule = recall("messages[].reasoning_content");

const NO_LOGPROBS: &[Rule] = &[lack("logprobs", &["false"]), lack("top_logprobs", &["0"])];
const NO_PENALTIES: &[Rule] = &[lack("frequency_penalty", &["0"]), lack("presence_penalty", &["0"])];

const AUDIO: Ability = Ability::Input(Media::Audio);
const DOCUMENTS: Ability = Ability::Input(Media::Document);
const VIDEO: Ability = Ability::Input(Media::Video);
const ALL_MEDIA_BUT_IMAGES: Abilities = Abilities::NONE.with(AUDIO).with(DOCUMENTS).with(VIDEO);

const PLAIN: Dialect = Dialect {
    rules: &[],
    by_model: (&[], &[]),
    refuses_nulls: false,
    quirks: &[],
    lacks: Abilities::NONE,
    state: None,
    discounts_flex: true,
};

/// Nothing is known of it, so nothing is changed. It may have made the one kind of state that many servers share.
pub(crate) const COMPATIBLE: Dialect = Dialect { state: Some(LoopState::ReasoningContent), ..PLAIN };

pub(crate) const OPENAI: Dialect = Dialect {
    rules: &[REASONING],
    by_model: (&["o1", "o3", "o4", "gpt-5", "gpt-6"], &[rename("max_tokens", "max_completion_tokens")]),
    ..PLAIN
};

pub(crate) const AZURE: Dialect = Dialect { quirks: &[Quirk::FilterChunks], ..OPENAI };

/// Its requests are translated whole, so it has no rules.
pub(crate) const ANTHROPIC: Dialect =
    Dialect { lacks: Abilities::NONE.with(AUDIO).with(VIDEO), state: Some(LoopState::ThinkingBlocks), ..PLAIN };

pub(crate) const BEDROCK: Dialect =
    Dialect { rules: &[&[refuse("web_search_options"), refuse("moderation")], REASONING], ..PLAIN };

pub(crate) const GEMINI: Dialect = Dialect {
    rules: &[
        &[
            keep("messages[].extra_content"),
            keep("messages[].tool_calls[].extra_content"),
            keep("service_tier").at(&["flex", "priority"]),
            keep("modalities"),
            keep("audio"),
            refuse("seed"),
            NO_LOGIT_BIAS,
            lack("frequency_penalty", &["0"]),
        ],
        NO_LOGPROBS,
        NO_FUNCTIONS,
        HINTS,
        OPENAI_ONLY,
        REASONING,
        ECHOES,
    ],
    // These refuse a call with no signature. The value is Google's own, for calls that another model made.
    by_model: (
        &["gemini-3", "gemini-pro-latest", "gemini-flash-latest", "gemini-flash-lite-latest"],
        &[set(
            "messages[].tool_calls[].extra_content",
            r#"{"google":{"thought_signature":"skip_thought_signature_validator"}}"#,
        )
        .when(When::MissingFromFirst)],
    ),
    refuses_nulls: true,
    quirks: &[Quirk::LooseToolCalls, Quirk::UsageBesideChoices],
    state: Some(LoopState::ThoughtSignature),
    ..PLAIN
};

pub(crate) const TOGETHER: Dialect = Dialect {
    rules: &[
        &[
            MAX_TOKENS,
            SYSTEM,
            OWN_REASONING,
            OWN_REASONING_CONTENT,
            ALWAYS_PARALLEL,
            convert("stop", Listed),
            // Its own `logprobs` is a number, and its answer has another shape.
            lack("logprobs", &["false"]).at(&["true", "false"]),
            lack("top_logprobs", &["0"]),
            refuse("reasoning_effort").unless(&["low", "medium", "high"]),
            lack("tools[].function.strict", &["false"]),
            // Its API describes a chosen tool, and a past call, with the type of a call in an answer.
            fill("tool_choice.id", r#""""#),
            fill("tool_choice.index", "0"),
            fill("tool_choice.function.arguments", r#""""#),
            keep("messages[].tool_calls[].index"),
            number("messages[].tool_calls[].index"),
            convert("messages[].content", Joined),
            omit("messages[].content[].image_url.detail"),
            refuse("messages[].content[].input_audio.format").unless(&["wav"]),
        ],
        NO_FUNCTIONS,
        HINTS,
        OPENAI_ONLY,
        REASONING,
        ECHOES,
    ],
    refuses_nulls: true,
    quirks: &[Quirk::Finish("eos", "stop"), Quirk::BareLogprobs, Quirk::UsageBesideChoices],
    lacks: Abilities::NONE.with(DOCUMENTS),
    state: Some(LoopState::ReasoningContent),
    ..PLAIN
};

pub(crate) const GROQ: Dialect = Dialect {
    rules: &[
        &[
            ONE_CHOICE,
            NO_LOGIT_BIAS,
            OWN_REASONING,
            keep("user"),
            keep("service_tier").at(&["auto", "on_demand", "flex", "performance"]),
            refuse("reasoning_effort").unless(&["none", "default", "low", "medium", "high"]),
            omit("messages[].name").beside("role", &["tool"]),
        ],
        NO_LOGPROBS,
        NO_PENALTIES,
        HINTS,
        OPENAI_ONLY,
        REASONING,
        ECHOES,
    ],
    refuses_nulls: true,
    quirks: &[Quirk::OwnServiceTiers, Quirk::UsageBesideChoices],
    lacks: ALL_MEDIA_BUT_IMAGES,
    discounts_flex: false,
    ..PLAIN
};

pub(crate) const FIREWORKS: Dialect = Dialect {
    rules: &[
        &[
            MAX_TOKENS,
            SYSTEM,
            OWN_REASONING_CONTENT,
            keep("user"),
            keep("metadata"),
            keep("prediction"),
            keep("prompt_cache_key"),
            keep("service_tier").at(&["priority"]),
            refuse("reasoning_effort").at(&["minimal", "xhigh", "max"]),
        ],
        HINTS,
        OPENAI_ONLY,
        REASONING,
        ECHOES,
    ],
    refuses_nulls: true,
    quirks: &[Quirk::UsageBesideChoices],
    lacks: Abilities::NONE.with(DOCUMENTS),
    state: Some(LoopState::ReasoningContent),
    discounts_flex: false,
    ..PLAIN
};

pub(crate) const MISTRAL: Dialect = Dialect {
    rules: &[
        &[
            MAX_TOKENS,
            SYSTEM,
            NO_LOGIT_BIAS,
            rename("seed", "random_seed"),
            keep("metadata"),
            keep("prompt_cache_key"),
            keep("prediction"),
            convert("prediction.content", Joined),
            keep("service_tier").at(&["auto", "priority", "fast", "standard_only"]),
            fill("tools[].function.parameters", r#"{"type":"object","properties":{}}"#),
            convert("messages[].tool_calls[].id", ShortId),
            convert("messages[].tool_call_id", ShortId),
            keep("messages[].name").beside("role", &["tool"]),
            refuse("messages[].name"),
            convert("messages[].content[].input_audio", Data),
            refuse("messages[].content[].file"),
        ],
        NO_FUNCTIONS,
        HINTS,
        OPENAI_ONLY,
        REASONING,
        ECHOES,
    ],
    refuses_nulls: true,
    quirks: &[
        Quirk::ContentParts,
        Quirk::LooseToolCalls,
        Quirk::Finish("model_length", "length"),
        Quirk::UsageBesideChoices,
    ],
    lacks: Abilities::NONE.with(VIDEO),
    ..PLAIN
};

pub(crate) const DEEPSEEK: Dialect = Dialect {
    rules: &[
        &[
            MAX_TOKENS,
            SYSTEM,
            ONE_CHOICE,
            NO_LOGIT_BIAS,
            ALWAYS_PARALLEL,
            OWN_REASONING_CONTENT,
            refuse("seed"),
            // In thinking mode it refuses a call that has none, as another model's would.
            fill("messages[].reasoning_content", r#"" ""#).beside("tool_calls", &[]),
            convert("messages[].content", Joined),
        ],
        NO_FUNCTIONS,
        HINTS,
        OPENAI_ONLY,
        REASONING,
    ],
    quirks: &[Quirk::Finish("insufficient_system_resource", "error"), Quirk::UsageBesideChoices],
    lacks: ALL_MEDIA_BUT_IMAGES.with(Ability::StructuredOutput),
    state: Some(LoopState::ReasoningContent),
    ..PLAIN
};

pub(crate) const XAI: Dialect = Dialect {
    rules: &[
        &[
            NO_LOGIT_BIAS,
            OWN_REASONING_CONTENT,
            keep("user"),
            keep("web_search_options"),
            omit("messages[].name").beside("role", &["tool"]),
        ],
        HINTS,
        OPENAI_ONLY,
        REASONING,
    ],
    quirks: &[Quirk::LooseToolCalls],
    state: Some(LoopState::ReasoningContent),
    ..PLAIN
};

/// Unless told this, OpenRouter drops the fields that the host of a model lacks.
const EVERY_FIELD: Rule = fill("provider", r#"{"require_parameters":true}"#);

pub(crate) const OPENROUTER: Dialect = Dialect {
    rules: &[
        &[
            ONE_CHOICE,
            OWN_REASONING,
            OWN_REASONING_CONTENT,
            recall("messages[].reasoning_details"),
            refuse("moderation"),
            EVERY_FIELD.beside("response_format", &[]),
            EVERY_FIELD.beside("logit_bias", &[]),
            EVERY_FIELD.beside("logprobs", &["true"]),
        ],
        REASONING,
    ],
    state: Some(LoopState::ReasoningDetails),
    ..PLAIN
};

// Self-hosted servers ignore what they do not know, so a field that matters must not reach them.

pub(crate) const VLLM: Dialect = Dialect {
    rules: &[
        &[SYSTEM, OWN_REASONING, OWN_REASONING_CONTENT, keep("user")],
        NO_FUNCTIONS,
        HINTS,
        OPENAI_ONLY,
        REASONING,
    ],
    state: Some(LoopState::ReasoningContent),
    ..PLAIN
};

pub(crate) const OLLAMA: Dialect = Dialect {
    rules: &[
        &[
            MAX_TOKENS,
            SYSTEM,
            ONE_CHOICE,
            NO_LOGIT_BIAS,
            ALWAYS_PARALLEL,
            OWN_REASONING,
            lack("tool_choice", &["auto"]),
            refuse("messages[].content[].image_url.url").when(When::StartsOtherThan("data:")),
        ],
        NO_FUNCTIONS,
        HINTS,
        OPENAI_ONLY,
        REASONING,
    ],
    lacks: Abilities::NONE.with(DOCUMENTS).with(VIDEO),
    ..PLAIN
};

pub(crate) const LLAMACPP: Dialect = Dialect {
    rules: &[
        &[OWN_REASONING_CONTENT, refuse("tool_choice").unless(&["auto", "none", "required"])],
        NO_FUNCTIONS,
        HINTS,
        OPENAI_ONLY,
        REASONING,
    ],
    lacks: Abilities::NONE.with(DOCUMENTS),
    state: Some(LoopState::ReasoningContent),
    ..PLAIN
};
