//! The JSON that is read or written a piece at a time, for speed, and so has no type to take a schema from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Map, Value};
use wire::GateFields;

use crate::ExpiresAfter;
use crate::results::Extra;

/// It has either `input_file_id`, with `endpoint` and `completion_window`, or `items`.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct NewBatch {
    pub input_file_id: Option<String>,
    pub items: Option<Vec<InlineItem>>,
    /// With `items`, the default is `/v1/chat/completions`.
    pub endpoint: Option<String>,
    #[schemars(extend("enum" = ["24h", null]))]
    pub completion_window: Option<String>,
    /// Under a day, it rules out a provider's own batch.
    #[schemars(range(min = 1, max = 86_400))]
    pub deadline_seconds: Option<u64>,
    pub metadata: Option<BTreeMap<String, String>>,
    pub output_expires_after: Option<ExpiresAfter>,
    pub quote_id: Option<String>,
    #[schemars(flatten)]
    pub gate: GateFields,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct InlineItem {
    pub customer_item_id: String,
    pub model: Option<String>,
    #[schemars(extend("enum" = ["standard", "restricted", null]))]
    pub privacy_tier: Option<String>,
    /// Text, or an object with `input` (text) or `messages`, and any other field of a request.
    #[schemars(extend("type" = ["string", "object"]))]
    pub input: Value,
    pub metadata: Option<Value>,
    pub expected_output: Option<Value>,
}

/// A line of the output file or the error file.
#[derive(JsonSchema)]
pub struct BatchResult {
    pub id: String,
    pub custom_id: String,
    pub response: Option<ItemResponse>,
    pub error: Option<NoResponse>,
    pub lanekeeper: Extra<'static>,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct ItemResponse {
    pub status_code: u16,
    pub request_id: String,
    pub body: Map<String, Value>,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct NoResponse {
    pub code: Option<String>,
    pub message: String,
}
