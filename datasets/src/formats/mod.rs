//! The row shapes of other eval tools.

mod assertions;
mod columns;
mod exports;
mod promptfoo;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use columns::Columns;
use promptfoo::Promptfoo;

use crate::row::{Row, json, parse, text};
use crate::{Baseline, Import, Item, PrivacyTier, Prompt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SourceFormat {
    OpenaiEvals,
    Promptfoo,
    Braintrust,
    Langsmith,
    Inspect,
    OpenaiBatch,
    Jsonl,
    Csv,
    /// Lanekeeper's own.
    Items,
}

impl SourceFormat {
    pub(crate) fn of(row: &Row, is_table: bool) -> Self {
        let has = |name| row.field(name).is_some();
        let is_object = |name| row.get(name).is_some_and(|value| value.get().starts_with('{'));
        if has("custom_id") && has("body") {
            Self::OpenaiBatch
        } else if is_object("vars") || has("assert") || row.names().any(promptfoo::is_special_column) {
            Self::Promptfoo
        } else if is_object("item") || has("ideal") {
            Self::OpenaiEvals
        } else if has("inputs") {
            Self::Langsmith
        } else if has("input") && has("target") {
            Self::Inspect
        } else if has("_xact_id") || has("input") && has("expected") && has("tags") {
            Self::Braintrust
        } else if is_table {
            Self::Csv
        } else if has("customer_item_id") && is_object("input") || has("graders") || is_object("fields") {
            Self::Items
        } else {
            Self::Jsonl
        }
    }
}

pub(crate) struct Reader<'a> {
    format: SourceFormat,
    import: &'a Import,
    is_table: bool,
    promptfoo: Option<Promptfoo>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        format: SourceFormat,
        import: &'a Import,
        settings: &Row,
        is_table: bool,
    ) -> Result<Self, String> {
        let promptfoo = (format == SourceFormat::Promptfoo).then(|| Promptfoo::new(settings, import)).transpose()?;
        Ok(Self { format, import, is_table, promptfoo })
    }

    pub(crate) fn prompt(&self) -> Option<Prompt> {
        self.import.prompt.clone().or_else(|| self.promptfoo.as_ref()?.prompt.clone())
    }

    /// Also gives the reason why each assertion that it left out could not become a grader.
    pub(crate) fn item(&self, mut row: Row) -> Result<(Item, Vec<String>), String> {
        let tier = privacy_tier(&row)?;
        let baseline = Baseline::take(&mut row, self.import.columns.baseline_output.as_deref())?;
        let (mut item, left_out) = self.read(row)?;
        item.baseline = baseline;
        // Whatever the format, a row that says it is restricted stays so.
        item.privacy_tier = tier.filter(|tier| *tier == PrivacyTier::Restricted).or(item.privacy_tier);
        Ok((item, left_out))
    }

    fn read(&self, row: Row) -> Result<(Item, Vec<String>), String> {
        let columns = &self.import.columns;
        if let Some(promptfoo) = &self.promptfoo {
            return promptfoo.item(row, columns);
        }
        let item = match self.format {
            SourceFormat::Items => serde_json::from_str(json(&row).get()).map_err(|error| without_position(&error)),
            SourceFormat::OpenaiEvals => exports::openai_evals(row, columns),
            SourceFormat::Braintrust => exports::braintrust(row, columns, self.is_table),
            SourceFormat::Langsmith => exports::langsmith(row, columns),
            SourceFormat::Inspect => exports::inspect(row, columns),
            SourceFormat::OpenaiBatch => exports::openai_batch(&row, columns),
            SourceFormat::Jsonl | SourceFormat::Csv | SourceFormat::Promptfoo => columns.item(row),
        };
        Ok((item?, Vec::new()))
    }
}

fn privacy_tier(row: &Row) -> Result<Option<PrivacyTier>, &'static str> {
    let tier = row.get("privacy_tier").map(|tier| parse(&json(&text(tier).trim().to_lowercase())));
    tier.map(|tier| tier.ok_or("`privacy_tier` must be \"standard\" or \"restricted\"")).transpose()
}

/// The position is one in the row's text, which is not what the user sent.
pub(crate) fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause).to_owned()
}
