//! A row's input in the batch item's shape: `input` or `messages`, and any other request fields.

use serde_json::value::RawValue;

use crate::row::{Row, json, list, parse, text, unpacked};

/// Reads text, a list of messages, a list of content parts, or an object in the shape already.
/// `None` for any other object, and for blank text: those need a prompt.
pub(crate) fn read(value: &RawValue) -> Result<Option<Row>, String> {
    if let Some(mut request) = Row::parse(value) {
        let inner = request.get("messages").or(request.get("input"));
        let Some(inner) = inner.map(read_content).transpose()?.flatten() else { return Ok(None) };
        if request.get("messages").is_some() && (request.get("input").is_some() || inner.get("messages").is_none()) {
            return Err("needs either `input`, or `messages` as a list of objects with a `role`".into());
        }
        // The sweep chooses these.
        request.0.retain(|name, _| !["input", "messages", "model", "stream", "stream_options"].contains(&&**name));
        return Ok(Some(Row(inner.0.into_iter().chain(request.0).collect())));
    }
    read_content(value)
}

fn read_content(value: &RawValue) -> Result<Option<Row>, String> {
    let all_have = |value: &RawValue, key| {
        list(value)
            .filter(|items| !items.is_empty())
            .is_some_and(|items| items.iter().all(|item| Row::parse(item).is_some_and(|item| item.get(key).is_some())))
    };
    let spelled_out = unpacked(value);
    if all_have(&spelled_out, "role") {
        return Ok(Some(Row::of("messages", spelled_out)));
    }
    match value.get().bytes().next() {
        Some(b'[') if all_have(value, "type") => Ok(Some(Row::of("input", value.to_owned()))),
        Some(b'[') => {
            Err("a list as the input must be messages, each with a `role`, or parts, each with a `type`".into())
        }
        Some(b'{' | b'n') => Ok(None),
        _ => Ok(Some(text(value)).filter(|text| !text.trim().is_empty()).map(|text| Row::of("input", json(&text)))),
    }
}

/// Every content part of an input.
pub(crate) fn parts(input: &Row) -> Vec<Row> {
    let messages = input.get("messages").and_then(parse::<Vec<Row>>).unwrap_or_default();
    let contents = messages.iter().filter_map(|message| message.get("content")).chain(input.get("input"));
    contents.filter_map(list).flatten().filter_map(|part| Row::parse(&part)).collect()
}

pub(crate) fn kind(part: &Row) -> String {
    part.get("type").map(text).unwrap_or_default()
}
