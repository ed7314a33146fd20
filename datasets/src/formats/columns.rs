//! Which of a plain row's fields is its input, its expected output and its id.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Item;
use crate::error::listed;
use crate::row::{Json, Row, parse, same_name, text, unpacked};

/// Each group is looked at only when a row has nothing from those before it.
const INPUTS: &[&[&str]] = &[&["input", "messages"], &["prompt", "question", "query"], &["text"]];
const EXPECTED: &[&[&str]] = &[
    &["expected_output", "expected", "expected_answer", "ground_truth", "ideal", "target"],
    &["answer", "correct_answer", "correct_label", "label", "reference", "reference_answer"],
    &["output"],
];
const IDS: &[&[&str]] = &[&["customer_item_id"], &["custom_id"], &["id"]];
/// Under these names a list means any of its items. Under the others, the answer is that list.
const ANY_OF: [&str; 2] = ["ideal", "target"];

/// The user's choice, where the usual names will not do.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Columns {
    pub input: Option<String>,
    pub expected_output: Option<String>,
    pub customer_item_id: Option<String>,
    pub baseline_output: Option<String>,
}

impl Columns {
    /// Whether a cell with this text marks its row as a header.
    pub(crate) fn knows(&self, name: &str) -> bool {
        let usual =
            INPUTS.iter().chain(EXPECTED).flat_map(|group| group.iter().copied()).chain(["inputs", "custom_id"]);
        let mut names = [&self.input, &self.expected_output].into_iter().filter_map(Option::as_deref).chain(usual);
        names.any(|known| same_name(known, name))
            || super::promptfoo::is_special_column(name)
            || name.get(..6).is_some_and(|start| same_name(start, "input_"))
    }

    pub(super) fn item(&self, mut row: Row) -> Result<Item, String> {
        let mut item = Item::default();
        if let Some((_, id)) = take(&mut row, self.customer_item_id.as_deref(), IDS, "customer_item_id")? {
            item.customer_item_id =
                parse::<Option<Json>>(&id).flatten().map(|id| text(&id).trim().into()).unwrap_or_default();
        }
        item.privacy_tier = super::privacy_tier(&row)?;
        item.metadata = row.get("metadata").map(ToOwned::to_owned);
        self.expect(&mut item, &mut row)?;
        self.ask(&mut item, row)?;
        Ok(item)
    }

    /// Moves the expected output from `row` to `item`, where no prompt can give it away.
    pub(super) fn expect(&self, item: &mut Item, row: &mut Row) -> Result<(), String> {
        match take(row, self.expected_output.as_deref(), EXPECTED, "expected_output")? {
            Some((_, value)) if value.get() == "null" => {}
            Some((name, value)) if ANY_OF.iter().any(|it| same_name(it, name)) => {
                item.accept_any(&unpacked_list(value))
            }
            Some((_, value)) => item.expected_output = Some(value),
            None => {}
        }
        let others = row.get("acceptable_outputs").map(|others| parse::<Vec<Json>>(&unpacked(others)));
        item.acceptable_outputs
            .extend(others.unwrap_or(Some(Vec::new())).ok_or("`acceptable_outputs` must be a list")?);
        Ok(())
    }

    /// What is left of a row is its fields, of which one may be the input.
    pub(super) fn ask(&self, item: &mut Item, mut row: Row) -> Result<(), String> {
        let name = named(&row, self.input.as_deref(), INPUTS, "input")?;
        let lone_text = || row.only().filter(|value| value.get().starts_with('"'));
        item.input = name.map_or_else(lone_text, |name| row.field(name)).map(ToOwned::to_owned);
        // The input is `item.input` anyway.
        row.0.retain(|known, _| !name.is_some_and(|name| INPUTS[0].contains(&name) && same_name(known, name)));
        item.fields = row;
        Ok(())
    }
}

/// A table spells a list of answers as JSON. Text that merely looks like an object stays text.
fn unpacked_list(value: Json) -> Json {
    Some(unpacked(&value)).filter(|inner| parse::<Vec<String>>(inner).is_some_and(|it| !it.is_empty())).unwrap_or(value)
}

fn named<'a>(
    row: &Row,
    chosen: Option<&'a str>,
    usual: &[&[&'static str]],
    role: &str,
) -> Result<Option<&'a str>, String> {
    match chosen {
        Some(name) if row.field(name).is_none() => {
            Err(format!("`columns.{role}` is {}, and the row has only {}", listed([name]), listed(row.names())))
        }
        Some(name) => Ok(Some(name)),
        None => row.choose(usual, &format!("columns.{role}")),
    }
}

fn take<'a>(
    row: &mut Row,
    chosen: Option<&'a str>,
    usual: &[&[&'static str]],
    role: &str,
) -> Result<Option<(&'a str, Json)>, String> {
    let Some(name) = named(row, chosen, usual, role)? else { return Ok(None) };
    Ok(row.take(name).map(|value| (name, value)))
}
