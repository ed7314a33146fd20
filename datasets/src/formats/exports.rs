//! Tools whose rows are plain ones under a wrapper or other names.

use super::Columns;
use crate::row::{Json, Row, json, list, parse, same_name, text, unpacked};
use crate::{Item, input};

/// A hosted row is `{"item": {...}}`, and an open-source one has `input` and `ideal`.
pub(super) fn openai_evals(row: Row, columns: &Columns) -> Result<Item, String> {
    match row.get("item").map(Row::parse) {
        Some(item) => columns.item(item.ok_or("`item` must be an object")?),
        None if row.get("input").is_none() && columns.input.is_none() => {
            Err("it has neither `item` nor `input`".into())
        }
        None => columns.item(row),
    }
}

pub(super) fn openai_batch(row: &Row, columns: &Columns) -> Result<Item, String> {
    if row.get("url").map(text).is_some_and(|url| !url.ends_with("/chat/completions")) {
        return Err("only lines for /v1/chat/completions can be swept".into());
    }
    let body = row.get("body").filter(|body| Row::parse(body).is_some_and(|body| body.get("messages").is_some()));
    let mut item = Item {
        customer_item_id: row.get("custom_id").map(text).unwrap_or_default(),
        input: Some(body.ok_or("it needs a `body` with `messages`")?.to_owned()),
        ..Item::default()
    };
    columns.expect(&mut item, &mut row.clone())?;
    Ok(item)
}

pub(super) fn braintrust(row: Row, columns: &Columns, is_table: bool) -> Result<Item, String> {
    let value = |name| row.get(name).map(|value| if is_table { unpacked(value) } else { value.to_owned() });
    let mut item = identified(&row);
    ask(&mut item, value("input").ok_or("it has no `input`")?, columns)?;
    item.expected_output = value("expected");
    if let (Some(_), Some(mut named)) = (&columns.expected_output, item.expected_output.as_deref().and_then(Row::parse))
    {
        columns.expect(&mut item, &mut named)?;
    }
    Ok(item)
}

/// An example has the objects `inputs` and `outputs`, which a table flattens to `input_NAME` and `output_NAME`.
pub(super) fn langsmith(row: Row, columns: &Columns) -> Result<Item, String> {
    let side = |whole, prefix: &str| match row.get(whole) {
        Some(value) => Row::parse(&unpacked(value)).ok_or(format!("`{whole}` must be an object")),
        None => Ok(Row((row.0.iter())
            .filter_map(|(name, value)| {
                let (start, rest) = name.split_at_checked(prefix.len())?;
                same_name(start, prefix).then(|| (rest.to_owned(), value.clone()))
            })
            .collect())),
    };
    let (inputs, mut outputs) = (side("inputs", "input_")?, side("outputs", "output_")?);
    if inputs.is_empty() {
        return if row.get("input").is_some() || columns.input.is_some() {
            columns.item(row)
        } else {
            Err("it has no `inputs`".into())
        };
    }
    if row.get("attachments").and_then(Row::parse).is_some_and(|attachments| !attachments.is_empty()) {
        return Err("its `attachments` are not in the export; put them in its messages as content parts".into());
    }
    let mut item = identified(&row);
    ask(&mut item, json(&inputs), columns)?;
    outputs.0.retain(|_, value| value.get() != "null");
    match outputs.only() {
        _ if outputs.is_empty() => {}
        _ if columns.expected_output.is_some() => columns.expect(&mut item, &mut outputs)?,
        Some(only) => item.expected_output = Some(only.to_owned()),
        None => item.expected_output = Some(json(&outputs)),
    }
    Ok(item)
}

pub(super) fn inspect(mut row: Row, columns: &Columns) -> Result<Item, String> {
    if let Some(name) = ["sandbox", "files", "setup"].into_iter().find(|name| row.get(name).is_some()) {
        return Err(format!("its `{name}` needs a sandbox, and imported code never runs"));
    }
    if row.get("input").is_none() && columns.input.is_none() {
        return Err("it has no `input`".into());
    }
    row.0.retain(|name, value| name != "target" || value.get() != "\"\"");
    let choices = row.get("choices").map(|choices| match list(&unpacked(choices)) {
        Some(choices) => choices.iter().map(|choice| text(choice)).collect::<Vec<_>>(),
        None if choices.get().contains(',') => text(choices).split(',').map(|it| it.trim().to_owned()).collect(),
        None => text(choices).split_whitespace().map(str::to_owned).collect(),
    });
    let mut item = columns.item(row)?;
    let request = item.input.as_deref().map(input::read).transpose()?.flatten().unwrap_or_default();
    let mut kinds = input::parts(&request).into_iter().map(|part| input::kind(&part));
    if let Some(kind) = kinds.find(|kind| ["image", "audio", "video", "document"].contains(&&**kind)) {
        return Err(format!("its `{kind}` part is in Inspect's own form; write it as an OpenAI content part"));
    }
    if let Some(choices) = choices.filter(|choices| !choices.is_empty()) {
        let question = request.get("input").and_then(parse::<String>).filter(|_| choices.len() <= 26);
        let question = question.ok_or("`choices` needs a text `input` and at most 26 choices")?;
        // The target is a letter, which means nothing unless the model sees the letters.
        let lettered: String =
            ('A'..='Z').zip(choices).map(|(letter, choice)| format!("\n{letter}) {choice}")).collect();
        item.input = Some(json(&format!("{question}\n{lettered}\n\nReply with only the letter of your choice.")));
    }
    Ok(item)
}

fn identified(row: &Row) -> Item {
    Item {
        customer_item_id: row.get("id").map(text).unwrap_or_default(),
        metadata: row.get("metadata").map(ToOwned::to_owned),
        ..Item::default()
    }
}

/// An object is a whole request if it has messages, and otherwise the arguments of the user's own program.
fn ask(item: &mut Item, value: Json, columns: &Columns) -> Result<(), String> {
    match Row::parse(&value).filter(|named| named.get("messages").is_none()) {
        Some(named) => columns.ask(item, named)?,
        None => item.input = Some(value),
    }
    Ok(())
}
