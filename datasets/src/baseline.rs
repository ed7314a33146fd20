//! An answer that a row already has. A sweep grades it as a lane of its own, and calls nobody for it.

use policy::Money;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::row::{Json, Row, json, parse, text, unpacked};
use crate::{input, item};

const MAX_MODEL_BYTES: usize = 1024;
/// A year, and a million dollars.
const MAX_SECONDS: f64 = 31_536_000.0;
const MAX_DOLLARS: f64 = 1e6;
/// The columns of a plain row, and the field that each gives.
const COLUMNS: [(&str, &str); 3] =
    [("baseline_model", "model"), ("baseline_latency_seconds", "latency_seconds"), ("baseline_cost", "cost")];

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Text, any JSON, an assistant message, or a list of content parts.
    pub output: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish_reason: Option<String>,
    #[serde(default, deserialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub latency_seconds: Option<f64>,
    #[serde(default, deserialize_with = "dollars", skip_serializing_if = "Option::is_none")]
    pub cost: Option<Money>,
}

impl Baseline {
    /// Takes it out of a row of any format, where no prompt can give it away. `column` names its output.
    pub(crate) fn take(row: &mut Row, column: Option<&str>) -> Result<Option<Self>, String> {
        if let Some(name) = column.filter(|name| row.field(name).is_none()) {
            let [name, names] = [crate::error::listed([name]), crate::error::listed(row.names())];
            return Err(format!("`columns.baseline_output` is {name}, and the row has only {names}"));
        }
        let is_whole = row.get("baseline").and_then(Row::parse).is_some_and(|it| it.field("output").is_some());
        let given = match row.take(column.unwrap_or("baseline_output")) {
            Some(output) => {
                let mut given = Row::of("output", output);
                for (column, field) in COLUMNS {
                    let value = row.take(column).filter(|value| !text(value).trim().is_empty());
                    given.0.extend(value.map(|value| (field.to_owned(), value)));
                }
                Some(given)
            }
            None if is_whole => row.take("baseline").as_deref().and_then(Row::parse),
            None => None,
        };
        let read = |given: Row| serde_json::from_str(json(&given).get());
        let baseline: Option<Self> = (given.filter(|given| given.get("output").is_some()).map(read).transpose())
            .map_err(|error| format!("its baseline: {}", crate::formats::without_position(&error)))?;
        if baseline.as_ref().and_then(|it| it.model.as_ref()).is_some_and(|model| model.len() > MAX_MODEL_BYTES) {
            return Err(format!("its baseline's model is over the limit of {MAX_MODEL_BYTES} bytes"));
        }
        Ok(baseline)
    }

    /// Neither cut off nor refused.
    pub fn is_whole(&self) -> bool {
        !matches!(self.finish_reason.as_deref(), Some("length" | "content_filter"))
    }

    /// As a provider would have sent it.
    pub fn completion(&self) -> Json {
        let message = Row::parse(&self.output).unwrap_or_default();
        let content = message.get("content").filter(|_| message.get("role").is_some()).unwrap_or(&self.output);
        let parts = parse::<Vec<Row>>(&unpacked(content))
            .filter(|parts| parts.iter().any(|part| wire::Media::of_part(input::kind(part).as_bytes()).is_some()));
        let answer = item::answer(&self.output);
        let call =
            |it: &wire::ToolCall| json!({"type": "function", "function": {"name": it.name, "arguments": it.arguments}});
        let message = json!({
            "role": "assistant",
            "content": parts.and_then(|parts| parse::<Value>(&json(&parts))).unwrap_or(answer.text.into()),
            "tool_calls": Vec::from_iter(answer.tool_calls.iter().map(call)),
        });
        let finish_reason = self.finish_reason.as_deref().filter(|reason| *reason != "error").unwrap_or("stop");
        let choice = json!({ "index": 0, "message": message, "finish_reason": finish_reason });
        json(&json!({ "object": "chat.completion", "choices": [choice] }))
    }
}

/// A number, or a table's text of one.
fn number(value: &RawValue, most: f64) -> Option<f64> {
    text(value).trim().parse().ok().filter(|number| (0.0..=most).contains(number))
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let invalid = || serde::de::Error::custom(format_args!("`latency_seconds` must be from 0 to {MAX_SECONDS}"));
    Option::<Json>::deserialize(deserializer)?.map(|value| number(&value, MAX_SECONDS).ok_or_else(invalid)).transpose()
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Money>, D::Error> {
    let read = |value: Json| {
        let amount = parse::<Money>(&value).map_or(value, |money| json(&money.to_string()));
        let near = number(&amount, MAX_DOLLARS)?;
        text(&amount).trim().parse().or_else(|_| format!("{near:.12}").parse()).ok()
    };
    let invalid = || serde::de::Error::custom(format_args!("`cost` must be US dollars, from 0 to {MAX_DOLLARS}"));
    Option::<Json>::deserialize(deserializer)?.map(|value| read(value).ok_or_else(invalid)).transpose()
}
