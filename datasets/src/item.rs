//! One example, as the API takes it and a dataset stores it.

use graders::{Assertions, EvalError, GraderSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use wire::{Answer, Attachment, Media, ToolCall};

use crate::row::{Json, Row, list, parse, text};
use crate::{Baseline, input};

const MAX_ID_BYTES: usize = 256;
const MAX_ACCEPTABLE: usize = 256;

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "DatasetItem")]
pub struct Item {
    pub customer_item_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Json>,
    /// What a prompt sees as `item.NAME`.
    #[serde(skip_serializing_if = "Row::is_empty")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub(crate) fields: Row,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_output: Option<Json>,
    /// Further answers that are as good as `expected_output`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acceptable_outputs: Vec<Json>,
    /// This row's own, which join the eval's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub graders: Vec<GraderSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub privacy_tier: Option<PrivacyTier>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// Kept, and never read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PrivacyTier {
    Standard,
    Restricted,
}

impl Item {
    /// A chat request, with the answer that it got.
    pub fn answered(customer_item_id: String, input: Json, baseline: Baseline) -> Result<Self, String> {
        let item =
            Self { customer_item_id, input: Some(input), baseline: Some(baseline), ..Self::default() }.checked(0)?;
        if item.input.is_some() { Ok(item) } else { Err("it has no input".into()) }
    }

    pub fn has_expected(&self) -> bool {
        self.expected_output.is_some() || !self.acceptable_outputs.is_empty()
    }

    /// Whether it can be graded without a reference's answer.
    pub fn stands_alone(&self) -> bool {
        self.has_expected() || !self.graders.is_empty()
    }

    /// Its fields that only a prompt would send.
    pub fn other_fields(&self) -> impl Iterator<Item = &str> {
        // Text was wrapped when it became the input.
        let input = self.input.as_deref().map_or("", RawValue::get);
        let is_input = move |name: &str| self.fields.get(name).is_some_and(|value| input.contains(value.get()));
        let is_own = |name: &str| {
            ["metadata", "privacy_tier", "acceptable_outputs"].iter().any(|own| crate::row::same_name(own, name))
        };
        self.fields.names().filter(move |name| self.fields.get(name).is_some() && !is_input(name) && !is_own(name))
    }

    /// Each answer that is right.
    pub fn expected(&self) -> Vec<Answer> {
        self.expected_output.iter().chain(&self.acceptable_outputs).map(|written| answer(written)).collect()
    }

    pub fn assertions(&self) -> Result<Option<Assertions>, EvalError> {
        (!self.graders.is_empty()).then(|| Assertions::new(self.graders.clone())).transpose()
    }

    /// What its input holds besides text.
    pub fn media(&self) -> Vec<Media> {
        let input = self.input.as_deref().and_then(Row::parse).unwrap_or_default();
        input::parts(&input).iter().filter_map(|part| Media::of_part(input::kind(part).as_bytes())).collect()
    }

    pub(crate) fn accept_any(&mut self, answers: &RawValue) {
        let mut answers = list(answers).unwrap_or_else(|| vec![answers.to_owned()]).into_iter();
        self.expected_output = answers.next();
        self.acceptable_outputs = answers.collect();
    }

    /// Brings the input into the batch item's shape, and refuses what no sweep could run.
    pub(crate) fn checked(mut self, index: usize) -> Result<Self, String> {
        if self.customer_item_id.is_empty() {
            self.customer_item_id = format!("row-{index}");
        }
        if self.customer_item_id.len() > MAX_ID_BYTES {
            return Err(format!("its id is over the limit of {MAX_ID_BYTES} bytes"));
        }
        if self.acceptable_outputs.len() > MAX_ACCEPTABLE {
            return Err(format!("it is over the limit of {MAX_ACCEPTABLE} acceptable answers"));
        }
        if let Some(given) = self.input.take() {
            self.input = input::read(&given)?.map(|input| crate::row::json(&input));
            match (&self.input, Row::parse(&given)) {
                (Some(_), _) => {}
                (None, Some(named)) if named.get("input").is_none_or(|it| it.get().starts_with('{')) => {
                    self.fields.0.extend(named.0);
                }
                (None, _) => return Err("its input is empty".into()),
            }
        }
        if self.input.is_none() && self.fields.is_empty() {
            return Err("it has no input".into());
        }
        self.assertions().map_err(|error| error.to_string())?;
        Ok(self)
    }
}

/// An assistant's message stands for what it says, shows or calls, and so do content parts with an image or a video.
/// Any other value is the text that is expected.
pub(crate) fn answer(written: &RawValue) -> Answer {
    let message = Row::parse(written).unwrap_or_default();
    let call = |call: Row| {
        let function = call.get("function").and_then(Row::parse).unwrap_or(call);
        Some(ToolCall { name: parse(function.get("name")?)?, arguments: text(function.get("arguments")?) })
    };
    let calls = message.get("tool_calls").and_then(parse::<Vec<Row>>).filter(|calls| !calls.is_empty());
    if let Some(tool_calls) = calls.and_then(|calls| calls.into_iter().map(call).collect()) {
        return Answer { tool_calls, ..Answer::default() };
    }
    let said = message.get("content").filter(|_| message.get("role").is_some_and(|role| text(role) == "assistant"));
    let beside = ["images", "videos"].into_iter().filter_map(|name| message.get(name));
    let holders = [said.unwrap_or(written)].into_iter().chain(beside);
    let media = Vec::from_iter(holders.flat_map(|parts| Attachment::all_in(parts.get().as_bytes())));
    let text = match (media.is_empty(), list(said.unwrap_or(written))) {
        (true, _) => text(said.unwrap_or(written)),
        (false, None) => said.map(text).unwrap_or_default(),
        (false, Some(parts)) => parts.iter().filter_map(|part| Row::parse(part)?.get("text").map(text)).collect(),
    };
    Answer { text, media, ..Answer::default() }
}
